"""Python's operators on exact fractions. Nothing is rounded until the author asks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

from hushgate.gates import fractions, words
from hushgate.gates.fractions import Limits, Ratio, Rounding
from hushgate.gates.trace import TRUE, AuthoringError, all_of, any_of, builder
from hushgate.gates.words import ONE, Word

MOST_EXPONENTS = 1024


@dataclass(slots=True)
class Exact(Ratio):
    """An integer or a decimal has a constant `bottom`. The `unit` is always 1."""

    shown: int = TRUE
    """The wire that is 0 where the value is hidden, or where Python would have raised."""
    limits: Limits | None = None

    def integer(self, purpose: str) -> Word:
        if self.bottom.high != 1:
            raise AuthoringError(f"{purpose} needs an integer; use round(x) or x // 1 first")
        return self.top


def constant(number: Fraction | int) -> Exact:
    return Exact(words.constant(number.numerator), words.constant(number.denominator))


def truth(wire: int, *sources: Exact) -> Exact:
    return derived(words.from_wires([wire]), ONE, *sources)


def derived(top: Word, bottom: Word, *sources: Exact) -> Exact:
    """A value that is hidden whenever one of its sources is."""
    return Exact(top, bottom, all_of([source.shown for source in sources]))


def _of(value: Ratio, *sources: Exact) -> Exact:
    return derived(value.top, value.bottom, *sources)


def hidden_if(wire: int, a: Exact) -> Exact:
    return replace(a, shown=all_of([a.shown, wire ^ 1]))


def nonzero(a: Exact) -> int:
    is_bit = len(a.top.wires) == 1
    return a.top.wires[0] if is_bit else words.equal(a.top, words.ZERO) ^ 1


def dot(pairs: Sequence[tuple[Exact, Exact]]) -> Exact:
    sources = [value for pair in pairs for value in pair]
    if not all(value.bottom.is_constant for value in sources):
        return reduce(add, (multiply(a, b) for a, b in pairs))
    unit = math.lcm(*(a.bottom.low * b.bottom.low for a, b in pairs))
    terms = []
    for a, b in pairs:
        a, b = (b, a) if a.top.is_constant else (a, b)
        factor = words.constant(unit // (a.bottom.low * b.bottom.low))
        terms.append((a.top, words.multiply(b.top, factor)))
    return derived(words.dot(terms), words.constant(unit), *sources)


def total(values: Sequence[Exact]) -> Exact:
    return dot([(value, Exact(ONE)) for value in values])


def add(a: Exact, b: Exact) -> Exact:
    return _of(fractions.add(a, b), a, b)


def subtract(a: Exact, b: Exact) -> Exact:
    return _of(fractions.add(a, b, -1), a, b)


def multiply(a: Exact, b: Exact) -> Exact:
    return _of(fractions.multiply(a, b), a, b)


def divide(a: Exact, b: Exact) -> Exact:
    return _over(b, _of(fractions.divide(a, b), a))


def floor_divide(a: Exact, b: Exact) -> Exact:
    return _over(b, derived(_divmod(a, b)[0], ONE, a))


def modulo(a: Exact, b: Exact) -> Exact:
    return _over(b, _of(fractions.negate_if(b.top.sign, _divmod(a, b)[1]), a))


def power(a: Exact, exponent: int) -> Exact:
    if exponent < 0:
        return divide(Exact(ONE), power(a, -exponent))
    if exponent == 0:
        return derived(ONE, ONE, a)
    half = power(a, exponent // 2)
    return multiply(multiply(half, half), a) if exponent % 2 else multiply(half, half)


def power_by_secret(a: Exact, exponent: Exact) -> Exact:
    """Picks among all the powers that the exponent's range allows."""
    count = exponent.integer("a secret exponent")
    if count.high - count.low >= MOST_EXPONENTS:
        raise AuthoringError(
            f"a secret exponent takes up to {MOST_EXPONENTS:,} values; narrow its range with clip"
        )
    powers = [power(a, it) for it in range(count.low, count.high + 1)]
    return choose(subtract(exponent, constant(count.low)), powers)


