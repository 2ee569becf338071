import tomllib

import pytest
from hushgate.deployment.reshaping import CircuitSettings
from hushgate.errors import HushgateError

# Copies four wires.
COPY = "4 8\n1 4\n1 4\n\n" + "".join(f"1 1 {wire} {wire + 4} EQW\n" for wire in range(4))


@pytest.fixture
def load(tmp_path):
    (tmp_path / "copy.txt").write_text(COPY)
    return lambda text: CircuitSettings(circuit="copy.txt", **tomllib.loads(text)).load(tmp_path)


def test_ports_are_renamed_split_signed_and_reversed(load):
    circuit = load("""
        ports.in0 = [{ name = "low", bits = 1 }, { name = "high", bits = 3, reversed = true }]
        ports.out0 = { name = "word", signed = true }
        known_answers = [{ inputs = { low = 1, high = "0b001" }, outputs = { word = -7 } }]
    """)
    assert circuit.evaluate(low=0, high=[4, 2, 1])["word"].tolist() == [2, 4, -8]
    assert load('ports.in0 = "x"').evaluate(x=6) == {"out0": 6}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('ports.in1 = "x"', "no port in1; it has in0, out0"),
        ('ports.in0 = [{ name = "x", bits = 3 }]', "has 4 wires, but its parts have 3"),
        ("ports.in0 = [{ bits = 2 }, { bits = 2 }]", "needs a name"),
        ('ports.in0 = [{ name = "x", bits = 2 }, { name = "x", bits = 2 }]', "occurs twice"),
        (
            "known_answers = [{ inputs = { in0 = 1 }, outputs = { out0 = 8 } }]",
            "known answer 1: expected out0 = 8, but the circuit gives out0 = 1",
        ),
        ("known_answers = [{ inputs = { in0 = 1 }, outputs = {} }]", "one or more of out0"),
        ("known_answers = [{ inputs = {}, outputs = { out0 = 0 } }]", "no value .* for in0"),
    ],
)
def test_a_mistake_is_named(load, text, cause):
    with pytest.raises(HushgateError, match=cause):
        load(text)


def test_old_bristol_aes_gives_the_published_answer_once_reversed(shared):
    settings = tomllib.loads("""
        circuit = "circuits/bristol_old/AES-non-expanded.txt"
        ports.in0 = { name = "block", reversed = true }
        ports.in1 = { name = "key", reversed = true }
        ports.out0 = { name = "ciphertext", reversed = true }
    """)
    circuit = CircuitSettings(**settings).load(shared)
    results = circuit.evaluate(
        key=0x000102030405060708090A0B0C0D0E0F, block=0x00112233445566778899AABBCCDDEEFF
    )
    assert results == {"ciphertext": 0x69C4E0D86A7B0430D8CDB78070B4C55A}
