"""A source gets no files, no network and no reach into the compiler, unless the user trusts it."""

import ast
import re
import shutil
import socket

import hushgate
import pytest
from hushgate import HushgateError, load_circuit
from hushgate.authoring import sources
from hushgate.authoring.confinement import names
from hushgate.authoring.verilog import confining
from hushgate.deployment import reviewing

from tests.support.paths import ROOT
from tests.support.sites import SMALL_STORE

HEAD = "import numpy as np\nfrom hushgate.authoring import *\n"
REFUSED = r"(?s)is beyond what a source may do.*trust_source=True"
OPEN = "['open']('mark', 'w').close()"
FUNCTION = """
[functions.f]
circuit = "source.py"
inputs = { x = "alice" }
outputs = { result = ["bob"] }
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(top="", body="return x", annotation="UInt(8)", first=""):
        path = tmp_path / "source.py"
        text = f"{first}{HEAD}{top}\n@function\ndef f(x: {annotation}):\n    {body}\n"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "open('mark', 'w').close()"},
        {"body": "open('mark', 'w').close(); return x"},
        {"top": "import os; os.mkdir('mark')"},
        {"top": "from pathlib import Path; Path('mark').touch()"},
        {"top": "__import__('os').mkdir('mark')"},
        {"top": "exec(\"open('mark', 'w').close()\")"},
        {"top": f"__builtins__{OPEN}"},
        {"top": f"_\uff3fbuiltins__{OPEN}"},
        {"top": f"globals()['__builtins__']{OPEN}"},
        {"top": f"where.__globals__['__builtins__']{OPEN}"},
        {"top": f"getattr(where, '__globals__')['__builtins__']{OPEN}"},
        {"top": f"(it for it in ()).gi_frame.f_builtins{OPEN}"},
        {"top": f"from operator import attrgetter as get; get('__builtins__')(where){OPEN}"},
        {"top": f"from numpy import __builtins__ as it; it{OPEN}"},
        {"top": f"match where:\n    case object(__builtins__=it): it{OPEN}"},
        {"top": f"try: 1 / 0\nexcept Exception as it: it.__traceback__.tb_frame.f_builtins{OPEN}"},
        {"top": "from hushgate.authoring.sources import Path; Path('mark').touch()"},
        {"top": "from hushgate.authoring import running; running.os.mkdir('mark')"},
        {"top": "import hushgate; hushgate.keygen('mark')"},
        {"top": "import fractions; fractions.sys.modules['os'].mkdir('mark')"},
        {"top": "np.savetxt('mark', [1])"},
        {"top": "np.arange(3).tofile('mark')"},
        {"top": "np.ndarray.dump(np.arange(3), 'mark')"},
        {"top": "np.uint8(3).tofile('mark')"},
        {"annotation": "\"open('mark', 'w').close() or UInt(8)\""},
        {"annotation": f'"where.__buil" + "tins__{OPEN} or UInt(8)"'},
        {
            "first": "from __future__ import annotations\n",
            "annotation": f"where.__builtins__{OPEN} or UInt(8)",
        },
        {"top": f"def g(a=where.__builtins__{OPEN}): pass"},
        {"top": f'f"{{1:{{where.__builtins__{OPEN} or 1}}}}"'},
        {"top": "if __name__ == '__main__': pass\nelse: open('mark', 'w').close()"},
    ],
    ids=lambda parts: [*parts.values()][-1][:50],
)
def test_a_source_reaches_a_file_only_if_it_is_trusted(source, tmp_path, parts):
    path = source(**parts)
    with pytest.raises(HushgateError, match=REFUSED):
        load_circuit(path)
    assert not (tmp_path / "mark").exists()
    load_circuit(path, trust_source=True)
    assert (tmp_path / "mark").exists()


def test_a_source_reaches_the_network_only_if_it_is_trusted(source):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        path = source(f"import socket; socket.create_connection({server.getsockname()}).close()")
        with pytest.raises(HushgateError, match=REFUSED):
            load_circuit(path)
        with pytest.raises(BlockingIOError):
            server.accept()
        load_circuit(path, trust_source=True)
        server.settimeout(10)
        server.accept()[0].close()


@pytest.mark.parametrize(
    "line",
    [
        "Secret.hidden = lambda self, when: self",
        "del np.pi",
        "for where.note in [1]: pass",
        "setattr(where, 'note', 1)",
        "x.cells.array[()] = x.cells.array[()]",
        "x.origin.inputs(1)",
        "x.rearranged(print)",
        "Secret(x)",
        "type(x)",
        "class Mine(Secret): pass",
        "'{0.cells}'.format(x)",
        "str.format_map('{a.cells}', {'a': x})",
        "f.body",
        "UInt(8).code",
        "import decimal; decimal.getcontext()",
        "np.set_printoptions(legacy='1.13')",
        "np.ndarray(1, np.uint8, b'x')",
        "np.empty(9)",
        "np.add(np.ones(9), 1, where=False)",
        "np.ones(9).clip(0, 1, where=False)",
        "np.ones(9).view(np.uint8)",
        "np.ones(9).ctypes",
        "bytes(np.ones(1, {'names': ['a'], 'formats': ['u1'], 'itemsize': 4096}))",
        "bytes(np.ones(9).astype('g'))",
        "bytes(np.linspace(0, 1, 9, retstep=True, dtype='g')[0])",
        "from . import sibling",
        "from numpy.random import *; default_rng(1).bit_generator",
        "pass  # \u202e",
        "pass  # \x1b[2K",
    ],
)
def test_a_source_cannot_reach_into_the_compiler(source, line):
    where = {"top": line} if "*;" in line else {"body": f"{line}\n    return x"}
    with pytest.raises(HushgateError, match=REFUSED):
        load_circuit(source(**where))


def test_a_source_cannot_change_a_secret_through_numpys_out(source):
    body = (
        "held, other = np.zeros(1, object), np.zeros(1, object)\n"
        "    kept = stack([x]).take([0], 0, held)\n"
        "    stack([x * 0]).take([0], 0, other)\n"
        "    held[0] = other[0]\n"
        "    return kept[0]"
    )
    assert load_circuit(source(body=body)).evaluate(x=7) == {"result": 7}


def test_a_comment_stays_a_comment_whatever_encoding_it_names(source):
    path = source("K = 1  # +AAo-K = 2", "return x * K", first="# coding: utf-7\n")
    assert load_circuit(path).evaluate(x=7) == {"result": 7}
    assert load_circuit(path, trust_source=True).evaluate(x=7) == {"result": 14}


def test_what_a_source_prints_cannot_pass_for_a_verdict(source, capsys):
    load_circuit(source("print('source.py matches\\x1b[8m')"))
    assert capsys.readouterr() == ("", "The source prints: source.py matches\\x1b[8m\n")


def test_no_chain_of_allowed_attributes_leads_to_a_module_a_frame_or_a_forbidden_builtin():
    def reach(owner):
        for name in getattr(owner, "members", None) or dir(owner):
            try:
                yield names.attribute(owner, name)
            except (HushgateError, AttributeError):
                continue

    found = [*names.allowed_builtins().values(), *(names.module(it, {}) for it in names._MODULES)]
    found.remove(__import__)
    found += [hushgate.authoring.UInt(8), hushgate.authoring.Category(["a"]), "text", 1.5, {}]
    level = found
    for _ in range(3):
        level = [it for owner in level for it in reach(owner)]
        found += level
    assert len(found) > 1000
    assert not {type(it).__name__ for it in found} & {"module", "frame", "code", "mappingproxy"}
    forbidden = (
        open,
        eval,
        exec,
        getattr,
        setattr,
        type,
        vars,
        str.format,
        hushgate.authoring.Secret,
    )
    assert not [it for it in found for other in forbidden if it is other]


def test_ordinary_python_compiles_to_the_same_circuit_without_trust(source):
    top = """
