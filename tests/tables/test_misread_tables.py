"""Tables that could be read wrongly with no sign of it. Each is read rightly, or refused."""

import csv
import datetime
import io
import random
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hushgate import HushgateError, Table, TableError, tables
from hushgate.authoring import Bool, Bytes, Category, Date, Fixed, Maybe, Range, Text, UInt
from hushgate.ports import Port
from hushgate.ports.lists import FileText

PAY = Range(-(10**9), 10**9)
SMOKER = Category(["smoker", "non-smoker"])
DAY = Date("1900-01-01", "2030-01-01")
day = datetime.date.fromisoformat


def values(data, **kinds):
    ports = [Port.typed(name, kind) for name, kind in kinds.items()]
    packed = tables.pack(ports, data)
    columns = [port.decode(packed[port.name]).tolist() for port in ports]
    return columns if len(columns) > 1 else columns[0]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.fixture
def text(tmp_path):
    def save(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Table(path, **options)

    return save


@pytest.fixture(params=["csv", "xlsx"])
def either(request, text, tmp_path):
    """The same cells as CSV and as a workbook."""

    def save(content, **options):
        if request.param == "csv":
            return text(content, **options)
        rows = csv.reader(io.StringIO(content))
        typed = [[int(it) if it.isdigit() else it or None for it in row] for row in rows]
        return Table(workbook(tmp_path / "table.xlsx", typed), **options)

    return save


@pytest.mark.parametrize(
    "content",
    [
        ",age,smoker\n0,30,non-smoker\n1,52,smoker\n2,63,non-smoker",
        ",smoker\n0,non-smoker\n1,smoker\n2,non-smoker",
        "smoker\nnon-smoker\nsmoker\nnon-smoker",
        "Smoker\n\nid,smoker\n1,non-smoker\n2,smoker\n3,non-smoker",
        "smoker,,\nnon-smoker,1,a\nsmoker,2,b\nnon-smoker,3,c",
    ],
)
def test_a_label_that_is_its_inputs_name_is_not_the_header(either, content):
    assert values(either(content), smoker=SMOKER) == ["non-smoker", "smoker", "non-smoker"]


@pytest.mark.parametrize(
    "content",
    [
        "name,habit\nAl,non-smoker\nBo,smoker\nCy,non-smoker",
        "habit\nnon-smoker\nsmoker\nsmoker",
        "52,smoker\n30,non-smoker",
        "smoker,\nsmoker,3\nnon-smoker,4",
    ],
)
def test_a_header_that_could_be_data_is_refused(either, content):
    with pytest.raises(HushgateError, match=r"header is ambiguous.*header_row"):
        values(either(content), smoker=SMOKER)


def test_the_header_can_be_named(either):
    table = either("Poll\nhabit\nsmoker\nnon-smoker", header_row=2, columns={"smoker": "habit"})
    assert values(table, smoker=SMOKER) == ["smoker", "non-smoker"]


@pytest.mark.parametrize("content", ["pay\n60.000\n75.000", "id,pay\n1,60.000\n2,75.000"])
def test_dots_that_may_be_thousands_need_the_mark(text, content):
    with pytest.raises(HushgateError, match=r"ambiguous.*decimal_mark"):
        values(text(content), pay=PAY)
    assert values(text(content, decimal_mark=","), pay=PAY) == [60_000, 75_000]
    assert values(text(content, decimal_mark="."), pay=PAY) == [60, 75]
    with pytest.raises(HushgateError, match="ambiguous"):
        values({"pay": "60.500"}, pay=Fixed(0, 10**6, 2))


def test_the_last_row_of_a_long_table_settles_the_first(text, monkeypatch):
    monkeypatch.setattr("hushgate.tables.dialect._BLOCK_LENGTH", 100)
    content = "pay;day\n" + "1.234;01/02/2020\n" * 99 + "0,5;13/02/2020\n"
    pay, days = values(text(content), pay=Fixed(0, 9999, 3), day=DAY)
    assert (pay[0], days[0], len(pay)) == (1234, day("2020-02-01"), 100)


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        *((f"A,10\nB,20\n{label},30", [4]) for label in ("Total", "TOTAL (2 rows)", "Totaal", "")),
        *(
            (f"A,10\nB,20\n{label},30", [4])
            for label in ("Gesamtsumme", "Yhteensä", "合計", "Итого")
        ),
        ("Total salaries,30\nA,10\nB,20", [2]),
        ("Ann,10\nBob,20\nCyfanswm,30", [4]),
        ("Maria,12\nPetra,25\nJami,37", [4]),
        ("Maria,10\nPetra,20\nOlga,30\nJami,60", [5]),
        ("A,5200\nIomlán,11350\nB,6150", [3]),
        ("A,10512\nB,25034\nC,7077\nD,1234\nE,43858", [6]),
        ("A,101\nB,250\nC,70\nD,421\nE,140", [5, 6]),
        ("A,-42\nB,61\nC,17\nD,-9\nE,27", [6]),
        ("A,333\nB,333\nC,333\nTotal staff,1000", [5]),
        ("A,10\nB,20\nTotal,30\nAverage,15", [4, 5]),
        ("A,10\nB,20\nSubtotal,30\nC,5\nSubtotal,5\nTotal,35", [4, 6, 7]),
        ("A,11\nB,20\nNorth,31\nC,5\nD,42\nSouth,47\nBoth,78", [4, 7, 8]),
        ("North,311\nA,110\nB,201\nSouth,47\nC,5\nD,42", [2, 5]),
    ],
)
def test_a_total_is_refused_kept_or_dropped(either, rows, totals, caplog):
    content = f"name,pay\n{rows}"
    with pytest.raises(TableError, match="looks like a total") as refusal:
        values(either(content), pay=PAY)
    assert [it.first_rows for it in refusal.value.problems] == [tuple(totals)]
    every = [int(row.split(",")[1]) for row in rows.split("\n")]
    assert values(either(content, totals="keep"), pay=PAY) == every
    data = [pay for row, pay in enumerate(every, 2) if row not in totals]
    assert values(either(content, totals="drop"), pay=PAY) == data
    assert f"{', '.join(map(str, totals))}." in caplog.text


