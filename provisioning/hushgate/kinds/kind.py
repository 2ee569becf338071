"""All that can differ between kinds. The defaults are those of a public circuit on each row."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from hushgate import _native, tables
from hushgate.circuits.circuit import Source
from hushgate.errors import HushgateError
from hushgate.installation import Program
from hushgate.kinds.part import Part
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding
from hushgate.ports import Packed, Port


class Kind:
    program: Program = "default"
    """The smallest evaluator that has this kind."""
    shares_rows = True
    """Whether the parties give columns of the same rows. If not, each has rows of its own."""
    passes_rows_on = False
    """If so, the evaluator cannot vouch that rows which it refused or cancelled went unused."""
    store_bytes = 0
    """The room in the store that each party needs to take part."""

    def __init__(self, function: Function) -> None:
        self.function = function

    # Reviewing a manifest

    def describe(self) -> Iterator[str]:
        """What is computed, in plain words."""
        yield f"Circuit {self.function.terms['circuit']}"

    def describe_rows(self) -> str:
        most = self.function.max_rows
        return f"A job has up to {most:,} row{'s' * (most > 1)}."

    def findings(self) -> Iterator[Finding]:
        function = self.function
        owners = sorted({roles[0] for roles in function.roles("inputs").values()})
        if function.stream and len(owners) > 1:
            yield Finding(
                "guessing",
                function.name,
                owners,
                [it for it in function.recipients() if it in owners],
                "stream",
                f"{function.name} streams: a party that gives rows and receives outputs can read "
                "some outputs before it chooses its next rows. It can so narrow down the others' "
                "inputs far faster: 32 comparisons find a whole 32-bit secret. It can also stop "
                "early, and the other recipients then get nothing.",
            )

    # Taking part in a job. Each `check_` raises the reason against it.

    def opener(self) -> str | None:
        """The party that has opened a job before anyone else learns its ID, if there is one."""
        return None

    def streams(self, role: str) -> bool:
        """Whether `role` may read outputs while it still sends rows."""
        function = self.function
        is_allowed = function.stream or len(function.givers()) == 1
        takes_both = function.takes_input_from(role) and role in function.recipients()
        return function.kind in ("rows", "private") and is_allowed and takes_both

    def check_plain(self) -> None:
        """Whether values may travel to and from the evaluator as they are."""

    def check_grant(self) -> None:
        """Whether jobs can use stored inputs."""

    def check_evaluator(self, party: str | None, is_own: Callable[[], bool]) -> None:
        """Whether `party` may send its rows here. `is_own` asks whether it has joined here."""

    def check_group(self, group: str) -> None:
        """Whether the members of `group` may be offered this function, and give it inputs."""

    def check_batch(self) -> None:
        """Whether a party may state how many rows a job has."""

    def check_inputs(self, role: str, packed: Mapping[str, Packed]) -> None:
        self.check_rows(role, tables.row_count(packed))

    def check_rows(self, role: str, rows: int) -> None:
        if rows == 0:
            raise HushgateError("the inputs have no rows")
        if rows > (most := self.function.max_rows):
            raise HushgateError(
                f"{rows:,} rows are more than max_rows, which is {most:,} for {self.function.name}"
            )

    def parts(self, role: str, packed: Mapping[str, Packed], *, split: bool) -> list[Part]:
        """With `split`, values that serve all rows go once, as a part of their own."""
        self.check_plain()
        ports = [port for port in self.function.inputs(role) if port.name in packed]
        if not ports:
            return []
        self.check_rows(role, rows := tables.row_count(packed))
        return self.arrange(role, ports, packed, rows, split)

    def arrange(
        self, role: str, ports: list[Port], packed: Mapping[str, Packed], rows: int, split: bool
    ) -> list[Part]:
        single = [port for port in ports if split and len(packed[port.name]) < rows]
        columns = Part.of([port for port in ports if port not in single], packed, rows)
        return [columns, Part.of(single, packed, 1)] if single else [columns]

    def programming(self, role: str, key: _native.SecretKey, source: Source) -> Part:
        """The secret input that makes the evaluator compute `source`."""
        raise HushgateError(f"{self.function.name} is not a private function of {role}'s")

    def made_up(self, role: str, port: Port, rows: int, rng: np.random.Generator) -> Packed:
        """Random values for a rehearsal, in as many rows as are asked for and allowed."""
        count = min(rows, (self.function.capacities or {}).get(role, self.function.max_rows))
        return port.encode_column(port.random(rng, count))

    # Estimating a job's time

    def bytes_given(self, role: str) -> int:
        """The most that `role` sends for one job, if `held_bytes` says that the ports tell."""
        rows = (self.function.capacities or {}).get(role, self.function.max_rows)
        programming = self.function.programming(role)
        once = programming.byte_length if programming else 0
        return once + rows * sum(port.byte_length for port in self.function.inputs(role))

    def bytes_received(self, role: str) -> int:
        return self.function.max_rows * sum(it.byte_length for it in self.function.outputs(role))

    # Sizing the evaluator's memory

    def held_bytes(self) -> int | None:
        """The most that one job's inputs take while they wait, if the ports tell."""
        return self.function.max_rows * self.function.row_bytes("inputs")

    def extra_bytes(self) -> int:
        """What a running job takes beside its wires."""
        return 0

    def reserved_bytes(self) -> int:
        """What one job must have all at once. The evaluator starts none until it does."""
        return 0
