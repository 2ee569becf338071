"""Least squares: one pass gives exact sums of products, and the normal equations do the rest."""

from dataclasses import dataclass
from typing import Any

from hushgate.authoring.joint.aggregates import count, total
from hushgate.authoring.joint.fitting.design import Column, Design, as_decimal, status
from hushgate.authoring.joint.fitting.reals import Real
from hushgate.authoring.joint.fitting.solving import solve
from hushgate.authoring.joint.totals import refuse_privacy
from hushgate.authoring.operations import clip, hide, maximum
from hushgate.authoring.secret import Secret

_RIDGE_BITS = 40


@dataclass(frozen=True)
class LinearFit:
    coefficients: Secret
    standard_errors: Secret
    r_squared: Secret
    rows: Secret
    status: Secret


def linear_regression(
    outcome: Any, predictors: Any, *, where: Any = True, ridge: Any = 0
) -> LinearFit:
    """Minimises the squared residuals, plus `ridge` times the squared slopes."""
    refuse_privacy("a regression")
    design = Design(outcome, predictors, where, ridge)
    y = Column.of("the outcome", design.outcome)
    columns, size = [it.whole for it in (*design.columns, y)], len(design.columns)
    rows = count(where=design.included)
    sums = [
        [total(a * b, where=design.included) for b in columns[at:]] for at, a in enumerate(columns)
    ]
    # A ridge need not be whole, so with one all sums are in smaller units.
    shift = _RIDGE_BITS if design.ridge else 0
    penalties = [*design.penalties(2**shift), 0]
    solution = solve(
        [
            [(row[0] << shift) + penalty, *(it << shift for it in row[1:])]
            for row, penalty in zip(sums, penalties, strict=True)
        ]
    )
    residual = solution.remainder
    for value, penalty in zip(solution.values, penalties, strict=False):
        if penalty:
            residual = residual.minus_product(value.times(value), Real.of(penalty))
    variance = residual.times(Real.of(maximum(rows - size, 1)).reciprocal())
    coefficients, errors, is_too_large = design.estimates(
        solution.values, [variance.times(it) for it in solution.inverse_diagonal], y.scale
    )
    state, has_failed = status(
        {"too few rows": rows <= size, "singular": solution.is_singular, "too large": is_too_large}
    )
    spread = rows * sums[-1][0] - sums[0][-1] ** 2
    unexplained = residual.times(Real.of(rows)).times(Real.of(spread, shift).reciprocal())
    r_squared = hide(clip(1 - as_decimal(unexplained), 0, 1), when=has_failed | (spread == 0))
    labelled = (design.labelled(it, has_failed) for it in (coefficients, errors))
    return LinearFit(next(labelled), next(labelled), r_squared, rows, state)
