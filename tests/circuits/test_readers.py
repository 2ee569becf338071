"""Circuit files as people write them: untidy ones are read, and bad ones are explained."""

import itertools
import random

import pytest
from hushgate import load_circuit
from hushgate._native import Logic
from hushgate.circuits.circuit import Circuit
from hushgate.errors import HushgateError

# Each computes (a XOR b, a AND NOT b) from the two bits a and b.
BRISTOL = "3 5\n2 1 1\n1 2\n\n1 1 1 2 INV\n2 1 0 1 3 XOR\n2 1 0 2 4 AND\n"
OLD_BRISTOL = "3 5\n1 1   2\n1 1 1 2 INV\n2 1 0 1 3 XOR\n2 1 0 2 4 AND\n"
ABY = "S 0\nC 1\n0 -2\n1 -3\nX 0 1 2\nM 0 -2 1 3\nDFFs:\nO 2 3\n"
SHDL = """0 input
1 input
2 output gate arity 2 table [ 0 1 1 0 ] inputs [ 0 1 ]
3 output gate arity 2 table [ 0 1 0 0 ] inputs [ 0 1 ]
"""
BLIF = """.model m
.inputs x[0] \\
 x[1]
.outputs sum only
.names x[0] sum only
11 1
.names x[0] x[1] sum
00 0
11 0
.end
"""
AAG = "aag 5 2 0 2 3\n2\n4\n11\n6\n10 7 9\n6 2 5\n8 3 4\ni0 a\ni1 b\no0 x\no1 y\nc\nnote\n"
UC = "C 0 1\nX 0 1 2 3\nU 2 3 4\nY 2 3 5\nU 3 5 6\nO 4 6\n"
UC_PROGRAMMING = "1\n6\n1\n4\n"
SAMPLES = [BRISTOL, OLD_BRISTOL, ABY, SHDL, BLIF, AAG, UC]
TRUTH_TABLE = ["00", "10", "11", "00"]


@pytest.fixture
def read(tmp_path):
    def read(text, format=None, programming=None):
        (tmp_path / "sample").write_bytes(text if isinstance(text, bytes) else text.encode())
        (tmp_path / "settings").write_text(programming or "")
        settings = tmp_path / "settings" if programming else None
        return Circuit(Logic.read(tmp_path / "sample", format, settings))

    return read


def options(sample):
    return {SHDL: {"format": "shdl-fairplay"}, UC: {"programming": UC_PROGRAMMING}}.get(sample, {})


def truth_table(circuit):
    rows = itertools.product("01", repeat=sum(port.bits for port in circuit.inputs))
    return [circuit.evaluate_bits("".join(row)) for row in rows]


UNTIDY = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "padding": lambda text: text.replace("\n", "  \n  ").encode(),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n\n").replace("\\\n", "\\").encode(),
    "comments": lambda text: f"# é\n{text}".replace("\n", " # why\n").encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_layout_changes_neither_result_nor_hash(read, sample):
    tidy = read(sample, **options(sample))
    assert truth_table(tidy) == TRUTH_TABLE
    for name, change in UNTIDY.items():
        assert read(change(sample), **options(sample)).hash == tidy.hash, name


def test_the_shdl_dialect_is_never_guessed(read):
    with pytest.raises(HushgateError, match="shdl-fairplay or shdl-uc"):
        read(SHDL)
    assert truth_table(read(SHDL, "shdl-uc")) == ["00", "11", "10", "00"]


def test_binary_aiger(read):
    assert truth_table(read(b"aig 5 2 0 2 3\n11\n6\n\x01\x03\x04\x01\x01\x02")) == TRUTH_TABLE


def test_the_rarer_gates(read):
    bristol = "4 7\n1 2\n1 4\n1 1 1 2 EQ\n4 2 0 0 1 2 3 4 MAND\n1 1 1 5 EQW\n2 1 0 1 6 OR\n"
    assert truth_table(read(bristol)) == ["0000", "0011", "0101", "1111"]
    assert truth_table(read("S 0 1\nV 0 1 2\nI 2 3\nO 3\n")) == ["1", "0", "0", "0"]


def test_ports_keep_their_names_and_the_order_of_their_wires(read):
    def ports(text):
        circuit = read(text)
        return [(port.name, port.bits) for port in (*circuit.inputs, *circuit.outputs)]

    assert ports(BRISTOL) == [("in0", 1), ("in1", 1), ("out0", 2)]
    assert ports(BLIF) == [("x", 2), ("sum", 1), ("only", 1)]
    assert ports(AAG) == [("a", 1), ("b", 1), ("x", 1), ("y", 1)]
    assert ports(BLIF.replace("x[0] \\\n x[1]", "x[1] x[0]"))[:2] == [("x[1]", 1), ("x[0]", 1)]
    assert ports(UC) == [("in0", 2), ("programming", 10), ("out0", 2)]


def test_the_other_universal_dialect(read):
    circuit = UC.replace("U 2 3 4", "U 2 3 | 4")
    assert truth_table(read(circuit, programming="1\n0 1 1 0\n1\n0 0 1 0\n")) == TRUTH_TABLE