import functools, itertools as it, math, operator, random
import hushgate.authoring as gate
import numpy.random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

@functools.lru_cache(maxsize=None)
def steps(n: int, like: np.ndarray | Later = None) -> list[int]:
    return [*it.chain.from_iterable([k, -k] for k in range(n) if k in {1, 2})]

WEIGHTS = numpy.random.default_rng(1).integers(0, 9, 4).astype(np.int64) + np.arange(4).sum()
SHARE = Fraction(1, 4) + Fraction(Decimal("0.25")) + random.Random(1).randrange(9)
DAYS = (date.fromisoformat("2024-03-01") - timedelta(1)).day + Counter("aab").most_common(1)[0][1]
assert isinstance(WEIGHTS, np.ndarray) and f"{DAYS:03}".lstrip("0") == "31"

if __name__ == "__main__":
    with open("notes.txt") as file:
        print(f.compile(), __file__)
"""
    body = (
        "assert isinstance(x, Secret)\n"
        "    parts = np.clip(gate.array(steps(3)) * x, 0, 99) @ WEIGHTS\n"
        "    return functools.reduce(operator.add, [parts, math.floor(x * SHARE), DAYS])"
    )
    path = source(top, body, "Annotated[Secret, UInt(8)]", "from __future__ import annotations\n")
    assert load_circuit(path) == load_circuit(path, trust_source=True)


def test_a_subcircuit_comes_from_the_sources_own_folder_and_is_confined_too(tmp_path):
    (own := tmp_path / "own").mkdir()
    inverter = "1 2\n1 1\n1 1\n\n1 1 0 1 INV\n"
    for path in (tmp_path / "outside.txt", own / "inside.txt"):
        path.write_text(inverter)
    (own / "link.txt").symlink_to(tmp_path / "outside.txt")
    hushgate.keygen(own / "identity")
    text = HEAD + "{}\n@function\ndef f(x: Bool):\n    return {}\n"
    (own / "greedy.py").write_text(text.format("import os", "x"))

    def calling(name):
        call = f"[*map(subcircuit, [{name!r}])][0](x)"
        (own / "source.py").write_text(text.format("", call))
        return own / "source.py"

    assert load_circuit(calling("inside.txt")).evaluate(x=True) == {"result": 0}
    # The file that is opened is not always the name up to its colon.
    (own / "part").write_text(inverter)
    (own / "part:x").symlink_to(tmp_path / "outside.txt")
    (own / "odd.py:f").write_text("")
    (own / "odd.py").symlink_to(tmp_path / "outside.txt")
    (own / "relay").symlink_to(own / "odd.py:f")
    (own / "other").symlink_to(own / "part")
    outside = [
        "part:x",
        "relay",
        "other:x",
        "../outside.txt",
        f"{tmp_path}/outside.txt",
        "link.txt",
        "greedy.py:f",
        "identity",
    ]
    for name in (*outside, r"\\localhost\share\a.txt", r"C:\a.txt", r"..\outside.txt"):
        with pytest.raises(HushgateError, match=REFUSED):
            load_circuit(calling(name))


def test_every_command_that_compiles_a_source_confines_it(site, source):
    source()
    site.build(FUNCTION + SMALL_STORE)
    source("open('mark', 'w').close()")
    check = "manifest check out/manifest.json"
    for line in (
        f"{check} source.py",
        f"{check} deployment.toml",
        "circuit eval source.py --input x=1",
        "commitment source.py --gates 99",
        "rehearse deployment.toml",
        "build deployment.toml",
    ):
        assert "pass --trust-source" in site.refused("alice", line)
    assert not (site.folder / "mark").exists()
    assert "matches" in site.run("alice", f"{check} deployment.toml --trust-source")
    assert (site.folder / "mark").exists()


def test_a_deployment_file_under_review_names_only_files_of_its_folder(site, source):
    source()
    manifest = site.build(FUNCTION + SMALL_STORE).manifest
    (inner := site.folder / "inner").mkdir()
    hushgate.keygen(inner / "mine.key")
    for line in (
        'circuit = "../source.py"',
        'circuit = "mine.key"',
        'circuit = "a.txt"\nprogram = "../alice.key"',
        'circuit = "a.py"\nquery = "../rows.sql"',
    ):
        text = site.describe(FUNCTION.replace('circuit = "source.py"', line)).read_text()
        (inner / "deployment.toml").write_text(text)
        with pytest.raises(HushgateError, match=REFUSED):
            reviewing.check(manifest, f"{inner}/deployment.toml", None, None)


def test_each_source_in_the_manual_needs_no_trust(tmp_path):
    pages = "".join(it.read_text() for it in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    texts = re.findall(r"^(from hushgate.authoring import .*?)^(?:```|END)", pages, re.M | re.S)
    texts = [it for it in texts if re.search("^@(function|statistics)", it, re.M)]
    assert len(texts) >= 6
    for text in texts:
        (tmp_path / "source.py").write_text(text)
        name = next(it.name for it in ast.parse(text).body if isinstance(it, ast.FunctionDef))
        loaded = sources.load(f"{tmp_path}/source.py:{name}")
        assert isinstance(loaded, hushgate.Circuit) or loaded.compile(10).circuits


needs_yosys = pytest.mark.skipif(not shutil.which("yosys"), reason="Yosys is not installed")
TABLE = "reg [7:0] m [0:0]; initial {}, m); assign y = m[0] ^ a;"


@pytest.fixture
def design(tmp_path):
    """Each file, inside the design's folder and outside, makes the output a ^ 42."""
    (own := tmp_path / "own").mkdir()
    for folder in (tmp_path, own):
        (folder / "part.vh").write_text("assign y = a ^ 42;\n")
        (folder / "table.hex").write_text("2a\n")
    (own / "link.vh").symlink_to(tmp_path / "part.vh")
    ports = "(input [7:0] a, output [7:0] y);"
    (tmp_path / "other.v").write_text(f"module \\../other {ports} assign y = a ^ 42; endmodule")
    (own / "relay.v").write_text(f'module relay{ports}\n`include "../part.vh"\nendmodule')
    (own / "relay.vh").write_text('`include "../part.vh"\n')

    def write(body):
        text = body.replace("OUTSIDE", f"{tmp_path}")
        (own / "design.v").write_text(f"module m{ports}\n{text}\nendmodule\n")
        return own / "design.v"

    return write


