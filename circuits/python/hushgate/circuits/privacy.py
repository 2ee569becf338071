"""What a function promises in differential privacy. Epsilon counts in millionths, to be exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from msgspec import Struct

from hushgate.errors import HushgateError

MILLION = 1_000_000
MOST_EPSILON = 50
"""Of one job. Far less already protects nobody."""


class PrivacyTerms(Struct, frozen=True):
    """As a manifest lists it."""

    epsilon_millionths: int
    rows_per_person: int
    errors: list[str]
    """How far the noise moves each output, in words."""


@dataclass(frozen=True)
class Privacy:
    epsilon_millionths: int
    rows_per_person: int = 1

    @property
    def epsilon(self) -> Fraction:
        return Fraction(self.epsilon_millionths, MILLION)

    def terms(self, errors: Sequence[str]) -> PrivacyTerms:
        return PrivacyTerms(self.epsilon_millionths, self.rows_per_person, [*errors])


def millionths(name: str, epsilon: object) -> int:
    """Takes a number as it is written, so that 0.1 is exactly a tenth."""
    try:
        count = Fraction(str(epsilon)) * MILLION
    except (ValueError, ZeroDivisionError):
        count = Fraction(0)
    if count.denominator != 1 or not 0 < count < 1 << 62:
        raise HushgateError(f"{name} is a number above 0 with up to six places, such as 0.5")
    return int(count)


def spelled(epsilon_millionths: int) -> str:
    whole, part = divmod(epsilon_millionths, MILLION)
    return f"{whole:,}.{part:06}".rstrip("0").rstrip(".")
