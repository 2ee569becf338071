"""Excel workbooks, read by calamine."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, CellErrorType

from hushgate.errors import HushgateError
from hushgate.ports import Port
from hushgate.ports.types import Category, Text
from hushgate.tables import files, locating
from hushgate.tables.batches import Batch, Source
from hushgate.tables.cells import Cells
from hushgate.tables.problems import Problems
from hushgate.tables.table import Table
from hushgate.tables.workbook_parts import Package

_CELLS_AT_ONCE = 1 << 18
_MERGED = "the cell is merged with another, which hides its value; unmerge them and fill each in"
_ERROR = "the cell has an error, such as #DIV/0!"
_NO_RESULT = "the cell has a formula that was saved without its result; open and save the workbook"
_FORMATTED = "the cell's number format shows another text than it holds; store the column as text"
_LITERAL = r'"[^"]*"|\\.|[-/ ():+]'


class Workbook(Source):
    def __init__(self, file: files.File, ports: Sequence[Port], table: Table) -> None:
        table.refuse_options("a workbook", "encoding", "quotes")
        with _undamaged():
            with file.open() as stream:
                self._package = Package(stream)
            self._name, self._sheet, located = _chosen(self._package, ports, table)
        self.header, self._header_row = located.header, located.index + 1
        coded = [it for it in ports if self.header.fills(it) and _takes_codes(it)]
        self._coded = {position for own in self.header.columns(coded) for position in own}

    def batches(self, used: Sequence[int], problems: Problems) -> Iterator[Batch]:
        left = (self._sheet.start or (0, 0))[1]
        with _undamaged():
            hidden = self._package.hidden(self._name, {left + it for it in self._coded})
        causes = {place: _NO_RESULT for place, format in hidden.items() if format is None}
        for (top, first), (bottom, last) in self._sheet.merged_cell_ranges:
            rows = range(top, min(bottom, self._sheet.total_height) + 1)
            covered = {
                (row, left + it) for it in used if first <= left + it <= last for row in rows
            }
            causes |= dict.fromkeys(covered - {(top, first)}, _MERGED)
        numbered = islice(enumerate(_rows(self._sheet)), self._header_row, None)
        while chunk := dict(islice(numbered, _CELLS_AT_ONCE // len(self.header.titles) + 1)):
            refused = np.zeros(len(chunk), bool)
            for index, (row, cells) in enumerate(chunk.items()):
                for position in used if causes or hidden or CellError in map(type, cells) else ():
                    place = row, left + position
                    cells[position], cause = _shown(cells[position], hidden.get(place))
                    if cause := causes.get(place, cause):
                        problems.add(self.header.titles[position], cause, [row + 1])
                        refused[index] = True
            columns = [
                Cells.trimmed(cells, unless=position in self.verbatim)
                for position, cells in enumerate(zip(*chunk.values(), strict=True))
            ]
            empty = np.logical_and.reduce([it.by_row(it.values == "") for it in columns])
            yield Batch(np.array([*chunk]) + 1, dict(enumerate(columns)), empty).only(~refused)


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except (
        *(CalamineError, zipfile.BadZipFile, zlib.error, ParseError),
        *(LookupError, ValueError, EOFError, RuntimeError),
    ):
        raise HushgateError("not an Excel workbook, or damaged or encrypted") from None


def _takes_codes(port: Port) -> bool:
    labels = port.type.labels if isinstance(port.type, Category) else ()
    return isinstance(port.type, Text) or any(re.match(r"0\d", it) for it in labels)


def _shown(cell: object, format: str | None) -> tuple[object, str]:
    """A code as its format shows it, such as 00731 for 731 in 00000; or else why it has none."""
    if isinstance(cell, CellError):
        return "", "" if cell.type == CellErrorType.NA else _ERROR
    if not format or not isinstance(cell, int | float) or isinstance(cell, bool):
        return cell, ""
    if (decimal := re.fullmatch(r"(0+)\.(0+)", format)) and round(cell, len(decimal[2])) == cell:
        return f"{cell:0{len(format)}.{len(decimal[2])}f}", ""
    parts = re.findall(f"0|{_LITERAL}", format)
    if "".join(parts) != format or "0" not in parts or cell % 1 or not 0 <= cell < 1e15:
        return cell, _FORMATTED
    digits = list(f"{cell:0{parts.count('0')}.0f}")
    # The first zero takes all the digits that the others leave.
    digits[: len(digits) - parts.count("0") + 1] = ["".join(digits[: 1 - parts.count("0") or None])]
    return "".join(digits.pop(0) if it == "0" else it.strip('"\\') for it in parts), ""


def _chosen(
    package: Package, ports: Sequence[Port], table: Table
) -> tuple[str, Any, locating.Located]:
    book, names = CalamineWorkbook.from_filelike(package.file), package.sheets
    if table.sheet is not None and table.sheet not in names:
        raise HushgateError(f"no sheet is named {table.sheet}: {', '.join(names)}")
    best, fitting = None, []
    for name in names if table.sheet is None else [table.sheet]:
        sheet = book.get_sheet_by_index(names.index(name), load_merged_cells=True)
        top = list(islice(_rows(sheet), locating.rows_needed(table)))
        located = locating.locate(top, ports, table)
        fitting += [name] * (not located.lacking)
        if best is None or located.lacking < best[2].lacking:
            best = name, sheet, located
    if len(fitting) > 1:
        raise HushgateError(
            f"the sheets {', '.join(fitting)} all have these columns; choose with `sheet=`"
        )
    if best is None:
        raise HushgateError("the workbook has no sheet")
    return best[0], best[1], best[2].certain()


def _rows(sheet: Any) -> Iterator[list[object]]:
    """From the first row of the sheet, but from its first column that has anything."""
    return iter(sheet.iter_rows(preserve_errors=True) if sheet.start else ())