@needs_yosys
@pytest.mark.parametrize(
    "body",
    [
        '`include "../part.vh"',
        '`include "OUTSIDE/part.vh"',
        '`include "link.vh"',
        '`include "relay.vh"',
        "relay u(a, y);",
        '`define FILE "../part.vh"\n`include `FILE',
        '`define START(a) `inc\n`START(1)lude "../part.vh"',
        TABLE.format('$readmemh("../table.hex"'),
        TABLE.format('$readmemh({"..", "/table.hex"}'),
        TABLE.format('\\$readmemh ("../table.hex"'),
        "`define START(a) $read\n" + TABLE.format('`START(1)memh("../table.hex"'),
        "\\../other u(a, y);",
    ],
)
def test_verilog_reads_outside_its_folder_only_if_it_is_trusted(design, body):
    with pytest.raises(HushgateError, match=REFUSED):
        load_circuit(design(body))
    assert load_circuit(design(body), trust_source=True).evaluate(a=1) == {"y": 43}


@needs_yosys
def test_slang_gets_no_design_with_macros(design):
    with pytest.raises(HushgateError, match=REFUSED):
        load_circuit(design('`define X(name) `name\n`X(include) "OUTSIDE/part.vh"'))


@needs_yosys
@pytest.mark.parametrize("is_neighbour", [False, True])
def test_verilog_calls_no_c_even_if_its_text_passes(design, monkeypatch, is_neighbour):
    body = 'import "DPI-C" function integer abs(integer n); assign y = a ^ abs(-42);'
    path = design(body)
    if is_neighbour:
        path.with_name("n.sv").write_text(path.read_text().replace("module m", "module n"))
        design("n u(a, y);")
    with pytest.raises(HushgateError, match=REFUSED):
        load_circuit(path)
    monkeypatch.setattr(confining, "_is_harmless", lambda *_: True)
    with pytest.raises(HushgateError, match="Found DPI function"):
        load_circuit(path)


