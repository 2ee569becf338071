"""Roots, powers, dates and NumPy's methods, against Python and NumPy on the same values."""

import datetime
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hushgate import authoring as hg
from hushgate.authoring.sources import load_circuit
from hushgate.errors import HushgateError


def run(formula, kind, values):
    def body(x: kind):
        return formula(x)

    return hg.function(body).compile().evaluate(x=values)["result"]


def root(value):
    return Decimal(value).sqrt()


ROOTS = [
    lambda x, sqrt: round(sqrt(x), 2),
    lambda x, sqrt: round(sqrt(x / 4)),  # Has ties, such as 2.5.
    lambda x, sqrt: round(sqrt(x * 1000), -1),
    lambda x, sqrt: round(3 - 2 * sqrt(x) / 7, 3),
    lambda x, sqrt: round(x / (x + 1) + sqrt(x), 2),
    lambda x, sqrt: round((x - 20) / (sqrt(x + 1) * sqrt(x + 5)), 4),
    lambda x, sqrt: round(sqrt(x) ** 3, 1),
    lambda x, sqrt: math.floor(-sqrt(x)),
    lambda x, sqrt: math.ceil(sqrt(x) - 3),
    lambda x, sqrt: math.trunc(2 - sqrt(x)),
    lambda x, sqrt: sqrt(x) + 1 >= x / 5,
    lambda x, sqrt: x / 5 > sqrt(x),
    lambda x, sqrt: sqrt(x) == 7,
    lambda x, sqrt: sqrt(x) < sqrt(100 - x),
]


@pytest.mark.parametrize("formula", ROOTS, ids=range(len(ROOTS)))
def test_a_root_is_exact_until_it_is_rounded(formula):
    with localcontext(prec=50, rounding="ROUND_HALF_EVEN"):
        expected = [formula(Decimal(x), root) for x in range(100)]
    assert run(lambda x: formula(x, np.sqrt), hg.Range(0, 99), range(100)).tolist() == expected


def test_a_root_at_the_ends_of_its_range():
    values = [0, 1, 2**62 - 1, 2**62, (2**32 - 1) ** 2 - 1, 2**64 - 1]
    assert run(lambda x: x**0.5 // 1, hg.UInt(64), values).tolist() == list(map(math.isqrt, values))
    assert run(lambda x: round(hg.sqrt(x)), hg.Int(8), [-1, 0, 9]).tolist() == [None, 0, 3]
    assert hg.sqrt(2) == math.sqrt(2)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: 2**x,
        lambda x: (x + 9) ** abs(x),
        lambda x: math.trunc(-x / 2),
        lambda x: np.trunc(x * 0.3),
        lambda x: np.sign(x),
        lambda x: x**2.0,
    ],
    ids=range(6),
)
def test_powers_and_truncation(formula):
    values = list(range(-6, 9))
    assert run(formula, hg.Range(-6, 8), values).tolist() == list(map(formula, values))


ARRAYS = [
    "np.median(x)", "np.median(x, axis=1)", "np.median(x, axis=0, keepdims=True)", "x.cumsum()",
    "np.cumsum(x, axis=1)", "x.cumprod(1)", "x.prod(axis=0)", "x.std()", "np.std(x, 1, ddof=1)",
    "x.var(axis=0)", "x.sum(axis=1, keepdims=True)", "x.max(axis=(0, 1))", "np.ptp(x, 1)",
    "x - x.mean(axis=1, keepdims=True)", "x.argmin(axis=0, keepdims=True)", "np.sort(x, axis=None)",
    "x.argsort(kind='stable')", "(x / 4).astype(int)", "(x * 20).astype(np.uint8)",
    "x.astype(bool)", "x.astype(float) / 3", "x.flatten()", "x.ravel()[::2]", "x.clip(0, 5)",
    "x.clip(max=2)", "np.clip(x, a_min=1, a_max=None)", "(x / 8).round(1)", "x.dot(x.T)",
    "x.transpose().copy()", "x[:1].squeeze()", "x.repeat(2, axis=0)", "x.swapaxes(0, 1)",
    "x.trace()", "x.take([0, 4])", "np.diff(x)", "np.diff(x, axis=0)", "np.count_nonzero(x, 1)",
    "np.percentile(x, [10, 75])", "np.quantile(x, 0.3, axis=1)", "np.average(x, 1, [1, 2, 3])",
    "np.outer(x[0], x[1])", "np.vstack([x, x[0]])", "np.append(x, 5)", "np.zeros_like(x) + x",
    "np.linalg.norm(x)", "np.hypot(x[0], x[1])", "np.logical_xor(x, 1)", "x.tolist()[1][2]",
    "np.expand_dims(x, 0)", "np.sqrt(x * x)[1]", "np.float64(2) * np.sqrt(abs(x))",
]  # fmt: skip


