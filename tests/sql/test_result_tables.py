"""A query's result, as CSV and as a data frame."""

import io
from decimal import Decimal

import duckdb
import hushgate
import numpy as np
import pandas as pd
import pytest
from hushgate import tables
from hushgate.ports import Port
from hushgate.ports.types import Category, Field, Numeric, Record, Varchar
from hushgate.tables import Table, records
from hypothesis import given, settings
from hypothesis import strategies as st

TEXT = Varchar(20, maybe=True)


def written(kinds, columns):
    ports = [Port.typed(*it) for it in kinds.items()]
    packed = {it.name: it.encode_column(np.array(columns[it.name], object)) for it in ports}
    tables.write_csv(text := io.StringIO(newline=""), ports, packed)
    return text.getvalue()


def read_back(path, kinds, columns, **options):
    path.write_bytes(written(kinds, columns).encode())
    record = Record(tuple(Field(*it) for it in kinds.items()))
    ports, packed = records.columns(record, records.pack(record, Table(path, **options)))
    return {it.name: it.decode(packed[it.name]).tolist() for it in ports}


@pytest.mark.parametrize("names", ["s", "sn"])
def test_null_and_the_empty_text_differ_as_in_duckdb(tmp_path, names):
    columns = {"s": ["", None, 'a,"b"', None], "n": [1, 2, None, None]}
    kinds = {"s": TEXT, "n": Numeric(0, 9, maybe=True)}
    columns, kinds = ({name: it[name] for name in names} for it in (columns, kinds))
    frame = pd.DataFrame(columns).convert_dtypes()
    duckdb.from_df(frame).write_csv(f"{tmp_path}/duck.csv")
    assert written(kinds, columns) == (tmp_path / "duck.csv").read_text()
    assert read_back(tmp_path / "t.csv", kinds, columns) == columns


def test_any_text_reads_back_the_same(tmp_path):
    texts = st.text(" ,;\t\r\n\"'+=a\ufeff", max_size=5) | st.sampled_from(["NA", "\\N", None])
    labels = ["-", "NA", "a b"]

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.lists(st.tuples(texts, texts, st.sampled_from(labels)), min_size=1, max_size=4))
    def check(rows):
        kinds = {"s": TEXT, "sum(a, b)": TEXT, "-l": Category(labels)}
        columns = dict(zip(kinds, map(list, zip(*rows, strict=True)), strict=True))
        # Lines that could each be a row are in doubt, in any file.
        may_be_rows = any(f"{it}".count(",") > 1 for row in rows for it in row)
        quotes = "double" if may_be_rows else None
        assert read_back(tmp_path / "t.csv", kinds, columns, quotes=quotes) == columns

    check()


@pytest.fixture(scope="module")
def result():
    return hushgate.evaluate_query(
        "CREATE TABLE t (k INT, g INT, x DECIMAL(30, 2));"
        "SELECT k, g, sum(x) AS x FROM t GROUP BY k, g ORDER BY k",
        {"t": {"k": [1, 2, 3, 4], "g": [1, 1, 2, 2], "x": ["0.10", "0.20", None, f"{10**27}.01"]}},
    )


def test_decimals_lose_nothing(result, tmp_path):
    x, large = result["x"], Decimal(f"{10**27}.01")
    assert x.tolist() == [Decimal("0.10"), Decimal("0.20"), pd.NA, large]
    assert (x.sum(), x.max(), x[:2].cumsum()[1]) == (Decimal(f"{10**27}.31"), large, Decimal("0.3"))
    assert (2 * x - x)[3] == (x * Decimal("1.0"))[3] == (-x).abs()[3] == large
    assert result.groupby("g")["x"].sum().tolist() == [Decimal("0.30"), large]
    assert result.sort_values("x", ascending=False)["k"].tolist() == [4, 2, 1, 3]
    assert result[x > 0.1]["k"].tolist() == [2, 4]
    assert (result["k"] * x).fillna(0)[1:3].tolist() == [Decimal("0.40"), 0]
    result.to_parquet(tmp_path / "x.parquet")
    assert pd.read_parquet(tmp_path / "x.parquet")["x"][3] == large
    assert result.to_csv(index=False).endswith(f"3,2,\n4,2,{large}\n")
    again = "CREATE TABLE t (x DECIMAL(30, 2)); SELECT max(x) AS x FROM t"
    assert hushgate.evaluate_query(again, {"t": result})["x"][0] == large


def test_decimals_are_numbers_to_pandas(result):
    small, floats = result[:3], pd.Series([0.1, 0.2, np.nan], name="x")
    x = small["x"]
    assert pd.api.types.is_numeric_dtype(x)
    for work in (
        lambda it: it * 1.1,
        lambda it: np.float64(1.1) * it,
        lambda it: it / it.sum(),
        lambda it: it.describe(),
        lambda it: it.to_frame().describe()["x"],
        lambda it: it.groupby([1, 1, 2]).mean(),
        lambda it: it.round(1),
        lambda it: it.rank(),
        lambda it: it.diff(),
        lambda it: it.rolling(2).sum(),
        np.log,
    ):
        pd.testing.assert_series_equal(work(x).astype(float), work(floats))
    assert small.describe().columns.tolist() == ["k", "g", "x"]
    assert "0.10" in repr(small)
