"""Joint statistics of several passes: a fixed list of circuits, and variables between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import numpy as np
from hushgate.circuits.circuit import Circuit
from hushgate.circuits.joint import Sum, summed
from hushgate.ports import Packed


@dataclass(frozen=True)
class Run:
    circuit: Circuit
    reads: list[int]
    """The variables that are its last inputs."""

    def terms(self) -> dict[str, Any]:
        return {"circuit": self.circuit.hash, "reads": self.reads}

    def given(self, variables: dict[int, Packed]) -> dict[str, Packed]:
        ports = self.circuit.inputs[len(self.circuit.inputs) - len(self.reads) :]
        return {port.name: variables[it] for port, it in zip(ports, self.reads, strict=True)}


@dataclass(frozen=True)
class Assignment:
    """With `sums` it is a pass over the rows. Without, its circuit runs once."""

    variable: int
    run: Run
    sums: list[Sum]


@dataclass(frozen=True)
class Repeat:
    times: int
    steps: list["Step"]


Step: TypeAlias = Assignment | Repeat


@dataclass(frozen=True)
class Passes:
    steps: list[Step]
    last: Run

    @property
    def finish(self) -> Circuit:
        return self.last.circuit

    @property
    def circuits(self) -> list[Circuit]:
        return [*(it.run.circuit for it, _ in self.assignments()), self.finish]

    def assignments(self) -> Iterator[tuple[Assignment, int]]:
        """Each with the number of times that it runs."""
        return _counted(self.steps, 1)

    def terms(self) -> dict[str, Any]:
        return {"steps": [*map(_terms, self.steps)], "finish": self.last.terms()}

    def run(self, parts: Iterable[dict[str, Packed]]) -> dict[str, Packed]:
        """What the evaluator does with each party's packed rows, here."""
        variables: dict[int, Packed] = {}
        _execute(self.steps, list(parts), variables)
        return self.finish.evaluate_packed(self.last.given(variables))


def count_passes(steps: Sequence[dict[str, Any]]) -> int:
    """Of the steps that a manifest lists."""
    repeats = (it["repeat"] for it in steps if "repeat" in it)
    repeated = sum(it["times"] * count_passes(it["steps"]) for it in repeats)
    return int(repeated + sum("pass" in it for it in steps))


def _counted(steps: list[Step], times: int) -> Iterator[tuple[Assignment, int]]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from _counted(step.steps, times * step.times)
        else:
            yield step, times


def _terms(step: Step) -> dict[str, Any]:
    if isinstance(step, Repeat):
        return {"repeat": {"times": step.times, "steps": [*map(_terms, step.steps)]}}
    terms = {"variable": step.variable, "run": step.run.terms()}
    return {"pass": terms | {"sums": [*map(asdict, step.sums)]}} if step.sums else {"set": terms}


def _execute(
    steps: list[Step], parts: list[dict[str, Packed]], variables: dict[int, Packed]
) -> None:
    for step in steps:
        if isinstance(step, Repeat):
            for _ in range(step.times):
                _execute(step.steps, parts, variables)
        elif step.sums:
            totals = summed(step.run.circuit, step.sums, parts, step.run.given(variables))
            variables[step.variable] = np.hstack(totals)
        else:
            outputs = step.run.circuit.evaluate_packed(step.run.given(variables))
            (variables[step.variable],) = outputs.values()
