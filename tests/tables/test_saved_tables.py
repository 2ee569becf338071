"""Files as people have them give the clean file's rows, or a refusal that names the option."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import uuid
import zipfile
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from click.testing import CliRunner
from hushgate import HushgateError, Table, tables
from hushgate.authoring import Category, Fixed, Maybe, Range, Text
from hushgate.cli.circuit import circuit
from hushgate.loading import read_toml
from hushgate.ports import Port
from hushgate.ports.types import Field, Numeric, Record, Varchar
from hushgate.provider.member_list import read_members
from hushgate.tables import records

TEXT, COUNT = Varchar(40, maybe=True), Numeric(-(10**9), 10**9, maybe=True)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="t.csv", **options):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content if isinstance(content, bytes) else content.encode())
    return Table(name, **options)


def sheet(rows, formats=(), **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row, format in enumerate(formats, 2):
        book.active.cell(row, 1).number_format = format
    book.save("t.xlsx")
    return Table("t.xlsx", **options)


def rows(table, **kinds):
    """As a query reads them."""
    kinds = kinds or {"s": TEXT, "n": COUNT}
    record = Record(tuple(Field(*it) for it in kinds.items()))
    ports, packed = records.columns(record, records.pack(record, Table.of(table)))
    columns = [it.decode(packed[it.name]).tolist() for it in ports]
    return list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]


def column(data, kind):
    """As another function reads it."""
    port = Port.typed("x", kind)
    return port.decode(tables.pack([port], data)["x"]).tolist()


def run(line):
    return CliRunner().invoke(circuit, line.split())


DATA, CLEAN = "s,n\nHill,41\nVale,17\nPort,93\n", [("Hill", 41), ("Vale", 17), ("Port", 93)]


@pytest.mark.parametrize(
    "content",
    [
        DATA + "\nCensus,\n",
        DATA + "Source: census,\n",
        DATA + "Source:,census\n",
        DATA + "* provisional figure,\n",
        DATA + "Figures are for the end of the year,\n",
        DATA + "(3 rows)\n",
        DATA + "Provisional data,\n",
        DATA.replace("Hill", "----,---\nHill"),
        DATA + "\nCensus,\n\nOffice,\n",
        DATA.replace("Vale", "\nSouth,\nVale"),
        DATA.replace("Vale", "# checked by Jo\nVale"),
        "id,s,n\n1,Hill,41\n2,Vale,17\n3,Port,93\nprovisional,,\n",
        "s,n,area\n,,km2\nHill,41,5\nVale,17,8\nPort,93,2\n",
    ],
)
def test_a_note_is_refused_or_dropped(content, caplog):
    with pytest.raises(HushgateError, match=r"`totals=` drop .*"):
        rows(saved(content))
    assert rows(saved(content, totals="drop")) == CLEAN
    assert "left out row" in caplog.text


def test_a_note_under_a_sheet_a_list_and_a_long_table(monkeypatch):
    cells = [["s", "n"], *CLEAN, [], ["Yearly census of beds"]]
    with pytest.raises(HushgateError, match="row 6 looks like a note"):
        rows(sheet(cells))
    assert rows(sheet(cells, totals="drop", empty_rows="drop")) == CLEAN
    with pytest.raises(HushgateError, match="row 5 looks like a note"):
        column(saved("x\nc1\nc2\n\nSent by the shop\n"), Text(20))
    monkeypatch.setattr("hushgate.tables.survey.CELLS_SEARCHED_WHOLE", 100)
    monkeypatch.setattr("hushgate.tables.dialect._BLOCK_LENGTH", 50)
    long = "s,n\n" + "Hill,41\n" * 200 + "Source: census,\n"
    with pytest.raises(HushgateError, match="row 202 looks like a note"):
        rows(saved(long))
    assert len(rows(saved(long, totals="drop"))) == 200


def test_a_merged_note_and_a_row_of_spaces_in_a_sheet():
    with pytest.raises(HushgateError, match="row 5 is empty"):
        rows(sheet([["s", "n"], *CLEAN, [" "]]))
    book = openpyxl.load_workbook(sheet([["s", "n"], *CLEAN, ["Source: census"]]).path)
    book.active.merge_cells("A5:B5")
    book.save("t.xlsx")
    assert rows(Table("t.xlsx", totals="drop")) == CLEAN


def test_a_row_with_a_missing_number_is_no_note():
    for content in (DATA + "Upper Dale,\n", (DATA + "Upper Dale,\n").replace("\n", "\r\r\n")):
        assert rows(saved(content)) == [*CLEAN, ("Upper Dale", None)]


@pytest.mark.parametrize("content", [DATA + ",\n", DATA + " , \n", '"s","n"\n"a","1"\n"",""\n'])
def test_an_empty_row_of_a_query_needs_the_option(content):
    with pytest.raises(HushgateError, match=r"is empty.*`empty_rows=`"):
        rows(saved(content))
    data = rows(saved(content, empty_rows="drop"))
    assert len(data) == content.count("\n") - 2
    assert len(rows(saved(content, empty_rows="keep"))) == len(data) + 1
    assert rows(saved(content), s=TEXT, n=Numeric(0, 99)) == data


@pytest.mark.parametrize(
    "content",
    [
        'n,s\n4, "Ulm, Do"\n9, "Bonn" \n',
        'id,s,n\n1, "Ulm, Do", 4\n2, Bonn, 9\n',
        'id,s,n\n1,"Ulm, Do",4\n2, Bonn, 9\n',
        'n,s\n4,\t"Ulm, Do"\n9,Bonn\n',
        "n;s\n4; Ulm, Do\n9; Bonn\n",
        's,n\n="Ulm, Do",4\n="Bonn",9\n',
    ],
)
def test_spaces_after_separators_and_quotes_are_not_text(content):
    assert rows(saved(content)) == [("Ulm, Do", 4), ("Bonn", 9)]


def test_single_quotes_need_the_option():
    content = "s,n\n'Ulm',4\n'Bonn',9\n"
    with pytest.raises(HushgateError, match="`quotes=` single"):
        rows(saved(content))
    assert rows(saved(content, quotes="single")) == [("Ulm", 4), ("Bonn", 9)]
    assert rows(saved(content, quotes="double"))[0] == ("'Ulm'", 4)


@pytest.mark.parametrize("separator", "\t,|")
@pytest.mark.parametrize(
    "remarks", [['"', "x", '"'], ['"12 pipe', "x", 'disk 5"'], ['"Big" Jo', "", ""], ["", '"', ""]]
)
def test_stray_quotes_cannot_swallow_rows(separator, remarks):
    lines = ["s,remark,n", *(f"{s},{it},{n}" for (s, n), it in zip(CLEAN, remarks, strict=True))]
    content = "\n".join(lines).replace(",", separator)
    with pytest.raises(HushgateError, match="`quotes=` none"):
        rows(saved(content))
    assert rows(saved(content, quotes="none")) == CLEAN


@pytest.mark.parametrize("block", [1, 1 << 20])
def test_line_breaks_and_inches_in_cells(monkeypatch, block):
    monkeypatch.setattr("hushgate.tables.dialect._BLOCK_LENGTH", block)
    content = 'n,s\n1,"Main St\n""B""\nUlm, DE"\n2,5" disk\n3,"a\nb"\n'
    assert rows(saved(content)) == [('Main St\n"B"\nUlm, DE', 1), ('5" disk', 2), ("a\nb", 3)]
    with pytest.raises(HushgateError, match="row 5 has fewer cells"):
        rows(saved(content.encode() + b"Zo\xeb\n"))


@pytest.mark.parametrize("mark", ["NA", "NULL", "N/A", "None", "NaN", "?"])
def test_a_mark_among_text_needs_the_option(mark):
    cells = [["s", "n"], ["c1", 1], [mark, 2]]
    for table in (
        lambda **it: saved(f"s,n\nc1,1\n{mark},2\n", **it),
        lambda **it: saved(f'"s","n"\n"c1","1"\n"{mark}","2"\n', **it),
        lambda **it: sheet(cells, **it),
    ):
        with pytest.raises(HushgateError, match=r"row 3, column s: .*NA.*`na=`"):
            rows(table())
        assert rows(table(na="missing"))[1] == (None, 2)
        assert rows(table(na="text"))[1] == (mark, 2)


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ('"s","n"\n"c1",1\nNA,2\n', None),
        ('"s","n"\n"c1","1"\n"","2"\n', None),
        ("s\tn\nc1\t1\n\\N\t2\n", None),
        ('s,n\nc1,1\n"NA",2\n', "NA"),
        ('s,n\nc1,1\n"",2\n', ""),
    ],
)
def test_a_file_can_show_what_its_marks_mean(content, right):
    assert rows(saved(content)) == [("c1", 1), (right, 2)]


def test_the_quotes_that_pandas_writes_for_a_lone_missing_key():
    pd.DataFrame({"s": ["c1", None]}).to_csv("t.csv", index=False)
    with pytest.raises(HushgateError, match="`na=`"):
        rows("t.csv", s=TEXT)
    assert rows(Table("t.csv", na="missing"), s=TEXT) == ["c1", None]


CODES = [
    (731, "00000", "00731"),
    (123456, "00000", "123456"),
    (12345678, "000-00-0000", "012-34-5678"),
    (7311234, "00000\\-0000", "00731-1234"),
    (7, '"K"000', "K007"),
    (5551234, "[$-409]000\\-0000_ ;@", "555-1234"),
    (250, "0.00", "250.00"),
    (10234, "#,##0", "10234"),
    (731, "General", "731"),
    ("07", "00000", "07"),
]


def test_a_workbooks_code_is_what_it_shows():
    cells, formats, shown = zip(*CODES, strict=True)
    table = sheet([["x"], *([it] for it in cells)], formats)
    assert rows(table, x=TEXT) == column(table, Text(12)) == list(shown)
    table = sheet([["x"], [7], [7]], ["000", "0"])
    assert column(table, Category(["7", "007"])) == ["007", "7"]
    assert column(table, Range(0, 9)) == [7, 7]
    with pytest.raises(HushgateError, match=r"row 2.*number format"):
        rows(sheet([["x"], [731]], ["[<=99999]00000;00000-0000"]), x=TEXT)


def rezipped(change):
    """A workbook with shared texts, a code and a date, with each part's name and bytes changed."""
    with xlsxwriter.Workbook(original := io.BytesIO()) as book:
        data = book.add_worksheet("Data")
        data.write_row(0, 0, ["s", "n"])
        data.write(1, 0, 731, book.add_format({"num_format": "00000"}))
        data.write(1, 1, 4)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile("t.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(*change(name, source.read(name).decode()))
    return "t.xlsx"


def renamed(old, new):
    return lambda name, text: (name.replace(old, new), text.replace(old, new))


def in_sheet(pattern, new):
    return lambda name, text: (name, re.sub(pattern, new, text) if "sheet1" in name else text)


WORKBOOKS = {
    "backslashes": lambda name, text: (name.replace("/", "\\"), text),
    "letter case": lambda name, text: (name.replace("sheet1", "Sheet1"), text),
    "other book": renamed("workbook.xml", "book2.xml"),
    "other texts": renamed("sharedStrings.xml", "strings.xml"),
    "other folder": renamed("worksheets/", "tabs/"),
    "no addresses": in_sheet(r' r="\w+"', ""),
    "prefixes": lambda *it: in_sheet("xmlns=", "xmlns:x=")(*in_sheet(r"<(/?)\b", r"<\1x:")(*it)),
    "strict": renamed("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/x"),
    "macro sheet": renamed("</sheets>", '<sheet name="M" sheetId="2" r:id=""/></sheets>'),
}


@pytest.mark.parametrize("change", WORKBOOKS.values(), ids=WORKBOOKS)
def test_workbooks_as_other_programs_zip_them(change):
    assert rows(rezipped(change)) == [("00731", 4)]


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_workbook_whose_headers_disagree_about_a_time(tmp_path):
    content = (tmp_path / rezipped(renamed("?", "?"))).read_bytes()
    content = re.sub(rb"(?s)(PK\x03\x04.{6})..", lambda it: it[1] + b"\1\1", content)
    assert rows(saved(content, "t.xlsx")) == rows(saved(content, "download")) == [("00731", 4)]


def zipped(content, names=("data/t.csv", "__MACOSX/data/._t.csv")):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda it: pa.compress(it, "zstd", asbytes=True),
    "lz4": lambda it: pa.compress(it, "lz4", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("suffix", PACKINGS)
def test_compressed_csv(suffix):
    content = PACKINGS[suffix](DATA.encode())
    assert rows(saved(content, f"t.csv.{suffix}")) == rows(saved(content, "t.csv")) == CLEAN
    with pytest.raises(HushgateError, match="cut short"):
        rows(saved(content[:-7], f"t.csv.{suffix}"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(DATA, ["a.csv", "b.csv"]), "has 2 files"),
        (gzip.compress(b"PAR1\x15\4", mtime=0), "unpack this one"),
        (b"\xd0\xcf\x11\xe0" + bytes(9), "format is not read"),
    ],
)
def test_another_format_is_not_called_bad_text(content, cause):
    with pytest.raises(HushgateError, match=cause):
        rows(saved(content))


def test_a_folder_of_parquet(tmp_path):
    frame = pa.table({"s": ["007", None, "a/b", "007"], "n": [1, 2, 3, 4]})
    pq.write_to_dataset(frame, "arrow", partition_cols=["s"])
    duckdb.sql("COPY frame TO 'duck' (FORMAT parquet, PARTITION_BY s)")
    (tmp_path / "arrow/_SUCCESS").touch()
    for folder in ("arrow", "duck"):
        assert {*rows(folder)} == {("007", 1), (None, 2), ("a/b", 3), ("007", 4)}
    assert sorted(rows("arrow", s=TEXT), key=str) == ["007", "007", None, "a/b"]
    saved("CREATE TABLE t (n INT); SELECT sum(n) AS n FROM t", "q.sql")
    assert run("eval q.sql --table duck").stdout == "n\n10\n"
    pq.write_table(pa.table({"m": [5]}), "arrow/z.parquet")
    with pytest.raises(HushgateError, match=r"z\.parquet: no column is named n"):
        rows("arrow")
    (tmp_path / "duck/_delta_log").mkdir()
    with pytest.raises(HushgateError, match="deleted rows"):
        rows("duck")


@pytest.mark.parametrize(("declared", "places"), [("DECIMAL(18, 2)", 2), ("BIGINT", 0)])
def test_extra_places_are_rounded_as_duckdb_rounds_them(declared, places, caplog):
    kind, rng = Numeric(-(10**17), 10**17, places), np.random.default_rng(0)
    short = [
        "0.285",
        "1.0050",
        "-2.5",
        "3.5",
        "7",
        *(f"{it / 1000:.4f}" for it in range(-99, 3000)),
    ]
    long = [*short, "5e-3", "33.333333333333336", *map(str, rng.normal(size=99).tolist())]
    for texts in (short, long):
        floats, decimals = np.array(texts, float), [Decimal(it) for it in texts]
        for table, source in (
            (saved("\n".join(["x", *texts]), totals="keep"), pa.array(texts)),
            ({"x": decimals}, pa.array(texts)),
            (pd.DataFrame({"x": floats}), floats),
            ({"x": floats.tolist()}, floats),
        ):
            given = duckdb.from_arrow(pa.table({"x": source}))
            right = [it for (it,) in given.project(f"x::{declared}").fetchall()]
            count = sum(a != b for a, b in zip(right, decimals, strict=True))
            for read in (lambda it: rows(it, x=kind), lambda it: column(it, kind)):
                caplog.clear()
                assert read(table) == right
                (line,) = caplog.messages
                assert f"rounded {count:,} cells of x" in line


def test_rounding_stops_at_ranges_thousands_and_single_values():
    price = Fixed(0, 9999, 2)
    assert column(saved("id,x\n1,2.675\n2,1.005"), price) == [Decimal("2.68"), Decimal("1.01")]
    assert column(saved("id;x\n1;1.002,675"), price) == [Decimal("1002.68")]
    assert column(saved("x\n0.125 1"), Maybe(price)[2]) == [[Decimal("0.13"), 1]]
    with pytest.raises(HushgateError, match="out of range"):
        column(saved("x\n9999.005"), price)
    with pytest.raises(HushgateError, match="decimals or thousands"):
        column(saved("id,x\n1,1.234"), Range(0, 9999))
    with pytest.raises(HushgateError, match="more decimal places"):
        column({"x": 0.125}, price)


@pytest.mark.parametrize(
    ("texts", "dtype", "places"),
    [
        (["1.5", "1234.1", "1e-18", "3e17"], "f8", 18),
        (["1234567890123456", "-9007199254740991", "2.5e20"], "f8", 0),
        (["19.99", "123456.5"], "f4", 6),
        (["16777215"], "f4", 0),
    ],
)
def test_a_float_is_the_decimal_that_it_was_written_as(texts, dtype, places):
    frame = pd.DataFrame({"x": np.array([*texts, "nan"], dtype)})
    kind = Numeric(-(10**38), 10**38, places, maybe=True)
    assert rows(frame, x=kind) == column(dict(frame), kind) == [*map(Decimal, texts), None]


def test_an_integer_that_a_float_may_have_changed_is_refused():
    for table in (pd.DataFrame({"x": [2.0**53]}), sheet([["x"], [4111111111111110]])):
        with pytest.raises(HushgateError, match="lost digits"):
            rows(table, x=Numeric(0, 10**18))


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(["é".encode(), None]),
        pa.array([b"ab", None], pa.binary(2)),
        pa.array([True, None]),
        pa.array([7, None]),
        pa.array([1.1, None], pa.float32()),
        pa.array([Decimal("0.00000010"), None], pa.decimal128(12, 8)),
        pa.array([datetime.date(2024, 1, 31), None]),
        pa.array([datetime.datetime(2024, 1, 31, 9, 0, 0, 500_000), None], pa.timestamp("ns")),
        pa.array([datetime.time(9, 30), None]),
        pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
    ],
    ids=lambda it: str(it.type),
)
def test_typed_cells_are_text_as_in_duckdb(cells):
    pq.write_table(pa.table({"x": cells}), "t.parquet")
    cast = "decode(x)" if "binary" in str(cells.type) else "x::VARCHAR"
    right = [it for (it,) in duckdb.sql(f"SELECT {cast} FROM 't.parquet'").fetchall()]
    assert rows("t.parquet", x=TEXT) == column({"x": cells}, Maybe(Text(40))) == right


