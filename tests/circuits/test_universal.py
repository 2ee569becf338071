"""Functions run through universal circuits, from Python and from the command line."""

import json
import random
import subprocess
import sys

import pytest
from hushgate._native import Logic
from hushgate.circuits import universal
from hushgate.circuits.circuit import Circuit
from hushgate.errors import HushgateError

# The majority of three bits. Its first input is used three times, so it needs a copy.
MAJORITY = "4 7\n1 3\n1 1\n2 1 0 1 3 XOR\n2 1 0 2 4 XOR\n2 1 3 4 5 AND\n2 1 5 0 6 XOR\n"
PARITY = "2 5\n1 3\n1 1\n2 1 0 1 3 XOR\n2 1 3 2 4 XOR\n"


def compile_universal(folder, name, text, gates):
    (folder / f"{name}.txt").write_text(text)
    arguments = [f"{name}.txt", "--gates", str(gates), "-o", name, "--json"]
    command = [sys.executable, "-m", "hushgate", "circuit", "universal", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_writes_one_topology_and_a_secret_programming(tmp_path):
    answers = {"majority": (MAJORITY, "00010111"), "parity": (PARITY, "01101001")}
    topologies = set()
    for name, (text, truth_table) in answers.items():
        facts = json.loads(compile_universal(tmp_path, name, text, 12).stdout)
        public, secret = tmp_path / name / "circ.txt", tmp_path / name / "prog.txt"
        kinds = [line[0] for line in public.read_text().splitlines()]
        assert facts["switches"] == kinds.count("X") + kinds.count("Y")
        assert secret.stat().st_mode & 0o077 == 0
        copy = Circuit(Logic.read(public, programming=secret))
        assert "".join(copy.evaluate_bits(f"{row:03b}") for row in range(8)) == truth_table
        topologies.add(public.read_text())
    assert len(topologies) == 1


def test_too_small_a_class_is_refused_naming_the_class_needed(tmp_path):
    result = compile_universal(tmp_path, "majority", MAJORITY, 4)
    assert result.returncode == 1
    assert "needs 3 input bits, 5 gates and 1 output bits" in result.stderr
    assert not (tmp_path / "majority").exists()


def test_a_programming_of_the_wrong_length_is_refused():
    circuit = universal.SizeClass(3, 1, 12).circuit([("x", 3, "")], [("y", 1, "")])
    with pytest.raises(HushgateError, match='"programming" has 2 bytes'):
        circuit.evaluate([b"\0", b"\0\0"], 1)


def test_the_small_public_circuits_give_the_same_outputs(shared):
    folder, draw, checked = shared / "circuits", random.Random(0), 0
    for entry in json.loads((folder / "vectors.json").read_text())["circuits"]:
        path = folder / entry["file"]
        if path.stat().st_size > 200_000 or entry["format"] == "uc":
            continue
        dialect = {"shdl": "shdl-fairplay", "shdl_uc": "shdl-uc"}.get(entry["format"])
        function = Circuit(Logic.read(path, dialect))
        size = universal.size_class(function)
        private = universal.universal_circuit(function.inputs, function.outputs, size.gates)
        rows = [draw.randbytes(300 * ((port.bits + 7) // 8)) for port in function.inputs]
        found = private.program.evaluate([*rows, universal.programming(function, size)], 300)
        assert found == function.program.evaluate(rows, 300), entry["file"]
        checked += 1
    assert checked > 40
