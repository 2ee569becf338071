"""Joint statistics: each party has rows of its own, and the result follows from their sums."""

from collections.abc import Iterator, Mapping, Sequence

from hushgate.circuits.joint import PRESENT
from hushgate.circuits.program import Program
from hushgate.errors import HushgateError
from hushgate.kinds.kind import Kind
from hushgate.kinds.part import Part
from hushgate.manifest.disclosure import Datum, Disclosure, Spot
from hushgate.manifest.findings import Finding
from hushgate.ports import Packed, Port, groups
from hushgate.ports.types import Category

NO_KEYS = (
    "joint statistics have no key, so even a threshold in their source counts rows and not people"
)
_ROWS = "rows"
_TOTAL_BYTES = 16


class Statistics(Kind):
    shares_rows = False

    @property
    def capacities(self) -> Mapping[str, int]:
        return self.function.capacities

    def describe(self) -> Iterator[str]:
        program = self.function.program
        if program.only_pass and program.finish:
            yield f"Circuit {program.only_pass.run.circuit}"
            yield f"Joint statistics, finished by circuit {program.finish.circuit}"
        else:
            yield f"Joint statistics {in_passes(program)}"

    def describe_rows(self) -> str:
        listed = ", ".join(f"{party} {rows:,}" for party, rows in self.capacities.items())
        return f"Row capacities: {listed}"

    def findings(self) -> Iterator[Finding]:
        function, owners = self.function, [*self.capacities]
        standings: dict[tuple[bool, tuple[Port, ...]], list[str]] = {}
        for name in (it for it in function.recipients() if [it] != owners):
            standings.setdefault((name in owners, (*function.outputs(name),)), []).append(name)
        for (_, outputs), learners in standings.items() if not function.privacy else ():
            spot = Spot(f"the outputs {', '.join(it.name for it in outputs)}")
            labels = [
                Datum(_ROWS, it.name, spot) for it in function.inputs() if _groups(it, outputs)
            ]
            yield from Disclosure(
                function.name, learners, {_ROWS: owners}, spot, NO_KEYS, raw=labels
            ).findings()

    def check_rows(self, role: str, rows: int) -> None:
        if rows > (capacity := self.capacities.get(role, 1)):
            raise HushgateError(f"the table has {rows:,} rows; your row capacity is {capacity:,}")

    def arrange(
        self, role: str, ports: list[Port], packed: Mapping[str, Packed], rows: int, split: bool
    ) -> list[Part]:
        """Every table has its full capacity on the wire, so its true length stays private."""
        real = Part.of([*ports, PRESENT], {**packed, PRESENT.name: PRESENT.encode(1)}, rows)
        return [Part(real.ports, self.capacities[role], real.content)]

    def held_bytes(self) -> int:
        if only := self.function.program.only_pass:
            return sum(_TOTAL_BYTES * it.count for it in only.sums)
        return max(self.capacities.values()) * self.function.row_bytes("inputs")

    def reserved_bytes(self) -> int:
        rows = 0 if self.function.program.only_pass else sum(self.capacities.values())
        return rows * self.function.row_bytes("inputs")


def in_passes(program: Program) -> str:
    assert program.finish, "steps end with a circuit"
    count = program.passes
    return f"in {count} pass{'es' * (count != 1)}, finished by circuit {program.finish.circuit}"


def _groups(column: Port, outputs: Sequence[Port]) -> bool:
    """Whether an output has a group for each of its values, and so shows which ones occur."""
    own = [f"{it}" for it in column.type.values] if isinstance(column.type, Category) else None
    return any(
        [*it.type.keys] == own or column.name in groups.labels(it.type.keys)[0]
        for it in outputs
        if it.type.keys
    )
