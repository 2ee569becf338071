"""The noise: its distribution, its scale, and that nothing gets round it."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from hushgate import HushgateError
from hushgate.authoring import (
    Category,
    Fixed,
    Int,
    Maybe,
    Range,
    count,
    histogram,
    mean,
    statistics,
    total,
    variance,
)
from hushgate.authoring.definition import cut
from hushgate.authoring.joint.totals import NoisyTotals, current_totals
from hushgate.authoring.wiring import Terminal
from hushgate.circuits.privacy import Privacy
from hushgate.gates.accountant import Accountant, Contribution
from hushgate.gates.noise import MOST_SAMPLES, Laplace
from hushgate.gates.trace import builder, tracing
from hushgate.ports import Port
from hushgate.sql.analyses.keys import Keys
from hushgate.sql.analyses.sensitivity import Sensitivity, noised_group
from hushgate.sql.query.source import Query
from hushgate.tables import pack
from scipy import stats

from tests.support.oracle import duckdb_with, packed, rows_of

HALF, ONE = Privacy(500_000), Privacy(1_000_000)


def law_for(privacy, reach, shares):
    return Accountant(privacy, shares).noise_for(Contribution(0, reach))


def samples(law, number):
    """From the circuit itself, on the engine."""
    with tracing(""):
        noise = law.sample(wires := builder().inputs(law.random_bits))
        output = Terminal(Port.typed("noise", Int(48)), noise.resized(48))
        circuit = cut([Terminal(Port("random", len(wires)), wires)], [output], "")
    rng, (port,), found = np.random.default_rng(1), circuit.inputs, []
    for _ in range(number // 100_000):
        bits = rng.integers(256, size=(100_000, port.byte_length), dtype=np.uint8)
        found.append(output.port.decode(circuit.evaluate_packed({"random": bits})["noise"]))
    return np.concatenate(found).astype(np.int64)


def fit(drawn, scale):
    exact = stats.dlaplace(1 / scale)
    edges = np.unique(exact.ppf(np.linspace(1e-5, 1 - 1e-5, 200)))
    seen = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges) + 1)
    return stats.chisquare(seen, np.diff([0, *exact.cdf(edges), 1]) * len(drawn)).pvalue


@pytest.mark.parametrize("sensitivity", [1, 1500])
def test_a_million_samples_fit_the_exact_distribution_and_a_planted_bias_does_not(sensitivity):
    law, biased = law_for(HALF, sensitivity, 1), law_for(HALF, sensitivity, 1)
    drawn = samples(law, 1_000_000)
    assert fit(drawn, 2 * sensitivity) > 0.001
    assert np.mean(abs(drawn) <= law.error()) > 0.949 and np.mean(abs(drawn) < law.error()) < 0.951
    biased.chances[(2 * sensitivity).bit_length()] += 2**biased.precision // 100
    assert fit(samples(biased, 1_000_000), 2 * sensitivity) < 1e-6
    assert sensitivity > 1 or drawn.var() == pytest.approx(7.835, abs=0.05)


@pytest.mark.parametrize("epsilon", [1, 500_000, 50_000_000])
@pytest.mark.parametrize("sensitivity", [1, 10**12])
def test_truncation_costs_less_than_is_stated(epsilon, sensitivity):
    law = law_for(Privacy(epsilon), sensitivity, 3)
    beyond = math.exp(-(2**law.magnitude_bits) / law.scale)
    distance = MOST_SAMPLES * (len(law.chances) * 2.0**-law.precision + beyond)
    assert distance * (1 + math.exp(epsilon / 1e6)) < 2**-40


@pytest.fixture
def laws(monkeypatch):
    """The scale of each sample in the last circuit that was traced."""
    drawn = []

    class Noted(Laplace):
        def sample(self, random):
            drawn.append(self.scale)
            return super().sample(random)

    monkeypatch.setattr("hushgate.gates.accountant.Laplace", Noted)
    return drawn


@pytest.mark.parametrize("rows_per_person", [1, 3])
def test_scale_and_loss_agree_with_opendp(laws, rows_per_person):
    dp.enable_features("contrib")
    privacy, distance = Privacy(1_500_000, rows_per_person), dp.symmetric_distance()
    numbers = dp.vector_domain(dp.atom_domain(bounds=(-20, 90))), distance
    labels = dp.vector_domain(dp.atom_domain(T=str)), distance
    theirs = [
        numbers >> dp.t.then_count(),
        numbers >> dp.t.then_sum(),
        labels >> dp.t.then_count_by_categories(["a", "b"], null_category=False),
    ]

    @statistics
    def study(x: Range(-20, 90), team: Category(["a", "b"])):
        return {"n": count(), "sum": total(x), "teams": count(by=team)}

    study.traced(100, privacy)
    scales = laws[-4:-1]
    losses = [
        (it >> dp.m.then_laplace(float(scale))).map(rows_per_person)
        for it, scale in zip(theirs, scales, strict=True)
    ]
    assert losses == pytest.approx([0.5] * 3) and laws[-1] == laws[-2]
    assert law_for(privacy, 90, 3).error() + 1 == math.ceil(
        dp.discrete_laplacian_scale_to_accuracy(float(scales[1]), 0.05)
    )
    text = "CREATE TABLE t (x INT CHECK (x BETWEEN -20 AND 90));"
    text += "SELECT count(*), sum(x), count(x) FROM t"
    Query(text).compile({"t": {"a": 100}}, None, None, privacy)
    assert laws[-3:-1] == scales[:2]


@statistics
def rich(x: Maybe(Fixed(-2, 5, places=1)), team: Maybe(Category(["a", "b", "c"]))):
    total(x * 100)  # It reaches no output, and so costs nothing.
    return {
        "n": count(x, by=team),
        "mean": round(mean(x, by=team), 1),
        "spread": round(variance(x, where=x > 0), 1),
        "bins": histogram(x, [-2, 0, 1, 5], by=team),
    }


def test_no_row_costs_more_than_epsilon_in_all_the_totals_that_reach_an_output(monkeypatch):
    """Each noised total is made an output of its own, and run on one row."""
    traces = []
    reaching = NoisyTotals.random_input

    def noting(self, outputs):
        used = self._reaching([wire for it in outputs for wire in it.wires])
        traces.append([it.noise.scale for it in used])
        ports = (Port.typed(f"total{at}", Int(64)) for at in itertools.count())
        outputs[:] = [
            Terminal(port, it.total.resized(64)) for port, it in zip(ports, used, strict=False)
        ]
        return reaching(self, outputs)

    monkeypatch.setattr(NoisyTotals, "random_input", noting)
    joint, losses = rich.traced(5, ONE).circuits, []
    for x, team in itertools.product([None, -2, 0, 0.5, 5], [None, "a", "c"]):
        totals = joint.run([pack(rich.inputs, {"x": [x], "team": [team]})])
        moved = (abs(int(it.decode(totals[it.name])[0])) for it in joint.finish.outputs)
        losses.append(
            sum(Fraction(it) / scale for it, scale in zip(moved, traces[-1], strict=True))
        )
    assert max(losses) == 1


def test_without_noise_the_outputs_are_the_exact_ones_and_with_it_they_stay_in_range():
    table = {"x": [1, 2.5, None, -2, 4], "team": ["a", "a", "b", "c", None]}
    joint, errors, _ = rich.traced(5, ONE)
    found = joint.run([pack(rich.inputs, table)])
    for port in joint.finish.outputs:
        assert port.decode(found[port.name])[0:1].tolist() == [
            np.asarray(rich.evaluate([table])[port.name], object).tolist()
        ]
    assert [it.split(" is ")[0] for it in errors] == [
        "n: a count",
        "mean: a mean of n rows",
        "spread: a variance of n rows",
        "bins: a count",
    ]
    rng = np.random.default_rng(0)
    fed = {it.name: np.zeros((1, it.byte_length), np.uint8) for it in joint.finish.inputs}
    fed["random"] = rng.integers(256, size=(2000, fed["random"].shape[1]), dtype=np.uint8)
    port = joint.finish.outputs[1]
    means = set(port.decode(joint.finish.evaluate_packed(fed)["mean"]).ravel().tolist())
    assert None in means and (min(means - {None}), max(means - {None})) == (-2, 5)


SCHEMA = """
CREATE TABLE p (id SMALLINT PRIMARY KEY, team ENUM ('a', 'b', 'c'),
    age TINYINT NOT NULL CHECK (age BETWEEN 0 AND 99), name VARCHAR(30));
