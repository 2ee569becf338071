"""From a column's cells to packed rows, with every cell that does not fit noted."""

import datetime
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hushgate.ports import Array, BadValue, Packed, Port, dates, packing, scalars, spellings
from hushgate.ports.dates import DateOrder
from hushgate.ports.port import gaps
from hushgate.ports.scalars import Unfit
from hushgate.ports.spellings import DecimalMark
from hushgate.ports.types import Bytes, Date, Number, Text, integer_type
from hushgate.tables import marks
from hushgate.tables.batches import Batch, Column
from hushgate.tables.cells import Cells, objects
from hushgate.tables.conventions import Conventions
from hushgate.tables.problems import Problems

if TYPE_CHECKING:
    from hushgate.tables.text_column import TextColumn

_AMBIGUOUS = (
    "the number is ambiguous, as its separator could mark decimals or thousands; "
    "say which marks decimals with `decimal_mark=` . or ,"
)
_SWAPPED = (
    "the date is ambiguous: the column's days above 12 are text, so the spreadsheet may have "
    "swapped day and month in the others; import the column again as text"
)
_SHEET_LIMIT = 1e15
"""A spreadsheet turns the digits after the fifteenth to zeros."""
_ROUNDED = "rounded"
"""Among the faults, though it is none."""

Faults = dict[str, list[int]]
"""By cause, the positions of the values that do not fit."""


