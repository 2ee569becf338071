import os
import re
import subprocess
import sys
from decimal import Decimal
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from hushgate import authoring as hg
from hushgate.authoring.sources import load_circuit, load_statistics
from hushgate.errors import HushgateError

from tests.support.paths import LIBRARY

COLOUR = hg.Category(["red", "green", "blue"])
EVERY_BYTE = np.arange(256, dtype=np.uint8)[:, None]


@pytest.fixture
def source(tmp_path):
    def write(body, parameters="x: Range(0, 9), colour: Category(['red', 'green'])"):
        path = tmp_path / "source.py"
        path.write_text(
            "import numpy as np\nfrom hushgate.authoring import *\n"
            f"@function\ndef f({parameters}):\n    {body}\n"
        )
        return path

    return write


def test_a_lying_party_gets_only_what_a_valid_input_gives():
    @hg.function
    def echo(x: hg.Range(-70, 100), colour: COLOUR):
        return {"x": x + 70, "colour": colour}

    circuit = echo.compile()
    results = circuit.evaluate_packed({"x": EVERY_BYTE, "colour": EVERY_BYTE & 3})
    assert np.array_equal(
        results["x"], np.clip(EVERY_BYTE.view(np.int8), -70, 100).astype(int) + 70
    )
    assert np.array_equal(results["colour"], np.minimum(EVERY_BYTE & 3, 2))


def test_a_hidden_value_leaves_nothing_on_its_wires():
    @hg.function
    def f(x: hg.UInt(8)):
        small = hg.hide(x, when=x < 100)
        return {"small": small, "derived": small * 3 + 1 > 7, "sorted": hg.sort([small, 50])}

    for packed in f.compile().evaluate_packed({"x": EVERY_BYTE}).values():
        assert not packed[:100].any()
        assert packed[100:].any(axis=1).all()


