"""Floating-point numbers, for the few values whose size nobody knows in advance."""

from fractions import Fraction
from typing import Any, NamedTuple

from hushgate.authoring.binary import wrap
from hushgate.authoring.declarations import Int, UInt
from hushgate.authoring.operations import array, clip, dot, maximum, where
from hushgate.authoring.secret import Secret

# Solving normal equations loses twice the digits that the data's own conditioning does.
PRECISION = 96
_EXPONENT_BITS = 13
_MANTISSA, _EXPONENT = Int(PRECISION), Int(_EXPONENT_BITS)
_EXPONENT_OF_ZERO = -2000
_LIMB, _GUARD = 16, 2
PACKED = UInt(PRECISION + _EXPONENT_BITS)


class Real(NamedTuple):
    """mantissa * 2 ** exponent. Each operation is right to about 90 bits."""

    mantissa: Secret
    exponent: Secret

    @staticmethod
    def of(integer: Any, exponent: Any = 0) -> "Real":
        """Shifts it up until no bit is wasted, in halving steps."""
        value = array(integer)
        width = max(len(value.cells.array.item().top.wires) + 1, PRECISION)
        is_zero, exponent = value == 0, array(exponent) + width - PRECISION
        for power in reversed(range((width - 1).bit_length())):
            top = value >> (width - 1 - 2**power)
            has_room = (top == 0) | (top == -1)
            value = wrap(where(has_room, value << 2**power, value), Int(width))
            exponent -= has_room << power
        exponent = where(is_zero, _EXPONENT_OF_ZERO, exponent)
        return Real(value >> (width - PRECISION), wrap(exponent, _EXPONENT))

    @staticmethod
    def constant(number: Fraction | int) -> "Real":
        shift = 2 * PRECISION + Fraction(number).denominator.bit_length()
        return Real.of(round(number * 2**shift), -shift)

    @staticmethod
    def unpacked(word: Secret) -> "Real":
        return Real(wrap(word, _MANTISSA), wrap(word >> PRECISION, _EXPONENT))

    def packed(self) -> Secret:
        exponent = wrap(self.exponent, UInt(_EXPONENT_BITS))
        return wrap(self.mantissa, UInt(PRECISION)) | exponent << PRECISION

    def times(self, other: "Real") -> "Real":
        return Real.of(*self._product(other))

    def minus_product(self, a: "Real", b: "Real") -> "Real":
        product, its_exponent = a._product(b)
        exponent = maximum(self.exponent, its_exponent)
        own = self.mantissa >> clip(exponent - self.exponent, 0, 127)
        return Real.of(own - (product >> clip(exponent - its_exponent, 0, 127)), exponent)

    def reciprocal(self) -> "Real":
        """Of a positive number."""
        divisor = maximum(self.mantissa, 2 ** (PRECISION - 2))
        return Real.of(2 ** (2 * PRECISION - 3) // divisor, 3 - 2 * PRECISION - self.exponent)

    def rounded(self, bits: int) -> tuple[Secret, Secret]:
        """The nearest integer, and whether that needs more than `bits` and so is wrong."""
        spare = bits - PRECISION - self.exponent
        doubled = (self.mantissa << bits + 1 >> PRECISION) >> clip(spare, 0, bits + 1)
        return (doubled + 1) >> 1, spare < 0

    def _product(self, other: "Real") -> tuple[Secret, Secret]:
        """Leaves out the partial products that are too small to matter, which is nearly half."""
        limbs, factors = [], []
        for start in range(0, PRECISION, _LIMB):
            limb, is_top = self.mantissa >> start, start + _LIMB == PRECISION
            limbs.append(limb if is_top else wrap(limb, UInt(_LIMB)))
            factors.append(other.mantissa << (start + _LIMB + _GUARD) >> PRECISION)
        exponent = self.exponent + other.exponent + PRECISION - _GUARD
        return dot(limbs, factors) >> _LIMB, maximum(exponent, _EXPONENT_OF_ZERO)
