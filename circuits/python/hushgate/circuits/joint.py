"""Joint statistics: one circuit maps each row, the results are summed, and another finishes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from hushgate import tables
from hushgate.circuits.circuit import Circuit
from hushgate.ports import Packed, Port, packing

PRESENT = Port("present", 1)
RANDOM = "random"
"""The last input of a finish circuit that adds noise. The evaluator fills it."""
MOST_BITS, MOST_TOTAL_BITS = 64, 128
_ROWS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Sum:
    """Output i of the map circuit has `count` elements of `bits`; their totals feed input i."""

    count: int
    bits: int
    total_bits: int


class JointCircuits(NamedTuple):
    map: Circuit
    finish: Circuit
    sums: list[Sum]

    def run(self, parts: Iterable[dict[str, Packed]]) -> dict[str, Packed]:
        """What the evaluator does with each party's packed rows, here and without noise."""
        fed = {it.name: np.zeros((1, it.byte_length), np.uint8) for it in self.finish.inputs}
        totals = summed(self.map, self.sums, parts, {})
        return self.finish.evaluate_packed(fed | dict(zip(fed, totals, strict=False)))

    @property
    def circuits(self) -> list[Circuit]:
        return [self.map, self.finish]


def summed(
    circuit: Circuit, sums: list[Sum], parts: Iterable[dict[str, Packed]], shared: dict[str, Packed]
) -> list[Packed]:
    """The totals of each of the circuit's outputs over all rows. `shared` serves every row."""
    totals = [np.zeros(layout.count, object) for layout in sums]
    marks = {PRESENT.name: PRESENT.encode(1)} if PRESENT in circuit.inputs else {}
    for part in parts:
        for start in range(0, tables.row_count(part), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            chunk = {name: c if len(c) == 1 else c[rows] for name, c in part.items()}
            mapped = circuit.evaluate_packed(marks | chunk | shared)
            for total, layout, packed in zip(totals, sums, mapped.values(), strict=True):
                total += _column_sums(packed, layout)
    return [
        packing.join_elements(
            packing.pack_integers(total.tolist(), it.total_bits), it.total_bits, it.count
        )
        for total, it in zip(totals, sums, strict=True)
    ]


def _column_sums(packed: Packed, layout: Sum) -> Any:
    ones = packing.to_wires(packed, layout.count * layout.bits).sum(axis=0, dtype=np.int64)
    weights = np.array([1 << position for position in range(layout.bits)], object)
    return ones.reshape(layout.count, layout.bits).astype(object) @ weights