@pytest.mark.parametrize(
    ("sample", "old", "new", "line", "cause"),
    [
        (BRISTOL, "0 1 3 XOR", "0 4 3 XOR", 6, "wire 4 is used before it is set"),
        (BRISTOL, "0 1 3 XOR", "0 1 2 XOR", 6, "wire 2 is set twice"),
        (BRISTOL, "0 1 3 XOR", "0 1 9 XOR", 6, "wire 9 is outside"),
        (BRISTOL, "XOR", "NAND", 6, 'unknown gate "NAND"'),
        (BRISTOL, "2 1 0 1 3", "3 1 0 1 3", 6, "counts disagree"),
        (BRISTOL, "3 5", "2 5", 7, "header counts only 2 gates"),
        (BRISTOL, "3 5", "3 6", 1, "wire 5 an output, but it is never set"),
        (BRISTOL, "2 1 1\n", "3 1 1\n", 2, "counts 3 values"),
        (BRISTOL, "2 1 0 2 4 AND\n", "", 6, "ends after 2 gates.*truncated"),
        (BRISTOL, " 4 AND\n", "", 7, "truncated"),
        (BRISTOL, "3 5", "4000000000 4000000002", 1, "claims 4000000000 gates"),
        (BRISTOL, "2 1 1\n", "2 1 4000000000\n", 2, "claims .* input and output wires"),
        (ABY, "X 0 1 2", "X 0 3 2", 5, "used before it is set"),
        (ABY, "X 0 1 2", "X 0 1 1", 5, "set twice"),
        (ABY, "X 0 1 2", "Z 0 1 2", 5, 'unknown gate "Z"'),
        (ABY, "M 0 -2 1 3", "M 0 -2", 6, "truncated"),
        (ABY, "DFFs:\n", "DFFs:\nD 2 4\n", 8, "latch"),
        (ABY, "O 2 3\n", "", 7, "no outputs.*truncated"),
        (SHDL, "0 0 ] inputs [ 0 1 ]", "0 0 ] inputs [ 0 3 ]", 4, "used before it is set"),
        (SHDL, "[ 0 1 1 0 ]", "[ 0 1 1 ]", 3, "arity 2 disagrees"),
        (SHDL, "0 0 ] inputs [ 0 1 ]", "0 0 ] inputs [ 0", 4, "truncated"),
        (BLIF, "x[0] x[1] sum", "x[0] only sum", 5, '"only" depends on itself: a loop'),
        (BLIF, "x[0] x[1] sum", "x[0] y sum", 7, '"y" is used but never set'),
        (BLIF, "sum only\n11", "sum x[1]\n11", 5, "set twice"),
        (BLIF, ".end", ".latch sum q 0\n.end", 10, "latch"),
        (BLIF, ".end", ".subckt add a=sum\n.end", 10, "unknown gate"),
        (BLIF, "00 0", "00 1", 9, "all give 0"),
        (BLIF, "00 0", "0 0", 8, "pattern of 2"),
        (BLIF, ".end\n", "", 9, "truncated"),
        (AAG, "5 2 0 2 3", "6 2 1 2 3", 1, "latch"),
        (AAG, "5 2 0 2 3", "9000000002 2 0 2 9000000000", 1, "claims 9000000000 gates"),
        (AAG, "5 2 0 2 3", "5 2 0 2 2", 8, "counts disagree"),
        (AAG, "6 2 5", "6 2 10", 6, "a loop"),
        (AAG, "8 3 4", "6 3 4", 8, "set twice"),
        (AAG, AAG[AAG.index("8 3 4") :], "", 7, "truncated"),
        (UC, "Y 2 3 5", "Y 2 6 5", 4, "used before it is set"),
        (UC, "Y 2 3 5", "W 2 3 5", None, "programming has 4 lines, and the circuit 3 gates"),
        (BRISTOL, BRISTOL, "hello\n", 1, "no known circuit format"),
        (BRISTOL, BRISTOL, "", None, "empty"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) and value not in SAMPLES else "",
)
def test_a_bad_file_gets_its_name_line_and_cause(read, sample, old, new, line, cause):
    assert old in sample
    place = f"sample, line {line}" if line else "(sample|settings)"
    with pytest.raises(HushgateError, match=f"{place}: .*{cause}"):
        read(sample.replace(old, new), **options(sample))


def test_a_bad_programming_is_named_and_never_quoted(read):
    with pytest.raises(HushgateError, match=r"settings, line 2: expected a number below 16$"):
        read(UC, programming="1\n16\n1\n4\n")
    with pytest.raises(HushgateError, match="only a universal circuit"):
        read(BRISTOL, programming="1\n")


def test_damaged_files_are_read_or_refused_but_never_crash(read):
    draw, refused = random.Random(1), 0
    words = [b"", b"0", b"7", b"-1", b"4294967295", b"18446744073709551615", b"\xff", b"\n", b" "]
    files = [(sample.encode(), options(sample)) for sample in SAMPLES]
    files += [(read(BRISTOL).netlist, {}), (b"aig 3 2 0 1 1\n6\n\x02\x02i0 a\n", {})]
    for original, given in files * 300:
        at = draw.randrange(len(original))
        damaged = original[:at] + draw.choice(words) + original[at + draw.choice((1, 1, 999)) :]
        try:
            read(damaged, **given)
        except HushgateError:
            refused += 1
    assert 1000 < refused < 2700


@pytest.mark.parametrize(
    "body",
    [
        ".inputs a b\n.outputs o\n.default_input_arrival 0 0\n.area 3\n.names a b o\n11 1",
        ".inputs a b\n.outputs o\n.names a b t\n11 1\n.conn t o\n.delay a NONINV 1 9 1 1 1 1",
        ".inputs a b\n.outputs o\n.names a b o\n11 1\n.exdc\n.inputs a b\n.names a b o\n00 1",
        ".inputs a b\n.outputs o\n.names a $true b $false o\n11\\\n10 1",
        ".names a b t\n11 0\n.names t o\n0 1",
    ],
)
def test_any_flat_blif_is_read(tmp_path, body):
    (tmp_path / "and.blif").write_text(f".model m\n{body}\n.end\n")
    results = load_circuit(tmp_path / "and.blif").evaluate(a=[0, 0, 1, 1], b=[0, 1, 0, 1])
    assert {name: column.tolist() for name, column in results.items()} == {"o": [0, 0, 0, 1]}
