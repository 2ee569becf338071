from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hushgate.errors import HushgateError
from hushgate.ports import Port, display
from hushgate.ports.types import Boolean, Bytes, Category, Number, Text, integer_type
from hypothesis import given
from hypothesis import strategies as st

PRICE = Number(-5000, 99999, 2)
WARD = Category(["Heart", "Lung", "Bone"])
KINDS = [
    Boolean(),
    Boolean()[11],
    Number(3, 3),
    Number(-3, 9)[2, 3],
    PRICE,
    Number(0, 10**30, 20),
    Number(-3, 9, hidable=True)[3],
    integer_type(64, signed=False),
    integer_type(64, signed=True),
    integer_type(131, signed=True)[2],
    WARD,
    WARD[5],
    Bytes(3),
    Bytes(2)[2],
    Text(6)[3],
]


def port(kind):
    return Port.typed("x", kind)


def wires(kind, value):
    return int.from_bytes(port(kind).encode(value).tobytes(), "little")


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: port(kind).describe())
@pytest.mark.parametrize("rows", [0, 1, 37])
def test_made_up_values_survive_packing_and_display(kind, rows):
    typed = port(kind)
    values = typed.random(np.random.default_rng(1), rows)
    packed = typed.encode(values)
    assert packed.shape == (rows, (kind.bits + 7) // 8)
    assert typed.decode(packed).tolist() == values.tolist()
    assert np.array_equal(typed.encode(display.portable(typed, values)), packed)


@given(st.integers(1, 130), st.booleans(), st.data())
def test_wire_i_is_bit_i_however_the_integer_is_given(bits, signed, data):
    kind = integer_type(bits, signed=signed)
    value = data.draw(st.sampled_from([kind.low, kind.high]) | st.integers(kind.low, kind.high))
    for spelling in (value, str(value), hex(value), bin(value), np.array(value), [value]):
        assert wires(kind, spelling) == value % 2**bits
    for outside in (kind.low - 1, kind.high + 1):
        for spelling in (outside, hex(outside), np.array([outside])):
            with pytest.raises(HushgateError, match="out of range"):
                port(kind).encode(spelling)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Number(0, 7)[3], "1, 2 7", 0b111_010_001),
        (Number(0, 7)[2, 2], "[[1, 0], [0, 1]]", 0b001_000_000_001),
        (Number(0, 7, hidable=True)[2], [None, 5], 0b1101_0000),
        (PRICE, "12.3", 1230),
        (PRICE, 0.1 + 0.2, 30),
        (PRICE, np.float32(19.99), 1999),
        (PRICE, np.array([7]), 700),
        (PRICE, Decimal("1E+2"), 10000),
        (PRICE, Fraction(1, 4), 25),
        (WARD, " bone", 2),
        (Boolean(), "Yes", 1),
        (Bytes(2), "0x01ff", 0xFF01),
        (Bytes(2), np.array([[1, 0]], np.uint8), 1),
        (Bytes(2), np.array([b"\x01\x00"]), 1),
        (Text(3), "e\u0301", 0xA9C3),
        (Text(1)[3], "a\nb", 0x006261),
    ],
)
def test_layout(kind, value, expected):
    assert wires(kind, value) == expected


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        (PRICE, [1, "77.777"], "x, row 2: .* more decimal places"),
        (PRICE, np.array([1, 77.777]), "x, row 2: .* more decimal places"),
        (PRICE, np.array([2**62 + 777]), "out of range"),
        (PRICE, pd.Series([1, None, 777], dtype="Int64"), "row 2: the value is missing"),
        (PRICE, np.array([777, np.nan]), "row 2: the value is missing"),
        (PRICE, np.ma.array([1, 777], mask=[0, 1]), "row 2: the value is missing"),
        (PRICE, "777 euros", "^x: expected a number"),
        (PRICE[2], [[1, 2], [3, 7777]], r"x\[1\], row 2: .*out of range"),
        (PRICE[2], "777", "expected 2 values.*got 1"),
        (integer_type(64, signed=False), 7.77777e17, "lost digits"),
        (integer_type(64, signed=False), "7.77E+17", "dropped digits"),
        (integer_type(64, signed=False), np.array([777], "M8[ns]"), "not a date"),
        (WARD, "777", "one of Heart, Lung, Bone"),
        (Boolean(), 777, "true/false"),
        (Bytes(2), "777", "4 hexadecimal digits"),
        (Text(2), "777", "up to 2 bytes"),
    ],
)
def test_a_refusal_gives_place_and_cause_but_not_the_value(kind, value, message):
    with pytest.raises(HushgateError, match=message) as refusal:
        port(kind).encode(value)
    assert "77" not in str(refusal.value)


@given(st.integers(0, 16), st.lists(st.integers(-(10**17), 10**17), min_size=1, max_size=4))
def test_a_column_of_decimal_text_is_exact(places, units):
    typed = port(Number(-(10**17), 10**17, places))
    decimals = [Decimal(number).scaleb(-places) for number in units]
    assert typed.decode(typed.encode([f"{value:f}" for value in decimals])).tolist() == decimals


def test_one_value_is_told_from_a_column():
    assert not port(PRICE).is_column("1.5")
    assert port(PRICE).is_column([1.5])
    assert not port(PRICE[2]).is_column([1, 2])
    assert port(PRICE[2]).is_column(pd.Series([[1, 2], [3, 4]]))


@pytest.mark.parametrize(
    "kind",
    [
        '{"high":511,"low":0,"type":"number"}',
        '{"high":255, "low":0,"type":"number"}',
        '{"high":255,"low":0.0,"type":"number"}',
        '{"high":255,"low":0,"places":999999999,"type":"number"}',
        '{"high":255,"low":0,"shape":[-1,-1],"type":"number"}',
        '{"labels":["a","\\u001b[2J"],"shape":[8],"type":"category"}',
        '{"length":1,"more":1,"type":"bytes"}',
        '{"type":"float"}',
        "[" * 5000,
        "8",
    ],
    ids=range(10),
)
def test_a_type_from_a_provider_is_checked(kind):
    with pytest.raises(HushgateError, match="port 'x'"):
        Port("x", 8, kind)


def test_text_from_another_party_cannot_drive_the_terminal():
    assert display.lines(port(Text(8)), np.array(["\x1b[2J"], object)) == ['x = "\\u001b[2J"']
