"""The engine through its Python bridge."""

import subprocess
import sys

import pytest
from hushgate._native import ENGINE_PATHS, Logic
from hushgate.errors import HushgateError

# Bit 0 of the output is a XOR b, and bit 1 is a AND b.
HALF_ADDER = "2 4\n2 1 1\n1 2\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n"

WITHOUT_EXECUTABLE_MEMORY = """
import ctypes, sys
from hushgate._native import Logic
PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0))):
    sys.exit()
program = Logic.read(sys.argv[1]).compile()
print(program.code_bytes, *program.evaluate([bytes([0, 1]), bytes([1])], 2)[0])
"""


@pytest.fixture
def half_adder(tmp_path):
    (tmp_path / "adder").write_text(HALF_ADDER)
    return tmp_path / "adder"


def test_the_interpreter_takes_over_where_executable_memory_is_refused(half_adder):
    assert (Logic.read(half_adder).compile().code_bytes > 0) == ("generated" in ENGINE_PATHS)
    command = [sys.executable, "-c", WITHOUT_EXECUTABLE_MEMORY, half_adder]
    printed = subprocess.check_output(command, text=True)
    if not printed:
        pytest.skip("this kernel cannot refuse executable memory")
    assert printed.split() == ["0", "1", "2"]


def test_unused_high_bits_are_ignored_and_one_row_is_broadcast(half_adder):
    program = Logic.read(half_adder).compile()
    assert program.evaluate([b"\xfe\xff\x00", b"\xff"], 3) == [b"\x01\x02\x01"]


def test_rewiring_moves_wires_and_keeps_every_input(half_adder):
    logic = Logic.read(half_adder)
    program = logic.rewire([("both", "", [1, 0])], [("carry_first", "", [1, 0])]).compile()
    assert program.evaluate([bytes([0, 1, 2, 3])], 4) == [bytes([0, 2, 2, 1])]
    for wires, cause in (([0], "wire 1 is in 0"), ([0, 0, 1], "in 2 ports"), ([2], "there are 2")):
        with pytest.raises(HushgateError, match=cause):
            logic.rewire([("x", "", wires)], [])


def test_bad_arguments_name_their_cause(half_adder):
    program = Logic.read(half_adder).compile()
    with pytest.raises(HushgateError, match="2 inputs, and 1 were given"):
        program.evaluate([b"\0"], 1)
    with pytest.raises(HushgateError, match="neither one row nor 3"):
        program.evaluate([b"\0\0", b"\0"], 3)
    with pytest.raises(HushgateError, match="unknown engine path"):
        program.evaluate([b"\0", b"\0"], 1, "quantum")
    with pytest.raises(HushgateError, match="not enough memory"):
        program.evaluate([b"\0", b"\0"], 2**62)
