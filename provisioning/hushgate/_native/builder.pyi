from collections.abc import Sequence
from typing import Literal, TypeAlias, final

from .circuits import Logic

MOST_GATES: int
MOST_WIRES: int

_Word: TypeAlias = Sequence[int]
_Number: TypeAlias = tuple[_Word, bool]  # wires, and whether they are in two's complement
_NamedWord: TypeAlias = tuple[str, str, _Word]  # name, kind, wires

@final
class Builder:
    """Adds gates to a draft. A wire is a number: 0 and 1 are constant, and the low bit inverts."""

    @property
    def size(self) -> int: ...
    @property
    def refused_size(self) -> int | None:
        """The size that was asked for, once the limit has refused it."""
    def inputs(self, count: int) -> list[int]: ...
    def bitwise(self, operation: Literal["and", "or", "xor"], a: _Word, b: _Word) -> list[int]: ...
    def select(self, condition: int, if_set: _Word, if_clear: _Word) -> list[int]: ...
    def all(self, wires: _Word) -> int: ...
    def equal(self, a: _Word, b: _Word) -> int: ...
    def less(self, a: _Word, b: _Word) -> int:
        """Compares unsigned words."""
    def dot(self, pairs: Sequence[tuple[_Number, _Number]], width: int) -> list[int]:
        """The low `width` bits of the sum of each pair's product."""
    def divide(self, dividend: _Word, divisor: _Word, steps: int) -> tuple[list[int], list[int]]:
        """Unsigned quotient and remainder, where the quotient is known to fit `steps` bits."""
    def parities(self, sums: Sequence[_Word]) -> list[int]:
        """The XOR of each list of wires."""
    def call(self, other: Logic, inputs: _Word) -> list[int]:
        """Copies a circuit in, from all its input wires to all its output wires."""
    def cut(self, inputs: Sequence[_NamedWord], outputs: Sequence[_NamedWord]) -> Logic | None:
        """The circuit between these ports, or None if it needs an input that is not listed."""
    def support(self, wires: _Word) -> list[int]:
        """The inputs that these wires depend on, oldest first."""
    def extract(self, widths: Sequence[int], feeds: Sequence[tuple[int, int]], row: _Word) -> Logic:
        """The circuit that gives `row`. `feeds` pairs each input with a wire of the new ports."""
