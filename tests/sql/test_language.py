"""SQL as people write it: what must give DuckDB's answer, and what must be refused by name."""

import datetime
import random
from decimal import Decimal

import hushgate
import pytest
from hushgate import HushgateError

from tests.support.oracle import answer, assert_same, duckdb_with

SCHEMA = """
DROP TABLE IF EXISTS t;
CREATE TYPE colour AS ENUM ('red', 'green', 'blue');
CREATE TEMP TABLE t (id INT PRIMARY KEY, k INT, x INT, e colour, b BOOLEAN, p DATE);
CREATE TABLE u (k INT, y DECIMAL(9, 2), s VARCHAR(40), q DATE);
"""


@pytest.fixture(scope="module")
def tables():
    rng = random.Random(1)

    def maybe(*values):
        return None if rng.random() < 0.15 else rng.choice(values)

    def day():
        return maybe(datetime.date(2024, 1, 1) + datetime.timedelta(rng.randrange(-40, 400)))

    return {
        "t": [
            (
                it,
                maybe(*range(8)),
                maybe(*range(-20, 300)),
                maybe("red", "green", "blue"),
                maybe(True, False),
                day(),
            )
            for it in range(40)
        ],
        "u": [
            (
                maybe(*range(2, 11)),
                maybe(Decimal(rng.randrange(-500, 2000)) / 100),
                maybe("a", "b-c", "é"),
                day(),
            )
            for _ in range(60)
        ],
    }


def check(tables, select):
    expected = duckdb_with(SCHEMA, tables).execute(select).fetchall()
    found = answer(SCHEMA + select, {name: {"one": rows} for name, rows in tables.items()})
    assert expected
    assert_same(found, expected, is_ordered="ORDER BY" in select)


@pytest.mark.parametrize(
    "totals",
    [
        "count(*), sum(x * y), avg(y), min(y), max(x), stddev(y), median(x), count(DISTINCT id)",
        "sum(x + 2 * y), avg(x - y), var_pop(x - y), corr(x, y), count(x * y)",
        "avg(q - p), sum(date_diff('day', p, q)), avg((x * y)::DOUBLE)",
        "sum(CASE WHEN b THEN y ELSE 0 END), avg(CASE WHEN y > 5 THEN x WHEN b THEN y END)",
        "count_if(b AND y > 0), sum(y) FILTER (WHERE b AND y > 1), count(*) FILTER (WHERE b)",
    ],
)
@pytest.mark.parametrize("join", ["JOIN u USING (k)", "LEFT JOIN u ON t.k = u.k AND x > 9"])
def test_a_join_with_no_unique_side_is_fused_and_needs_no_join_rows(tables, totals, join):
    check(tables, f"SELECT e, {totals} FROM t {join} GROUP BY e")


@pytest.mark.parametrize(
    "select",
    [
        "WITH j AS (SELECT e, x * y z FROM t JOIN u USING (k)) SELECT e, sum(z) FROM j GROUP BY e",
        "SELECT count(*), sum(t.x * v.x) FROM t JOIN u USING (k) JOIN t v ON v.k = u.k",
        "SELECT DISTINCT e FROM t JOIN u USING (k)",
        "WITH r AS (SELECT id FROM t ORDER BY x DESC, id LIMIT 9) SELECT id FROM r WHERE id > 2",
        "WITH r (n) AS (SELECT id FROM t ORDER BY -id) SELECT * FROM r LIMIT 3",
        "SELECT id, -id AS id2, -k AS k FROM t ORDER BY +k, id LIMIT ALL",
        "SELECT concat(s, k, y, q, y > 1), 'n' || k, y::VARCHAR, strftime(q, '%d/%m/%y') FROM u",
        "SELECT strftime(p, '%Y-%m') AS month, count(*) FROM t GROUP BY month ORDER BY month",
        "SELECT monthname(p), dayname(p), count(*) FROM t GROUP BY ALL",
        "SELECT date(p), date_add(p, 3), coalesce(round(x / 3, 1), '0.26') FROM t",
        "SELECT count(DISTINCT (k, e)), percentile_cont(0.3) WITHIN GROUP (ORDER BY x) FROM t",
        "SELECT k, quantile_cont(y, 0.95), quantile_cont(y, 0.29), median(y) FROM u GROUP BY k",
        "SELECT id FROM t WHERE k IN (VALUES (1), (2)) AND x NOT IN (SELECT k FROM u WHERE k > 0)",
        "SELECT id, k NOT IN (SELECT k FROM u), k = ANY (SELECT k FROM u WHERE y > x) FROM t",
        "SELECT s, count(*) FROM u WHERE k > 3 GROUP BY s UNION ALL SELECT e, 0 FROM t",
        "SELECT count(DISTINCT s), count(*) FROM u WHERE s IN (SELECT s FROM u WHERE y > 18)",
    ],
)
def test_spellings(tables, select):
    check(tables, select)


