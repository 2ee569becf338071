"""Discrete Laplace noise, as gates on random wires. docs/guide/privacy.md derives it."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from hushgate.gates import words
from hushgate.gates.trace import AuthoringError
from hushgate.gates.words import ONE, ZERO, Word

MOST_SAMPLES = 1 << 16
_MOST_MAGNITUDE_BITS = 126
# The delta is under 2^-40, for up to 2^16 samples of 2^7 roundings each. Two bits are for the
# factor 1 + e^epsilon, beside those that epsilon itself adds.
_LEAST_PRECISION = 40 + 16 + 7 + 2
# Decimal arithmetic gives the same digits on every machine, and so the same circuit.
DIGITS = decimal.Context(prec=120)


class Laplace:
    """Gives each integer x with a probability in proportion to exp(-|x| / scale).

    The circuit approximates that, as closely as the function's whole `epsilon` requires.
    """

    def __init__(self, scale: Fraction, epsilon: Fraction) -> None:
        self.scale = scale
        self.precision = _LEAST_PRECISION + math.ceil(epsilon * Fraction(3, 2))
        """The random bits for each yes or no."""
        # With this many, exp(-magnitude / scale) is under 2^-precision beyond the greatest.
        self.magnitude_bits = math.ceil(self.scale * self.precision * Fraction(7, 10)).bit_length()
        if self.magnitude_bits > _MOST_MAGNITUDE_BITS:
            raise AuthoringError("the noise would be over 10^36; declare tighter ranges")
        self.random_bits = 1 + self.precision * (1 + self.magnitude_bits)

    @cached_property
    def chances(self) -> list[int]:
        """Out of 2^precision: that the noise is not 0, and that each bit of |noise| - 1 is set."""
        with decimal.localcontext(DIGITS):
            powers = [self._decay(1 << bit) for bit in range(self.magnitude_bits)]
            odds = [2 * powers[0] / (1 + powers[0]), *(it / (1 + it) for it in powers)]
            return [int(it * (1 << self.precision)) for it in odds]

    def sample(self, random: list[int]) -> Word:
        """Wires that are all 0 give no noise, which is how a rehearsal gets the exact result."""
        sign, events = random[0], []
        for start, chance in zip(range(1, len(random), self.precision), self.chances, strict=True):
            uniform = words.from_wires(random[start : start + self.precision])
            events.append(words.less(uniform, words.constant((1 << self.precision) - chance)) ^ 1)
        magnitude = words.add(words.from_wires(events[1:]), ONE)
        return words.select(events[0], words.negate_if(sign, magnitude), ZERO)

    def error(self, among: int = 1) -> int:
        """What the noise stays within 95 times in 100, also for all `among` so many at once."""
        with decimal.localcontext(DIGITS):
            tail = (1 + self._decay(1)) / (2 * 20 * among)
            steps = -tail.ln() * self.scale.numerator / self.scale.denominator
            return max(math.ceil(steps) - 1, 0)

    def _decay(self, steps: int) -> Decimal:
        return (Decimal(-steps * self.scale.denominator) / self.scale.numerator).exp()
