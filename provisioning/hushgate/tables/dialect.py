"""CSV's syntax. Arrow parses it, but passes over misplaced quotes, so those are checked here."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import IO, Any

import numpy as np
import pyarrow
import pyarrow.csv

from hushgate.errors import HushgateError
from hushgate.loading import decoding, refuse_utf8
from hushgate.tables.text_column import UNDECODED, decoded

MOST_LINE_LENGTH = 4 << 20
MOST_COLUMNS = 100_000
_BLOCK_LENGTH = 2 << 20

codecs.register_error("hushgate", lambda error: (UNDECODED, error.end))


def pieces(file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """Whole lines, in UTF-8. Bytes that are no text matter only in a cell that is used."""
    rest, plain = b"", iter(lambda: file.read(_BLOCK_LENGTH), b"")
    for data, more in pairwise(chain(_recoded(file, encoding) if encoding else plain, [b""])):
        # A last carriage return may be half of a line's end.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1 if more else len(data)
        if end:
            yield _mended(rest + memoryview(data)[:end])
        rest = data[end:] if end else rest + data
        if len(rest) > MOST_LINE_LENGTH:
            raise HushgateError(
                f"a line has up to {MOST_LINE_LENGTH >> 20} MiB, and this file has a longer one"
            )


def _recoded(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    text, is_ascii = decoding(file, encoding, "surrogateescape"), True
    while letters := text.read(_BLOCK_LENGTH) + text.readline(MOST_LINE_LENGTH):
        if is_ascii and not (is_ascii := letters.isascii()):
            refuse_utf8(letters, encoding)
        yield letters.encode(errors="hushgate")


def _mended(data: bytes) -> bytes:
    """Arrow can hand over a row of the wrong length only if it is UTF-8."""
    if data.isascii():
        return data
    return data.decode(errors="surrogateescape").lstrip("\ufeff").encode(errors="hushgate")


def blocks(lines: Iterator[bytes], separator: str, quote: str) -> Iterator["Block"]:
    """Each ends with a row, unless a quote is never closed."""
    rest = b""
    for data in lines:
        block, rest = Block(rest + data, separator, quote), b""
        if block.is_open and len(block.data) - (start := block.last_row()) < MOST_LINE_LENGTH:
            block, rest = Block(block.data[:start], separator, quote), block.data[start:]
        if block.data:
            yield block
    if rest:
        yield Block(rest, separator, quote)


class Block:
    """Lines of a file, without the spaces around quoted cells, or Excel's = before one."""

    def __init__(self, data: bytes, separator: str, quote: str) -> None:
        self.data, self._separator, self._quote = data, separator.encode(), quote.encode()
        self._inner = b"[^%b\r\n]" % self._separator
        self.has_quotes = bool(quote) and self._quote in self.data
        self.is_open, self.misplaced = False, set[int]()
        """Whether it ends inside quotes; and the rows, from 0, whose quotes enclose no cell."""
        if self.has_quotes and not self._is_regular():
            self.data, (last, after) = b"".join(self._parts), [b"", *self._parts][-2:]
            self.is_open = not after and last.count(self._quote) % 2 == 1
            stray = re.compile(b"(?<!%b)%b%b" % (self._inner, self._quote, self._inner))
            self.misplaced = {row for row, line in enumerate(self.outline) if stray.search(line)}
            self.misplaced |= {len(self.outline) - 1} if self.is_open else set()

    @cached_property
    def outline(self) -> list[bytes]:
        """A line for each row, in which a quoted cell is cut down to its first quote."""
        return self._quote.join(self._parts[::2]).splitlines()

    def last_row(self) -> int:
        """Where it starts."""
        masked = b"".join(bytes(len(it)) if at % 2 else it for at, it in enumerate(self._parts))
        return max(masked.rfind(b"\n"), masked.rfind(b"\r")) + 1

    def parsed(self, width: int) -> tuple[Any, dict[int, int]]:
        """The rows of that many cells; and for each other row, from 0, how many it has."""
        return self._parse(self.data, width)

    def rows(self) -> list[list[str]]:
        """Of any length, so each cell is parsed as a row of its own."""
        widths = [line.count(self._separator) + 1 for line in self.outline]
        if max(widths, default=0) > MOST_COLUMNS:
            raise HushgateError(f"a table has up to {MOST_COLUMNS:,} columns, and this has more")
        parts = self._parts.copy()
        parts[::2] = [re.sub(b"\r\n?|[%b]" % self._separator, b"\n", it) for it in parts[::2]]
        cells = iter(decoded(self._parse(b"".join([*parts, b"\n"]), 1)[0].column(0)))
        return [list(islice(cells, width)) for width in widths]

    def _parse(self, data: bytes, width: int) -> tuple[Any, dict[int, int]]:
        names, others = list(map(str, range(width))), {}

        def skip(row: Any) -> str:
            others[row.number - 1] = row.actual_columns
            return "skip"

        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator.decode(),
                quote_char=self._quote.decode() or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pyarrow.string())
            ),
        )
        return table.combine_chunks(), others

    @cached_property
    def _parts(self) -> list[bytes]:
        """What is outside quotes, and the quoted cells, in turn."""
        cell = rb'(?<!~)(?:=|_*+)("[^"]*+(?:""[^"]*+)*(?:"|\Z))(?:_++(?!~))?'
        space = b"[ \t]".replace(self._separator, b"")
        pattern = cell.replace(b"_", space).replace(b"~", self._inner).replace(b'"', self._quote)
        return re.split(pattern, self.data) if self.has_quotes else [self.data]

    def _is_regular(self) -> bool:
        """Whether each quote opens a cell, closes one, or is doubled inside one."""
        letters = np.frombuffer(b"\n" + self.data + b"\n", np.uint8)
        quotes = np.flatnonzero(letters == ord(self._quote))
        is_edge = np.zeros(256, bool)
        is_edge[list(self._separator + self._quote + b"\r\n")] = True
        before, after = letters[quotes[::2] - 1], letters[quotes[1::2] + 1]
        return len(quotes) % 2 == 0 and bool(is_edge[before].all() and is_edge[after].all())