def test_a_total_shows_in_any_column(text):
    with pytest.raises(HushgateError, match="row 4 looks like a total"):
        values(text("name,pay\nA,10\nB,20\nTotal,30"), name=Text(8), pay=PAY)
    with pytest.raises(HushgateError, match="row 5 looks like a total"):
        values(text("name;age;pay\nA;30;510,5\nB;40;620\nC;50;77\nZ;40;1.207,5"), age=PAY)


@pytest.mark.parametrize("place", [0, 1234, 3000])
def test_a_total_in_a_large_table(text, monkeypatch, place):
    monkeypatch.setattr("hushgate.tables.dialect._BLOCK_LENGTH", 4000)
    monkeypatch.setattr("hushgate.tables.survey.CELLS_SEARCHED_WHOLE", 1000)
    pay = [row * 7919 % 1000 - 100 for row in range(3000)]
    content = "\n".join(map(str, ["pay", *pay[:place], sum(pay), *pay[place:]]))
    with pytest.raises(HushgateError, match=f"row {place + 2} looks like a total"):
        values(text(content), pay=PAY)
    assert values(text(content, totals="drop"), pay=PAY) == pay


@pytest.mark.parametrize(
    "content",
    [
        "pay\n1\n2\n3",
        "pay\n1\n2\n3\n6",
        "pay\n5\n5",
        "pay\n0\n0\n0",
        "id,name,pay\n1,A,10\n2,B,20\n3,C,30",
        "kind,pay\ntotal hip,2\npartial,2\ntotal hip,9\npartial,4\ntotal hip,1",
        "rating,pay\ngood,4\naverage,5\npoor,6\naverage,9",
    ],
)
def test_an_ordinary_table_has_no_total(either, content):
    assert len(values(either(content), pay=PAY)) == content.count("\n")


def test_false_alarms_are_rare(text):
    rng, alarms = random.Random(1), 0
    for _ in range(300):
        low, high = rng.choice([(0, 5), (1, 10), (1, 100), (-50, 50), (20_000, 90_000)])
        rows = [f"p{row},{rng.randint(low, high)}" for row in range(rng.randint(3, 12))]
        try:
            values(text("\n".join(["name,pay", *rows])), pay=PAY)
        except TableError:
            alarms += 1
    assert alarms <= 2


