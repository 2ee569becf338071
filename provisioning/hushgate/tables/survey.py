"""Looks through a hand-made table for rows that are not data."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from hushgate.ports import Array, Packed, Port, packing, scalars, spellings
from hushgate.ports.spellings import DecimalMark
from hushgate.ports.types import Category, Number, Text
from hushgate.tables import notes, totals, words
from hushgate.tables.batches import Batch
from hushgate.tables.conventions import Conventions

CELLS_SEARCHED_WHOLE = 50_000
_LABEL_COLUMNS = 3
_ROWS_AT_AN_END = 100
_FLAGS = "blank", "text", "title", "emphatic", "phrase", "note", "repeated", "used", "numeric"
_TRAITS = np.dtype(
    [("number", float), ("word", "b"), ("length", "B"), *((it, "?") for it in _FLAGS)]
)
"""Of a cell; the last two are those of its column."""


class Survey:
    """Watches a table go by in constant memory. A small one is then searched whole. A large one
    is searched at its ends, and whole only if there is a sign of a total."""

    def __init__(self, ports: Mapping[int, Port], conventions: Conventions) -> None:
        self._ports, self._conventions, self._rows = ports, conventions, 0
        self._head, self._tail = list[Batch](), list[Batch]()
        self._sums: dict[int, tuple[float, float, float]] = {}
        """With the least value and the greatest."""

    def watch(self, batch: Batch, packed: Mapping[int, Packed]) -> None:
        for at, rows in packed.items():
            kind = self._ports[at].type
            if isinstance(kind, Number) and kind.width <= 64 and not kind.shape:
                bits = rows[:, : packing.byte_length(kind.width)]
                values = packing.unpack_integers(bits, kind.width, kind.low < 0)
                total, low, high = self._sums.get(at, (0, math.inf, -math.inf))
                low, high = min(low, float(values.min())), max(high, float(values.max()))
                self._sums[at] = total + values.sum(dtype=float), low, high
        count = min(_ROWS_AT_AN_END, CELLS_SEARCHED_WHOLE // len(batch.columns) + 1)
        batch, places = replace(batch, is_quoted=None), np.arange(len(batch.rows))
        self._head += [batch.only(places < count - self._rows)] if self._rows < count else []
        if (start := max(len(places) - count, count - self._rows)) < len(places):
            self._tail = [*self._tail[-1:], batch.only(places >= start)]
        self._rows += len(places)

    def search(self, batches: Callable[[], Iterable[Batch]], *, anyway: bool) -> dict[str, Array]:
        """By cause, the numbers of the rows that are not data."""
        if self._rows < 2:
            return {}
        is_small = self._rows * len(self._head[0].columns) <= CELLS_SEARCHED_WHOLE
        rows, cells = self._traits(batches() if is_small else [*self._head, *self._tail])
        found = rows[notes.find(rows, cells)]
        if not is_small:
            worded = [
                at
                for at, own in enumerate(cells["word"])
                if (at not in self._ports or isinstance(self._ports[at].type, Text))
                and (own[-1] or words.ALONE in own)
            ]
            if not (anyway or worded or self._has_large_value()):
                return {notes.NOTE: found}
            rows, cells = self._traits(batches(), {*self._ports, *worded, *range(_LABEL_COLUMNS)})
            found = np.union1d(found, rows[notes.repeated_headers(cells)])
        summing = rows[totals.find(cells, np.isin(rows, found))]
        return {totals.TOTAL: summing, notes.NOTE: np.setdiff1d(found, summing)}

    def _has_large_value(self) -> bool:
        """A total is half of its column's sum, or a third if there are subtotals too."""
        pairs = ((total, it) for total, *extremes in self._sums.values() for it in extremes if it)
        return any(abs(n * it - total) <= abs(it) / 100 for total, it in pairs for n in (2, 3))

    def _traits(self, batches: Iterable[Batch], only: Collection[int] = ()) -> tuple[Array, Array]:
        """The row numbers, and the cells' traits by column and row."""
        source, rows, parts = self._conventions.source, [], dict[int, list[Array]]()
        mark = self._conventions.decimal_mark or source.usual_mark or "."
        for batch in batches:
            rows.append(batch.rows)
            for at, title in enumerate(source.header.titles[: len(batch.columns)]):
                if not only or at in only:
                    cells, port = batch.columns[at].cells(), self._ports.get(at)
                    own = np.array([_of(it, title, port, mark) for it in cells.values], _TRAITS)
                    own["repeated"] = np.bincount(cells.by_row(np.arange(len(own)))) > 1
                    parts.setdefault(at, []).append(cells.by_row(own))
        found = np.array([np.concatenate(it) for it in parts.values()])
        for column, port in zip(found, map(self._ports.get, parts), strict=True):
            is_many = np.isfinite(column["number"]).sum() >= max(column["text"].sum(), 2)
            column["numeric"] = is_many and (port is None or isinstance(port.type, Number))
            column["used"] = port is not None
        return np.concatenate(rows), found


def _of(cell: object, title: str, port: Port | None, mark: DecimalMark) -> tuple[object, ...]:
    def traits(
        number: float = math.nan, word: int = 0, length: int = 0, **flags: bool
    ) -> tuple[object, ...]:
        return number, word, length, *(flags.get(it, False) for it in _FLAGS)

    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return traits(cell)
    if not isinstance(cell, str) or scalars.is_missing(cell):
        return traits(blank=isinstance(cell, str | scalars.Unfit))
    for reading in (mark, spellings.other_mark(mark)):
        with contextlib.suppress(ValueError):
            number = float(
                cell if cell.isdecimal() else spellings.plain(spellings.bare(cell)[0], reading)
            )
            return traits(number if abs(number) < 1e100 else math.nan)
    if port and isinstance(port.type, Category) and cell in port.type.labels:
        return traits(text=True, title=cell == title)
    return traits(
        word=words.kind_of(cell),
        length=min(len(cell), 100),
        text=True,
        title=cell == title,
        emphatic=cell.endswith(":") or (cell.isupper() and len(cell) > 3),
        phrase=words.is_phrase(cell),
        note=words.is_note(cell),
    )
