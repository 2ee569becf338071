"""A private function: its owner's secret input programs a public universal circuit."""

import hashlib
from collections.abc import Iterator

from hushgate import _native
from hushgate.circuits.circuit import Circuit, Source
from hushgate.errors import HushgateError
from hushgate.kinds.kind import Kind
from hushgate.kinds.part import Part
from hushgate.manifest import Function
from hushgate.manifest.findings import Finding


class Private(Kind):
    @property
    def owner(self) -> str:
        return str(self.function.terms["inputs"][-1]["roles"][0])

    @property
    def commitment(self) -> str | None:
        found: str | None = self.function.terms["private"].get("commitment")
        return found

    def describe(self) -> Iterator[str]:
        gates = self.function.size_class().gates
        yield f"Private: {self.owner} chooses any function of up to {gates:,} gates."
        yield (
            f"All jobs run the same one, committed to as {self.commitment}."
            if self.commitment
            else "There is no commitment: it may differ from job to job."
        )

    def findings(self) -> Iterator[Finding]:
        if self.function.terms["private"]["share_outputs"]:
            yield shared_outputs(self.function, self.owner)
        yield from super().findings()

    def check_group(self, group: str) -> None:
        if not self.commitment:
            raise HushgateError(
                f"{self.function.name} is private and serves the {group}, so it needs a "
                f"commitment: without one, {self.owner} could run another function for each of "
                f"them. {self.owner} gets it from `hushgate commitment`, and the provider puts it "
                'in `private` as commitment = "..."'
            )

    def programming(self, role: str, key: _native.SecretKey, source: Source) -> Part:
        function = self.function
        if (port := function.programming(role)) is None:
            return super().programming(role, key, source)
        circuit = _compiled(source)
        for side, own, public in (
            ("inputs", circuit.inputs, function.inputs()),
            ("outputs", circuit.outputs, function.outputs()),
        ):
            if list(own) != public:
                listed = "; ".join(f"{port.name} ({port.describe()})" for port in public)
                raise HushgateError(
                    f"the function's {side} must be those in the manifest: {listed}"
                )
        salted = key.salted(function.size_class().programming(circuit.logic))
        if self.commitment not in (None, hashlib.sha256(salted).hexdigest()):
            raise HushgateError("this function does not match the manifest's commitment")
        return Part([port], 1, salted)


def shared_outputs(function: Function, owner: str) -> Finding:
    return Finding(
        "secret_function",
        function.name,
        [it for it in function.givers() if it != owner],
        function.recipients(),
        "share_outputs",
        f"{function.name} is secret and its outputs are shared: {owner} can make it copy any "
        "party's input to any recipient.",
    )


def commitment_to(source: Source, gates: int, key: _native.SecretKey) -> str:
    """The hash of what its owner will send for a class of `gates`, before there is a manifest."""
    logic = _compiled(source).logic
    needed = _native.SizeClass.needed_by(logic)
    size = _native.SizeClass(needed.inputs, needed.outputs, gates)
    return hashlib.sha256(key.salted(size.programming(logic))).hexdigest()


def _compiled(source: Source) -> Circuit:
    # Only the owner needs the compiler, so the other parties never load it.
    from hushgate.authoring.sources import compiled

    return compiled(source)
