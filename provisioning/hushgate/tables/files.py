"""Opens the file of a table, which may be compressed, or a pipe."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hushgate.errors import HushgateError
from hushgate.loading import read_at_most

MOST_PIPED_BYTES = 256 << 20

_SIGNATURES = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ)|(?P<zstd>\(\xb5/\xfd)"
    rb"|(?P<xlsx>PK\x03\x04.{26}(?:\[Content_Types]|_rels|docProps|xl)[./\\])|(?P<zip>PK\x03\x04)"
    rb"|(?P<parquet>PAR1\x15)|(?P<lz4>\x04\x22M\x18)"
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
        self.format = _SUFFIXES.get(path.suffix.lower(), self._signature())
        if self.format in ("gzip", "bz2", "xz", "zstd", "lz4", "zip"):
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
            if not (start := file.read(300)):
                raise HushgateError("the file is empty")
        return ((found := _SIGNATURES.match(start)) and found.lastgroup) or "csv"


def _unpacked(file: IO[bytes], packing: str) -> Any:
    if packing == "zip":
        archive = zipfile.ZipFile(file)
        names = [it for it in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", it)]
        if len(names) != 1:
            raise HushgateError(f"the zip archive has {len(names)} files; unpack the table first")
        return archive.open(names[0])
    if packing in ("zstd", "lz4"):
        import pyarrow

        return pyarrow.input_stream(file, compression=packing)
    return {"gzip": gzip, "bz2": bz2, "xz": lzma}[packing].open(file) if packing else file