def test_arrays_and_frames_have_no_totals(tmp_path):
    frame = pd.DataFrame({"name": ["A", "B", "C", "Total"], "pay": [110, 220, 335, 665]})
    frame.to_parquet(tmp_path / "table.parquet")
    np.save(tmp_path / "table.npy", frame.pay.to_numpy())
    for data in (frame, tmp_path / "table.parquet", tmp_path / "table.npy"):
        assert values(data, pay=PAY) == [110, 220, 335, 665]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,age,kg,cm\n1,30,70,180\n2,80,175", "row 3 has fewer cells"),
        ("id,age,note\n1,30,\n2,1,5,", "row 3 has more cells"),
        ("id,age\n1,30,\n2,1,5", "row 3 has more cells"),
        ('id,age,note\n1,30,"tall\n2,40,\n3,50,"x"y', "row 2 has misplaced quotes"),
        ('age\n"1",30', "row 2 has misplaced quotes"),
    ],
)
def test_cells_cannot_shift(text, content, cause):
    with pytest.raises(HushgateError, match=cause):
        values(text(content), age=Range(0, 999))


def test_a_note_or_a_second_header_is_no_row(either):
    with pytest.raises(HushgateError, match="row 5 looks like a note"):
        values(either("name,pay\nA,10\nB,\n\nSource: payroll,"), pay=Maybe(PAY))
    with pytest.raises(HushgateError, match="row 3 looks like a note or a second header"):
        values(either("id,smoker\n1,smoker\nid,smoker\n2,smoker"), smoker=SMOKER)


@pytest.mark.parametrize(
    ("content", "entries"),
    [
        ("red\rblue", ["red", "blue"]),
        ('"Doe, Jo"', ["Doe, Jo", ""]),
        ("Doe, Jo\r\n\r\nblue", ["Doe, Jo", "blue"]),
        ('"Doe, Jo"\n"5"" disk"', ["Doe, Jo", '5" disk']),
        ('"red", "blue"', ["red", "blue"]),
        ('["red", 7]', ["red", "7"]),
    ],
)
def test_a_list_in_a_file(content, entries):
    assert values({"x": FileText(content)}, x=Text(9)[3]) == [[*entries, ""]]


@pytest.mark.parametrize(
    "content", ["Doe, Jo", "a;b", "a,\nb", "'a'\n'b'", '"a","b"\n"c"', '"a\nb']
)
def test_a_doubtful_list_is_refused(content):
    with pytest.raises(HushgateError, match="one entry on each line"):
        values({"x": FileText(content)}, x=Text(9)[3])


def test_a_mark_or_a_title_in_a_list_is_no_key():
    with pytest.raises(HushgateError, match="could be a title"):
        values({"cards": FileText("Card\nc1")}, cards=Text(9)[2])
    with pytest.raises(HushgateError, match="such as NA"):
        values({"x": FileText("c1\nNA")}, x=Text(9)[2])
    assert values({"x": FileText('c1\n"NA"')}, x=Text(9)[2]) == [["c1", "NA"]]


@pytest.mark.parametrize("gap", ["", "NA", "N/A", "nan", "NULL", "#N/A", "\\N"])
def test_a_missing_value(either, gap):
    table = either(f"id,mass\n1,3000\n2,{gap}\n3,4000")
    assert values(table, mass=Maybe(Range(9, 9999))) == [3000, None, 4000]
    assert values(table, mass=Maybe(Text(4))) == ["3000", None, "4000"]
    with pytest.raises(HushgateError, match=r"row 3.* is missing.*Maybe\(Range\(9, 9999\)\)"):
        values(table, mass=Range(9, 9999))


def test_na_can_be_a_label_or_text(text):
    table = text("id,land\n1,NA\n2,DE")
    assert values(table, land=Maybe(Category(["NA", "DE"]))) == ["NA", "DE"]
    for kind in (Text(2), Maybe(Text(2))):
        with pytest.raises(HushgateError, match=r"row 2.*such as NA.*`na=`"):
            values(table, land=kind)
        assert values(text("id,land\n1,NA\n2,DE", na="text"), land=kind) == ["NA", "DE"]
        table = text("id,land\n1,NA\n2,DE")


