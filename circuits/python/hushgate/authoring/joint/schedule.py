"""Cuts joint statistics into circuits, in the order in which they must run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hushgate.authoring.definition import cut
from hushgate.authoring.wiring import Terminal
from hushgate.circuits.circuit import Circuit
from hushgate.circuits.joint import Joint
from hushgate.circuits.program import Assignment, Program, Repeat, Run, Step, Sum
from hushgate.gates.trace import builder
from hushgate.ports import Port

_OF_ONE_ROW = "a value of one row is used where only totals can be; add it up first"


class Schedule:
    """A variable is bytes that one step leaves for later ones. Each reads it on input wires."""

    def __init__(self, row: Sequence[Terminal]) -> None:
        self.steps: list[Step] = []
        self._row, self._variables = row, 0
        self._views: list[tuple[int, list[int]]] = []
        self._circuits: dict[str, Circuit] = {}

    def wires(self) -> list[list[int]]:
        return [wires for _, wires in self._views]

    def add_pass(self, added: list[Terminal], totals: list[Terminal], sums: list[Sum]) -> None:
        variable, run = self.new_variable(), self.run(added, _OF_ONE_ROW, self._row)
        self.steps.append(Step(over_rows=Assignment(variable, run, sums)))
        # Each port's totals end on a whole byte.
        padded = (it.wires + builder().inputs(-len(it.wires) % 8) for it in totals)
        self._views.append((variable, [wire for wires in padded for wire in wires]))

    def new_variable(self) -> int:
        self._variables += 1
        return self._variables - 1

    def set(self, variable: int, wires: list[int]) -> None:
        value = Terminal(Port("value", len(wires)), wires)
        self.steps.append(Step(set=Assignment(variable, self.run([value], _OF_ONE_ROW))))

    def view(self, variable: int, bits: int) -> list[int]:
        """New wires, so that nothing made of the variable's earlier value passes for this one."""
        self._views.append((variable, builder().inputs(bits)))
        return self._views[-1][1]

    @contextmanager
    def repeated(self, times: int) -> Iterator[None]:
        outer, self.steps = self.steps, []
        yield
        self.steps = [*outer, Step(repeat=Repeat(times, self.steps))]

    def run(self, outputs: list[Terminal], otherwise: str, row: Sequence[Terminal] = ()) -> Run:
        needed = {*builder().support([wire for it in outputs for wire in it.wires])}
        views = [it for it in self._views if not needed.isdisjoint(it[1])]
        # A circuit needs an input, even if it makes a constant.
        views = views or self._views[: 0 if row else 1]
        names = (f"variable {at}" for at in range(len(views)))
        read = [
            Terminal(Port(name, len(it)), it) for name, (_, it) in zip(names, views, strict=True)
        ]
        return self._listed(cut([*row, *read], outputs, otherwise), [it for it, _ in views])

    def in_one_pass(self, each_row: Circuit, sums: list[Sum], finish: Circuit) -> Joint:
        """For statistics whose totals go straight to the circuit that finishes."""
        self.steps = [Step(over_rows=Assignment(0, self._listed(each_row, []), sums))]
        return self.finished(self._listed(finish, [0]))

    def finished(self, finish: Run) -> Joint:
        return Joint(Program(steps=self.steps, finish=finish), self._circuits)

    def _listed(self, circuit: Circuit, reads: list[int]) -> Run:
        self._circuits.setdefault(circuit.hash, circuit)
        return Run(circuit.hash, reads)
