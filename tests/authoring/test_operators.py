"""Every operator against Python's own integers and fractions, at the ends of each range."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hushgate import authoring as hg
from hushgate.ports.types import Number
from hypothesis import given, settings
from hypothesis import strategies as st

EDGES = [sign * (2**n + step) for n in (3, 8, 31, 64) for step in (-1, 0, 1) for sign in (1, -1)]
ENDS = st.integers(-9, 9) | st.sampled_from(EDGES) | st.integers(-(10**6), 10**6)
examples = settings(max_examples=40, deadline=None)


def numbers(ends=ENDS, places=(0, 0, 1, 2)):
    return st.builds(
        lambda a, b, digits: Number(min(a, b), max(a, b), digits),
        ends,
        ends,
        st.sampled_from(places),
    )


INTEGERS = numbers(places=[0])


def samples(kind):
    low, high = kind.low, kind.high
    units = {low, low + 1, (low + high) // 2, (2 * low + high) // 3, high - 1, high, -1, 0, 1, 5}
    return [Fraction(n, 10**kind.places) for n in sorted(units) if low <= n <= high]


def compiled(formula, *kinds):
    x, y, z = (*kinds, hg.Bool, hg.Bool)[:3]

    def body(a: x, b: y, c: z):
        return formula(*(a, b, c)[: len(kinds)])

    return hg.function(body).compile()


def exactly(value):
    if isinstance(value, list):
        return [exactly(entry) for entry in value]
    return None if value is None else Fraction(value)


def agree(formula, *kinds, oracle=None, rows=None):
    """Where Python raises, the circuit's result must be hidden."""
    rows = rows or list(itertools.product(*map(samples, kinds)))
    expected = []
    for row in rows:
        plain = [
            int(v) if not k.places and not k.shape else v for v, k in zip(row, kinds, strict=True)
        ]
        try:
            expected.append(exactly((oracle or formula)(*plain)))
        except (ZeroDivisionError, IndexError, KeyError, ValueError):
            expected.append(None)
    try:
        circuit = compiled(formula, *kinds)
    except hg.AuthoringError:
        assert set(map(str, expected)) == {"None"}
        return
    columns = dict(zip("abc", map(list, zip(*rows, strict=True)), strict=False))
    assert exactly(circuit.evaluate(**{"b": 0, "c": 0} | columns)["result"].tolist()) == expected
    declared = circuit.outputs[0].type
    if isinstance(declared, Number):
        for value in np.ravel([value for value in expected if value is not None]):
            assert declared.low <= value * 10**declared.places <= declared.high


def over(a, b):
    return a / b if isinstance(a, hg.Secret) or isinstance(b, hg.Secret) else Fraction(a) / b


BINARY = {
    name: getattr(operator, name)
    for name in ("add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne")
} | {
    "round of quotient": lambda a, b: round(over(a, b)),
    "quotient to 2 places": lambda a, b: round(over(a, b), 2),
    "floor of quotient": lambda a, b: math.floor(over(a, b)),
    "ceiling of quotient": lambda a, b: math.ceil(over(a, b)),
}
UNARY = {
    "negative": operator.neg,
    "absolute": abs,
    "floor": math.floor,
    "ceiling": math.ceil,
    "round": round,
    "round to a place": lambda a: round(a, 1),
    "round to tens": lambda a: round(a, -1),
    "square": lambda a: a * a,
    "cube": lambda a: a**3,
    "power of zero": lambda a: a**0,
    "eighth": lambda a: over(a, 8),
    "less itself": lambda a: a - a,
}


@pytest.mark.parametrize("formula", BINARY.values(), ids=BINARY)
@examples
@given(numbers(), numbers())
def test_two_secrets(formula, x, y):
    agree(formula, x, y)


@pytest.mark.parametrize("formula", BINARY.values(), ids=BINARY)
@examples
@given(numbers(), ENDS, st.sampled_from([1, 1, 10]))
def test_a_secret_and_a_constant(formula, x, units, scale):
    constant = Fraction(units, scale)
    agree(lambda a: formula(a, constant), x)
    agree(lambda a: formula(constant, a), x)


@pytest.mark.parametrize("formula", BINARY.values(), ids=BINARY)
def test_every_pair_of_small_values(formula):
    rows = list(itertools.product(range(-17, 20), range(-9, 12)))
    agree(formula, hg.Range(-17, 19), hg.Range(-9, 11), rows=rows)


@pytest.mark.parametrize("formula", UNARY.values(), ids=UNARY)
@examples
@given(numbers())
def test_one_secret(formula, x):
    agree(formula, x)


@pytest.mark.parametrize("formula", BINARY.values(), ids=BINARY)
@settings(examples, max_examples=15)
@given(*[numbers(st.integers(-40, 40))] * 3)
def test_quotients_stay_exact(formula, x, y, z):
    agree(lambda a, b, c: round(formula(over(a, b), over(c, 3)) * 1, 3), x, y, z)


@examples
@given(INTEGERS, INTEGERS)
def test_bitwise(x, y):
    for formula in (operator.and_, operator.or_, operator.xor, lambda a, b: ~a & b):
        agree(formula, x, y)
    agree(operator.invert, x)


@examples
@given(INTEGERS, numbers(st.integers(-2, 70), [0]))
def test_shifts(x, y):
    for formula in (operator.lshift, operator.rshift):
        agree(formula, x, y)
        agree(lambda a, formula=formula: formula(a, abs(y.high)), x)