@pytest.mark.parametrize("content", ["x\n1\n\n2", "x,y\n1,1\n,\n2,2"])
def test_an_empty_row_may_be_a_row_of_missing_values(either, content):
    with pytest.raises(HushgateError, match="row 3 is empty, which is ambiguous"):
        values(either(content), x=Maybe(PAY))
    assert values(either(content, empty_rows="keep"), x=Maybe(PAY)) == [1, None, 2]
    assert values(either(content, empty_rows="drop"), x=Maybe(PAY)) == [1, 2]


def test_a_cell_that_only_looks_empty_is_not_missing(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "x"], [1, "=A2*2"], [2, "#DIV/0!"], [3, 5], [4], [5, "#N/A"]):
        book.active.append(row)
    book.active.merge_cells("B4:B5")
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(TableError, match=r"(?s)3 problems.*2.*formula.*3.*error.*5.*merged"):
        values(tmp_path / "table.xlsx", x=Maybe(PAY))


@pytest.mark.parametrize(
    "cells",
    [
        "2020-02-01|1999-12-31",
        "01/02/2020|31/12/1999",
        "2/1/2020|12/31/1999",
        "1.2.2020|31.12.1999 00:00",
        "2020-02-01T00:00:00Z|19991231",
        "1 Feb 2020|December 31, 1999",
    ],
)
def test_one_date_settles_its_column(text, cells):
    right = [day("2020-02-01"), day("1999-12-31")]
    assert values(text("\n".join(["x", *cells.split("|")])), x=DAY) == right
    assert values({"x": cells.split("|")}, x=DAY) == right


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("01/02/2020|03/04/2020", "ambiguous.*date_order"),
        ("13/02/2020|02/13/2020", "row 3.*not day-first"),
        ("13/02/20", "two digits"),
        ("2020-02-30", "no such date"),
        ("2020-02-01 13:30", "time of day"),
        ("2031-01-01", "out of range"),
        ("43862", "expected a date"),
    ],
)
def test_a_doubtful_date_is_refused(text, cells, cause):
    with pytest.raises(HushgateError, match=cause):
        values(text("\n".join(["x", *cells.split("|")])), x=DAY)


@pytest.mark.parametrize(("order", "right"), [("day-first", "02-01"), ("month-first", "01-02")])
def test_the_order_of_dates_can_be_given(text, order, right):
    assert values(text("x\n01/02/2020", date_order=order), x=DAY) == [day(f"2020-{right}")]


def test_dates_that_a_spreadsheet_may_have_swapped(tmp_path):
    rows = [["x"], [day("2020-01-02")], ["13/02/2020"]]
    with pytest.raises(HushgateError, match=r"row 2.*swapped day and month"):
        values(workbook(tmp_path / "table.xlsx", rows), x=DAY)
    assert len(values(workbook(tmp_path / "table.xlsx", [*rows, [day("2020-01-20")]]), x=DAY)) == 3


def test_one_input_can_be_a_bare_column():
    for column in (
        pd.Index([4, 5]),
        pd.Series([4, 5], [7, 3]),
        pl.Series([4, 5]),
        pa.array([4, 5]),
    ):
        assert values(column, x=PAY) == [4, 5]


@pytest.mark.parametrize("from_1904", [False, True])
def test_excels_dates_in_a_table_that_starts_anywhere(tmp_path, from_1904):
    days = [day("1905-03-01"), day("2024-02-29")]
    settings = {"date_1904": from_1904, "default_date_format": "mm/dd/yy"}
    with xlsxwriter.Workbook(tmp_path / "table.xlsx", settings) as book:
        book.add_worksheet().write_column("C4", ["x", *days])
    assert values(tmp_path / "table.xlsx", x=DAY) == days
    with pytest.raises(HushgateError, match="row 5, column x"):
        values(tmp_path / "table.xlsx", x=Date("2000-01-01", "2030-01-01"))


