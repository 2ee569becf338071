"""The accountant for noise: it splits epsilon, chooses scales, adds noise and words the errors.

A front end says what one row can contribute to a total, and gets the total back with noise.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Literal, TypeAlias, assert_never

from hushgate.circuits.privacy import MOST_EPSILON, Privacy
from hushgate.gates import words
from hushgate.gates.noise import DIGITS, MOST_SAMPLES, Laplace
from hushgate.gates.trace import AuthoringError
from hushgate.gates.words import Word

Statistic: TypeAlias = Literal["count", "total", "mean", "variance"]


@dataclass(frozen=True)
class Contribution:
    """How far one row of a party's table can move a total, over all of its groups together."""

    low: int
    high: int
    """The range of each summand."""
    summands: int = 1
    """How many of them the row can add or take away, as through a join."""

    @property
    def reach(self) -> int:
        return max(self.high, -self.low, 1)


@dataclass(frozen=True, eq=False)
class Noised:
    """A total that may be released."""

    total: Word
    random: list[int]
    noise: Laplace
    contribution: Contribution
    share: Hashable


@dataclass
class Estimate:
    """A statistic that is worked out from noised totals: a count, then sums of rising powers."""

    statistic: Statistic
    unit: int
    """The summands count in parts of 1 / `unit`."""
    totals: list[Noised] = field(default_factory=list)

    def describe(self) -> str:
        """What its error stays within 95 times in 100."""
        off = [it.noise.error(len({*self.totals})) for it in self.totals]
        if self.statistic == "count" or self.statistic == "total":
            return f"a {self.statistic} is within {_in_figures(Fraction(off[0], self.unit))}"
        reach = self.totals[1].contribution.reach
        if self.statistic == "mean":
            spread = Fraction(off[1] + reach * off[0], self.unit)
            return f"a mean of n rows is within {_in_figures(spread)} / n"
        if self.statistic == "variance":
            spread = Fraction(off[2] + 2 * reach * off[1] + 3 * reach**2 * off[0], self.unit**2)
            return f"a variance of n rows is within about {_in_figures(spread)} / n"
        assert_never(self.statistic)


class Accountant:
    """For one circuit or plan, whose epsilon is split into `shares` equal parts."""

    def __init__(self, privacy: Privacy, shares: int) -> None:
        if privacy.epsilon > MOST_EPSILON:
            raise AuthoringError(f"an epsilon above {MOST_EPSILON} protects nobody; choose less")
        self._privacy, self._shares = privacy, shares
        self._laws: dict[int, Laplace] = {}
        self._samples = 0

    def noise_for(self, contribution: Contribution) -> Laplace:
        """What hides a person in a total, for one share of epsilon."""
        epsilon, rows = self._privacy.epsilon, self._privacy.rows_per_person
        sensitivity = contribution.reach * contribution.summands * rows
        law = Laplace(sensitivity * self._shares / epsilon, epsilon)
        return self._laws.setdefault(sensitivity, law)

    def add_noise(
        self,
        total: Word,
        contribution: Contribution,
        share: Hashable,
        random_wires: Callable[[int], list[int]],
        groups: int = 1,
    ) -> Noised:
        """Totals may name one `share` only if `contribution` bounds them all together.

        The wires are run once for each of `groups`, with new random bits each time.
        """
        self._samples += groups
        if self._samples > MOST_SAMPLES:
            raise AuthoringError(f"up to {MOST_SAMPLES:,} totals can have noise")
        noise = self.noise_for(contribution)
        random = random_wires(noise.random_bits)
        return Noised(words.add(total, noise.sample(random)), random, noise, contribution, share)


def shares_taken(released: Iterable[Noised]) -> int:
    """The promise holds if their accountant had at least so many."""
    return len({it.share for it in released})


def errors_of(output: str, estimates: Iterable[Estimate]) -> str:
    """A line for the manifest."""
    texts = dict.fromkeys(it.describe() for it in estimates)
    return f"{output}: {'; '.join(texts) or 'exact, as it depends on no row'}"


def _in_figures(amount: Fraction) -> str:
    """Rounded up, to three figures or to a whole number."""
    places = 0
    while 0 < amount * 10**places < 100 and (amount * 10**places).denominator > 1:
        places += 1
    return f"{Decimal(math.ceil(amount * 10**places)).scaleb(-places, DIGITS):,f}"
