"""How a party gives its rows. The defaults are those of a function that runs on each row."""

from collections.abc import Iterator, Mapping

import numpy as np

from hushgate import tables
from hushgate.errors import HushgateError
from hushgate.kinds import placement
from hushgate.kinds.part import Part
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding
from hushgate.ports import Packed, Port


class Kind:
    shares_rows = True
    """Whether the parties give columns of the same rows. If not, each has rows of its own."""

    def __init__(self, function: Function) -> None:
        self.function = function

    # Reviewing a manifest

    def describe(self) -> Iterator[str]:
        """What is computed, in plain words."""
        if finish := self.function.program.finish:
            yield f"Circuit {finish.circuit}"

    def describe_rows(self) -> str:
        most = self.function.max_rows
        return f"A job has up to {most:,} row{'s' * (most > 1)}."

    def findings(self) -> Iterator[Finding]:
        function = self.function
        owners = sorted({roles[0] for roles in function.roles("inputs").values()})
        if function.terms.policy.stream and len(owners) > 1:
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

    def streams(self, role: str) -> bool:
        """Whether `role` may read outputs while it still sends rows."""
        function = self.function
        is_allowed = function.terms.policy.stream or len(function.data_owners()) == 1
        takes_both = function.takes_input_from(role) and role in function.recipients()
        return is_allowed and takes_both and not function.obstacles.get("stream")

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
        placement.check_plain(self.function)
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

    def made_up(self, role: str, port: Port, rows: int, rng: np.random.Generator) -> Packed:
        """Random values for a rehearsal, in as many rows as are asked for and allowed."""
        count = min(rows, self.function.capacities.get(role, self.function.max_rows))
        return port.encode_column(port.random(rng, count))

    # Estimating a job's time

    def bytes_given(self, role: str) -> int:
        """The most that `role` sends for one job, if `held_bytes` says that the ports tell."""
        rows = self.function.capacities.get(role, self.function.max_rows)
        programming = self.function.programming(role)
        once = programming.byte_length if programming else 0
        return once + rows * sum(port.byte_length for port in self.function.inputs(role))

    def bytes_received(self, role: str) -> int:
        return self.function.max_rows * sum(it.byte_length for it in self.function.outputs(role))

    # Sizing the evaluator's memory

    def held_bytes(self) -> int | None:
        """The most that one job's inputs take while they wait, if the ports tell.

        Tokens and ciphertexts are far longer than theirs.
        """
        function = self.function
        return None if function.is_protected else function.max_rows * function.row_bytes("inputs")

    def reserved_bytes(self) -> int:
        """What one job must have all at once. The evaluator starts none until it does."""
        return 0
