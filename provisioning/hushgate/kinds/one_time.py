"""A one-time program. Its jobs carry tokens and choices, never the function's own values."""

from collections.abc import Iterator

from hushgate import _native
from hushgate.circuits.circuit import Source
from hushgate.errors import HushgateError
from hushgate.kinds.kind import Kind
from hushgate.kinds.part import Part
from hushgate.kinds.private import Private
from hushgate.manifest.findings import Finding


class OneTime(Kind):
    @property
    def garbled(self) -> Kind:
        """What the sender garbles: a public circuit, or a private function."""
        return Private(self.function) if self.function.private else Kind(self.function)

    def describe(self) -> Iterator[str]:
        yield from self.garbled.describe()
        (receiver,) = self.function.terms["outputs"][0]["roles"]
        yield (
            f"One-time program: {receiver} runs it offline, on one input that the evaluator sees. "
            f"The sender is safe against a broken enclave or a dishonest {receiver}, not both."
        )

    def findings(self) -> Iterator[Finding]:
        return self.garbled.findings()

    def opener(self) -> str:
        return next(role for role in self.function.givers() if not self.function.outputs(role))

    def check_plain(self) -> None:
        raise HushgateError(f"{self.function.name} is a one-time program; use `hushgate once`")

    def programming(self, role: str, key: _native.SecretKey, source: Source) -> Part:
        return self.garbled.programming(role, key, source)

    def held_bytes(self) -> None:
        """Tokens are far longer than the ports."""