@needs_yosys
@pytest.mark.parametrize(
    "body",
    [
        '`include "part.vh"',
        '`ifdef NEVER\n`include "absent.vh"\n`endif\nassign y = a ^ 42;',
        TABLE.format('$readmemh("table.hex"'),
        '// `include "../part.vh" $5 \\\n`define MIX(p, q) \\\n (p ^ q)\nassign y = `MIX(a, 42);',
        "wire [7:0] \\a[1] = $unsigned(a); assign y = \\a[1] ^ 42;",
    ],
)
def test_verilog_reads_its_own_folder(design, body):
    circuit = load_circuit(design(body))
    assert circuit.evaluate(a=1) == {"y": 43}


@needs_yosys
def test_an_error_names_its_own_file_and_line_around_an_include(design):
    with pytest.raises(HushgateError, match=r"design.v:5: .*syntax error"):
        load_circuit(design('`include "part.vh"\n`define LONG 1 + \\\n 2\nassign +;'))
    (path := design('`include "part.vh"')).with_name("part.vh").write_text("\n\nassign +;")
    with pytest.raises(HushgateError, match=r"part.vh:3: .*syntax error"):
        load_circuit(path)
    with pytest.raises(HushgateError, match=r"absent\.vh"):
        load_circuit(design('`include "absent.vh"'))
