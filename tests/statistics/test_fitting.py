"""Regressions and quantiles, run here, against statsmodels, NumPy and exact arithmetic."""

import datetime
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hushgate import HushgateError
from hushgate import authoring as hg
from hushgate.authoring.joint.fitting import curves
from hushgate.authoring.joint.fitting.reals import Real
from hushgate.circuits.privacy import Privacy

from benchmarks import designs

QUICK = ("longley", "stackloss", "spector")
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "x": RNG.integers(-50, 1000, 300),
        "z": np.where(RNG.random(300) < 0.1, np.nan, RNG.normal(size=300).round(2)),
        "g": RNG.choice([*"abc"], 300),
    }
)
PEOPLE["y"] = (PEOPLE.x / 200 + (PEOPLE.g == "b") + RNG.normal(size=300)).round(2)


def run(formula, frame=PEOPLE):
    @hg.statistics
    def source(
        x: hg.Range(-50, 1000),
        z: hg.Maybe(hg.Fixed(-9, 9, 2)),
        g: hg.Category([*"abcd"]),
        y: hg.Fixed(-99, 99, 2),
    ):
        result = formula(x, z, g, y)
        return result if isinstance(result, hg.Secret | dict) else vars(result)

    return source.evaluate([frame[:100], frame[100:]] if len(frame) > 100 else [frame], 400)


def floats(values):
    return np.asarray(values, float)


def slow_unless(is_quick, design):
    return pytest.param(design, id=design.name, marks=[] if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(
    "design",
    [
        *(slow_unless(it.name in QUICK, it) for it in designs.public()),
        *(slow_unless(it < 2, designs.seeded(it, is_logistic=it % 2)) for it in range(8)),
    ],
)
def test_a_fit_agrees_with_statsmodels(design):
    found, expected = design.source().evaluate([design.frame]), design.expected()
    assert found["status"] == "fitted" and design.error(found) < 1e-3
    if design.is_logistic:
        assert float(found["log_likelihood"]) == pytest.approx(expected.llf, abs=1e-4)
        assert float(found["pseudo_r_squared"]) == pytest.approx(expected.prsquared, abs=1e-6)
    else:
        assert float(found["r_squared"]) == pytest.approx(expected.rsquared, abs=1e-6)


def test_categories_conditions_missing_values_and_names():
    def formula(x, z, g, y):
        own = hg.lookup({"a": "a", "b": "b", "c": "c", "d": "c"}, g)
        fit = hg.linear_regression(y, {"x": x, "xz": x * z, "g": own}, where=x != 7)
        return {"all": fit.coefficients, "b": fit.coefficients["g[b]"], "rows": fit.rows}

    used = PEOPLE[PEOPLE.x != 7].dropna()
    columns = np.column_stack([used.x, used.x * used.z, used.g == "b", used.g == "c"])
    expected, found = sm.OLS(used.y, sm.add_constant(columns)).fit().params, run(formula)
    assert floats(found["all"]) == pytest.approx(expected, abs=1e-8)
    assert (found["b"], found["rows"]) == (found["all"][3], len(used))


def test_a_listed_predictor_has_its_parameters_name():
    def formula(x, z, g, y):
        found = hg.linear_regression(y, [x, x * z, g]).coefficients
        return {"all": found, "x": found["x"], "xz": found["predictor2"], "b": found["g[b]"]}

    found = run(formula)
    assert [found["x"], found["xz"], found["b"]] == [*found["all"][1:4]]


def test_a_ridge_is_in_the_columns_own_units_and_mends_a_singular_design():
    used = PEOPLE.dropna()
    columns = sm.add_constant(np.column_stack([used.z, used.z * 2, used.x]))
    penalty = np.diag([0, 2.5, 2.5, 2.5])
    found = run(lambda x, z, g, y: hg.linear_regression(y, [z, z * 2, x], ridge=2.5))
    inverse = np.linalg.inv(columns.T @ columns + penalty)
    expected = inverse @ columns.T @ used.y
    variance = ((used.y - columns @ expected) ** 2).sum() / (len(used) - 4)
    assert floats(found["coefficients"]) == pytest.approx(expected, abs=1e-8)
    assert floats(found["standard_errors"]) == pytest.approx(np.sqrt(variance * inverse.diagonal()))

    # The penalty also gives separated classes a best fit, at which the gradient is zero.
    found = run(lambda x, z, g, y: hg.logistic_regression(z > 0, [z, z * 2, x], ridge=2.5))
    weights = floats(found["coefficients"])
    residuals = (used.z > 0) - 1 / (1 + np.exp(-columns @ weights))
    assert columns.T @ residuals == pytest.approx(penalty @ weights, abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "status"),
    [
        (lambda x, z, g, y: hg.linear_regression(y, [x, 3 * x - 1]), "singular"),
        (lambda x, z, g, y: hg.linear_regression(y, [g]), "singular"),
        (lambda x, z, g, y: hg.linear_regression(y, [x], where=x > 1000), "too few rows"),
        (lambda x, z, g, y: hg.logistic_regression(y > 2, [x, x + 1]), "singular"),
        (lambda x, z, g, y: hg.logistic_regression(x > 500, [x]), "separated"),
        (lambda x, z, g, y: hg.logistic_regression(x > 500, [x], steps=45), "separated"),
        (lambda x, z, g, y: hg.logistic_regression((y > 2) | (x < 0), [x < 0]), "separated"),
        (
            lambda x, z, g, y: hg.logistic_regression((y > 2) | (x < 0), [x < 0], steps=45),
            "separated",
        ),
        (lambda x, z, g, y: hg.logistic_regression(y > 90, [x], ridge=1), "separated"),
        (lambda x, z, g, y: hg.logistic_regression(y > 2, [x], steps=3), "not converged"),
        (lambda x, z, g, y: hg.linear_regression(y * 10**9, [x / 10**12]), "too large"),
    ],
)
def test_a_fit_that_fails_shows_no_number(formula, status):
    found = run(formula)
    assert found["status"] == status
    shown = [np.ravel(found[name]) for name in found if name not in ("status", "rows")]
    assert {*np.concatenate(shown)} == {None}


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (lambda x, z, g, y: hg.logistic_regression(y, [x]), "true or false"),
        (lambda x, z, g, y: hg.logistic_regression(g, [x]), "true or false"),
        (lambda x, z, g, y: hg.linear_regression(y, [1 / x]), "round it first"),
        (lambda x, z, g, y: hg.linear_regression(y, [x], ridge=-1), "0 or more"),
        (lambda x, z, g, y: hg.linear_regression([x, y], [z]), "one outcome"),
        (lambda x, z, g, y: hg.linear_regression(y, [x] * 48), "limit is 47"),
        (lambda x, z, g, y: hg.quantile(x, 50), "from 0 to 1"),
        (lambda x, z, g, y: hg.least(g), "needs a number"),
    ],
)
def test_mistakes_are_named(formula, cause):
    with pytest.raises(HushgateError, match=cause):
        run(formula)


