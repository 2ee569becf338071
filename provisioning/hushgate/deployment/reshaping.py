"""How a deployment names a circuit, reshapes its ports and states its known answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, PositiveInt

from hushgate import tables
from hushgate.authoring.sources import load_circuit
from hushgate.circuits import served
from hushgate.circuits.circuit import Circuit
from hushgate.errors import HushgateError
from hushgate.ports import Port, display
from hushgate.ports.types import integer_type


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PortPart(_Strict):
    """A port, or the next `bits` wires of one, lowest first."""

    name: str | None = None
    bits: PositiveInt | None = None
    signed: bool = False
    reversed: bool = False


Reshaping: TypeAlias = str | PortPart | list[PortPart]


class KnownAnswer(_Strict):
    """Values for every input, and for the outputs that are to be checked."""

    inputs: dict[str, Any]
    outputs: dict[str, Any]


class CircuitSettings(_Strict):
    """The keys of a `[functions.NAME]` table that say what is computed."""

    circuit: str
    format: str | None = None
    program: str | None = None
    ports: dict[str, Reshaping] = {}
    known_answers: list[KnownAnswer] = []

    def load(self, folder: Path) -> Circuit:
        """Reads or compiles the circuit, reshapes it and checks it. Paths start at `folder`."""
        program = folder / self.program if self.program else None
        loaded = load_circuit(folder / self.circuit, format=self.format, program=program)
        circuit = reshape(loaded, self.ports)
        if served.is_model(loaded.inputs) and not served.is_model(circuit.inputs):
            raise HushgateError(f"a model's input {served.PARAMETERS} cannot be renamed")
        check_known_answers(circuit, self.known_answers)
        return circuit


def reshape(circuit: Circuit, changes: Mapping[str, Reshaping]) -> Circuit:
    """The same gates with ports renamed, split, signed or reversed."""
    names = [port.name for port in (*circuit.inputs, *circuit.outputs)]
    for name in changes:
        if name not in names:
            raise HushgateError(f"the circuit has no port {name}; it has {', '.join(names)}")
    if not changes:
        return circuit
    sides = (_rewiring(ports, changes) for ports in (circuit.inputs, circuit.outputs))
    return Circuit(circuit.logic.rewire(*sides))


def check_known_answers(circuit: Circuit, answers: Sequence[KnownAnswer]) -> None:
    for number, answer in enumerate(answers, 1):
        try:
            _check(circuit, answer)
        except HushgateError as error:
            raise HushgateError(f"known answer {number}: {error}") from None


def _check(circuit: Circuit, answer: KnownAnswer) -> None:
    ports = {port.name: port for port in circuit.outputs}
    if not answer.outputs or not answer.outputs.keys() <= ports.keys():
        raise HushgateError(f"its outputs must be one or more of {', '.join(ports)}")
    results = circuit.evaluate_packed(tables.pack(circuit.inputs, answer.inputs))
    for name, value in answer.outputs.items():
        port = ports[name]
        expected, actual = port.decode(port.encode(value)), port.decode(results[name])
        if expected.tolist() != actual.tolist():
            wanted, found = ("; ".join(display.lines(port, v)) for v in (expected, actual))
            raise HushgateError(
                f"expected {wanted}, but the circuit gives {found}; "
                "check the order of its inputs, and whether a port should be reversed"
            )


def _rewiring(
    ports: Sequence[Port], changes: Mapping[str, Reshaping]
) -> list[tuple[str, str, Sequence[int]]]:
    rewiring: list[tuple[str, str, Sequence[int]]] = []
    start = 0
    for port in ports:
        for part in _parts(port, changes.get(port.name, PortPart())):
            bits = part.bits or port.bits
            kind = integer_type(bits, signed=True).to_text() if part.signed else port.kind
            wires = range(start, start + bits)
            rewiring.append((part.name or port.name, kind, wires[::-1] if part.reversed else wires))
            start += bits
    return rewiring


def _parts(port: Port, change: Reshaping) -> list[PortPart]:
    if isinstance(change, str):
        change = PortPart(name=change)
    parts = change if isinstance(change, list) else [change]
    if len(parts) > 1 and not all(part.name and part.bits for part in parts):
        raise HushgateError(f"each part of {port.name} needs a name and its bits")
    if (total := sum(part.bits or port.bits for part in parts)) != port.bits:
        raise HushgateError(f"{port.name} has {port.bits} wires, but its parts have {total}")
    if port.kind and (len(parts) > 1 or parts[0].signed or parts[0].reversed):
        raise HushgateError(f"{port.name} has a type, so it can only be renamed")
    return parts
