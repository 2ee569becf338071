"""Powers of a half, by which a classifier's scores become its probabilities."""

from decimal import Context, Decimal

from hushgate.authoring.models.trees import pick
from hushgate.gates import words
from hushgate.gates.words import Word

FRACTION_BITS = 14
"""An exponent counts units of 2 ** -FRACTION_BITS."""
_WHOLE_BITS, _RESULT_BITS = 5, 22
# Unlike the system's `pow`, this gives the same digits everywhere, and so the same circuit.
_EXACTLY = Context(prec=40)


def of_a_half(exponent: Word) -> Word:
    """0.5 ** exponent, in units of 2 ** -_RESULT_BITS. The exponent must not be negative."""
    width, half = _WHOLE_BITS + FRACTION_BITS, FRACTION_BITS // 2
    wires = words.minimum(exponent, words.constant((1 << width) - 1)).resized(width)
    fine, coarse = _looked_up(wires[:half], FRACTION_BITS), _looked_up(wires[half:][:half], half)
    of_fraction = words.shift_right(words.multiply(fine, coarse), _RESULT_BITS)
    return words.shift_by_secret(of_fraction, words.from_wires(wires[FRACTION_BITS:]), left=False)


def _looked_up(index: list[int], fraction_bits: int) -> Word:
    exponents = (Decimal(it / (1 << fraction_bits)) for it in range(1 << len(index)))
    powers = (_EXACTLY.power(2, _EXACTLY.subtract(_RESULT_BITS, it)) for it in exponents)
    rows = [words.constant(round(it)).resized(_RESULT_BITS + 1) for it in powers]
    return words.from_wires(pick(index, rows))