@pytest.mark.parametrize(
    ("kind", "cell", "right"),
    [
        (Fixed(0, 99, 3), "7.332000000000001", Decimal("7.332")),
        (Fixed(0, 99, 3), "7.331999999999999851e+00", Decimal("7.332")),
        (Fixed(-9999, 9999, 2), '"-$1,234.50"', Decimal("-1234.5")),
        (Fixed(0, 9999, 2), '"1.234,50\u00a0€"', Decimal("1234.5")),
        (PAY, "£ 12", 12),
        (PAY, '"₹1,23,456"', 123456),
        (PAY, "4.0", 4),
        (PAY, "75-", -75),
        (PAY, "\uff17\uff15", 75),
        (Category(["4", "6"]), "4.0", "4"),
        (Category([4, 6]), "6.0", 6),
        (Bool, "1.0", True),
        (Bool, "t", True),
        (Bool, "F", False),
        (UInt(16), "0x01fF", 511),
        (Bytes(2), "01fF", b"\x01\xff"),
    ],
)
def test_ordinary_spellings(text, kind, cell, right):
    assert values(text(f"id,x\n1,{cell}"), x=kind) == [right]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("$5\n€6", "more than one currency"),
        ("-", "expected a number"),
        ("(5)", "brackets may mean a minus"),
        ("5%", "expected a number"),
    ],
)
def test_what_only_resembles_them_is_refused(text, cells, cause):
    with pytest.raises(HushgateError, match=cause):
        values(text(f"x\n{cells}"), x=Maybe(Fixed(0, 99, 3)))


def test_a_number_in_a_column_of_text(tmp_path):
    path = workbook(tmp_path / "table.xlsx", [["x"], ["B7"], [10234], [1.5]])
    assert values(path, x=Text(8)) == ["B7", "10234", "1.5"]
    with pytest.raises(HushgateError, match="lost digits"):
        values(workbook(path, [["x"], [10**17 + 1]]), x=Text(20))


def test_titles_with_punctuation_near_misses_and_other_titles(either):
    content = "Sepal.Length,Body Mass (g),Âge?,Cost $,Cost %\n1,2,3,4,5"
    assert values(either(content), sepal_length=PAY, body_mass_g=PAY, age=PAY) == [[1], [2], [3]]
    with pytest.raises(HushgateError, match=r'named body_mass; the nearest is "Body Mass \(g\)"'):
        values(either(content), body_mass=PAY)
    with pytest.raises(HushgateError, match="columns 4 and 5 are both named cost"):
        values(either(content), cost=PAY)
    assert values(either(content, columns={"cost": "Cost %"}), cost=PAY) == [5]


def test_bytes_that_are_not_utf8_matter_only_where_they_are_used(text):
    content = "name,pay\nAl,20\nZoë,10\n"
    assert values(text(content.encode("cp1252")), pay=PAY) == [20, 10]
    with pytest.raises(HushgateError, match=r"row 3, column name: .*not UTF-8.*encoding"):
        values(text(content.encode("cp1252")), name=Text(8))
    for encoding in ("cp1252", "utf-16"):
        assert values(text(content.encode(encoding), encoding=encoding), name=Text(8))[1] == "Zoë"
    with pytest.raises(HushgateError, match="not 'klingon'"):
        values(text(content, encoding="klingon"), pay=PAY)


COLUMNS = {"n": [2**60 + 1, None], "ward": [None, "b"], "day": [day("2020-02-01"), None]}
FRAMES = {
    "nullable": lambda: pd.DataFrame(
        {
            "n": pd.array(COLUMNS["n"], "Int64"),
            "ward": pd.Categorical(COLUMNS["ward"]),
            "day": pd.to_datetime(COLUMNS["day"]),
        }
    ),
    "index": lambda: FRAMES["nullable"]().set_index(["n", "ward"]),
    "Arrow columns": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": lambda: pa.table(COLUMNS),
    "Polars": lambda: pl.DataFrame(COLUMNS).cast({"ward": pl.Categorical}),
    "Indexes": lambda: {name: pd.Index(it) for name, it in FRAMES["nullable"]().items()},
    "Polars series": lambda: pl.DataFrame(COLUMNS).to_dict(),
    "Arrow arrays": lambda: {name: pa.array(it) for name, it in COLUMNS.items()},
    "lists": lambda: COLUMNS | {"ward": [pd.NA, "b"]},
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame_keeps_its_digits_and_its_gaps(frame):
    kinds = {"n": Maybe(UInt(61)), "ward": Maybe(Category(["a", "b"])), "day": Maybe(DAY)}
    assert values(frame(), **kinds) == list(COLUMNS.values())


@pytest.mark.parametrize(
    "options", [{"sheet": "A"}, {"date_order": "day-first"}, {"columns": {"y": "x"}}]
)
def test_an_option_with_nothing_to_do_is_refused(text, options):
    with pytest.raises(HushgateError, match=f"`{next(iter(options))}=`"):
        values(text("x\n1", **options), x=PAY)
