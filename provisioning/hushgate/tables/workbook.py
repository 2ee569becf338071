"""Excel workbooks, read by calamine."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, CellErrorType

from hushgate.errors import HushgateError
from hushgate.ports import Port
from hushgate.ports.scalars import Unfit
from hushgate.ports.spellings import formatted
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


class Workbook(Source):
    def __init__(self, file: files.File, ports: Sequence[Port], table: Table) -> None:
        table.refuse_options("a workbook", "encoding", "quotes")
        with _undamaged():
            with file.open() as stream:
                self._package = Package(stream)
            self._name, self._sheet, located = _chosen(self._package, ports, table)
        self.header, self._header_row = located.header, located.index + 1
        self._left, self._merged = (self._sheet.start or (0, 0))[1], self._sheet.merged_cell_ranges
        coded = [it for it in ports if self.header.fills(it) and _takes_codes(it)]
        self._coded = {position for own in self.header.columns(coded) for position in own}

    def batches(self, used: Sequence[int], problems: Problems) -> Iterator[Batch]:
        rows, first = islice(_rows(self._sheet), self._header_row, None), self._header_row
        while chunk := list(islice(rows, _CELLS_AT_ONCE // len(self.header.titles) + 1)):
            columns = [
                Cells.trimmed(
                    self._shown(at, first, it) if at in used else it, unless=at in self.verbatim
                )
                for at, it in enumerate(zip(*chunk, strict=True))
            ]
            empty = np.array(
                [
                    type(it[0]) is str and not it[0].strip() and not locating.filled(it)
                    for it in chunk
                ]
            )
            yield Batch(
                np.arange(first, first := first + len(chunk)) + 1, dict(enumerate(columns)), empty
            )

    def _shown(self, position: int, first: int, cells: Sequence[object]) -> list[object]:
        """Calamine gives some cells as empty that are not missing, and numbers without formats."""
        column, shown, types = self._left + position, list(cells), set(map(type, cells))
        may_hide = position in self._coded and float in types
        if may_hide or CellError in types or self._name in self._package.lack_results:
            for index, cell in enumerate(cells):
                if isinstance(cell, CellError):
                    shown[index] = "" if cell.type == CellErrorType.NA else Unfit(_ERROR)
                elif (format := self._hidden.get((first + index, column), "")) is None:
                    shown[index] = Unfit(_NO_RESULT)
                elif format and isinstance(cell, float):
                    shown[index] = formatted(cell, format)
        for (top, left), (bottom, right) in self._merged:
            rows = range(max(top + (column == left), first), min(bottom + 1, first + len(cells)))
            for row in rows if left <= column <= right else ():
                shown[row - first] = Unfit(_MERGED)
        return shown

    @cached_property
    def _hidden(self) -> dict[tuple[int, int], str | None]:
        with _undamaged():
            return self._package.hidden(self._name, {self._left + it for it in self._coded})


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
