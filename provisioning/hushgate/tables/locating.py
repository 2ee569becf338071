"""Finds the header among a file's first rows, which may be titles and notes, or already data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Port
from hushgate.ports.scalars import is_empty
from hushgate.ports.types import Number, Text
from hushgate.tables.header import Header
from hushgate.tables.table import Table

Row = Sequence[object]

TOP_ROWS = 50


@dataclass(frozen=True)
class Located:
    index: int
    header: Header
    lacking: int
    """How many ports it does not fill."""
    doubt: str = ""

    def certain(self) -> "Located":
        if self.doubt:
            raise HushgateError(
                f"the header is ambiguous: {self.doubt}; say which row it is with `header_row=`, "
                "and give any other title with `columns=`"
            )
        return self


def rows_needed(table: Table) -> int:
    return table.header_row or TOP_ROWS


def filled(row: Row) -> int:
    return sum(not is_empty(cell) for cell in row)


def locate(top: Sequence[Row], ports: Sequence[Port], table: Table) -> Located:
    """The first row that names the most ports, unless it is only a title above the header."""
    rows = list(top[: rows_needed(table)]) or [()]
    if table.header_row:
        header = Header(rows[-1] if len(rows) == table.header_row else (), table.columns)
        return Located(table.header_row - 1, header, sum(not header.fills(it) for it in ports))
    headers = [Header(row, table.columns) for row in rows]
    lacking = [sum(not header.fills(port) for port in ports) for header in headers]
    fewest = min(lacking)
    index, *later = (index for index, count in enumerate(lacking) if count == fewest)
    if fewest:
        # Only for the error, which looks here for a near miss.
        widest = max(filled(rows[it]) for it in (index, *later))
        index = next(it for it in (index, *later) if 2 * filled(rows[it]) > widest or not widest)
        return Located(index, headers[index], fewest)

    for other in later:
        between, header = rows[index + 1 : other], headers[index]
        is_lone = filled(rows[index]) == 1 and not is_empty(rows[index][0])
        if not any(may_be_data(row, header, ports) for row in (*between, rows[other])):
            index = other
        elif is_lone and filled(rows[other]) > 1 and all(filled(row) < 2 for row in between):
            is_aligned = header.columns(ports) == headers[other].columns(ports)
            if is_aligned and len(rows[index]) >= len(rows[other]):
                return Located(index, header, 0, f"it could be row {index + 1} or row {other + 1}")
            index = other
        else:
            break
    # A title that the user gives may well be a number, such as a year.
    doubt = "" if table.columns and not index else _doubt(rows[: index + 1], headers[index], ports)
    return Located(index, headers[index], 0, doubt)


def _doubt(rows: Sequence[Row], header: Header, ports: Sequence[Port]) -> str:
    """A label may equal its input's name. If the real header has another title, or there is
    none, the first row with that label would pass for the header."""
    *above, row = rows
    if not may_be_data(row, header, ports):
        return ""
    is_text = all(isinstance(port.type, Text) for port in ports)
    if is_text:
        above = above[-1:] if filled(row) > 1 else []
    position, fewest = header.columns(ports)[0][0], min(filled(row), 2)
    is_within = any(
        filled(it) >= fewest and position < len(it) and not is_empty(it[position]) for it in above
    )
    if is_within or (not is_text and any(map(_is_number, row))):
        return f"row {len(rows)} names the inputs, but looks like a row of data"
    return ""


def may_be_data(row: Row, header: Header, ports: Sequence[Port]) -> bool:
    try:
        columns = header.columns(ports)
    except HushgateError:
        return False
    return filled(row) > 0 and all(
        position < len(row) and _fits(row[position], header.cell_port(port))
        for port, positions in zip(ports, columns, strict=True)
        for position in positions
    )


def _fits(cell: object, port: Port) -> bool:
    if isinstance(port.type, Number) and _is_number(cell):
        return True
    try:
        port.encode_column(np.array([cell], object))
    except HushgateError:
        return False
    return True


def _is_number(cell: object) -> bool:
    """However it is spelled."""
    return any(map(str.isdigit, str(cell))) and not any(map(str.isalpha, str(cell)))
