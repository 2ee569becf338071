"""Queries that are long, deep or wide, and the limits on them."""

import pytest
from hushgate import HushgateError
from hushgate.sql.logical.plan import Call
from hushgate.sql.query.source import Query

from tests.support.oracle import answer


def compiled(text):
    query = Query(text)
    return query.compile({it: {"one": 1000} for it in query.tables})


def steps(count, last):
    step = "s{1} AS (SELECT CASE WHEN x > 10 THEN x - 1 ELSE x END AS x FROM s{0})"
    listed = ", ".join(step.format(it, it + 1) for it in range(count))
    return f"CREATE TABLE s0 (x INT); WITH {listed} SELECT {last} FROM s{count}"


def test_a_hundred_steps_give_the_answer():
    assert answer(steps(100, "sum(x)"), {"s0": {"one": [(5,), (50,), (500,)]}}) == [(415,)]


def test_the_expressions_made_grow_in_proportion_to_the_steps(monkeypatch):
    made, make = [], Call.__init__
    monkeypatch.setattr(Call, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    compiled(steps(20, "sum(x)"))
    few = len(made)
    compiled(steps(200, "sum(x)"))
    assert 0 < len(made) - few <= 11 * few


def test_sixty_four_joins_give_the_answer():
    joins = " ".join(f"JOIN t t{it + 1} ON t{it}.next = t{it + 1}.k" for it in range(64))
    text = f"CREATE TABLE t (k INT PRIMARY KEY, next INT); SELECT t0.k, t64.k FROM t t0 {joins}"
    rows = [(it, (it + 1) % 5) for it in range(5)] + [(9, None)]
    assert answer(text, {"t": {"one": rows}}) == [(it, (it + 64) % 5) for it in range(5)]


@pytest.mark.parametrize(
    ("before", "after"), [("(", ")"), ("abs(", ")"), ("(SELECT ", ")"), ("(0 + ", ")")]
)
def test_two_hundred_brackets_give_the_answer(before, after):
    text = f"CREATE TABLE t (x INT); SELECT {before * 200}7{after * 200} + x FROM t"
    assert answer(text, {"t": {"one": [(1,)]}}) == [(8,)]


def texts(table, count):
    columns = ", ".join(f"{table}{it} VARCHAR(255)" for it in range(count))
    return f"CREATE TABLE {table} (k INT PRIMARY KEY, {columns});"


ONE = "CREATE TABLE t (x INT);"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (texts("t", 20) + "SELECT * FROM t", "row of t, .* 5,125 bytes, .* 4,096; select fewer"),
        (texts("t", 9) + texts("u", 9) + "FROM t JOIN u USING (k)", "row of the result"),
        (
            texts("t", 9) + texts("u", 9) + "SELECT count(*) FROM (FROM t JOIN u USING (k) "
            "ORDER BY ALL DESC LIMIT 3)",
            "row of the step for .* the limit is 4,096",
        ),
        (f"{ONE} SELECT {'(' * 201}x{')' * 201} FROM t", "brackets nest up to 200 deep"),
        (f"{ONE} SELECT {'+'.join('x' * 2001)} FROM t", "up to 2,000 deep"),
        (f"{ONE} SELECT {'NOT ' * 50_000} x FROM t", "up to 2,000 deep"),
        (ONE + " UNION ".join(["SELECT x FROM t"] * 1001), "up to 1,000 SELECTs"),
        (f"{ONE} SELECT 1 FROM t {'NATURAL JOIN t ' * 251}", "up to 250 JOINs"),
    ],
    ids=lambda it: it[-24:],
)
def test_a_refusal_names_the_true_cause(text, cause):
    with pytest.raises(HushgateError, match=cause):
        compiled(text)