def test_whole_periods_are_counted_as_in_duckdb_also_at_the_ends_of_months():
    starts = [datetime.date(year, month, 1) for year in (2023, 2024, 2025) for month in (2, 3, 5)]
    days = [it + datetime.timedelta(back) for it in starts for back in (-4, -2, -1, 0)]
    rows = [(at, *[None] * 4, day) for at, day in enumerate([*days, None])]
    units = ("year", "quarter", "month", "week", "day")
    counts = ", ".join(f"date_sub('{it}', a.p, b.p)" for it in units)
    select = f"SELECT a.id, b.id, {counts} FROM t a, t b"
    expected = duckdb_with(SCHEMA, {"t": rows}).execute(select).fetchall()
    found = answer(SCHEMA + select, {"t": {"one": rows}}, join_rows=len(expected))
    assert_same(found, expected, is_ordered=False)


def test_a_decimal_quantile_has_duckdbs_last_place():
    rng = random.Random(2)
    rows = [(rng.randrange(150), Decimal(rng.randrange(-9, 9)), None, None) for _ in range(900)]
    shares = ", ".join(f"quantile_cont(y, {it})" for it in (0.95, 0.29, 0.7, 0.1))
    check({"t": [], "u": rows}, f"SELECT k, {shares} FROM u GROUP BY k")


@pytest.mark.parametrize(
    ("select", "column", "words"),
    [
        ("SELECT concat_ws('-', s, s) FROM u", 8, "concat_ws"),
        ("SELECT rank() OVER (ORDER BY x) FROM t", 8, "window function"),
        ("SELECT k FROM t UNION SELECT '01'", 30, "CAST one of them"),
        ("SELECT id FROM t LIMIT 3", 24, "need an ORDER BY"),
        ("SELECT x, y FROM t JOIN u ON t.k = u.k", 30, "join_rows = N"),
        ("SELECT x, count(*) FROM t GROUP BY e", 8, "must be in GROUP BY"),
        ("SELECT idd FROM t", 8, "did you mean id"),
        ("SELECT k FROM t, u", 8, "ambiguous"),
        ("SELECT k FROM u WHERE s LIKE s", 30, "must be a constant"),
        ("SELECT x + y FROM t, u", 22, "join_rows"),
        ("SELECT 1 + s FROM u", 8, "expected a number"),
        ("SELECT median(p) FROM t", 8, "quantile_disc"),
        ("SELECT DISTINCT ON (k) x FROM t ORDER BY k, id", 21, "DISTINCT ON is not supported"),
        ("SELECT x FROM t WHERE", 17, "not valid SQL"),
    ],
)
def test_what_it_cannot_do_is_refused_at_its_place(select, column, words):
    with pytest.raises(HushgateError, match=f"(?s)line 6, column {column}: .*{words}"):
        answer(SCHEMA + select, {"t": {"one": [()] * 9}, "u": {"one": [()] * 9}})


@pytest.mark.parametrize(
    ("select", "settings"),
    [
        ("SELECT x, y FROM t JOIN u USING (k)", "join_rows"),
        ("SELECT id FROM t WHERE x > 100", "max_rows"),
    ],
)
def test_a_capacity_can_be_met_exactly_and_not_passed(tables, select, settings):
    parts = {name: {"one": rows} for name, rows in tables.items()}
    expected = duckdb_with(SCHEMA, tables).execute(select).fetchall()
    assert_same(
        answer(SCHEMA + select, parts, **{settings: len(expected)}), expected, is_ordered=False
    )
    with pytest.raises(HushgateError, match="has set its flag"):
        answer(SCHEMA + select, parts, **{settings: len(expected) - 1})


@pytest.mark.parametrize(
    "text",
    [
        's,n\n"NA",1\n" a",\na ,3\n,4\n007,5\n"x,""y""",2\n',
        "s,n\n",
        'n,s\r\n1,é\r\n\r\n2,""\r\n',
    ],
)
def test_a_csv_file_means_what_it_does_to_duckdb(tmp_path, text):
    schema, select = "CREATE TABLE t (s VARCHAR(9), n INT);", "SELECT s, length(s), n FROM t"
    (tmp_path / "q.sql").write_text(schema + select)
    (tmp_path / "t.csv").write_bytes(text.encode())
    database = duckdb_with(schema, {})
    options = "all_varchar = true, allow_quoted_nulls = false"
    database.execute(f"INSERT INTO t BY NAME FROM read_csv('{tmp_path}/t.csv', {options})")
    frame = hushgate.evaluate_query(tmp_path / "q.sql", {"t": tmp_path / "t.csv"})
    found = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    assert_same([*found], database.execute(select).fetchall(), is_ordered=False)
