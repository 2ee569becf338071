"""`evaluate_query`, with the files that people give it."""

import hushgate
import pytest
from hushgate import HushgateError

from tests.support.oracle import assert_same, duckdb_with


@pytest.mark.parametrize("end", ["\n", "\r\n", " "])
def test_evaluate_query_takes_text_as_well_as_a_file(tmp_path, end):
    text = f"CREATE TABLE t (x INT);{end * 300}SELECT sum(x) AS s FROM t"
    (file := tmp_path / "select; this.sql").write_text(text)
    for source in (text, file, f"{file}"):
        assert hushgate.evaluate_query(source, {"t": {"x": [1, 2]}})["s"].tolist() == [3]
    with pytest.raises(HushgateError, match="there is no such file"):
        hushgate.evaluate_query("select all.sql", {})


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