CREATE TABLE w (id SMALLINT NOT NULL, year TINYINT NOT NULL CHECK (year BETWEEN 1 AND 3),
    pay DECIMAL(3, 1), UNIQUE (id, year));
CREATE TABLE c (id SMALLINT, cost TINYINT CHECK (cost BETWEEN -5 AND 50));
"""
BOUNDED = {
    "p": 1,
    "p JOIN w ON p.id = w.id AND year = 2": 2,
    "p JOIN w USING (id)": 4,
    "p LEFT JOIN w USING (id)": 5,
    "p LEFT JOIN w ON p.id = w.id AND year = 1": 3,
    "p JOIN p AS q USING (id)": 2,
    "p SEMI JOIN c USING (id)": 2,
    "p WHERE EXISTS (SELECT 1 FROM c WHERE c.id = p.id AND cost > 9)": 2,
    "p WHERE NOT EXISTS (SELECT 1 FROM c WHERE c.id = p.id)": 2,
    "p WHERE id IN (SELECT id FROM c)": 2,
    "p JOIN w USING (id) WHERE p.id IN (SELECT id FROM c)": 7,
    "p JOIN (SELECT id, sum(cost) AS s FROM c GROUP BY id) AS t USING (id) WHERE s > 20": 3,
    "p JOIN (SELECT DISTINCT id FROM c) AS t USING (id)": 2,
    "p JOIN (SELECT id FROM c GROUP BY id HAVING id IN (SELECT id FROM w)) AS t USING (id)": 4,
    "(SELECT team, age FROM p UNION ALL SELECT team, age FROM p WHERE age > 50) AS t": 2,
}


def made_up(rng):
    ids = rng.sample(range(8), 6)
    return {
        "p": [
            (it, rng.choice(["a", "b", None]), rng.randrange(100), rng.choice(["x", "y" * 30]))
            for it in ids
        ],
        "w": [
            (*it, rng.randrange(99))
            for it in rng.sample([*itertools.product(range(8), (1, 2, 3))], 18)
        ],
        "c": [(rng.choice([None, *range(8)]), rng.randrange(-5, 51)) for _ in range(9)],
    }


def planned(select, tables, privacy=ONE, **options):
    query = Query(SCHEMA + select)
    plan = query.compile({it: {it: 20} for it in query.tables}, privacy=privacy, **options)
    parts = {it: {it: tables[it]} for it in query.tables}
    return plan, rows_of(plan.output, plan.run(packed(query, plan, parts)))


@pytest.mark.parametrize(("source", "bound"), BOUNDED.items())
def test_no_person_moves_a_query_further_than_its_bound(source, bound):
    team = "p.team" if source.startswith("p") else "team"
    select, moved = f"SELECT {team}, count(*) FROM {source} GROUP BY 1", 0
    query = Query(SCHEMA + select)
    keys = Keys(query.lineage.definitions, {it for own in query.declared for it in own.columns})
    assert Sensitivity(keys).of_totals(noised_group(query.logical)) == bound
    tables = made_up(random.Random(source))
    database = duckdb_with(SCHEMA, tables)
    whole = Counter(dict(database.execute(select).fetchall()))
    # A person has a row in each table, and those need not match each other.
    choices = [[(name, row) for row in range(-1, len(tables[name]))] for name in query.tables]
    people = [*itertools.product(*choices)]
    for person in random.Random(0).sample(people, min(len(people), 70)):
        deletions = (f"DELETE FROM {name} WHERE rowid = {row};" for name, row in person)
        database.execute(f"BEGIN; {''.join(deletions)}")
        less = Counter(dict(database.execute(select).fetchall()))
        database.execute("ROLLBACK")
        moved = max(moved, (whole - less).total() + (less - whole).total())
    assert 0 < moved <= bound
    assert dict(planned(select, tables)[1]) == {it: whole[it] for it in ("a", "b", "c", None)}


def test_clipping_lowers_the_error_and_an_empty_sum_is_not_null():
    nothing = {"p": [], "c": []}
    source = "FROM (SELECT id, sum(cost) AS s FROM c GROUP BY id) AS t"
    plan, rows = planned(f"SELECT sum(greatest(least(s, 10), 0)) AS total {source}", nothing)
    assert (plan.errors, rows) == (["total: a total is within 60"], [(0,)])


def test_a_key_bounds_a_join_only_if_it_is_sent_and_checked():
    select, one = "SELECT count(*) FROM p JOIN w USING (id)", [(1, "a", 1, "x")]
    query = Query(SCHEMA + select)
    plan = query.compile({"p": {"a": 5}, "w": {"b": 9}}, privacy=ONE)
    rows = packed(query, plan, {"p": {"a": one}, "w": {"b": [(1, 1, 0)]}})
    assert rows_of(plan.output, plan.run(rows)) == [(1,)]
    with pytest.raises(HushgateError, match="has set its flag"):
        rows_of(plan.output, plan.run(rows | {"b": {"w": rows["b"]["w"].repeat(9, axis=0)}}))
    with pytest.raises(HushgateError, match="no flag may depend on several parties"):
        query.compile({"p": {"a": 5}, "w": {"b": 9, "c": 9}}, privacy=ONE)


def test_a_total_that_gets_round_the_noise_is_refused():
    @statistics
    def sly(x: Range(0, 9)):
        noised, totals = count(), current_totals()
        totals.total = totals._exactly
        return {"both": noised + 1000 * total(x)}

    with pytest.raises(HushgateError, match="has a total without noise"):
        sly.traced(10, ONE)
