"""Whether the user has lifted the confinement, and the files that a confined source may name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath

from hushgate.gates.trace import AuthoringError

_KEY = re.compile(rb"[A-Za-z0-9+/]{43}=")
_MOST_KEY_FILE_BYTES = 256

_is_trusted: ContextVar[bool] = ContextVar("is_trusted", default=False)


class NeedsTrust(AuthoringError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is beyond what a source may do (see docs/guide/authoring.md). If you have "
            "read the source and trust its author with your files and keys, pass "
            "`trust_source=True`"
        )


@contextmanager
def trusting(trust_source: bool) -> Iterator[None]:
    """With `trust_source`, each source that is compiled in this block has the user's rights."""
    token = _is_trusted.set(trust_source or is_trusted())
    try:
        yield
    finally:
        _is_trusted.reset(token)


def is_trusted() -> bool:
    return _is_trusted.get()


def source_within(folder: Path, source: str) -> str:
    """Like `within`, for a source, whose path may end in `:function` or `:module`."""
    name = re.sub(r":\w+\Z", "", source)
    # Whether that ending belongs to the file's name depends on its kind, so both files must pass.
    within(folder, source)
    file = within(folder, name)
    if file != folder.resolve() / name and (name != source or ":" in file.name):
        raise NeedsTrust(f"reading {source}, whose file is a link,")
    return f"{file}{source.removeprefix(name)}"


def within(folder: Path, name: str) -> Path:
    """The file that someone else's text names. It lies in `folder` or below, and is no key."""
    # Judged by its spelling first, since on Windows looking at \\host\share contacts that host.
    spelled = PureWindowsPath(name)
    if spelled.anchor or ".." in spelled.parts or not name.isprintable():
        raise NeedsTrust(f"reading {name}, which is outside its folder,")
    file = (folder / name).resolve()
    if not file.is_relative_to(folder.resolve()):
        raise NeedsTrust(f"reading {name}, which is a link out of its folder,")
    is_short = file.is_file() and file.stat().st_size <= _MOST_KEY_FILE_BYTES
    if file.suffix.lower() == ".key" or (is_short and _KEY.search(file.read_bytes())):
        raise NeedsTrust(f"reading {name}, which may be a key,")
    return file
