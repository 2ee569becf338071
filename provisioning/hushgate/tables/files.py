"""Opens the file of a table or a value, which may be compressed, or a pipe."""

import bz2
import gzip
import io
import lzma
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.loading import decoding, read_at_most
from hushgate.ports import Array
from hushgate.ports.lists import FileText

MOST_PIPED_BYTES = 256 << 20
MOST_VALUE_BYTES = 16 << 20

_SIGNATURES = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ)|(?P<zstd>\(\xb5/\xfd)"
    rb"|(?P<xlsx>PK\x03\x04.{26}(?:\[Content_Types]|_rels|docProps|xl)[./\\])|(?P<zip>PK\x03\x04)"
    rb"|(?P<parquet>PAR1\x15)"
    rb"|(?P<other>\xd0\xcf\x11\xe0|ARROW1\0|SQLite format|7z\xbc|Rar!|%PDF|\x93NUMPY|.{257}ustar)",
    re.DOTALL,
)
_SUFFIXES = {".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "parquet"}
_SUFFIXES |= dict.fromkeys((".xlsb", ".ods", ".numbers"), "other")


class File:
    """A table is read more than once, so what a pipe gives is kept, in memory only."""

    def __init__(self, path: Path) -> None:
        self._path, self._packing, self._content = path, "", None
        if not path.is_file():
            self._content = read_at_most(path, MOST_PIPED_BYTES, "a table from a pipe or a device")
        self.format = _SUFFIXES.get(path.suffix.lower()) or self._signature()
        if self.format in ("gzip", "bz2", "xz", "zstd", "zip"):
            self._packing, self.format = self.format, "csv"
            if self._signature() != "csv":
                raise HushgateError("only a CSV file is read compressed; unpack this one first")
        if self.format == "other":
            raise HushgateError("this format is not read; save it as .xlsx, Parquet or CSV")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") if self._content is None else io.BytesIO(self._content) as file:
            try:
                yield _unpacked(file, self._packing)
            except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.error):
                if not self._packing:
                    raise
                raise HushgateError(
                    f"the {self._packing} file is damaged, cut short or encrypted; get it again"
                ) from None

    def _signature(self) -> str:
        with self.open() as file:
            found = _SIGNATURES.match(file.read(300))
        return (found and found.lastgroup) or "csv"


def _unpacked(file: IO[bytes], packing: str) -> Any:
    if packing == "zip":
        archive = zipfile.ZipFile(file)
        names = [it for it in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", it)]
        if len(names) != 1:
            raise HushgateError(f"the zip archive has {len(names)} files; unpack the table first")
        return archive.open(names[0])
    if packing == "zstd":
        import pyarrow

        return pyarrow.input_stream(file, compression=packing)
    return {"gzip": gzip, "bz2": bz2, "xz": lzma}[packing].open(file) if packing else file


def not_in(encoding: str | None) -> HushgateError:
    return HushgateError(
        f"the file is not {encoding or 'UTF-8'} text; save it as UTF-8, or give its `encoding=`"
    )


def refuse_utf8(text: str, encoding: str | None) -> None:
    """Letters of another encoding hardly ever happen to be valid UTF-8."""
    with suppress(UnicodeError):
        if encoding and not text.isascii():
            data = text.encode(encoding, "surrogateescape")
            if not data.isascii() and data.decode("utf-8-sig") != text:
                raise HushgateError(f"the file is UTF-8, not {encoding}; leave out its `encoding=`")


def read_value(path: Path | None, encoding: str | None) -> FileText | Array:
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
    return FileText(text.rstrip("\r\n"))


def read_array(path: Path) -> Array:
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
