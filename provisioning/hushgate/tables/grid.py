"""The cells under a header, as CSV files and spreadsheets have them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice, zip_longest

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Array, BadValue, Packed, Port, packing
from hushgate.ports.kinds import Number
from hushgate.ports.scalars import is_empty
from hushgate.progress import progress
from hushgate.tables import numbers
from hushgate.tables.header import Header
from hushgate.tables.numbers import DecimalMark

Row = Sequence[object]

ROWS_ABOVE_HEADER = 50
_ROWS_AT_ONCE = 512
# Beyond this, looking for repeats costs more than it saves.
_CELLS_REMEMBERED = 16384
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Column:
    """Repeated cells are kept and parsed once; `codes` says which of `cells` each row has."""

    def __init__(self, title: str, port: Port) -> None:
        self.title, self.port = title, port
        self.cells: list[object] = []
        self._codes: list[Array] = []
        self._recent: dict[object, int] = defaultdict(count().__next__)

    def extend(self, cells: Row) -> None:
        self._codes.append(np.fromiter(map(self._recent.__getitem__, cells), np.int32))
        if len(self._recent) > _CELLS_REMEMBERED:
            self.flush()

    def flush(self) -> None:
        self.cells += [(c.strip() or None) if isinstance(c, str) else c for c in self._recent]
        self._recent.clear()

    @property
    def codes(self) -> Array:
        return np.concatenate(self._codes)


def find_header(top: Sequence[Row], ports: Sequence[Port]) -> tuple[int, list[str]]:
    """The row that names the most ports, and the names that it lacks."""
    lacking = [Header(row).missing(ports) for row in top or [()]]
    filled = [sum(not is_empty(cell) for cell in row) for row in top or [()]]
    # A title may be the very name of a lone input; the header is then the fuller row.
    best = min(range(len(lacking)), key=lambda index: (len(lacking[index]), -filled[index]))
    return best, lacking[best]


class Grid:
    def __init__(
        self,
        rows: Iterator[Row],
        header_index: int,
        ports: Sequence[Port],
        *,
        cells_can_shift: bool,
    ) -> None:
        self._cells_can_shift = cells_can_shift
        self.header = Header(next(islice(rows, header_index, None)))
        self._ports = ports
        self._positions = self.header.columns(ports)
        self._columns = {
            position: Column(self.header.titles[position], self.header.cell_port(port))
            for port, positions in zip(ports, self._positions, strict=True)
            for position in positions
        }
        self._row_numbers: Array = np.empty(0, int)
        self._read(rows, header_index + 2)

    def pack(self, given: DecimalMark | None, usual: DecimalMark | None) -> dict[str, Packed]:
        """`usual` is the decimal mark that the kind of file implies, where no cell proves one."""
        numeric = [c for c in self._columns.values() if isinstance(c.port.type, Number)]
        numeric = [c for c in numeric if not c.port.type.shape and numbers.any_marked(c.cells)]
        mark = given or self._decimal_mark(numeric, usual)
        for column in numeric:
            column.cells = numbers.plain(column.cells, mark)
        packed = {}
        for port, positions in zip(self._ports, self._positions, strict=True):
            parts = [self._encode(self._columns[position]) for position in positions]
            packed[port.name] = packing.side_by_side(parts, port.bits // len(parts))
        return packed

    def _read(self, rows: Iterator[Row], first_number: int) -> None:
        kept: list[Array] = []
        last: Row = ()
        numbered = enumerate(rows, first_number)
        with progress("Reading", None, "rows") as bar:
            while chunk := list(islice(numbered, _ROWS_AT_ONCE)):
                bar.update(len(chunk))
                if not (chunk := [entry for entry in chunk if self._is_data(entry[1])]):
                    continue
                row_numbers, filled = zip(*chunk, strict=True)
                columns = list(zip_longest(*filled))
                if self._cells_can_shift:
                    self._check_width(columns, row_numbers)
                for position, column in self._columns.items():
                    column.extend(
                        columns[position] if position < len(columns) else [""] * len(chunk)
                    )
                kept.append(np.array(row_numbers))
                last = filled[-1]
        if not kept:
            raise HushgateError("there are no rows under the header")
        self._row_numbers = np.concatenate(kept)
        self._check_last_row(last)
        for column in self._columns.values():
            column.flush()

    def _is_data(self, row: Row) -> bool:
        """In a CSV file of one column, `""` is an empty cell where a blank line is no row."""
        if row and isinstance(row[0], str) and row[0].strip():
            return True
        return not all(map(is_empty, row)) or (row == [""] and len(self.header.titles) == 1)

    def _check_width(self, columns: Sequence[Row], row_numbers: Sequence[int]) -> None:
        """An unquoted separator shifts the rest of its row into the wrong columns."""
        for beyond in columns[len(self.header.titles) :]:
            for number, cell in zip(row_numbers, beyond, strict=True):
                if not is_empty(cell):
                    raise HushgateError(
                        f"row {number} has more cells than the header; "
                        "put quotes around any value that contains the separator"
                    )

    def _check_last_row(self, row: Row) -> None:
        others = (cell for position, cell in enumerate(row) if position not in self._columns)
        if any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in others):
            raise HushgateError(
                f"row {self._row_numbers[-1]} looks like a total, not data; delete or relabel it"
            )

    def _decimal_mark(self, columns: list[Column], usual: DecimalMark | None) -> DecimalMark:
        proofs = {}
        for mark in numbers.MARKS:
            for column in columns:
                found = (i for i, cell in enumerate(column.cells) if numbers.proves(cell, mark))
                if (index := next(found, None)) is not None:
                    proofs[mark] = self._place(column, index)
                    break
        if len(proofs) > 1:
            raise HushgateError(
                f"{proofs['.']} has a decimal point but {proofs[',']} has a decimal comma; use one"
            )
        if proofs:
            return next(iter(proofs))
        for column in columns:
            for index, cell in enumerate(column.cells):
                if numbers.is_ambiguous(cell) and not (usual and usual in str(cell)):
                    raise HushgateError(
                        f"{self._place(column, index)}: the number is ambiguous, as its separator "
                        "could mark decimals or thousands; say which marks decimals with "
                        "--decimal-mark . or --decimal-mark ,"
                    )
        return "."

    def _encode(self, column: Column) -> Packed:
        cells = np.fromiter(column.cells, object)
        try:
            packed: Packed = column.port.encode_column(cells)[column.codes]
        except BadValue as bad:
            raise HushgateError(f"{self._place(column, bad.row or 0)}: {bad.cause}") from None
        return packed

    def _place(self, column: Column, index: int) -> str:
        return f"row {self._row_numbers[(column.codes == index).argmax()]}, column {column.title}"
