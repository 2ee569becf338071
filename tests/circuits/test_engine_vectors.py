"""The public known answers, through every reader and on every engine path."""

import json

import pytest
from hushgate import _native

DIALECTS = {"shdl": "shdl-fairplay", "shdl_uc": "shdl-uc"}


def pack(ports, rows):
    """Packs rows that are strings of all wires into one buffer for each port."""
    buffers, start = [], 0
    for _, bits, _ in ports:
        values = (int(row[start : start + bits][::-1], 2) for row in rows)
        buffers.append(b"".join(value.to_bytes((bits + 7) // 8, "little") for value in values))
        start += bits
    assert all(len(row) == start for row in rows)
    return buffers


@pytest.fixture(scope="module")
def circuits(shared):
    """Each file's name, logic, input rows and output rows."""
    folder = shared / "circuits"
    found = []
    for entry in json.loads((folder / "vectors.json").read_text())["circuits"]:
        path = folder / entry["file"]
        programming = folder / entry["programming"] if "programming" in entry else None
        logic = _native.Logic.read(path, DIALECTS.get(entry["format"]), programming)
        inputs = ["".join(case["inputs"]) for case in entry["cases"]]
        outputs = ["".join(case["outputs"]) for case in entry["cases"]]
        found.append((entry["file"], logic, inputs, outputs))
    assert sum(len(inputs) for _, _, inputs, _ in found) == 596
    return found


def answers_match(program, inputs, outputs, path=None):
    found = program.evaluate(pack(program.inputs, inputs), len(inputs), path)
    return found == pack(program.outputs, outputs)


@pytest.mark.parametrize("path", _native.ENGINE_PATHS)
def test_every_case_alone_and_in_a_batch(circuits, path):
    for name, logic, inputs, outputs in circuits:
        program = logic.compile()
        assert answers_match(program, inputs * 70, outputs * 70, path), name
        for row, answer in zip(inputs, outputs, strict=True):
            assert answers_match(program, [row], [answer], path), name


def test_every_case_after_writing_bristol_fashion(circuits, tmp_path):
    for name, logic, inputs, outputs in circuits:
        (tmp_path / "copy").write_text(logic.to_bristol())
        assert answers_match(_native.Logic.read(tmp_path / "copy").compile(), inputs, outputs), name


def test_every_case_after_reading_the_netlist_back(circuits, tmp_path):
    for name, logic, inputs, outputs in circuits:
        (tmp_path / "copy").write_bytes(logic.compile().netlist)
        assert answers_match(_native.Logic.read(tmp_path / "copy").compile(), inputs, outputs), name
