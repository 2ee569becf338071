"""Random typed tables, as other programs write them, read back equal or are refused."""

import csv
import datetime
from decimal import Decimal
from unittest import mock

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hushgate import TableError, tables
from hushgate.authoring import Bool, Category, Date, Fixed, Maybe, Range, Text
from hushgate.ports import Port, scalars
from hypothesis import given, settings
from hypothesis import strategies as st

# Spaces around a cell, and NA where text may be missing, are documented to mean nothing.
TEXTS = st.one_of(
    st.text("ab0 1,;\t|\"'\n.é=-#", min_size=1, max_size=6),
    st.sampled_from(["c0", "c1", "007", "1.0", "1,5", "Total", "true"]),
).filter(lambda it: it == it.strip() and it and it not in scalars.TEXT_MARKS)
LABELS = ["c0", "c1", "a, b", "4", "Zoë"]


def decimals(places):
    units = st.integers(-(10**9), 10**9) | st.integers(0, 99_999) | st.sampled_from([0, 60_000])
    return Fixed(-(10**9), 10**9, places), units.map(lambda it: Decimal(it).scaleb(-places))


KINDS = [
    (Range(-(10**12), 10**12), st.integers(-(10**12), 10**12) | st.integers(0, 9)),
    *map(decimals, (1, 2, 3)),
    (Bool, st.booleans()),
    (Category(LABELS), st.sampled_from(LABELS)),
    (Category([1, 20]), st.sampled_from([1, 20])),
    (Text(12), TEXTS),
    (
        Date("1901-01-01", "2030-01-01"),
        st.dates(datetime.date(1901, 1, 1), datetime.date(2030, 1, 1)),
    ),
]


@st.composite
def typed_tables(draw):
    rows, ports, columns = draw(st.integers(1, 7)), [], {}
    for index in range(draw(st.integers(1, 4))):
        kind, cells = draw(st.sampled_from(KINDS))
        if draw(st.booleans()):
            kind, cells = Maybe(kind), cells | st.none()
        ports.append(Port.typed(f"c{index}", kind))
        columns[f"c{index}"] = draw(st.lists(cells, min_size=rows, max_size=rows))
    return ports, columns


def floats(columns):
    return {
        name: [float(it) if isinstance(it, Decimal) else it for it in cells]
        for name, cells in columns.items()
    }


def by_pandas(path, columns, pick):
    frame = pd.DataFrame(floats(columns))
    for name, cells in columns.items():
        if any(isinstance(it, datetime.date) for it in cells):
            frame[name] = pd.to_datetime(frame[name])
    separator, mark = pick([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")])
    frame = frame.convert_dtypes() if pick([False, True]) else frame
    frame.to_csv(
        path,
        sep=separator,
        decimal=mark,
        index=pick([True, False]),
        na_rep=pick(["", "NA", "NULL"]),
        float_format=pick([None, "%.3f", "%.17g"]),
        date_format=pick([None, "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]),
        quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        encoding=pick(["utf-8", "utf-8-sig"]),
    )


def by_polars(path, columns, pick):
    separator = pick(",;\t")
    pl.DataFrame(floats(columns)).write_csv(
        path,
        separator=separator,
        decimal_comma=separator == ";" and pick([False, True]),
        include_bom=pick([False, True]),
        null_value=pick(["", "NA"]),
        quote_style=pick(["necessary", "always", "non_numeric"]),
        line_terminator=pick(["\n", "\r\n"]),
    )


def by_python(path, columns, pick):
    marks = pick([None, str.maketrans("", ""), str.maketrans(",.", ".,")])

    def cell(value):
        return (
            f"{value:,}".translate(marks) if marks is not None and type(value) is Decimal else value
        )

    with path.open("w", newline="", encoding="utf-8") as file:
        # Decimal commas go with semicolons.
        delimiter = {"delimiter": ";"} if marks else {}
        writer = csv.writer(file, pick(["excel", "excel-tab", "unix"]), **delimiter)
        writer.writerow(columns)
        writer.writerows(map(cell, row) for row in zip(*columns.values(), strict=True))


def by_xlsxwriter(path, columns, pick):
    settings = {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, settings | {"in_memory": True}) as book:
        sheet, (top, left) = book.add_worksheet(), pick([(0, 0), (2, 1)])
        # A sheet keeps no trace of a last row that has nothing in it.
        sheet.write_column(top + 1, left, range(len(columns["c0"])))
        for index, (name, cells) in enumerate(floats(columns).items(), left + 1):
            sheet.write_column(top, index, [name, *cells])


def as_parquet(path, columns, pick):
    pick([pl.DataFrame(columns).write_parquet, pd.DataFrame(floats(columns)).to_parquet])(path)


WRITERS = {
    by_pandas: ".csv",
    by_polars: ".csv",
    by_python: ".csv",
    by_xlsxwriter: ".xlsx",
    as_parquet: ".parquet",
}
FAIR_CAUSES = ("ambiguous", "looks like a total", "looks like a note")


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_no_table_is_read_differently(tmp_path, write):
    path, was_read = tmp_path / f"table{WRITERS[write]}", []

    @settings(max_examples=80, deadline=None, derandomize=True, database=None)
    @given(typed_tables(), st.sampled_from([9, 1 << 20]), st.data())
    def read_back(table, block_length, data):
        ports, columns = table
        write(path, columns, lambda choices: data.draw(st.sampled_from(choices)))
        try:
            with mock.patch("hushgate.tables.dialect._BLOCK_LENGTH", block_length):
                packed = tables.read_table(path, ports)
        except TableError as refusal:
            assert any(cause in f"{refusal}" for cause in FAIR_CAUSES)
            was_read.append(False)
        else:
            assert {it.name: it.decode(packed[it.name]).tolist() for it in ports} == columns
            was_read.append(True)

    read_back()
    assert sum(was_read) > 0.6 * len(was_read)
