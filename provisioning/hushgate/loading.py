"""Reads the small files that a user names, without trusting their length."""

import io
import re
import sys
import tomllib
from contextlib import nullcontext
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from hushgate.errors import HushgateError

MOST_TOML_BYTES = 1 << 20
MOST_TOML_DEPTH = 32

_TOML_TEXT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*+'?|#[^\n]*''',
    re.DOTALL,
)
_DOTTED_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MOST_TOML_DEPTH}}}")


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
        raise HushgateError(f"{path} is not valid TOML: {error}") from None
