"""A model's parameters: one run of bits, from which each step takes what it needs."""

from hushgate.authoring.secret import Secret, lift
from hushgate.circuits.served import PARAMETERS
from hushgate.circuits.served import WORD_BITS as WORD_BITS
from hushgate.gates import words
from hushgate.gates.trace import AuthoringError, current
from hushgate.gates.words import Word

SHIFT_BITS = 7
EXPONENT_BITS = 16
"""`Model.exponentials` divides by 2 ** (shift - EXPONENT_BITS), so that it can also multiply."""


def index_bits(count: int) -> int:
    return max(count - 1, 1).bit_length()


def sum_bits(terms: int, bits: int) -> int:
    """The width of the constant that is added to so many terms of this width."""
    return bits + terms.bit_length() + 1


def require_own_input(given: Secret) -> None:
    """A deployment knows a model by this input, and then keeps the outputs from its owner."""
    if getattr(given, "title", None) != PARAMETERS or not current().is_model:
        raise AuthoringError(
            f"a model's parameters are an array of UInt({WORD_BITS}), which is the input named "
            f"{PARAMETERS} of a @function"
        )


class Parameters:
    def __init__(self, given: Secret) -> None:
        require_own_input(given)
        values = [value.top for value in lift(given).array.flat]
        self._wires, self._taken = [wire for it in values for wire in it.wires], 0

    def wires(self, count: int) -> list[int]:
        self._taken += count
        if self._taken > len(self._wires):
            raise AuthoringError("the model's steps need more parameters than are declared")
        return self._wires[self._taken - count : self._taken]

    def unsigned(self, bits: int) -> Word:
        return words.from_wires(self.wires(bits))

    def signed(self, bits: int) -> Word:
        return words.from_wires(self.wires(bits), signed=True)

    def table(self, rows: int, bits: int) -> list[list[int]]:
        return [self.wires(bits) for _ in range(rows)]
