from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hushgate import authoring as hg
from hushgate import tables
from hushgate.errors import HushgateError

GROUPS = ["a", "b", "c"]
EDGES = [-50, -10, 0, 0.5, 60]


@hg.statistics
def study(heat: hg.Fixed(-50, 60, places=1), group: hg.Category(GROUPS), wet: hg.Bool):
    return {
        "rows": hg.count(by=group),
        "sum": hg.total(heat, where=wet),
        "mean": round(hg.mean(heat, by=group), 3),
        "variance": round(hg.variance(heat, by=group), 3),
        "sample_variance": round(hg.variance(heat, ddof=1, by=wet), 3),
        "histogram": hg.histogram(heat, EDGES),
    }


def test_five_parties_of_200_000_rows_get_what_numpy_gives():
    rng = np.random.default_rng(3)
    heat = rng.integers(-500, 601, (5, 200_000)) / 10
    group, wet = rng.choice(GROUPS, heat.shape, p=[0.7, 0.2, 0.1]), rng.random(heat.shape) < 0.3
    parts = [{"heat": heat[i], "group": group[i], "wet": wet[i]} for i in range(5)]
    results = study.evaluate(parts)

    def printed(values):
        return [Decimal(f"{value:.3f}") for value in values]

    assert results["rows"].tolist() == [(group == label).sum() for label in GROUPS]
    assert results["sum"] == Decimal(f"{heat[wet].sum():.1f}")
    assert results["mean"].tolist() == printed(heat[group == label].mean() for label in GROUPS)
    assert results["variance"].tolist() == printed(heat[group == label].var() for label in GROUPS)
    assert results["sample_variance"].tolist() == printed(heat[m].var(ddof=1) for m in (~wet, wet))
    assert results["histogram"].tolist() == np.histogram(heat, EDGES)[0].tolist()


@pytest.mark.parametrize("heat", [[-50] * 8, [60] * 8, [-50, 60] * 4, [-50, 60]])
def test_a_full_capacity_of_extreme_values_does_not_overflow(heat):
    results = study.evaluate([{"heat": heat, "group": "c", "wet": True}])
    assert results["sum"] == sum(heat)
    assert results["mean"].tolist() == [None, None, np.mean(heat)]
    assert results["variance"][2] == np.var(heat)
    assert results["sample_variance"][1] == Decimal(f"{np.var(heat, ddof=1):.3f}")


def test_one_row_has_no_sample_variance():
    results = study.evaluate([{"heat": 1, "group": "a", "wet": True}])
    assert results["sample_variance"].tolist() == [None, None]


def test_padding_and_rows_out_of_range_add_nothing():
    each_row, _ = study.compile(10).circuits
    assert [port.name for port in each_row.inputs] == ["heat", "group", "wet", "present"]
    row = tables.pack(each_row.inputs, {"heat": -3, "group": "b", "wet": 1, "present": 1})

    def adds(**changes):
        changed = {name: np.array([value], np.uint8) for name, value in changes.items()}
        return any(sums.any() for sums in each_row.evaluate_packed(row | changed).values())

    assert adds()
    assert adds(heat=list((600).to_bytes(2, "little")))
    assert not adds(heat=list((601).to_bytes(2, "little")))
    assert not adds(heat=list((2**11 - 501).to_bytes(2, "little")))
    assert not adds(group=[3])
    assert not adds(present=[0])


def test_wide_values_are_summed_in_limbs_that_the_evaluator_can_hold():
    @hg.statistics
    def wide(x: hg.Int(70)):
        return {"sum": hg.total(x), "variance": round(hg.variance(x))}

    joint = wide.compile(2**40)
    each_row, finish = joint.circuits
    for layout, out, fed in zip(
        joint.program.only_pass.sums, each_row.outputs, finish.inputs, strict=True
    ):
        assert (out.bits, fed.bits) == (
            layout.count * layout.bits,
            layout.count * layout.total_bits,
        )
        assert layout.bits <= 64
        assert (2**layout.bits - 1) * 2**40 < 2**layout.total_bits <= 2**128
    values = [-(2**69), 2**69 - 1, -(2**69), 12345]
    spread = Fraction(sum(v * v for v in values), 4) - Fraction(sum(values), 4) ** 2
    assert wide.evaluate([{"x": values}]) == {"sum": sum(values), "variance": round(spread)}


def test_a_row_whose_value_is_hidden_is_left_out():
    @hg.statistics
    def rates(a: hg.UInt(4), b: hg.UInt(4)):
        return round(hg.mean(a // b), 1)

    assert rates.evaluate([{"a": [9, 9, 8], "b": [3, 0, 2]}]) == {"result": Decimal("3.5")}


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (lambda x: hg.total(x) + x, "one row's value"),
        (lambda x: hg.median(x) + x, "one row's value"),
        (lambda x: hg.total(1 / x), "round a quotient"),
        (lambda x: hg.count(by=x / 2), "a category, a boolean or an integer"),
        (lambda x: hg.histogram(x, [3, 1]), "rising edges"),
        (lambda x: 7, "nothing is added"),
    ],
)
def test_what_cannot_be_summed_is_refused(formula, cause):
    @hg.statistics
    def mistaken(x: hg.UInt(4)):
        return formula(x)

    with pytest.raises(HushgateError, match=cause):
        mistaken.compile(100)
