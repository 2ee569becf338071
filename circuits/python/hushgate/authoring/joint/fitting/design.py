"""A regression's columns as whole numbers, and its results in the columns' own units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hushgate.authoring.cells import Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.joint.fitting.reals import Real
from hushgate.authoring.operations import array, hide, lookup, maximum, stack
from hushgate.authoring.roots import sqrt
from hushgate.authoring.secret import Secret
from hushgate.gates.trace import AuthoringError
from hushgate.ports.types import Category

MOST_COEFFICIENTS = 48
PLACES = 10
_DECIMAL_BITS = 84
"""With ten places, this reaches 10 ** 15."""
STATUSES = ["fitted", "too few rows", "singular", "separated", "not converged", "too large"]


@dataclass(frozen=True)
class Column:
    name: str
    whole: Secret
    scale: int
    """The whole number is the value times this."""

    @staticmethod
    def of(name: str, value: Secret) -> "Column":
        cell = value.cells.numeric().array.item()
        if not cell.bottom.is_constant:
            raise AuthoringError(f"{name} is a quotient; round it first: round(x, places)")
        return Column(name, Secret(Cells(np.array(Exact(cell.top)))), cell.bottom.low)

    @property
    def bits(self) -> int:
        return len(self.whole.cells.array.item().top.wires)


class Design:
    """The intercept and the predictors, and the rows that have them all."""

    def __init__(self, outcome: Any, predictors: Any, where: Any, ridge: Any) -> None:
        if isinstance(ridge, Secret) or not 0 <= ridge < math.inf:
            raise AuthoringError("ridge is a plain number, 0 or more")
        if (outcome := array(outcome)).ndim:
            raise AuthoringError("a regression takes one outcome, and then a list of predictors")
        named = [it for pair in _named(predictors) for it in _spread(*pair)]
        if len(named) >= MOST_COEFFICIENTS:
            raise AuthoringError(
                f"there are {len(named)} predictors, counting each label of a category but its "
                f"first, and the limit is {MOST_COEFFICIENTS - 1}"
            )
        self.outcome = outcome
        self.columns = [Column("intercept", array(1), 1), *(Column.of(*it) for it in named)]
        if len({it.name for it in self.columns}) < len(self.columns):
            raise AuthoringError("two predictors have one name, or one is named intercept")
        known = [outcome.notna(), *(value.notna() for _, value in named)]
        self.included = stack([*known, (array(where) != 0).fillna(False)]).all()
        self.ridge = Fraction(str(ridge))

    def penalties(self, unit: int) -> list[int]:
        """What the ridge adds to each column's sum of squares, in 1 / `unit`."""
        return [0, *(round(self.ridge * it.scale**2 * unit) for it in self.columns[1:])]

    def estimates(
        self, values: Sequence[Real], variances: Sequence[Real], outcome_scale: int
    ) -> tuple[Secret, Secret, Secret]:
        """Coefficients and standard errors as decimals, and whether any is too large for that."""
        coefficients, errors, excesses = [], [], []
        for column, value, variance in zip(self.columns, values, variances, strict=True):
            factor = Fraction(column.scale * 10**PLACES, outcome_scale)
            coefficient, is_over = value.times(Real.constant(factor)).rounded(_DECIMAL_BITS)
            square, is_beyond = variance.times(Real.constant(factor**2)).rounded(2 * _DECIMAL_BITS)
            coefficients.append(coefficient / 10**PLACES)
            errors.append(round(sqrt(maximum(square, 0))) / 10**PLACES)
            excesses += [is_over, is_beyond]
        return stack(coefficients), stack(errors), stack(excesses).any()

    def labelled(self, values: Secret, has_failed: Secret) -> Secret:
        hidden = hide(values, when=has_failed).cells.array
        return Secret(Cells(hidden, None, tuple(it.name for it in self.columns)))


def status(faults: Mapping[str, Any]) -> tuple[Secret, Secret]:
    """The first of the `faults` that holds, or "fitted"; and whether any does."""
    holds = stack([*faults.values(), True])
    position = lookup([STATUSES.index(it) for it in (*faults, "fitted")], holds.argmax())
    return Secret(Cells(position.cells.array, Category(STATUSES))), holds[:-1].any()


def as_decimal(share: Real) -> Secret:
    """Of a number between -1 and 1."""
    return array(share.times(Real.constant(10**PLACES)).rounded(36)[0] / 10**PLACES)


def _named(predictors: Any) -> list[tuple[str, Secret]]:
    if isinstance(predictors, Mapping):
        return [(str(name), array(value)) for name, value in predictors.items()]
    listed = predictors if isinstance(predictors, list | tuple) else [predictors]
    named: list[tuple[str, Secret]] = []
    for number, value in enumerate(listed, 1):
        title = value.title if isinstance(value, Secret) else ""
        is_free = title not in ("", "intercept", *dict(named))
        named.append((title if is_free else f"predictor{number}", array(value)))
    return named


def _spread(name: str, value: Secret) -> list[tuple[str, Secret]]:
    """An array gives a column for each element, and a category for each label but its first."""
    if value.ndim:
        return [it for at, own in enumerate(value) for it in _spread(f"{name}[{at}]", own)]
    if isinstance(kind := value.cells.kind, Category):
        return [(f"{name}[{label}]", value == label) for label in kind.values[1:]]
    return [(name, value)]
