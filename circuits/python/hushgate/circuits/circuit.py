"""A compiled circuit: its ports, the hash that names it, and evaluation in the clear."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hushgate import tables
from hushgate._native import Logic, Program
from hushgate.errors import HushgateError
from hushgate.ports import Packed, Port, packing


class Circuit:
    def __init__(self, source: Logic | bytes) -> None:
        """Compiles a graph of gates, or takes the bytes of a netlist as they are."""
        self._logic = source if isinstance(source, Logic) else None
        self.program = source.compile() if isinstance(source, Logic) else Program(source)
        self.inputs = tuple(Port(*port) for port in self.program.inputs)
        self.outputs = tuple(Port(*port) for port in self.program.outputs)

    @property
    def netlist(self) -> bytes:
        """The canonical file, which the evaluator runs."""
        return self.program.netlist

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of `netlist`, in hexadecimal, as a manifest lists it."""
        return self.program.hash

    @property
    def gates(self) -> int:
        """The gates that the engine runs."""
        return self.program.gates

    @property
    def file_gates(self) -> int:
        """The gates as its file has them; for a source, as Bristol Fashion would."""
        return self._logic.file_gates if self._logic else self.gates

    @cached_property
    def logic(self) -> Logic:
        return self._logic or Logic.from_netlist(self.netlist)

    def evaluate(self, table: Any = None, /, **inputs: Any) -> dict[str, Any]:
        """Runs here, in the clear, on values, columns, a data frame, or a mix of them.

        A single value is repeated against columns. Each output is an array with an entry for each
        row, or one value if every input was.
        """
        if isinstance(table, Mapping):
            table, inputs = None, {**table, **inputs}
        named = [port for port in self.inputs if table is None or port.name in inputs]
        packed = tables.pack(named, inputs)
        if table is not None:
            packed |= tables.pack([port for port in self.inputs if port not in named], table)
        results = self.evaluate_packed(packed)
        one_row = table is None and tables.row_count(packed) == 1
        if one_row and not any(port.is_column(inputs[port.name]) for port in named):
            return {port.name: port.decode_one(results[port.name]) for port in self.outputs}
        return {port.name: port.decode(results[port.name]) for port in self.outputs}

    def evaluate_packed(self, packed: Mapping[str, Packed]) -> dict[str, Packed]:
        rows = tables.row_count(packed)
        results = self.program.evaluate([packed[port.name].tobytes() for port in self.inputs], rows)
        return {
            port.name: np.frombuffer(data, np.uint8).reshape(rows, port.byte_length)
            for port, data in zip(self.outputs, results, strict=True)
        }

    def evaluate_bits(self, bits: str) -> str:
        """From all the input wires to all the output wires, in order, as 0s and 1s."""
        digits, widths = "".join(bits.split()), [port.bits for port in self.inputs]
        if digits.strip("01"):
            raise HushgateError("the bits must be 0s and 1s")
        if len(digits) != sum(widths):
            raise HushgateError(f"the circuit has {sum(widths)} input wires, not {len(digits)}")
        parts = np.split(
            np.array([list(map(int, digits))], np.uint8), np.cumsum(widths, dtype=int), axis=1
        )
        packed = {p.name: packing.from_wires(w) for p, w in zip(self.inputs, parts, strict=False)}
        results = self.evaluate_packed(packed)
        wires = (packing.to_wires(results[port.name], port.bits)[0] for port in self.outputs)
        return "".join(str(wire) for port in wires for wire in port)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Circuit) and self.hash == other.hash

    def __hash__(self) -> int:
        return hash(self.hash)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(p.name for p in side) for side in (self.inputs, self.outputs))
        return f"<Circuit ({inputs}) -> ({outputs}), {self.gates:,} gates, {self.hash[:12]}>"


class Compilable(Protocol):
    """A function that is written with `hushgate.authoring`."""

    def compile(self) -> Circuit: ...


Source = Circuit | Compilable | Path | str
