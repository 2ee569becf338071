import csv
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hushgate import tables
from hushgate.errors import HushgateError
from hushgate.ports import Port
from hushgate.ports.types import Boolean, Bytes, Category, Date, Number, Text
from openpyxl.utils.escape import unescape

PORTS = [
    Port.typed("age", Number(0, 120)),
    Port.typed("total_cost", Number(-(10**6), 10**8, 3)),
    Port.typed("ward", Category(["heart", "lung"])),
]
CLEAN = "age,total_cost,ward\n34,1234.5,heart\n71,-0.25,lung\n"
EXPECTED = {
    "age": [34, 71],
    "total_cost": [Decimal("1234.5"), Decimal("-0.25")],
    "ward": ["heart", "lung"],
}


def decoded(packed, ports=PORTS):
    return {port.name: port.decode(packed[port.name]).tolist() for port in ports}


@pytest.fixture
def read(tmp_path):
    def read_text(text, ports=PORTS, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return decoded(tables.read_table(path, ports, **options), ports)

    return read_text


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "respelled header": CLEAN.replace("age,total_cost", " AGE,Total Cost "),
    "title": "Patients; 2025, by ward\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "extra columns": 'id,ward,note,total_cost,age,\n1,Heart,"a,\nb",1234.5,34,\n2,lung,,-.25,71.0,',
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "German thousands": "age;total_cost;ward\n34;1.234,5;heart\n71;\u22120,25;lung",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it_gives_the_clean_result(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("71", ""), "row 3, column age: the value is missing"),
        ("Title\n\n" + CLEAN.replace("71", "\n121"), "row 6, column age: .*out of range"),
        (CLEAN.replace(",lung", ""), "row 3 has fewer cells than the header"),
        (CLEAN.replace("1234.5", "1234,5"), "row 2 has more cells than the header"),
        (CLEAN.replace("1234.5", '"1234,5"'), "row 3.* decimal point but row 2.* decimal comma"),
        ("age;total_cost;ward\n34;1.234;heart", "row 2, column total_cost: .*ambiguous"),
        ('age,total_cost,ward\n34,"1,234",heart', "row 2, column total_cost: .*ambiguous"),
        (CLEAN.replace("ward", "wing"), "no column is named ward"),
        ("age,Age,total_cost,ward\n1,2,3,lung", "columns 1 and 2 are both named age"),
        ("id,age,total_cost,ward\n1,2,3,lung\nTotal,2,3,lung", "row 3 looks like a total"),
        (CLEAN.replace("34,", '"34,', 1), "misplaced quotes"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("age,total_cost,ward\n", "no rows"),
        ("", "the file is empty"),
    ],
)
def test_a_refusal_names_its_cause(read, text, message):
    with pytest.raises(HushgateError, match=f"(?s)table.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(("mark", "cost"), [(".", Decimal("1.234")), (",", 1234)])
def test_the_decimal_mark_can_be_given(read, mark, cost):
    assert read("age;total_cost;ward\n34;1.234;heart", decimal_mark=mark)["total_cost"] == [cost]


def test_a_long_table_keeps_its_order_and_row_numbers(read):
    ports, numbers = [Port("n", 16)], [7 * row % 40_009 for row in range(50_000)]
    text = "\n".join(map(str, ["n", *numbers]))
    assert read(text, ports) == {"n": numbers}
    with pytest.raises(HushgateError, match="row 50002, column n: the value is out of range"):
        read(text + "\n65536", ports)


def test_a_lone_column(read):
    assert read("total_cost\n1,5\n\n2\n", PORTS[1:2]) == {"total_cost": [1.5, 2]}
    with pytest.raises(HushgateError, match="row 3, column total_cost: the value is missing"):
        read('total_cost\n1.5\n""\n2\n', PORTS[1:2])


def test_an_array_is_one_column_or_one_for_each_element(read):
    ports = [Port.typed("x", Number(0, 7)[2])]
    assert read("x[1],X[0]\n2,1\n4,3", ports) == read("x\n1 2\n3 4", ports)
    assert read('x\n"[1, 2]"\n3 4', ports) == {"x": [[1, 2], [3, 4]]}


def test_the_sheet_with_the_columns_is_found(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["Age", "total cost", "ward"], [34, 1234.5, "heart", "remark"]):
        sheet.append(row)
    sheet.append(["71", -0.25, "lung"])
    book.save(path)
    assert decoded(tables.read_table(path, PORTS)) == EXPECTED
    book.copy_worksheet(sheet)["A5"] = None
    book.save(path)
    with pytest.raises(HushgateError, match="choose with `sheet=`"):
        tables.read_table(path, PORTS)
    with pytest.raises(HushgateError, match="row 5, column Age: the value is missing"):
        tables.read_table(path, PORTS, sheet="Data Copy")


def test_frames_and_mappings():
    frame = pd.DataFrame(EXPECTED).astype({"total_cost": float, "ward": "category"})
    assert decoded(tables.pack(PORTS, frame.rename(columns=str.upper))) == EXPECTED
    assert decoded(tables.pack(PORTS, EXPECTED)) == EXPECTED
    with pytest.raises(HushgateError, match="no input is named extra"):
        tables.pack(PORTS, EXPECTED | {"extra": 1})
    with pytest.raises(HushgateError, match="age has 3, total_cost has 2"):
        tables.row_count(tables.pack(PORTS, EXPECTED | {"age": [1, 2, 3]}))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npy"])
def test_what_is_written_reads_back(tmp_path, suffix):
    kinds = [Boolean(), Bytes(4), Text(5), Number(-9, 9)[2, 2], Number(-(10**25), 10**25, 4)]
    kinds += [Date("1900-03-01", "2030-01-01"), Date("1800-01-01", "1950-01-01"), Category([4, 6])]
    ports = [*PORTS, Port("word", 64), Port("wide", 128)]
    ports += [Port.typed(f"p{index}", kind) for index, kind in enumerate(kinds)]
    rng, path = np.random.default_rng(2), tmp_path / f"table{suffix}"
    packed = {port.name: port.encode(port.random(rng, 20)) for port in ports}
    tables.write_table(path, ports, packed)
    assert decoded(tables.read_table(path, ports), ports) == decoded(packed, ports)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".npy"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    path.write_text(CLEAN)
    with pytest.raises(HushgateError, match=f"table{suffix}: not a"):
        tables.read_table(path, PORTS)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    port, texts = Port.typed("=name", Text(16)), ["=1+1", "@SUM(A1)", "-2+3", "007", "#N/A"]
    for name in ("out.csv", "out.xlsx"):
        tables.write_table(tmp_path / name, [port], {port.name: port.encode(texts)})
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=name", *texts]]
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[:4] == [["'=name"], ["'=1+1"], ["'@SUM(A1)"], ["'-2+3"]]


def test_control_characters_cannot_start_a_row_or_reach_a_terminal(tmp_path):
    port, texts = Port.typed("x", Text(16)), ["a\rb;=1", "\x1b[2J", "_x0041_"]
    packed = {"x": port.encode(texts)}
    file, terminal = io.StringIO(newline=""), io.StringIO()
    terminal.isatty = lambda: True
    for stream in (file, terminal):
        tables.write_csv(stream, [port], packed)
        stream.seek(0)
    assert list(csv.reader(file)) == [["x"], ["a\rb;'=1"], ["\x1b[2J"], ["_x0041_"]]
    assert terminal.read().replace("\n", "").isprintable()
    tables.write_table(tmp_path / "out.xlsx", [port], packed)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [unescape(cell.value) for cell in cells] == texts


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path, port = tmp_path / "out.csv", Port.typed("ward", Category(["a", "b", "c"]))
    path.write_text("earlier")
    with pytest.raises(HushgateError, match="not listed"):
        tables.write_table(path, [port], {"ward": np.array([[3]], np.uint8)})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_pandas_columns_are_never_paired_against_their_index():
    frame = pd.read_csv(io.StringIO(CLEAN))
    assert decoded(tables.pack(PORTS, dict(frame))) == EXPECTED
    with pytest.raises(HushgateError, match="different pandas indexes"):
        tables.pack(PORTS, dict(frame) | {"age": frame.age[::-1]})
