"""The one rounding, against Python's on every small fraction."""

import itertools
import math
from fractions import Fraction

import pytest
from hushgate.authoring import Int
from hushgate.authoring.definition import cut
from hushgate.authoring.wiring import Terminal
from hushgate.gates import fractions
from hushgate.gates.fractions import Ratio
from hushgate.gates.trace import builder, tracing
from hushgate.gates.words import Word
from hushgate.ports import Port

MODELS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "even": round,
    "away": lambda it: math.trunc(it + Fraction(1 if it > 0 else -1, 2)),
}


@pytest.mark.parametrize("rounding", MODELS)
def test_each_fraction_rounds_as_in_python_and_stays_in_the_stated_range(rounding):
    ranges = itertools.product([(-40, 31), (0, 63), (-40, -3)], [(1, 9), (4, 4), (6, 6)])
    scalings = [(1, 1), (3, 10), (1, Fraction(1, 10))]
    for ends, (unit, scale), limits in itertools.product(
        ranges, scalings, [None, (Fraction(-7, 2), Fraction(5, 2))]
    ):
        with tracing(""):
            ports = [Terminal(Port.typed(it, Int(8)), builder().inputs(8)) for it in "ab"]
            given = (
                Word(it.wires, -128, 127).within(*own) for it, own in zip(ports, ends, strict=True)
            )
            word = fractions.rounded(Ratio(*given, unit=unit), rounding, scale, limits)
            circuit = cut(ports, [Terminal(Port.typed("c", Int(16)), word.resized(16))], "")
        pairs = itertools.product(*(range(low, high + 1) for low, high in ends))
        values = {it: Fraction(it[0], it[1] * unit) for it in pairs}
        values = {
            key: it for key, it in values.items() if not limits or limits[0] <= it <= limits[1]
        }
        a, b = map(list, zip(*values, strict=True))
        expected = [MODELS[rounding](it * scale) for it in values.values()]
        assert circuit.evaluate(a=a, b=b)["c"].tolist() == expected
        assert word.low <= min(expected) and max(expected) <= word.high
