"""Logistic regression by Newton's method: each step is one pass over the rows."""

from dataclasses import dataclass
from typing import Any

from hushgate.authoring import operations
from hushgate.authoring.binary import wrap
from hushgate.authoring.declarations import Bool, Int
from hushgate.authoring.joint.aggregates import count, total
from hushgate.authoring.joint.fitting import curves
from hushgate.authoring.joint.fitting.curves import FRACTION, ONE
from hushgate.authoring.joint.fitting.design import PLACES, Column, Design, as_decimal, status
from hushgate.authoring.joint.fitting.reals import PACKED, Real
from hushgate.authoring.joint.fitting.solving import solve
from hushgate.authoring.joint.loops import repeat
from hushgate.authoring.joint.totals import refuse_privacy
from hushgate.authoring.operations import array, clip, dot, hide, minimum, stack
from hushgate.authoring.secret import Secret
from hushgate.gates.trace import AuthoringError

_MOST_STEPS = 100
# The smallest change in a predictor may move the log-odds by up to 2 to this power.
_SLOPE_BITS = 12
# The fit has converged if its last step moved no row's log-odds by more than this.
_SETTLED = ONE >> 13


@dataclass(frozen=True)
class LogisticFit:
    coefficients: Secret
    standard_errors: Secret
    log_likelihood: Secret
    pseudo_r_squared: Secret
    rows: Secret
    status: Secret


def logistic_regression(
    outcome: Any, predictors: Any, *, where: Any = True, ridge: Any = 0, steps: int = 14
) -> LogisticFit:
    """Maximises the log-likelihood, less half of `ridge` times the squared slopes."""
    refuse_privacy("a regression")
    if type(steps) is not int or not 1 <= steps <= _MOST_STEPS:
        raise AuthoringError(f"steps is a plain number from 1 to {_MOST_STEPS}")
    design = Design(outcome, predictors, where, ridge)
    newton, size = _Newton(design), len(design.columns)
    rows, cases = (count(where=design.included & it) for it in (True, newton.is_case))
    zeros, kind = [0] * size, newton.kind[size]
    weights, last_step, variances, is_singular, has_diverged = repeat(
        steps,
        newton.step,
        (zeros, kind),
        (zeros, kind),
        (zeros, PACKED[size]),
        (False, Bool),
        (False, Bool),
    )

    # One more pass judges the fit. Log-odds are signed here so that positive is right.
    odds, moved = (newton.towards_outcome(it) for it in (weights, last_step))
    wrong, falling, rising = (
        count(where=design.included & it) for it in (odds <= 0, moved < -_SETTLED, moved > _SETTLED)
    )
    surprise = curves.log_of_one_plus(_decay(odds)) - clip(odds, -ONE << 20, 0)
    loss = total(surprise, where=design.included)
    # A line that gets every row right, or a direction that only ever helps, has no best size.
    is_separated = (cases == 0) | (cases == rows)
    if not design.ridge:
        is_separated |= ~has_diverged & ((wrong == 0) | (falling == 0) & (rising > 0))
    coefficients, errors, is_too_large = design.estimates(
        [Real.of(it, -newton.fraction) for it in weights], [*map(Real.unpacked, variances)], 1
    )
    state, has_failed = status(
        {
            "too few rows": rows <= size,
            "separated": is_separated,
            "singular": is_singular & (weights == 0).all(),
            "not converged": is_singular | has_diverged | (falling + rising > 0),
            "too large": is_too_large,
        }
    )
    loss_of_guessing = rows * curves.log(rows)
    loss_of_guessing -= dot(both := stack([cases, rows - cases]), [*map(curves.log, both)])
    unexplained = Real.of(loss).times(Real.of(loss_of_guessing).reciprocal())
    return LogisticFit(
        design.labelled(coefficients, has_failed),
        design.labelled(errors, has_failed),
        hide(round(-loss / ONE, PLACES), when=has_failed),
        hide(clip(1 - as_decimal(unexplained), 0, 1), when=has_failed),
        rows,
        state,
    )


class _Newton:
    """Weights are per unit of a column's whole numbers, with `fraction` bits after the point."""

    def __init__(self, design: Design) -> None:
        self._design, self._row = design, [it.whole for it in design.columns]
        self.is_case = _is_case(design.outcome)
        widest = max(it.bits for it in design.columns)
        self.fraction = FRACTION + widest
        # The intercept must be able to cancel a slope times a whole column.
        self.kind = Int(self.fraction + _SLOPE_BITS + widest)

    def towards_outcome(self, weights: Secret) -> Secret:
        odds = dot(weights, self._row) >> self.fraction - FRACTION
        return operations.where(self.is_case, odds, -odds)

    def step(self, weights: Secret, *state: Secret) -> list[Secret]:
        *_, was_singular, had_diverged = state
        odds, included = self.towards_outcome(weights), self._design.included
        decay = _decay(odds)
        lesser = clip((decay << FRACTION) // (ONE + decay), 0, ONE // 2)
        miss = operations.where(odds < 0, ONE - lesser, lesser)
        residual = operations.where(self.is_case, miss, -miss)
        curvature = clip(lesser - (lesser * lesser >> FRACTION), 0, ONE // 4)
        upper, penalties = [], self._design.penalties(ONE)
        for at, (x, weight, penalty) in enumerate(zip(self._row, weights, penalties, strict=True)):
            row = [total(curvature * x * it, where=included) for it in self._row[at:]]
            slope = total(residual * x, where=included) - (weight * penalty >> self.fraction)
            upper.append([row[0] + penalty, *row[1:], slope])
        solution = solve([*upper, [0]])

        bits = self.kind.width - 2
        scaled = (Real(it.mantissa, it.exponent + self.fraction) for it in solution.values)
        changes, excesses = map(stack, zip(*(it.rounded(bits) for it in scaled), strict=True))
        is_singular = was_singular | solution.is_singular
        is_too_far = excesses.any() | (abs(weights + changes) >> bits > 0).any()
        has_diverged = had_diverged | is_too_far & ~is_singular
        changes = operations.where(is_singular | has_diverged, 0, changes)
        variances = [Real(m, e + FRACTION).packed() for m, e in solution.inverse_diagonal]
        moved = wrap(weights + changes, self.kind)
        return [moved, changes, stack(variances), is_singular, has_diverged]


def _decay(odds: Secret) -> Secret:
    return curves.decay(minimum(abs(odds), curves.LARGEST * ONE))


def _is_case(outcome: Secret) -> Secret:
    if outcome.cells.is_numeric or outcome.cells.has_integer_labels:
        column = Column.of("the outcome", array(outcome))
        span = column.whole.cells.array.item().top
        if column.scale == 1 and span.low >= 0 and span.high <= 1:
            return column.whole == 1
    raise AuthoringError(
        'the outcome must be true or false, or 0 or 1; compare it, as in result == "cured"'
    )
