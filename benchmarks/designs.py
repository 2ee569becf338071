"""Regressions to compare with statsmodels: its bundled public data sets, and seeded designs."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from hushgate.authoring import Fixed, linear_regression, logistic_regression, statistics
from hushgate.authoring.joint.statistics import Statistics

LINEAR = ("longley", "stackloss", "ccard", "copper", "scotland", "committee", "cpunish", "engel")
_MOST_PLACES = 8


@dataclass
class Design:
    name: str
    frame: pd.DataFrame
    """The outcome is its first column."""
    is_logistic: bool = False

    def source(self, **options: Any) -> Statistics:
        """Declares each column with its own places, and a range far wider than its values."""
        call: Callable[..., Any] = logistic_regression if self.is_logistic else linear_regression

        def fit(**row: Any) -> dict[str, Any]:
            y, *predictors = row.values()
            return dict(vars(call(y == 1 if self.is_logistic else y, predictors, **options)))

        kinds = {f"{name}": _kind(column) for name, column in self.frame.items()}
        named = inspect.Parameter.KEYWORD_ONLY
        signature = [inspect.Parameter(name, named, annotation=it) for name, it in kinds.items()]
        fit.__dict__["__signature__"] = inspect.Signature(signature)
        return statistics(fit)

    def expected(self) -> Any:
        y, x = self.frame.iloc[:, 0], sm.add_constant(self.frame.iloc[:, 1:])
        return sm.Logit(y, x).fit(disp=False) if self.is_logistic else sm.OLS(y, x).fit(method="qr")

    def error(self, found: Any) -> float:
        """The largest, of coefficients and standard errors: absolute, or relative above 1."""
        expected = self.expected()
        theirs = np.concatenate([expected.params, expected.bse])
        ours = np.concatenate([found["coefficients"], found["standard_errors"]], axis=None)
        return float(np.max(np.abs(ours.astype(float) - theirs) / np.maximum(np.abs(theirs), 1)))


def public() -> Iterator[Design]:
    for name in (*LINEAR, "spector", "fair", "anes96"):
        data = getattr(sm.datasets, name).load_pandas()
        outcome, predictors = data.endog, data.exog
        if name == "fair":
            outcome = outcome > 0
        if name == "anes96":
            outcome = data.data["vote"]
        frame = pd.concat([outcome, predictors], axis=1).astype(float).round(_MOST_PLACES)
        frame.columns = pd.Index([f"c{at}" for at in range(frame.shape[1])])
        yield Design(name, frame, name not in LINEAR)


def seeded(seed: int, rows: int = 400, *, is_logistic: bool) -> Design:
    """Columns of any scale, one far from zero, and one that is nearly another."""
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(rows, 4))
    plain[:, 3] = plain[:, 0] + plain[:, 3] * 10.0 ** -rng.integers(2, 5)
    signal = plain @ rng.normal(size=4) / 2 + rng.normal()
    y = (
        rng.random(rows) < 1 / (1 + np.exp(-signal))
        if is_logistic
        else signal + rng.normal(size=rows)
    )
    powers = rng.integers(-2, 7, 4)
    shifted = (plain + np.array([0, 10.0 ** rng.integers(0, 5), 0, 0])) * 10.0**powers
    columns = {f"x{at}": shifted[:, at].round(max(6 - power, 0)) for at, power in enumerate(powers)}
    frame = pd.DataFrame({"y": np.round(y.astype(float), 4), **columns})
    return Design(f"seed {seed}", frame, is_logistic)


def _kind(column: "pd.Series[float]") -> Any:
    places = next(it for it in range(_MOST_PLACES + 1) if (column.round(it) == column).all())
    reach = 10 ** len(f"{int(column.abs().max()) * 10}")
    return Fixed(-reach, reach, places)