@pytest.mark.parametrize(
    "formula",
    [
        hg.median,
        hg.greatest,
        lambda x: hg.linear_regression(x, [x * x]).coefficients,
        lambda x: hg.logistic_regression(x > 5, [x]).status,
        lambda x: hg.count(where=x > hg.mean(x)),
    ],
)
def test_privacy_is_refused_where_no_bound_is_derived(formula):
    @hg.statistics
    def source(x: hg.Range(0, 9)):
        return formula(x)

    with pytest.raises(HushgateError, match="privacy"):
        source.traced(100, Privacy(1_000_000, 1))


@pytest.mark.parametrize("rows", [1, 2, 7, 300])
def test_quantiles_and_extremes_are_numpys(rows):
    def formula(x, z, g, y):
        return {
            "median": hg.median(y),
            "deciles": hg.quantile(x, [0, 0.1, 0.95, 1], by=g),
            "least": hg.least(z, where=x > 100),
            "greatest": hg.greatest(y, by=g),
            "spread": hg.median(abs(y - hg.median(y))),
            "above": hg.count(where=x > hg.mean(x)),
        }

    frame = PEOPLE[:rows]
    found, groups = run(formula, frame), [frame[frame.g == it] for it in "abcd"]
    expected = {
        "median": frame.y.median(),
        "deciles": [it.x.quantile([0, 0.1, 0.95, 1]) for it in groups],
        "least": frame.z[frame.x > 100].min(),
        "greatest": [it.y.max() for it in groups],
        "spread": (frame.y - frame.y.median()).abs().median(),
        "above": (frame.x > frame.x.mean()).sum(),
    }
    for name, value in expected.items():
        assert floats(found[name]) == pytest.approx(floats(value), nan_ok=True), name


def test_a_median_by_many_groups_finds_a_bit_in_each_pass():
    @hg.statistics
    def medians(v: hg.Range(0, 7), g: hg.Range(0, 519)):
        return hg.median(v, by=g)

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"v": rng.integers(0, 8, 2080), "g": np.arange(2080) % 520})
    found = medians.evaluate([frame])["result"].astype(float)
    assert found.tolist() == frame.groupby("g").v.median().tolist()


def test_more_quantiles_than_a_circuit_holds_are_refused_by_their_limit():
    @hg.statistics
    def quartiles(v: hg.Range(0, 10**6), g: hg.Range(0, 4095)):
        return hg.quantile(v, [0.25, 0.5, 0.75], by=g)

    with pytest.raises(hg.AuthoringError, match=r"4,096 groups needs .* the limit is 786,432"):
        quartiles.compile(1000)


def test_dates_have_quantiles_and_the_passes_follow_the_range():
    @hg.statistics
    def source(day: hg.Date("2020-01-01", "2029-12-31")):
        return hg.median(day)

    days = ["2021-03-01", "2029-12-31", "2020-01-01", "2021-03-04"]
    assert source.evaluate([{"day": days}])["result"] == datetime.date(2021, 3, 2)
    assert source.compile(10**6).program.passes == 1 + 12 // 3


def test_reals_and_curves_have_their_precision():
    @hg.function
    def source(a: hg.Int(120), b: hg.Int(60), c: hg.Range(1, 2**70), x: hg.Range(0, 24 << 40)):
        result = Real.of(a).minus_product(Real.of(b, 20), Real.of(c).reciprocal())
        return {**result._asdict(), "decay": curves.decay(x), "log": curves.log(c)}

    circuit, rng = source.compile(), np.random.default_rng(1)
    given = {port.name: port.random(rng, 300).astype(object) for port in circuit.inputs}
    for name in "abc":
        given[name] = (given[name] >> rng.integers(0, 125, 300).astype(object)) + (name == "c")
    found = circuit.evaluate(**given)
    for a, b, c, x, mantissa, exponent, decay, log in zip(
        *given.values(), *found.values(), strict=True
    ):
        term, result = Fraction(b << 20, c), int(mantissa) * Fraction(2) ** int(exponent)
        assert abs(result - (a - term)) <= max(abs(a), abs(term)) / 2**89
        assert decay == pytest.approx(math.exp(-x / 2**40) * 2**40, abs=40)
        assert log / 2**40 == pytest.approx(math.log(c), abs=1e-9)