class Converter:
    """For one column. `port` is what one of its cells holds."""

    def __init__(self, port: Port, position: int, conventions: Conventions) -> None:
        self.port, self.position, self.explained = port, position, port.explained
        self.title, self.rounded = conventions.source.header.titles[position], 0
        self._conventions, self._is_hand_made = conventions, conventions.source.is_hand_made
        self._kind, self._currency = port.type, ""
        self._date_order: DateOrder | None = None

    def pack(self, batch: Batch, problems: Problems) -> Packed:
        """A row that has a problem is all zeros."""
        column, rows, kind = batch.columns[self.position], batch.rows, self._kind
        packed = np.zeros((len(rows), self.port.byte_length), np.uint8)
        left = np.arange(len(rows))
        for taken, cells in self._parts(column):
            if not taken.any():
                continue
            places = left if taken.all() else left[taken]
            if isinstance(cells, Cells):
                faults: Faults = {}
                if self._is_hand_made and isinstance(kind, Text) and not kind.shape:
                    context = self._conventions.source, self._conventions.table
                    cells = marks.read(cells, kind, batch, self.position, rows[places], *context)
                by_value = self._pack_values(cells.values, faults, not isinstance(column, Cells))
                part = cells.by_row(packing.as_rows(np.ascontiguousarray(by_value)))
                for cause, unfit in faults.items():
                    marked = np.zeros(len(by_value), bool)
                    marked[unfit] = True
                    numbered = rows[places[cells.by_row(marked)]]
                    if cause == _ROUNDED:
                        self.rounded += len(numbered)
                    else:
                        problems.add(self.title, self.explained(cause), numbered)
            else:
                part = packing.as_rows(self._flagged(cells, np.ones(len(cells), bool)))
            if len(places) == len(rows):
                return np.ascontiguousarray(part).view(np.uint8).reshape(packed.shape)
            packing.as_rows(packed)[places] = part
            left = left[~taken]
        return packed

    def _parts(self, column: Column) -> Iterator[tuple[Array, Cells | Packed]]:
        """Quick ways first. Each mask is over the rows that earlier parts have left."""
        if isinstance(column, Cells):
            count = len(column.values if column.codes is None else column.codes)
            yield np.ones(count, bool), column
            return
        for way in () if self._kind.shape else (self._plainly, self._less_plainly):
            if found := way(column):
                yield found
                if found[0].all():
                    return
                column = column.only(~found[0])
        yield np.ones(len(column.lengths), bool), column.cells()

    def _plainly(self, column: "TextColumn") -> tuple[Array, Cells | Packed] | None:
        kind = self._kind
        if isinstance(kind, Number) and not self._currency:
            return column.plain_numbers(self._mark(column, kind), kind.places)
        if isinstance(kind, Date):
            return column.dates(self._date_order)
        if isinstance(kind, Bytes):
            return column.hexadecimal(kind.length, needs_prefix=False)
        if isinstance(kind, Text):
            return column.padded(kind.length, unless=scalars.NA_SPELLINGS)
        return None

    def _less_plainly(self, column: "TextColumn") -> tuple[Array, Cells | Packed] | None:
        kind = self._kind
        if isinstance(kind, Number) and column.has_any(b"x") and not kind.width % 8:
            fitting, digits = column.hexadecimal(kind.width // 8, needs_prefix=True)
            takes_any = kind.element == integer_type(kind.width, signed=False)
            return (fitting, np.ascontiguousarray(digits[:, ::-1])) if takes_any else None
        if isinstance(kind, Number) and column.has_any(b"0123456789"):
            if not self._currency:
                first = column.only(np.arange(len(column.lengths)) < 100).cells().values
                signs = (spellings.bare(cell)[1] for cell in first)
                self._currency = next(filter(None, signs), "")
            mark = self._conventions.decimal_mark if column.has_any(b".,") else None
            return column.amounts(mark, self._currency, kind.places)
        if isinstance(kind, Date) and column.has_any(b"0123456789"):
            if self._date_order:
                return column.dates(None)
            self._date_order = self._order(bool(column.matches(r"^\d\d?[-/.]").any()))
            return column.dates(self._date_order) if self._date_order else None
        return None

    def _mark(self, column: "TextColumn", kind: Number) -> DecimalMark | None:
        if not column.has_any(b".,"):
            return None
        # With fewer places, 60.000 needs a closer look.
        usual = self._conventions.source.usual_mark if kind.places >= 3 else None
        return self._conventions.decimal_mark or usual

    def _order(self, is_needed: bool) -> DateOrder | None:
        return self._conventions.date_order(self.position) if is_needed else None

    def _pack_values(self, values: Array, faults: Faults, were_text: bool) -> Packed:
        kind = self._kind
        is_time = values.dtype.kind == "M" and not isinstance(kind, Date | Text)
        if kind.shape or values.ndim > 1 or values.dtype.kind == "m" or is_time:
            return self._pack_arrays(values, faults)
        pack, fitting = kind.pack, np.ones(len(values), bool)
        if values.dtype == object and isinstance(kind, Number):
            values = objects([self._respelled(*it, faults) for it in enumerate(values.tolist())])
            fitting[[index for unfit in faults.values() for index in unfit]] = False
        elif values.dtype == object and isinstance(kind, Date):
            is_needed = any(isinstance(it, str) and it[1:3].strip("0123456789") for it in values)
            pack = partial(kind.pack, order=self._order(is_needed))
            if self._is_hand_made and (swapped := _swapped_dates(values)):
                faults[_SWAPPED], fitting[swapped] = swapped, False
        elif values.dtype == object and isinstance(kind, Text) and self._is_hand_made:
            faults[marks.DOUBT] = [at for at, it in enumerate(values) if it is marks.DOUBTED]
            fitting[faults[marks.DOUBT]] = False
        if kind.has_flag:
            fitting &= ~gaps(kind, values)
        while True:
            try:
                return self._flagged(pack(values if fitting.all() else values[fitting]), fitting)
            except Unfit as unfit:
                tried = np.flatnonzero(fitting)
                for cause, marked in unfit.faults.items():
                    if cause == scalars.EXTRA_PLACES and _ROUNDED not in faults:
                        assert isinstance(kind, Number), "only a number has places"
                        extra = faults[_ROUNDED] = tried[marked].tolist()
                        values = values.astype(values.dtype if values.dtype.kind == "f" else object)
                        values[extra] = scalars.rounded(values[extra], kind.places, were_text)
                        continue
                    faults.setdefault(cause, []).extend(tried[marked].tolist())
                    fitting[tried[marked]] = False

    def _flagged(self, elements: Packed, present: Array) -> Packed:
        if self._kind.has_flag:
            return packing.flagged(elements, self._kind.width, present)
        if present.all():
            return elements
        packed = np.zeros((len(present), self.port.byte_length), np.uint8)
        packed[present] = elements
        return packed

    def _pack_arrays(self, values: Array, faults: Faults) -> Packed:
        """An empty cell is a missing list, never an empty one."""
        if values.dtype == object and values.ndim == 1 and self._is_hand_made:
            values = objects([None if scalars.is_empty(it) else it for it in values])
        try:
            return self.port.encode_column(values)
        except BadValue as bad:
            packed = np.zeros((len(values), self.port.byte_length), np.uint8)
            if bad.row is None:
                faults[bad.cause] = list(range(len(values)))
                return packed
        for index in range(len(values)):
            for rounds in (False, True):
                try:
                    packed[index] = self.port.encode_column(values[index:][:1], rounds=rounds)
                    break
                except BadValue as bad:
                    is_extra = bad.cause == scalars.EXTRA_PLACES and not rounds
                    faults.setdefault(_ROUNDED if is_extra else bad.cause, []).append(index)
                    if not is_extra:
                        break
        return packed

    def _respelled(self, index: int, cell: object, faults: Faults) -> object:
        """The number as the port takes it: with a point, and no separators or currency."""
        if isinstance(cell, float) and abs(cell) >= _SHEET_LIMIT and self._is_hand_made:
            faults.setdefault(scalars.LOST_DIGITS, []).append(index)
        if (
            not isinstance(cell, str)
            or (cell.isascii() and cell.isalnum())
            or scalars.is_missing(cell)
        ):
            return cell
        text, currency = spellings.bare(cell)
        self._currency = self._currency or currency
        mark = self._conventions.decimal_mark if "." in text or "," in text else "."
        if currency not in ("", self._currency):
            cause = scalars.MIXED_CURRENCIES
        elif mark and spellings.proves(text, spellings.other_mark(mark)):
            cause = self._conventions.conflict()
        elif mark or not spellings.is_ambiguous(text):
            return spellings.plain(text, mark or ".")
        elif self._conventions.source.usual_mark and "." in text:
            return text
        else:
            cause = _AMBIGUOUS
        faults.setdefault(cause, []).append(index)
        return None


def _swapped_dates(cells: Array) -> list[int]:
    """Where day and month come in the wrong order for a spreadsheet, it makes dates of the cells
    that it can, the wrong way round, and leaves the others as text."""
    typed = {index: it for index, it in enumerate(cells) if isinstance(it, datetime.date)}
    if not typed or any(it.day > 12 for it in typed.values()):
        return []
    return list(typed) if any(map(dates.proven_order, cells)) else []
