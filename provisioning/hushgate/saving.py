"""Writes a file all or nothing."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hushgate.errors import HushgateError


@contextmanager
def replacing(path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """The old file stays until the new one is whole. A private file is its owner's alone."""
    if not path.parent.is_dir():
        raise HushgateError(f"{path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise HushgateError(f"{path} is not a regular file")
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def rename(source: Path, target: Path) -> None:
    """Returns once the new name would survive a power cut."""
    source.replace(target)
    # A folder that may be written to but not listed cannot be synced.
    with suppress(PermissionError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def update(path: Path, text: str, *, private: bool = False) -> bool:
    """Replaces the file unless it holds `text` already, and says whether it did."""
    if path.is_file() and path.read_bytes() == text.encode():
        return False
    with replacing(path, private=private) as file:
        file.write(text.encode())
    return True
