"""Writes a file all or nothing."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hushgate import filesystem
from hushgate.errors import HushgateError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAKE_ROOM = "free some space, or choose another place"


@contextmanager
def replacing(path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """The old file stays until the new one is whole. A private file is its owner's alone."""
    with _drafting(path, private) as (draft, file):
        yield file
        file.flush()
        filesystem.sync(file.fileno())
        filesystem.rename(draft, path)


def check_room(path: Path, length: int) -> None:
    """Lets a command refuse before it does what cannot be done twice. It leaves nothing behind."""
    with _drafting(path, private=True) as (_, file):
        file.write(b"\0")
        file.flush()
    if (free := shutil.disk_usage(path.parent).free) < length:
        raise HushgateError(
            f"{path} may need {length:,} bytes, and its disk has {free:,} free; {_MAKE_ROOM}"
        )


@contextmanager
def _drafting(path: Path, private: bool) -> Iterator[tuple[Path, IO[bytes]]]:
    if not path.parent.is_dir():
        raise HushgateError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise HushgateError(f"{path} is not a regular file")
    # The name is fixed, so that a repeat of a killed command clears its draft away.
    draft = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.draft")
    try:
        with _claim(draft, private) as file:
            try:
                yield draft, file
            finally:
                if _is_at(file, draft):
                    draft.unlink()
    except OSError as error:
        if error.errno in _NO_ROOM:
            cause = f"{os.strerror(error.errno).lower()}; {_MAKE_ROOM}"
        elif error.errno and error.filename == str(draft):
            cause = f"{os.strerror(error.errno).lower()}; choose another folder"
        else:
            raise
        raise HushgateError(f"{path} cannot be written: {cause}") from None


def _claim(draft: Path, private: bool) -> IO[bytes]:
    """A new, locked file. It waits for a writer that is alive, and removes a dead one's draft."""
    while True:
        try:
            file = filesystem.create(draft, private=private)
        except FileExistsError:
            with suppress(FileNotFoundError), filesystem.open_itself(draft) as other:
                filesystem.lock(other.fileno())
                if _is_at(other, draft):
                    draft.unlink()
            continue
        filesystem.lock(file.fileno())
        if _is_at(file, draft):
            return file
        file.close()


def _is_at(file: IO[bytes], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.lstat())
    except FileNotFoundError:
        return False


def update(path: Path, text: str, *, private: bool = False) -> bool:
    """Replaces the file unless it holds `text` already, and says whether it did."""
    if path.is_file() and path.read_bytes() == text.encode():
        return False
    with replacing(path, private=private) as file:
        file.write(text.encode())
    return True


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Waits until no other process or thread holds `lock`. A killed holder lets go."""
    with lock.open("a") as file:
        filesystem.lock(file.fileno())
        yield