def test_bytes_are_labels_and_numbers_too():
    assert column(np.array([b"shut"]), Category(["open", "shut"])) == ["shut"]
    assert column(pa.table({"x": [b"12"]}), Range(0, 99)) == [12]
    with pytest.raises(HushgateError, match="not UTF-8"):
        rows(pa.table({"x": [b"\xff"]}), x=TEXT)


@pytest.fixture
def joined():
    saved(
        "CREATE TABLE old (town VARCHAR(9) PRIMARY KEY, a DECIMAL(9, 3));"
        "CREATE TABLE new (town VARCHAR(9), b DECIMAL(9, 3));"
        "SELECT a, b FROM old JOIN new USING (town)",
        "q.sql",
    )

    def joined(old, new, options):
        saved(old, "first.csv"), saved(new, "second.csv")
        done = run(f"eval q.sql --table old=first.csv --table new=second.csv {options}")
        return done.stdout if done.exit_code == 0 else f"{done.exception}{done.stderr}"

    return joined


def test_an_option_can_name_its_table(joined):
    old, new, right = "town,a\nKöln,1\n", "town,b\nKöln,2\n", "a,b\n1.000,2.000\n"
    for options in ("old=cp1252", "first.csv=cp1252", "cp1252", "cp1252 --encoding new=utf-8"):
        assert joined(old.encode("cp1252"), new, f"--encoding {options}") == right
    assert joined(old.encode("cp1252"), new.encode("cp1252"), "--encoding cp1252") == right
    assert "second.csv: the file is UTF-8" in joined(old, new, "--encoding new=cp1252")
    assert joined("\ufeff" + old, new, "--encoding old=utf-8 --encoding new=utf-8-sig") == right
    assert "older, which is no table" in joined(old, new, "--encoding older=cp1252")
    assert "given twice" in joined(old, new, "--totals old=keep --totals first=drop")
    assert "does not apply" in joined(old, new, "--sheet A")
    assert joined(old.replace("town", "Ort"), new, "--column old.town=Ort") == right