@pytest.mark.parametrize("guard", [lambda b: b != 0, lambda b: b > 0, lambda b: b >= 1])
def test_a_guarded_division_is_never_hidden(guard):
    @hg.function
    def f(a: hg.UInt(8), b: hg.UInt(8)):
        return hg.where(guard(b), a // b, -1)

    assert not f.compile().outputs[0].type.hidable
    assert f.compile().evaluate(a=9, b=[0, 2])["result"].tolist() == [-1, 4]


def test_categories_text_and_bytes():
    @hg.function
    def f(colour: COLOUR, other: hg.Category(["blue", "red"]), name: hg.Text(4), tag: hg.Bytes(2)):
        return {
            "same": colour == other,
            "price": hg.lookup({"blue": 0.1, "red": 2, "green": 3}, colour),
            "either": hg.where(colour == "red", "none", other),
            "early": name < "bob",
            "name": hg.where(hg.isin(colour, ["red", "blue"]), name, "nobody"),
            "tag": hg.to_bytes(hg.byte_values(tag)[::-1] ^ 1),
        }

    circuit = f.compile()
    assert circuit.evaluate(colour="blue", other="blue", name="bo", tag="0aff") == {
        "same": True,
        "price": Decimal("0.1"),
        "either": "blue",
        "early": True,
        "name": "bo",
        "tag": b"\xfe\x0b",
    }
    results = circuit.evaluate(colour="green", other="red", name="c", tag="0000")
    assert list(results.values()) == [False, 3, "red", False, "nobody", b"\x01\x01"]


def test_values_columns_and_frames_broadcast():
    @hg.function
    def f(a: Annotated[hg.Secret, hg.UInt(8)], b: hg.Fixed(0, 1, places=2)):
        return a * b

    circuit = f.compile()
    assert circuit.evaluate(a=3, b=0.1) == {"result": Decimal("0.3")}
    assert circuit.evaluate(a=np.array([2, 4]), b="0.5")["result"].tolist() == [1, 2]
    assert circuit.evaluate(pd.DataFrame({"A": [2]}), b=1)["result"].tolist() == [2]
    assert circuit.evaluate(a=[], b=1)["result"].tolist() == []


def test_a_declared_output_type_hides_the_range(source):
    cheap, dear = (
        load_circuit(source(f"return typed(x * {rate}, Fixed(0, 100, 2))")) for rate in (0.5, 7)
    )
    assert cheap.outputs == dear.outputs
    assert dear.evaluate(x=9, colour="red") == {"result": 63}


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("return 1 if x > 3 else 0", r"where\(condition, a, b\)"),
        ("return max(x, 3)", "maximum"),
        ("return [1, 2, 3][x]", r"lookup\(table, i\)"),
        ("return np.arange(10)[x]", r"lookup\(table, i\)"),
        ("return {1: 2}[x]", r"lookup\(table, key\)"),
        ("return colour == 'rde'", "'rde' is not one of red, green"),
        ("return colour + 1", "needs a number"),
        ("return colour < 'red'", "no order"),
        ("return where(x, colour, 1)", "do not mix"),
        ("return lookup({'red': 1}, colour)", "disagree about 'green'"),
        ("return x / 2 & 1", "needs an integer"),
        ("return x // 0", "division by zero"),
        ("return np.sin(x)", "numpy.sin has no circuit"),
        ("return typed(x, Range(0, 8))", "wrap, clip or round"),
        ("return total(x)", "only @statistics"),
        ("return 1 << (1 << x * 9)", "bits wide"),
        ("return (x << 9000 | 2**9000 // 3 * x) ** 2", "would have about [0-9]+ gates"),
        ("return y", "NameError"),
        ("return str(x) == '3'", "cannot become a string"),
        ("return f'{x}'", "cannot become a string"),
        ("return float(x)", "cannot become a float"),
        ("return typed(x / 4, UInt(8))", r"round\(x, 0\)"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(source, body, advice):
    with pytest.raises(HushgateError, match=f"(?s)source.py:5: return .*{advice}"):
        load_circuit(source(body))


@pytest.mark.parametrize(
    ("body", "parameters", "advice"),
    [
        ("return x / 3", "x: UInt(8)", r"round\(x, places\)"),
        ("return x, x", "x: UInt(8)", "name several"),
        ("pass", "x: UInt(8)", "return one value"),
        ("return x", "x: int", "x needs a type"),
        ("return x", "x: Range(5, 1)", "cannot end below"),
        ("return x +", "x: Bool", "SyntaxError"),
    ],
)
def test_a_bad_declaration_or_result_is_explained(source, body, parameters, advice):
    with pytest.raises(HushgateError, match=f"(?s)source.py.*{advice}"):
        load_circuit(source(body, parameters))


def test_a_secret_cannot_outlive_its_compilation():
    kept = []

    @hg.function
    def f(x: hg.UInt(4)):
        kept.append(x * x)
        return kept[0] + 1

    f.compile()
    with pytest.raises(HushgateError, match="kept from another"):
        f.compile()


def test_a_circuit_file_is_called_from_the_folder_of_the_source(source, tmp_path):
    (tmp_path / "half.txt").write_text("2 4\n2 1 1\n2 1 1\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n")
    call = "return subcircuit('half.txt')"
    circuit = load_circuit(source(f"{call}(x % 2, in1=hide(x > 2, when=x == 9))"))
    results = circuit.evaluate(x=[1, 3, 9], colour="red")
    assert [column.tolist() for column in results.values()] == [[1, 0, None], [0, 1, None]]
    with pytest.raises(HushgateError, match="in0 takes an integer from 0 to 1"):
        load_circuit(source(f"{call}(x, 1)"))


def test_one_of_several_functions_is_chosen_by_name(source):
    path = source("return x\n@function\ndef g(y: Bool):\n    return ~y")
    assert load_circuit(f"{path}:g").evaluate(y=True) == {"result": False}
    with pytest.raises(HushgateError, match=r"choose one of .*source.py:f, .*source.py:g"):
        load_circuit(path)


def test_another_process_in_another_folder_gets_the_same_hashes(tmp_path):
    script = (
        "from hushgate.authoring.sources import *\n"
        "for name in ('aes', 'auction', 'insurance'): print(load_circuit(f'{name}.py').hash)\n"
        "print(*(part.hash for part in load_statistics('hospitals.py').compile(99).circuits))"
    )
    printed = []
    for seed in ("1", "2"):
        (tmp_path / seed).mkdir()
        for path in LIBRARY.glob("*/*.py"):
            (tmp_path / seed / path.name).write_text(f"# {seed}\n" * int(seed) + path.read_text())
        settings = {"cwd": tmp_path / seed, "env": os.environ | {"PYTHONHASHSEED": seed}}
        printed.append(subprocess.check_output([sys.executable, "-c", script], **settings).split())
    assert printed[0] == printed[1] != []
    assert len(set(printed[0])) == 5


def test_the_manuals_examples_work(tmp_path):
    manual = (LIBRARY.parent.parent / "docs/guide/authoring.md").read_text()
    loan, pay = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "loan.py").write_text(loan)
    (tmp_path / "pay.py").write_text(pay)
    results = load_circuit(tmp_path / "loan.py").evaluate(income=60000, debt=150000, limit=3.5)
    assert results == {"approved": True, "rate": 4.75}
    staff = [{"salary": [10, 20, 30, 40, 50], "role": "nurse"}, {"salary": 99, "role": "surgeon"}]
    results = load_statistics(tmp_path / "pay.py").evaluate(staff)
    assert results["mean_salary"].tolist() == [30, None, None]
