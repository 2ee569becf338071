"""What a table's own cells prove about its decimal mark and the order of its dates.

The proof may come in the last row, so the first cell that needs it starts a reading of its own.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from hushgate.ports import Array, dates, spellings
from hushgate.ports.dates import DateOrder
from hushgate.ports.spellings import DecimalMark
from hushgate.tables.batches import Source
from hushgate.tables.cells import Cells
from hushgate.tables.problems import Problems
from hushgate.tables.table import Table

_FIRST_FEW = 20
_MARKED = r"[.,]"
_AMBIGUOUS = r"^[^\d.,]*[1-9]\d?\d?[.,]\d\d\d[^\d.,]*$"


class Conventions:
    def __init__(self, source: Source, table: Table, numeric: Sequence[int]) -> None:
        self.source, self.table, self._numeric = source, table, numeric
        self._orders: dict[int, DateOrder | None] = {}

    @property
    def decimal_mark(self) -> DecimalMark | None:
        return self._proof[0]

    def conflict(self) -> str:
        """Why a number with the other mark is refused."""
        mark, place = self._proof
        own, other = ("point", "comma") if mark == "." else ("comma", "point")
        return f"the number has a decimal {other} but {place} a decimal {own}; use one"

    def date_order(self, position: int) -> DateOrder | None:
        if position not in self._orders:
            cells = (it for _, _, cells in self._cells([position]) for it in cells.values)
            proofs = filter(None, map(dates.proven_order, cells))
            self._orders[position] = self.table.date_order or next(proofs, None)
        return self._orders[position]

    @cached_property
    def _proof(self) -> tuple[DecimalMark | None, str]:
        if self.table.decimal_mark:
            return self.table.decimal_mark, "`decimal_mark=` names"
        for position, rows, cells in self._cells(self._numeric, only_marked=True):
            for index, cell in enumerate(cells.values if cells.values.dtype == object else ()):
                text = spellings.bare(cell)[0] if isinstance(cell, str) else ""
                for mark in (it for it in spellings.MARKS if spellings.proves(text, it)):
                    row = rows[index if cells.codes is None else (cells.codes == index).argmax()]
                    return mark, f"row {row}, column {self.source.header.titles[position]} has"
        return None, ""

    def _cells(
        self, positions: Sequence[int], *, only_marked: bool = False
    ) -> Iterator[tuple[int, Array, Cells]]:
        for batch in self.source.batches(positions, Problems()):
            for position in positions:
                rows, column = batch.rows, batch.columns[position]
                if only_marked and not isinstance(column, Cells):
                    if not column.has_any(b".,"):
                        continue
                    telling = column.matches(_MARKED) & ~column.matches(_AMBIGUOUS)
                    # The first few nearly always settle it, which saves parsing the others.
                    first = telling & (np.cumsum(telling) <= _FIRST_FEW)
                    yield position, rows[first], column.only(first).cells()
                    rows, column = rows[telling], column.only(telling)
                yield position, rows, column.cells()
