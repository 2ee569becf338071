"""Reads the text and the arrays that a user names, without trusting their length."""

import io
import re
import sys
import tokenize
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hushgate.errors import HushgateError

MOST_VALUE_BYTES = 16 << 20
MOST_TOML_BYTES = 1 << 20
MOST_TOML_DEPTH = 32

_TOML_TEXT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*+'?|#[^\n]*''',
    re.DOTALL,
)
_DOTTED_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MOST_TOML_DEPTH}}}")

_sources: ContextVar[list[Path] | None] = ContextVar("sources", default=None)


@contextmanager
def sources_read() -> Iterator[list[Path]]:
    """Collects the files that are compiled in this block."""
    read: list[Path] = []
    token = _sources.set(read)
    try:
        yield read
    finally:
        _sources.reset(token)


def as_source(path: Path) -> Path:
    """Every file whose content decides a program passes through here."""
    if (read := _sources.get()) is not None:
        read.append(path)
    return path


def read_at_most(path: Path | None, limit: int, what: str) -> bytes:
    """Without a path, from standard input."""
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise HushgateError(f"{what} has up to {limit >> 20} MiB, and this has more")
    return content


def decoding(file: IO[bytes], encoding: str | None, errors: str = "strict") -> IO[str]:
    try:
        return io.TextIOWrapper(file, encoding or "utf-8-sig", errors, newline="")
    except LookupError:
        raise HushgateError(
            f"`encoding=` takes a name such as cp1252, latin-1 or utf-16, not {encoding!r}"
        ) from None


def read_text(path: Path, limit: int, what: str) -> str:
    """UTF-8, with or without a byte-order mark. Every line ends in a line feed."""
    try:
        return re.sub(r"\r\n?", "\n", read_at_most(path, limit, what).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise HushgateError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Python's parser takes time and stack by the depth, so that is checked first."""
    text = read_text(path, MOST_TOML_BYTES, "a TOML file")
    bare = _TOML_TEXT.sub("", text)
    depths = accumulate(1 if it in "[{" else -1 for it in re.findall(r"[][{}]", bare))
    if max(depths, default=0) > MOST_TOML_DEPTH or _DOTTED_KEY.search(bare):
        raise HushgateError(
            f"{path}: a TOML file nests up to {MOST_TOML_DEPTH} deep, and this goes deeper"
        )
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        odd = re.search(r"[^\0-\x7f]", bare)
        hint = f"; it has a {unicodedata.name(odd[0], 'stray character').lower()}" if odd else ""
        raise HushgateError(f"{path} is not valid TOML: {error}{hint}") from None


def not_in(encoding: str | None) -> HushgateError:
    return HushgateError(
        f"the file is not {encoding or 'UTF-8'} text; save it as UTF-8, or give its `encoding=`"
    )


def refuse_utf8(text: str, encoding: str | None) -> None:
    """Letters of another encoding hardly ever happen to be valid UTF-8."""
    with suppress(UnicodeError):
        if encoding and not text.isascii():
            data = text.encode(encoding, "surrogateescape")
            if not data.isascii() and data.decode().lstrip("\ufeff") != text.lstrip("\ufeff"):
                raise HushgateError(f"the file is UTF-8, not {encoding}; leave out its `encoding=`")


def read_value(path: Path | None, encoding: str | None) -> str | NDArray[Any]:
    """One input from a text file or a .npy array; without a path, from standard input."""
    if path and path.suffix.lower() == ".npy":
        return read_array(path)
    content = read_at_most(path, MOST_VALUE_BYTES, "the file of one value")
    try:
        text = decoding(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise not_in(encoding) from None
    refuse_utf8(text, encoding)
    if not text.strip():
        raise HushgateError("it is empty; if you mean no value, put nothing after the = of --input")
    return text.rstrip("\r\n")


def read_array(path: Path) -> NDArray[Any]:
    """Mapped, not loaded, so that no memory is spent on the word of its header."""
    try:
        with np.errstate(over="ignore"):
            array = np.lib.format.open_memmap(path, "r")
    except (ValueError, TypeError, OverflowError, RecursionError, SyntaxError, tokenize.TokenError):
        array = None
    if array is None or not array.itemsize or array.offset + array.nbytes != path.stat().st_size:
        raise HushgateError(
            "not a .npy file of plain values, or its header does not fit its length"
        )
    return np.asarray(array)