@pytest.mark.parametrize("expression", ARRAYS)
def test_numpys_methods_give_what_numpy_gives(expression):
    arrays = np.random.default_rng(0).integers(-9, 10, (12, 2, 3))
    formula = eval(f"lambda x: {expression}", {"np": np})
    results = run(lambda x: round(formula(x), 6), hg.Range(-9, 9)[2, 3], arrays)
    expected = np.array([formula(x) for x in arrays], float)
    assert results.shape == expected.shape
    assert np.allclose(results.astype(float), expected, rtol=0, atol=1e-6)


def test_every_day_of_four_centuries_has_its_parts():
    @hg.function
    def parts(x: hg.Date("1699-12-01", "2101-03-01")):
        return hg.stack([x.year, x.dt.month, x.day, x.weekday()])

    days = np.arange("1699-12-01", "2101-03-02", dtype="M8[D]")
    expected = [[it.year, it.month, it.day, it.weekday()] for it in days.tolist()]
    assert parts.compile().evaluate(x=days)["result"].tolist() == expected


def test_dates_compare_differ_and_move():
    day = hg.Date("1900-01-01", "2030-01-01")

    @hg.function
    def stay(came: day, left: day):
        return {
            "days": (left - came).days,
            "since": came - "2020-01-01",
            "early": came < "2020-02-28",
            "long": left - came > datetime.timedelta(weeks=1),
            "leap": left == datetime.date(2020, 3, 1),
            "due": hg.maximum(came, left) + 30,
        }

    assert stay.compile().evaluate(came="2020-02-28", left=datetime.date(2020, 3, 1)) == {
        "days": 2,
        "since": 58,
        "early": False,
        "long": False,
        "leap": True,
        "due": datetime.date(2020, 3, 31),
    }


def test_an_integer_label_counts_as_its_number():
    kind, labels = hg.Category([2, 0, 1]), [0, 1, 2]
    assert run(lambda x: x * 2 + (x == 2) + (x > 0), kind, labels).tolist() == [0, 3, 6]
    assert run(lambda x: hg.lookup([7, 8, 9], x), kind, labels).tolist() == [7, 8, 9]
    assert run(lambda x: hg.lookup({0: 7, 1: 8, 2: 9}, x), kind, labels).tolist() == [7, 8, 9]


def test_a_missing_value_spreads_until_it_is_filled():
    kind, values = hg.Maybe(hg.Range(5, 9)), [5, None]
    assert run(lambda x: x + 1, kind, values).tolist() == [6, None]
    assert run(lambda x: x.fillna(0) + 1, kind, values).tolist() == [6, 1]
    assert run(np.isnan, kind, values).tolist() == [False, True]
    assert run(lambda x: round(np.nanmean(x)), kind[3], [[5, None, 9]]).tolist() == [7]


def test_the_wires_of_a_missing_value_change_nothing():
    @hg.function
    def f(x: hg.Maybe(hg.UInt(7))):
        return {"same": x, "filled": x.fillna(3), "either": (x > 5) | (x < 9)}

    results = f.compile().evaluate_packed({"x": np.arange(128, dtype=np.uint8)[:, None]})
    assert [np.unique(it).tolist() for it in results.values()] == [[0], [3], [0]]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("x.nunique()", r"x.nunique has no circuit; count\(by=x\)"),
        ("x.frobnicate", "has no circuit; .*lookup"),
        ("x.sum(dtype=int)", "write it without that option"),
        ("np.cumsum(x, out=x)", "write it without that option"),
        ("x.sort()", r"x = sort\(x\)"),
        ("[0 for x[0] in [1]]", "cannot be assigned into"),
        ("len(x[0])", "one value has no length"),
        ("x ** 0.3", "whole or a half"),
        ("2 ** (x * 999)", "narrow its range"),
        ("sqrt(x) + sqrt(x + 1)", r"round\(sqrt\(x\), 4\)"),
        ("x.astype(str)", "integer, float or boolean"),
        ("x.year", "only a Date"),
        ("x == None", "x.isna()"),
        ("x(1)", "no circuit as it is written.*docs/guide/authoring.md"),
        ("x.reshape(2.5)", "no circuit as it is written"),
    ],
)
def test_what_has_no_circuit_names_its_line_and_the_way_round(tmp_path, body, advice):
    path = tmp_path / "source.py"
    head = "import numpy as np\nfrom hushgate.authoring import *\n@function\n"
    path.write_text(f"{head}def f(x: Range(0, 9)[3]):\n    return {body}\n")
    with pytest.raises(HushgateError, match=f"(?s)source.py:5: return .*{advice}") as refusal:
        load_circuit(path)
    assert "TypeError" not in f"{refusal.value}"


def test_the_gate_limit_names_the_line_that_cost_the_most(tmp_path):
    path = tmp_path / "source.py"
    path.write_text(
        "from hushgate.authoring import *\n@function\ndef f(x: UInt(8000), y: UInt(8000)):\n"
        "    small = x + y\n    large = x * y\n    return small + large\n"
    )
    with pytest.raises(HushgateError, match=r"(?s)Line 5 costs the most.*x \* y.*tighter ranges"):
        load_circuit(path)
