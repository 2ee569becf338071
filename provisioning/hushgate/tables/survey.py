"""What the search for totals and notes needs to know about a table's cells."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushgate.ports import Array, Packed, Port, packing, scalars, spellings
from hushgate.ports.spellings import DecimalMark
from hushgate.ports.types import Category, Number, Text
from hushgate.tables import words
from hushgate.tables.batches import Batch
from hushgate.tables.header import Header

CELLS_SEARCHED_WHOLE = 50_000
_LABEL_COLUMNS = 3
_ROWS_AT_AN_END = 100


class _Traits(NamedTuple):
    number: float = math.nan
    is_blank: bool = False
    is_text: bool = False
    is_title: bool = False
    word: int = words.NONE
    length: int = 0
    is_emphatic: bool = False
    is_phrase: bool = False
    is_note: bool = False


_TRAITS = np.dtype(list(zip(_Traits._fields, "d???bB???", strict=True)))


@dataclass(frozen=True)
class Profile:
    """One column, with an entry for each row."""

    traits: Array
    is_repeated: Array
    port: Port | None
    """If an input uses it."""

    @property
    def is_numeric(self) -> bool:
        is_quantity = self.port is None or isinstance(self.port.type, Number)
        counted = np.isfinite(self.traits["number"]).sum()
        return is_quantity and bool(counted > 1 and counted >= self.traits["is_text"].sum())


def profiles(
    header: Header,
    ports: Mapping[int, Port],
    mark: DecimalMark,
    batches: Iterable[Batch],
    positions: Collection[int] | None = None,
) -> tuple[Array, list[Profile]]:
    """The row numbers, and a profile of each column at `positions`, or of all."""
    rows, parts = [], dict[int, list[tuple[Array, Array]]]()
    for batch in batches:
        rows.append(batch.rows)
        for position, title in enumerate(header.titles[: len(batch.columns)]):
            if positions is None or position in positions:
                cells, port = batch.columns[position].cells(), ports.get(position)
                traits = np.array([_traits(it, title, port, mark) for it in cells.values], _TRAITS)
                codes = cells.by_row(np.arange(len(traits)))
                own = traits[codes], (np.bincount(codes) > 1)[codes]
                parts.setdefault(position, []).append(own)
    joined = {it: [*map(np.concatenate, zip(*own, strict=True))] for it, own in parts.items()}
    return np.concatenate(rows), [Profile(a, b, ports.get(it)) for it, (a, b) in joined.items()]


def _traits(cell: object, title: str, port: Port | None, mark: DecimalMark) -> _Traits:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return _Traits(cell)
    if isinstance(cell, str) and cell.isdecimal() and len(cell) < 100:
        return _Traits(float(cell))
    if not isinstance(cell, str) or scalars.is_missing(cell):
        return _Traits(is_blank=isinstance(cell, str))
    text = spellings.bare(cell)[0]
    for reading in (mark, spellings.other_mark(mark)):
        with contextlib.suppress(ValueError):
            number = float(spellings.plain(text, reading))
            return _Traits(number if abs(number) < 1e100 else math.nan)
    if port and isinstance(port.type, Category) and cell in port.type.labels:
        return _Traits(is_text=True, is_title=cell == title)
    return _Traits(
        is_text=True,
        is_title=cell == title,
        word=words.kind_of(cell),
        length=min(len(cell), 100),
        is_emphatic=cell.endswith(":") or (cell.isupper() and len(cell) > 3),
        is_phrase=len(cell.split(maxsplit=2)) > 2,
        is_note=words.is_note(cell),
    )


class Screen:
    """Watches a table go by, in constant memory, for any sign that it is worth searching."""

    def __init__(self, ports: Mapping[int, Port]) -> None:
        self._ports = ports
        self._sums = {position: 0.0 for position, it in ports.items() if _is_summable(it)}
        self._extremes = dict.fromkeys(self._sums, (math.inf, -math.inf))
        self.cells, self._first, self._last = 0, list[Batch](), list[Batch]()

    def watch(self, batch: Batch, packed: Mapping[int, Packed]) -> None:
        for position in self._sums.keys() & packed.keys():
            values, (low, high) = (
                _values(self._ports[position], packed[position]),
                self._extremes[position],
            )
            self._sums[position] += float(values.sum(dtype=float))
            self._extremes[position] = min(low, float(values.min())), max(high, float(values.max()))
        self.cells += len(batch.rows) * len(batch.columns)
        self._first, self._last = self._first or [batch], [*self._last[-1:], batch]

    def ends(self) -> Iterator[Batch]:
        """The first rows and the last."""
        (first,) = self._first
        count = min(_ROWS_AT_AN_END, CELLS_SEARCHED_WHOLE // len(first.columns) + 1)
        yield (head := first.only(np.arange(len(first.rows)) < count))
        start = max(np.concatenate([it.rows for it in self._last])[-count:][0], head.rows[-1] + 1)
        yield from (it.only(it.rows >= start) for it in self._last if it.rows[-1] >= start)

    def has_sign(self, ends: Sequence[Profile]) -> bool:
        # A total is half of its column's sum, or a third if there are subtotals too.
        return any(map(_has_word, ends)) or any(
            extreme and abs(share * extreme - self._sums[position]) <= abs(extreme) / 100
            for position, extremes in self._extremes.items()
            for extreme in extremes
            for share in (2, 3)
        )

    def to_search(self, ends: Sequence[Profile]) -> set[int]:
        """The columns that are used, and those that may label the rows."""
        worded = (position for position, it in enumerate(ends) if _has_word(it))
        return {*self._ports, *worded, *range(_LABEL_COLUMNS)}


def _has_word(ends: Profile) -> bool:
    may_label = ends.port is None or isinstance(ends.port.type, Text)
    return may_label and bool(ends.traits["word"][-1] or words.ALONE in ends.traits["word"])


def _is_summable(port: Port) -> bool:
    return isinstance(port.type, Number) and not port.type.shape and port.type.width <= 64


def _values(port: Port, packed: Packed) -> Array:
    assert isinstance(port.type, Number)
    return packing.unpack_integers(
        packed[:, : packing.byte_length(port.type.width)], port.type.width, port.type.low < 0
    )
