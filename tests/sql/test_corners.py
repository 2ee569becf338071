"""Queries in which two values could be taken for one, or a number could be rounded too early.

Each file in `queries/` declares its tables, fills them with INSERT, and then has queries. Each of
those is followed by its rows, after `-- ` and with commas between the cells.
"""

from pathlib import Path

import hushgate
import pytest
from hushgate import HushgateError
from hushgate.sql.logical.plan import Call
from hushgate.sql.query.source import Query

from tests.support.oracle import answer, assert_same, duckdb_with


def cases():
    for file in sorted((Path(__file__).parent / "queries").glob("*.sql")):
        _, schema, rows, *blocks = file.read_text().strip().split("\n\n")
        for number, block in enumerate(blocks, 1):
            select, *expected = block.split("\n-- ")
            yield pytest.param(schema, rows, select, expected, id=f"{file.stem}-{number}")


@pytest.mark.parametrize(("schema", "inserts", "select", "expected"), [*cases()])
def test_the_answer_is_the_listed_one_and_duckdbs(schema, inserts, select, expected):
    database = duckdb_with(schema + inserts, {})
    names = Query(schema + select).tables
    tables = {it: {"one": database.execute(f"FROM {it}").fetchall()} for it in names}
    found = answer(schema + select, tables, spare=3, join_rows=1000)
    assert [", ".join(map(str, row)) for row in found] == expected
    assert_same(found, database.execute(select).fetchall(), is_ordered="ORDER BY" in select)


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
        (f"CREATE TABLE u (x INT)\n{ONE} FROM t", "line 2, column 1: a semicolon is missing"),
        ("CREATE TABLE t (x INT)\nSELECT x FROM t", "line 2, column 1: a semicolon is missing"),
        ("CREATE TABLE t (x INT)\nWITH w AS (FROM t) FROM w", "line 2, .* semicolon is missing"),
        (f"CREATE TYPE e AS ENUM ('a')\n{ONE} FROM t", "line 2, column 1: a semicolon is missing"),
        (f"DROP TABLE IF EXISTS t\n{ONE} FROM t", "line 2, column 1: a semicolon is missing"),
        (f"{ONE} CREATE VIEW v AS SELECT x FROM t\nSELECT x FROM v", "line 2, .* semicolon"),
    ],
    ids=lambda it: it[-24:],
)
def test_a_refusal_names_the_true_cause(text, cause):
    with pytest.raises(HushgateError, match=cause):
        compiled(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", " "])
def test_evaluate_query_takes_text_as_well_as_a_file(tmp_path, end):
    text = f"CREATE TABLE t (x INT);{end * 300}SELECT sum(x) AS s FROM t"
    (file := tmp_path / "select; this.sql").write_text(text)
    for source in (text, file, f"{file}"):
        assert hushgate.evaluate_query(source, {"t": {"x": [1, 2]}})["s"].tolist() == [3]
    with pytest.raises(HushgateError, match="there is no such file"):
        hushgate.evaluate_query("select all.sql", {})
