import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hushgate.cli.circuit import circuit
from hushgate.errors import HushgateError

from tests.support.paths import LIBRARY

SOURCE = """
from hushgate.authoring import *

@function
def bill(price: Fixed(0, 100, 2), units: UInt(4)):
    print("tracing")
    return {"total": price * units, "free": price == 0, "wide": units << 60}
"""
HALF_ADDER = "2 4\n2 1 1\n2 1 1\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n"
HOSPITALS = LIBRARY / "hospitals"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bill.py").write_text(SOURCE)
    Path("half.txt").write_text(HALF_ADDER)
    Path("rows.csv").write_text("units\n1\n2\n")

    def invoke(line, stdin=None):
        result = CliRunner().invoke(circuit, line, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def test_one_row_plainly_and_as_json(run):
    Path("price").write_text("\ufeff2.50\r\n")
    line = "eval bill.py --input price=@price --input units=@-"
    assert run(line, "0b11\n") == f"total = 7.50\nfree = false\nwide = {3 << 60}\n"
    results = json.loads(run(f"{line} --json", "3"))
    assert results == {"total": "7.50", "free": False, "wide": "0x3000000000000000"}


def test_a_value_is_broadcast_against_a_table(run):
    line = "eval bill.py --input price=0.10 --table rows.csv"
    printed = run(line)
    assert [row.split(",")[0] for row in printed.splitlines()] == ["total", "0.10", "0.20"]
    assert run(f"{line} --output out.csv") == ""
    assert Path("out.csv").read_text() == printed
    assert json.loads(run(f"{line} --json"))["total"] == ["0.10", "0.20"]


def test_bits(run):
    printed = [run(f"eval half.txt --bits {bits}") for bits in ("00", "10", "11")]
    assert printed == ["00\n", "10\n", "01\n"]


def test_a_compiled_file_has_the_hash_and_results_of_its_source(run):
    run("compile bill.py -o bill.hgc")
    run("compile bill.py -o bill.txt")
    hashes = {json.loads(run(f"info {name} --json"))["hash"] for name in ("bill.py", "bill.hgc")}
    assert hashes == {hashlib.sha256(Path("bill.hgc").read_bytes()).hexdigest()}
    assert "price  a decimal from 0.00 to 100.00" in run("info bill.hgc")
    assert run("eval bill.txt --input in0=250 --input in1=3").startswith("out0 = 750\n")


def test_bench_counts_the_gates_of_the_file(run):
    report = json.loads(run("bench half.txt --rows 100 --json"))
    assert (report["gates"], report["rows"]) == (2, 100)
    assert report["seconds"] > 0


def test_joint_statistics(run):
    printed = run(["eval", f"{HOSPITALS}/hospitals.py", "--table", f"{HOSPITALS}/north.csv"])
    diabetes = (HOSPITALS / "north.csv").read_text().count("diabetes")
    assert f"patients[diabetes] = {diabetes}\n" in printed
    assert "patients[malaria] = hidden\n" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eval bill.py --input price=1", r"no value for units \(an integer from 0 to 15\)"),
        ("eval bill.py --input cost=1", "cost is not an input.*price, units"),
        ("eval bill.py --input 12.34", "NAME=VALUE"),
        ("eval bill.py --input units=1 --input units=2", "more than once"),
        ("eval bill.py --input price=1 --input units=16", "units: the value is out of range"),
        ("eval bill.py --table rows.csv", "no column is named price"),
        ("eval bill.py --output out.pdf", "ends in one of"),
        ("eval half.txt --bits 101", "2 input wires, not 3"),
        ("eval half.txt --bits 12", "0s and 1s"),
        ("compile half.txt -o half.txt", "is the source"),
        ("info absent.txt", "no such file"),
    ],
)
def test_a_mistake_is_named(run, line, cause):
    with pytest.raises(HushgateError, match=cause):
        run(line)


def test_a_csv_table_needs_no_slow_import(run):
    command = [sys.executable, "-X", "importtime", "-m", "hushgate", "circuit", "eval", "bill.py"]
    command += ["--input", "price=1", "--table", "rows.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "numpy" in imported
    assert not {"pandas", "python_calamine", "openpyxl"} & set(imported)


def test_no_table_is_dropped_or_overwritten(run):
    line = "eval bill.py --input price=1 --table rows.csv"
    with pytest.raises(AssertionError, match="--table takes one file"):
        run(f"{line} --table rows.csv")
    with pytest.raises(HushgateError, match="holds your input"):
        run(f"{line} --output ./rows.csv")
    assert Path("rows.csv").read_text() == "units\n1\n2\n"


def test_an_input_cannot_be_both_a_value_and_a_column(run):
    Path("both.csv").write_text("Units,Price\n2,9\n")
    with pytest.raises(HushgateError, match="price is given both"):
        run("eval bill.py --input price=1 --table both.csv")


def test_check_lists_every_problem_at_once_and_no_value(run):
    rows = ["777,1", "NA,777", *["1.777x,2"] * 7, "1,2,777", "1,x777"]
    Path("bad.csv").write_text("\n".join(["price,units", *rows]))
    refusals = []
    for command in ("check", "eval"):
        with pytest.raises(HushgateError) as refusal:
            run(f"{command} bill.py --table bad.csv")
        refusals.append(f"{refusal.value}")
    assert refusals[0] == refusals[1]
    assert "77" not in refusals[0]
    assert [line.split(": ")[0].strip() for line in refusals[0].splitlines()[2:]] == [
        "row 2, column price",
        "row 3, column price",
        "7 rows (4, 5, 6, 7, 8, ...), column price",
        "row 3, column units",
        "row 12, column units",
    ]
    printed = CliRunner().invoke(circuit, "check bill.py --table bad.csv --json").stdout
    assert [it["count"] for it in json.loads(printed)["problems"]] == [1, 1, 1, 7, 1, 1]


def test_check_passes_a_table_whose_columns_are_mapped(run):
    Path("other.csv").write_bytes("Prix (€);Qté\n2,5;3\n".encode("cp1252"))
    options = "--column 'price=Prix (€)' --column units=Qté --encoding cp1252"
    assert (
        run(f"check bill.py --table other.csv {options}") == "other.csv: 1 row, and no problems.\n"
    )


@pytest.mark.parametrize(
    "line",
    ["eval half.txt --bits 11 --sheet A", "eval bill.py --totals drop", "info bill.py --rows 5"],
)
def test_an_option_is_never_ignored(run, line):
    with pytest.raises(AssertionError, match=f"Error: {line.split()[-2]} "):
        run(line)


def test_text_is_printed_in_an_ascii_locale(run):
    Path("echo.py").write_text(SOURCE.split("def")[0] + "def f(x: Text(4)):\n    return x")
    Path("names.csv").write_bytes("x\nZoë\n".encode())
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [
        sys.executable,
        "-m",
        "hushgate",
        "circuit",
        "eval",
        "echo.py",
        "--table",
        "names.csv",
    ]
    assert subprocess.check_output(command, env=ascii_only).decode() == "result\nZoë\n"