def either(a: Exact, b: Exact, *, decisive: bool) -> Exact:
    """`or` if true is `decisive`, else `and`. A known side can settle it without the other."""
    settles = any_of([all_of([nonzero(it) ^ (not decisive), it.shown]) for it in (a, b)])
    shown = any_of([settles, all_of([a.shown, b.shown])])
    return Exact(words.from_wires([settles ^ (not decisive)]), ONE, shown)


def negate(a: Exact) -> Exact:
    return Exact(words.negate_if(TRUE, a.top), a.bottom, a.shown)


def absolute(a: Exact) -> Exact:
    return Exact(words.absolute(a.top), a.bottom, a.shown)


def rounded(a: Exact, rounding: Rounding, places: int = 0) -> Exact:
    scale = Fraction(10) ** places
    whole = Exact(fractions.rounded(a, rounding, scale, a.limits), ONE, a.shown)
    return multiply(whole, constant(1 / scale))


def less(a: Exact, b: Exact) -> Exact:
    return truth(fractions.less(a, b), a, b)


def equal(a: Exact, b: Exact) -> Exact:
    return truth(fractions.equal(a, b), a, b)


def logical_not(a: Exact) -> Exact:
    return truth(nonzero(a) ^ 1, a)


def select(condition: Exact, a: Exact, b: Exact) -> Exact:
    """Only the chosen value can make the result hidden."""
    wire = nonzero(condition)
    chosen = fractions.select(wire, a, b)
    (shown,) = builder().select(wire, [a.shown], [b.shown])
    return Exact(chosen.top, chosen.bottom, all_of([shown, condition.shown]))


def minimum(a: Exact, b: Exact) -> Exact:
    if not (a.bottom.is_constant and b.bottom.is_constant):
        return select(less(b, a), b, a)
    left, right = fractions.aligned(a, b)
    return derived(words.minimum(left.top, right.top), left.bottom, a, b)


def maximum(a: Exact, b: Exact) -> Exact:
    if not (a.bottom.is_constant and b.bottom.is_constant):
        return select(less(b, a), a, b)
    left, right = fractions.aligned(a, b)
    return derived(words.maximum(left.top, right.top), left.bottom, a, b)


def choose(index: Exact, options: Sequence[Exact]) -> Exact:
    """`options[index]`, counting from the end if negative, and hidden if there is no such entry."""
    position, count = index.integer("an index"), len(options)
    if position.low >= count or position.high < -count:
        raise AuthoringError(f"the index is never within the {count} entries")
    exists = words.in_range(position, -count, count - 1)
    position = words.add(position, words.select(position.sign, words.constant(count), words.ZERO))
    position = position.within(0, count - 1)
    level = list(options[: position.high + 1])
    for wire in position.wires:
        pairs = zip(level[::2], level[1::2], strict=False)
        level = [select(truth(wire), odd, even) for even, odd in pairs] + level[len(level) & ~1 :]
    return hidden_if(all_of([exists, index.shown]) ^ 1, level[0])


def shift(a: Exact, count: Exact, *, left: bool) -> Exact:
    distance = count.integer("a shift")
    if distance.high < 0:
        raise AuthoringError("a shift count cannot be negative")
    shifted = words.shift_by_secret(
        a.integer("a shift"), distance.within(0, distance.high), left=left
    )
    return hidden_if(distance.sign, derived(shifted, ONE, a, count))


def _divmod(a: Exact, b: Exact) -> tuple[Word, Ratio]:
    """With both signs flipped if b < 0."""
    return fractions.divided_whole(fractions.negate_if(b.top.sign, a), b)


def _over(divisor: Exact, result: Exact) -> Exact:
    if divisor.top == words.ZERO:
        raise AuthoringError("division by zero")
    return hidden_if(all_of([nonzero(divisor), divisor.shown]) ^ 1, result)