@examples
@given(INTEGERS, st.integers(1, 70))
def test_wrapping_and_bits(x, bits):
    size, half = 2**bits, 2 ** (bits - 1)
    agree(lambda a: hg.wrap(a, hg.UInt(bits)), x, oracle=lambda a: a % size)
    agree(lambda a: hg.wrap(a, hg.Int(bits)), x, oracle=lambda a: (a + half) % size - half)
    agree(lambda a: hg.from_bits(hg.to_bits(a, bits)), x, oracle=lambda a: a % size)
    agree(
        lambda a: hg.rotate_right(a % size, 1, bits),
        x,
        oracle=lambda a: a % size // 2 + a % 2 * half,
    )


@examples
@given(st.lists(st.integers(0, 2**70), min_size=1, max_size=40))
def test_xor_map(images):
    def oracle(a):
        *_, parity = itertools.accumulate(
            (image * (a >> bit & 1) for bit, image in enumerate(images)), operator.xor
        )
        return parity

    agree(lambda a: hg.xor_map(a, images), hg.UInt(len(images)), oracle=oracle)


@examples
@given(numbers(), numbers(), numbers())
def test_choices(x, y, z):
    agree(hg.minimum, x, y, oracle=min)
    agree(hg.maximum, x, y, oracle=max)
    agree(hg.where, x, y, z, oracle=lambda a, b, c: b if a else c)
    agree(hg.clip, x, y, z, oracle=lambda a, b, c: min(max(a, b), c))


@examples
@given(numbers(st.integers(-9, 9), [0]), st.lists(ENDS, min_size=1, max_size=7))
def test_lookup(x, table):
    rows = [(index,) for index in range(x.low, x.high + 1)]
    agree(lambda a: hg.lookup(table, a), x, oracle=table.__getitem__, rows=rows)
    entries = {2 * index: value for index, value in enumerate(table)}
    agree(lambda a: hg.lookup(entries, a), x, oracle=entries.__getitem__, rows=rows)


@settings(examples, max_examples=150)
@given(st.lists(st.sampled_from(sorted(BINARY)), min_size=3, max_size=3), numbers(), numbers())
def test_ranges_stay_true_through_a_chain_of_operators(names, x, y):
    first, second, third = (BINARY[name] for name in names)
    agree(lambda a, b: third(abs(second(first(a, b), -a)) - 3, b), x, y)


ON_ARRAYS = {
    "sum": (hg.sum, sum),
    "mean": (lambda a: round(np.mean(a), 2), lambda a: round(sum(a) / len(a), 2)),
    "min": (np.min, min),
    "max": (np.max, max),
    "any": (np.any, any),
    "all": (np.all, all),
    "argmin": (hg.argmin, lambda a: a.index(min(a))),
    "argmax": (hg.argmax, lambda a: a.index(max(a))),
    "sort": (hg.sort, sorted),
    "argsort": (hg.argsort, lambda a: sorted(range(len(a)), key=a.__getitem__)),
    "dot": (lambda a: hg.dot(a, a[::-1]), lambda a: sum(map(operator.mul, a, a[::-1]))),
    "isin": (lambda a: hg.isin(a, [0, 1]), lambda a: [value in (0, 1) for value in a]),
    "secret index": (lambda a: a[a[0] // 1 % len(a)], lambda a: a[a[0] // 1 % len(a)]),
}


@pytest.mark.parametrize(("formula", "oracle"), ON_ARRAYS.values(), ids=ON_ARRAYS)
@settings(examples, max_examples=20)
@given(numbers(), st.integers(1, 9), st.randoms(use_true_random=True))
def test_arrays(formula, oracle, x, length, random):
    ends = [[value] * length for value in samples(x)]
    rows = [(row,) for row in ends + [random.choices(samples(x), k=length) for _ in range(20)]]
    agree(formula, x[length], oracle=oracle, rows=rows)


@pytest.mark.parametrize("length", range(1, 14))
def test_the_sorting_network_sorts_every_pattern_of_bits(length):
    patterns = np.array(list(itertools.product((0, 1), repeat=length)))
    result = compiled(hg.sort, hg.UInt(1)[length]).evaluate(a=patterns, b=0, c=0)["result"]
    assert np.array_equal(result, np.sort(patterns))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a @ b,
        lambda a, b: np.arange(6).reshape(3, 2) @ a - b[:, :1] * np.int64(3),
        lambda a, b: np.where(a > b.T[:2], a, -1).sum(axis=0),
        lambda a, b: np.sort(np.concatenate([a, b.T]), axis=0)[1:, ::2],
        lambda a, b: np.stack([np.roll(a[0], 1), np.flip(a[1]), b.argmax(axis=1)], axis=1),
        lambda a, b: np.clip(np.abs(a), 1, 5).max(axis=1) + np.dot(a, b[:, 0]),
        lambda a, b: b[np.argsort(a[0], **({} if isinstance(a, hg.Secret) else {"stable": True}))],
        lambda a, b: np.logical_or(np.logical_and(a, b.T[:2]), np.logical_not(np.square(a) - 4)),
    ],
    ids=range(8),
)
def test_shapes_and_broadcasting_follow_numpy(formula):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-8, 8, (50, 2, 3)), rng.integers(-8, 8, (50, 3, 4))
    result = compiled(formula, hg.Int(4)[2, 3], hg.Int(4)[3, 4]).evaluate(a=a, b=b, c=0)["result"]
    assert np.array_equal(result, list(map(formula, a, b)))
