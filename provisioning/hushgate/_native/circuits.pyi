import os
from collections.abc import Sequence
from typing import TypeAlias, final

_Port: TypeAlias = tuple[str, int, str]  # name, bits, kind
_Rewiring: TypeAlias = tuple[str, str, Sequence[int]]  # name, kind, positions of the old wires

ENGINE_PATHS: list[str]
"""Those of "portable", "vector" and "generated" that this processor has, fastest last."""

NETLIST_MAGIC: bytes

@final
class Logic:
    """A graph of gates with named ports."""

    @staticmethod
    def read(
        path: str | os.PathLike[str],
        format: str | None = None,
        programming: str | os.PathLike[str] | None = None,
    ) -> Logic:
        """Reads any circuit file. An unprogrammed universal circuit gains a last input."""
    @staticmethod
    def from_netlist(netlist: bytes) -> Logic: ...
    @property
    def format(self) -> str | None:
        """The format of the file that it was read from."""
    @property
    def file_gates(self) -> int:
        """The gates as in the file, or `gates` if there was no file."""
    @property
    def gates(self) -> int:
        """The ANDs, XORs and inverters that the outputs depend on."""
    @property
    def inputs(self) -> list[_Port]: ...
    @property
    def outputs(self) -> list[_Port]: ...
    def rewire(self, inputs: Sequence[_Rewiring], outputs: Sequence[_Rewiring]) -> Logic:
        """Gives the same gates new ports. Each old input wire must be listed exactly once."""
    def to_bristol(self) -> str: ...
    def compile(self) -> Program: ...

@final
class Program:
    """A canonical netlist, ready to run."""

    def __new__(cls, netlist: bytes) -> Program: ...
    @property
    def netlist(self) -> bytes: ...
    @property
    def hash(self) -> str:
        """The SHA-256 of `netlist`, in hexadecimal."""
    @property
    def inputs(self) -> list[_Port]: ...
    @property
    def outputs(self) -> list[_Port]: ...
    @property
    def gates(self) -> int: ...
    @property
    def slots(self) -> int:
        """The most wires that hold a value at once."""
    @property
    def memory_bytes(self) -> int:
        """What the loaded circuit holds, generated code included."""
    @property
    def code_bytes(self) -> int: ...
    @property
    def working_bytes(self) -> int:
        """What one chunk of rows takes while it runs."""
    def evaluate(self, inputs: Sequence[bytes], rows: int, path: str | None = None) -> list[bytes]:
        """Maps each input port's packed rows (or one row, for all) to each output port's."""
    def bench(self, rows: int, path: str | None = None, seconds: float = 0.3) -> float:
        """One thread's median processor time for `rows` rows, over about `seconds` of runs."""

@final
class SizeClass:
    """All that is public about a private function: input bits, output bits and gates."""

    def __new__(cls, inputs: int, outputs: int, gates: int) -> SizeClass: ...
    @staticmethod
    def needed_by(logic: Logic) -> SizeClass:
        """The smallest class that holds `logic`."""
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def gates(self) -> int:
        """Gates, including the copies that cut fan-out to two."""
    @property
    def nodes(self) -> int: ...
    @property
    def switches(self) -> int: ...
    @property
    def programming_bits(self) -> int: ...
    @property
    def programming_bytes(self) -> int: ...
    def programming(self, logic: Logic) -> bytes:
        """The packed bits that make the class's circuit compute `logic`, proved to do so."""
    def circuit(self, inputs: Sequence[_Port], outputs: Sequence[_Port]) -> Program:
        """The class's universal circuit, with one more input, "programming"."""
    def export(self, logic: Logic) -> tuple[str, str]:
        """The circuit and programming files that ABY reads, proved equal to `logic`."""
