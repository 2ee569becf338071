"""Joint statistics as a program with its circuits, and what the evaluator does with it, here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushgate import tables
from hushgate.circuits.circuit import Circuit
from hushgate.circuits.program import Assignment, Program, Run, Step, Sum
from hushgate.ports import Packed, Port, packing

PRESENT = Port("present", 1)
RANDOM = "random"
"""The last input of a finish circuit that adds noise. The evaluator fills it."""
MOST_BITS, MOST_TOTAL_BITS = 64, 128
_ROWS_AT_ONCE = 1 << 15

_Rows = dict[str, Packed]
_Variables = dict[int, Packed]


@dataclass(frozen=True)
class Joint:
    program: Program
    by_hash: Mapping[str, Circuit]

    @property
    def finish(self) -> Circuit:
        assert self.program.finish, "statistics end with a circuit"
        return self.by_hash[self.program.finish.circuit]

    @property
    def circuits(self) -> list[Circuit]:
        """In the order in which the evaluator loads them."""
        steps = (self.by_hash[it.run.circuit] for it, _ in self.program.assignments())
        return [*steps, self.finish]

    def run(self, parts: Iterable[_Rows]) -> _Rows:
        """On each party's packed rows, without noise. Only several passes hold the rows."""
        variables: _Variables = {}
        self._take(self.program.steps, parts if self.program.only_pass else [*parts], variables)
        assert self.program.finish
        return self.finish.evaluate_packed(self._given(self.program.finish, variables))

    def _take(self, steps: list[Step], parts: Iterable[_Rows], variables: _Variables) -> None:
        for step in steps:
            if step.over_rows:
                variables[step.over_rows.variable] = self._summed(step.over_rows, parts, variables)
            elif step.set:
                circuit, given = (
                    self.by_hash[step.set.run.circuit],
                    self._given(step.set.run, variables),
                )
                (variables[step.set.variable],) = circuit.evaluate_packed(given).values()
            elif step.repeat:
                for _ in range(step.repeat.times):
                    self._take(step.repeat.steps, parts, variables)

    def _given(self, run: Run, variables: _Variables) -> _Rows:
        """The last inputs of its circuit. Random ones are zeros, which add no noise."""
        ports, given = [*self.by_hash[run.circuit].inputs], {}
        if run is self.program.finish and ports[-1].name == RANDOM:
            given[RANDOM] = np.zeros((1, ports.pop().byte_length), np.uint8)
        for value in (variables[it] for it in reversed(run.reads)):
            while value.size:
                port = ports.pop()
                value, given[port.name] = np.hsplit(value, [value.size - port.byte_length])
        return given

    def _summed(self, step: Assignment, parts: Iterable[_Rows], variables: _Variables) -> Packed:
        circuit, shared = self.by_hash[step.run.circuit], self._given(step.run, variables)
        totals = [np.zeros(layout.count, object) for layout in step.sums]
        marks = {PRESENT.name: PRESENT.encode(1)} if PRESENT in circuit.inputs else {}
        for part in parts:
            for start in range(0, tables.row_count(part), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                chunk = {name: c if len(c) == 1 else c[rows] for name, c in part.items()}
                mapped = circuit.evaluate_packed(marks | chunk | shared)
                for total, layout, packed in zip(totals, step.sums, mapped.values(), strict=True):
                    total += _column_sums(packed, layout)
        return np.hstack([*map(_packed, totals, step.sums)])


def _column_sums(packed: Packed, layout: Sum) -> Any:
    ones = packing.to_wires(packed, layout.count * layout.bits).sum(axis=0, dtype=np.int64)
    weights = np.array([1 << position for position in range(layout.bits)], object)
    return ones.reshape(layout.count, layout.bits).astype(object) @ weights


def _packed(totals: Any, layout: Sum) -> Packed:
    elements = packing.pack_integers(totals.tolist(), layout.total_bits)
    return packing.join_elements(elements, layout.total_bits, layout.count)
