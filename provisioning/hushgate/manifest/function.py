"""One function of a manifest: its ports, who has them, and the terms of its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hushgate import _native
from hushgate.circuits.privacy import Privacy
from hushgate.ports import Port


@dataclass(frozen=True)
class Function:
    name: str
    terms: Mapping[str, Any]
    kind: str = "rows"
    """The name of its kind of job, as the evaluator's own parser gives it."""
    compiler: str = field(default=_native.VERSION, compare=False)
    """The release that compiled it, if the provider is honest."""

    @property
    def max_rows(self) -> int:
        return int(self.terms["max_rows"])

    @property
    def private(self) -> Mapping[str, Any] | None:
        return self.terms.get("private")

    @property
    def protection(self) -> str | None:
        """One of "one-time" and "fhe", or none for an ordinary function."""
        return str(self.terms["protection"]["mode"]) if "protection" in self.terms else None

    @property
    def stream(self) -> bool:
        """Whether a party may read outputs while it still sends, although others give inputs."""
        return bool(self.terms.get("stream"))

    @property
    def quorum(self) -> int | None:
        """How many parties must have given before a recipient can close a job."""
        return self.terms.get("quorum")

    @property
    def privacy(self) -> Privacy | None:
        return Privacy.of(self.terms)

    @property
    def capacities(self) -> Mapping[str, int] | None:
        """For joint statistics, the number of rows to which each party pads."""
        pooled: Mapping[str, Any] = self.terms.get("statistics") or self.terms.get("passes", {})
        return pooled.get("rows")

    @property
    def finisher(self) -> str | None:
        """With one enclave for each party, the party whose enclave finishes the sum."""
        return self.terms["statistics"].get("finisher") if "statistics" in self.terms else None

    def inputs(self, role: str | None = None) -> list[Port]:
        """The inputs that take data: neither a programming nor the mark of padding."""
        ports = self.terms["inputs"]
        return _ports(ports[:-1] if self.private or self.capacities else ports, role)

    def outputs(self, role: str | None = None) -> list[Port]:
        return _ports(self.terms["outputs"], role)

    def has_ports(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> bool:
        return (list(inputs), list(outputs)) == (self.inputs(), self.outputs())

    def programming(self, role: str | None = None) -> Port | None:
        return next(iter(_ports(self.terms["inputs"][-1:], role)), None) if self.private else None

    def size_class(self) -> _native.SizeClass:
        """All that is public about a private function."""
        inputs, outputs = (sum(p.bits for p in side) for side in (self.inputs(), self.outputs()))
        return _native.SizeClass(inputs, outputs, self.terms["private"]["gates"])

    def roles(self, side: str) -> dict[str, list[str]]:
        """Who gives each of the "inputs", or receives each of the "outputs"."""
        return {port["name"]: port["roles"] for port in self.terms[side]}

    def row_bytes(self, side: str) -> int:
        """One packed row of all "inputs" or all "outputs", the hidden ones included."""
        return sum(-(-int(port["bits"]) // 8) for port in self.terms[side])

    def givers(self) -> list[str]:
        return sorted({role for port in self.terms["inputs"] for role in port["roles"]})

    def recipients(self) -> list[str]:
        return sorted({role for port in self.terms["outputs"] for role in port["roles"]})

    def takes_input_from(self, role: str) -> bool:
        return any(role in port["roles"] for port in self.terms["inputs"])

    def involves(self, role: str) -> bool:
        return any(role in port["roles"] for port in self.terms["inputs"] + self.terms["outputs"])


def _ports(listed: list[dict[str, Any]], role: str | None) -> list[Port]:
    own = (port for port in listed if role is None or role in port["roles"])
    return [Port(port["name"], port["bits"], port.get("kind", "")) for port in own]


def port_terms(port: Port) -> dict[str, Any]:
    """A port as manifests and receipts list it."""
    return {"name": port.name, "bits": port.bits} | ({"kind": port.kind} if port.kind else {})