def test_an_option_for_all_cannot_change_a_table_that_does_not_need_it(joined):
    old, new = "town;a\nUlm;1.234\n", "town,b\nUlm,1.234\n"
    assert "second.csv is read otherwise" in joined(old, new, "--decimal-mark ,")
    assert joined(old, new, "--decimal-mark old=,") == "a,b\n1234.000,1.234\n"


def test_a_pasted_character_in_toml_is_named():
    with pytest.raises(HushgateError, match=r"line 2.*no-break space"):
        read_toml(saved("# é\na =\xa01").path)


def test_a_members_name_is_never_cut():
    key = "B" * 42 + "A="
    assert read_members(saved(f"name,key\nDoe; Jo,{key}").path) == {key: "Doe; Jo"}
    for name in ('"Jo\nDoe"', "\x1b[2JJo"):
        with pytest.raises(HushgateError, match="the name has a line break"):
            read_members(saved(f"{name},{key}").path)


def test_an_encoding_can_name_a_values_file():
    source = (
        "from hushgate.authoring import *\n@function\ndef f(x: Text(5), y: Text(5)): return x == y"
    )
    saved(source, "f.py"), saved("Köln".encode("cp1252"), "x.txt"), saved("Köln", "y.txt")
    saved("y\nKöln\n")
    for y in ("--input y=@y.txt", "--table t.csv"):
        assert "true" in run(f"eval f.py --input x=@x.txt {y} --encoding x=cp1252").stdout
    done = run("eval f.py --input x=@x.txt --input y=@y.txt --encoding cp1252")
    assert "y.txt: the file is UTF-8" in str(done.exception)


@pytest.mark.parametrize("content", ["", "\ufeff \r\n"])
def test_an_empty_value_file_is_an_error(content):
    saved("from hushgate.authoring import *\n@function\ndef f(x: Text(4)[2]): return x", "f.py")
    saved(content, "x.txt")
    assert "x.txt: it is empty" in str(run("eval f.py --input x=@x.txt").exception)
    assert run("eval f.py --input x=").exit_code == 0
