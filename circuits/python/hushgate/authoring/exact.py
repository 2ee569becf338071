"""Secret numbers as exact fractions, so that nothing is rounded until the author asks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce

from hushgate.gates import words
from hushgate.gates.trace import TRUE, AuthoringError, all_of, any_of, builder
from hushgate.gates.words import ONE, Word

MOST_EXPONENTS = 1024


@dataclass(slots=True)
class Exact:
    """`top / bottom`. An integer or a decimal has a constant `bottom`; it is always positive."""

    top: Word
    bottom: Word = field(default_factory=lambda: ONE)
    shown: int = TRUE
    """The wire that is 0 where the value is hidden, or where Python would have raised."""
    limits: tuple[Fraction, Fraction] | None = None
    """Bounds that the ranges of `top` and `bottom` cannot show, as for a mean."""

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
    left, right, bottom = _common(a, b)
    return derived(words.add(left, right), bottom, a, b)


def subtract(a: Exact, b: Exact) -> Exact:
    left, right, bottom = _common(a, b)
    return derived(words.dot([(left, ONE), (right, words.MINUS_ONE)]), bottom, a, b)


def multiply(a: Exact, b: Exact) -> Exact:
    (a_top, b_bottom), (b_top, a_bottom) = _cancel(a.top, b.bottom), _cancel(b.top, a.bottom)
    return derived(words.multiply(a_top, b_top), words.multiply(a_bottom, b_bottom), a, b)


def divide(a: Exact, b: Exact) -> Exact:
    inverse = Exact(words.negate_if(b.top.sign, b.bottom), _divisor(b.top), b.shown)
    return hidden_if(nonzero(b) ^ 1, multiply(a, inverse))


def floor_divide(a: Exact, b: Exact) -> Exact:
    return hidden_if(nonzero(b) ^ 1, derived(_divmod(a, b)[0], ONE, a, b))


def modulo(a: Exact, b: Exact) -> Exact:
    _, remainder, bottom = _divmod(a, b)
    return hidden_if(nonzero(b) ^ 1, derived(words.negate_if(b.top.sign, remainder), bottom, a, b))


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


def truncate(a: Exact) -> Exact:
    whole = floor(replace(absolute(a), limits=a.limits if a.top.low >= 0 else None))
    return replace(whole, top=words.negate_if(a.top.sign, whole.top))


def either(a: Exact, b: Exact, *, decisive: bool) -> Exact:
    """`or` if true is `decisive`, else `and`. A known side can settle it without the other."""
    settles = any_of([all_of([nonzero(it) ^ (not decisive), it.shown]) for it in (a, b)])
    shown = any_of([settles, all_of([a.shown, b.shown])])
    return Exact(words.from_wires([settles ^ (not decisive)]), ONE, shown)


def negate(a: Exact) -> Exact:
    return Exact(words.negate_if(TRUE, a.top), a.bottom, a.shown)


def absolute(a: Exact) -> Exact:
    return Exact(words.absolute(a.top), a.bottom, a.shown)


def floor(a: Exact) -> Exact:
    limits = a.limits and (math.floor(a.limits[0]), math.floor(a.limits[1]))
    return Exact(words.floor_divide(a.top, a.bottom, limits)[0], ONE, a.shown)


def round_to(a: Exact, places: int) -> Exact:
    """To the nearest multiple of 10 ** -places, and to the even one at a tie, as Python does."""
    scale = Fraction(10) ** places
    raised = multiply(a, constant(scale))
    ends = a.limits and (math.floor(a.limits[0] * scale), math.ceil(a.limits[1] * scale))
    quotient, remainder = words.floor_divide(raised.top, raised.bottom, ends)
    twice_and_odd = words.from_wires([quotient.wires[0], *remainder.wires])
    nearest = words.add(quotient, words.from_wires([words.less(raised.bottom, twice_and_odd)]))
    corners = [
        round(Fraction(top, bottom))
        for top in (raised.top.low, raised.top.high)
        for bottom in (raised.bottom.low, raised.bottom.high)
    ]
    nearest = nearest.within(min(corners), max(corners)).within(
        *ends or (nearest.low, nearest.high)
    )
    return multiply(Exact(nearest, ONE, a.shown), constant(1 / scale))


def less(a: Exact, b: Exact) -> Exact:
    return truth(words.less(*_common(a, b)[:2]), a, b)


def equal(a: Exact, b: Exact) -> Exact:
    return truth(words.equal(*_common(a, b)[:2]), a, b)


def logical_not(a: Exact) -> Exact:
    return truth(nonzero(a) ^ 1, a)


def select(condition: Exact, a: Exact, b: Exact) -> Exact:
    """Only the chosen value can make the result hidden."""
    wire = nonzero(condition)
    if a.bottom.is_constant and b.bottom.is_constant:
        left, right, bottom = _common(a, b)
    else:
        left, right, bottom = a.top, b.top, words.select(wire, a.bottom, b.bottom)
    (shown,) = builder().select(wire, [a.shown], [b.shown])
    return Exact(words.select(wire, left, right), bottom, all_of([shown, condition.shown]))


def minimum(a: Exact, b: Exact) -> Exact:
    if not (a.bottom.is_constant and b.bottom.is_constant):
        return select(less(b, a), b, a)
    left, right, bottom = _common(a, b)
    return derived(words.minimum(left, right), bottom, a, b)


def maximum(a: Exact, b: Exact) -> Exact:
    if not (a.bottom.is_constant and b.bottom.is_constant):
        return select(less(b, a), a, b)
    left, right, bottom = _common(a, b)
    return derived(words.maximum(left, right), bottom, a, b)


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


def _divmod(a: Exact, b: Exact) -> tuple[Word, Word, Word]:
    """Quotient, remainder and the remainder's denominator, with both signs flipped if b < 0."""
    left, right, bottom = _common(a, b)
    return *words.floor_divide(words.negate_if(b.top.sign, left), _divisor(right)), bottom


def _divisor(word: Word) -> Word:
    if word == words.ZERO:
        raise AuthoringError("division by zero")
    magnitude = words.absolute(word)
    return magnitude.within(1, magnitude.high) if magnitude.high else ONE


def _common(a: Exact, b: Exact) -> tuple[Word, Word, Word]:
    """Both numerators over one denominator, and that denominator."""
    if a.bottom == b.bottom:
        return a.top, b.top, a.bottom
    raise_b, raise_a = _cancel(a.bottom, b.bottom)
    multiply = words.multiply
    return multiply(a.top, raise_a), multiply(b.top, raise_b), multiply(a.bottom, raise_a)


def _cancel(a: Word, b: Word) -> tuple[Word, Word]:
    if a.is_constant and b.is_constant and (shared := math.gcd(a.low, b.low)) > 1:
        return words.constant(a.low // shared), words.constant(b.low // shared)
    return a, b
