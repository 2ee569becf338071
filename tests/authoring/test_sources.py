"""A source is a program, which may exit, never end, or compile differently each time."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import hushgate
import pytest
from hushgate import HushgateError
from hushgate.deployment import reviewing

from tests.support.sites import SMALL_STORE

HEAD = "import os, sys, time\nimport numpy as np\nfrom hushgate.authoring import *\n"
load_circuit = partial(hushgate.load_circuit, trust_source=True)


@pytest.fixture
def source(tmp_path):
    def write(top="", body="return x"):
        path = tmp_path / "source.py"
        path.write_text(f"{HEAD}{top}\n@function\ndef f(x: UInt(8)):\n    {body}\n")
        return path

    return write


@pytest.mark.parametrize("call", ["sys.exit()", "sys.exit(0)", "raise SystemExit", "os._exit(0)"])
def test_an_exit_is_an_error_that_names_the_source(source, call):
    with pytest.raises(HushgateError, match=r"(?s)source.py:4: .*exits the program"):
        load_circuit(source(top=call))
    with pytest.raises(HushgateError, match=r"(?s)source.py:7: .*exits the program"):
        load_circuit(source(body=call))


@pytest.mark.parametrize(
    "where",
    [
        {"top": "while True: pass"},
        {"top": "time.sleep(999)"},
        {"top": "while True:\n    try: time.sleep(9)\n    except: pass"},
        {"body": "while True: x = x ^ 1"},
    ],
)
def test_a_source_that_never_ends_meets_its_deadline(source, monkeypatch, where):
    monkeypatch.setenv("HUSHGATE_SOURCE_SECONDS", "0.2")
    with pytest.raises(HushgateError, match=r"(?s)source.py:\d.*in 0.2 s.*HUSHGATE_SOURCE_SECONDS"):
        load_circuit(source(**where))


def test_the_deadline_holds_on_any_thread_and_can_be_raised(source, monkeypatch):
    monkeypatch.setenv("HUSHGATE_SOURCE_SECONDS", "0.1")
    with ThreadPoolExecutor() as pool, pytest.raises(HushgateError, match="did not finish"):
        pool.submit(load_circuit, source("while True: pass")).result()
    monkeypatch.setenv("HUSHGATE_SOURCE_SECONDS", "100")
    assert load_circuit(source("time.sleep(0.2)")).evaluate(x=3) == {"result": 3}


def test_a_command_ends_even_if_its_source_cannot_be_interrupted(source):
    stuck = source("import collections, itertools; collections.deque(itertools.count(), 0)")
    command = [sys.executable, "-m", "hushgate", "circuit", "info", stuck, "--trust-source"]
    run = subprocess.run([*command, "--source-seconds", "0.1"], capture_output=True, timeout=60)
    assert run.returncode == 1
    assert b'source.py", line 4' in run.stderr


ADD = """
[functions.f]
circuit = "source.py"
inputs = { x = "alice" }
outputs = { result = ["bob"] }
"""


@pytest.mark.parametrize(
    ("constant", "needs_trust"),
    [
        ("time.time_ns()", True),
        ("np.random.default_rng().integers(1 << 60)", False),
        ("int(''.join(set('123456789')))", False),
        ("int(''.join(dict.fromkeys('12').keys() & '12'))", False),
    ],
)
def test_build_refuses_a_source_that_compiles_differently(site, source, constant, needs_trust):
    path = source(top=f"K = {constant}", body="return x * K")
    path.write_text(path.read_text().replace("os, sys, time", "time" if needs_trust else "math"))
    with pytest.raises(HushgateError, match=r"source\.py compiles differently each time"):
        hushgate.build(site.describe(ADD + SMALL_STORE), site.out, trust_source=needs_trust)
    assert not site.out.exists()


def test_build_takes_seeded_numbers_and_sorted_sets(site):
    constant = "np.random.default_rng(1).integers(99) + int(''.join(sorted(set('123'))))"
    head = HEAD.partition("\n")[2]
    site.write("source.py", f"{head}@function\ndef f(x: UInt(8)):\n    return x + ({constant})\n")
    assert site.build(ADD + SMALL_STORE).changed


@pytest.mark.parametrize("trust_source", [False, True])
@pytest.mark.parametrize(
    ("constant", "right"),
    [
        ("sum([0.1, 0.2, 0.3])", "0.6"),
        ("sum([0.1] * 10, 1)", "2"),
        ("sum(it / 10 for it in (1, 2, -3))", "0"),
        ("sum([1e16, 1.0, -1e16])", "1"),
        ("len(sum([[1], [2]], []))", "2"),
    ],
)
def test_a_sum_of_constants_is_the_same_on_every_python(tmp_path, constant, right, trust_source):
    def compiled(text):
        head = "from hushgate.authoring import UInt, function\n@function\n"
        (tmp_path / "f.py").write_text(f"{head}def f(x: UInt(8)):\n    return x + {text}\n")
        return hushgate.load_circuit(tmp_path / "f.py", trust_source=trust_source)

    assert compiled(constant) == compiled(right)


@pytest.mark.parametrize(
    ("release", "advice"),
    [
        (
            "0.1.0",
            "Install 0.1.0 to check it.*Beware that 0.1.0 runs a source with all your rights",
        ),
        ("9.0.0", r"Install 9.0.0 to check it, or ask the provider to build it with [\d.]+$"),
        ("1.0; curl", "names no release"),
    ],
)
@pytest.mark.parametrize("body", ["return x + 1", "return x.nothing"])
def test_a_failed_check_names_the_release_that_compiled_the_manifest(site, release, advice, body):
    text = "from hushgate.authoring import *\n@function\ndef f(x: UInt(8)):\n    {}\n"
    path = site.write("source.py", text.format("return x"))
    own = site.build(ADD + SMALL_STORE).manifest
    terms = json.loads(own.content) | {"compiler": release}
    other = hushgate.Manifest.load(site.write("other.json", json.dumps(terms)))
    assert reviewing.check(other, f"{path}", None, None) == ["f"]
    path.write_text(text.format(body))
    for checked in (path, site.folder / "deployment.toml"):
        with pytest.raises(HushgateError, match=advice):
            reviewing.check(other, f"{checked}", None, None)
    with pytest.raises(HushgateError) as refusal:
        reviewing.check(own, f"{path}", None, None)
    assert "Install" not in f"{refusal.value}"
