"""Exact fractions on wires. Each front end adds its own rules for missing values and for types."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias

from hushgate.gates import words
from hushgate.gates.words import MINUS_ONE, ONE, Word, constant

Rounding: TypeAlias = Literal["floor", "ceil", "trunc", "away", "even"]
"""The last two go to the nearest, and say where a half goes."""
Limits: TypeAlias = tuple[Fraction, Fraction]
"""Bounds on a value that the ranges of its words cannot show, as for a mean."""
_Product: TypeAlias = tuple[Word, Word]


@dataclass(slots=True)
class Ratio:
    """`top / (bottom * unit)`, where the last two are positive.

    A `unit` keeps a decimal's places out of a secret `bottom`. If all operands have a unit of 1,
    so has the result.
    """

    top: Word
    bottom: Word = field(default_factory=lambda: ONE)
    unit: int = field(default=1, kw_only=True)


def aligned(a: Ratio, b: Ratio) -> tuple[Ratio, Ratio]:
    """The same two values, with one bottom and one unit."""
    *terms, bottom, unit = _common(a, b, 1)
    left, right = (Ratio(words.multiply(*it), bottom, unit=unit) for it in terms)
    return left, right


def add(a: Ratio, b: Ratio, sign: int = 1) -> Ratio:
    *terms, bottom, unit = _common(a, b, sign)
    return Ratio(words.dot(terms), bottom, unit=unit)


def multiply(a: Ratio, b: Ratio) -> Ratio:
    (a_top, b_bottom), (b_top, a_bottom) = _cancel(a.top, b.bottom), _cancel(b.top, a.bottom)
    top, bottom = words.multiply(a_top, b_top), words.multiply(a_bottom, b_bottom)
    return Ratio(top, bottom, unit=a.unit * b.unit)


def divide(a: Ratio, b: Ratio) -> Ratio:
    """Like `divided_whole`, it means nothing where `b` is zero."""
    shared = math.gcd(a.unit, b.unit)
    inverse = Ratio(words.multiply(b.bottom, constant(b.unit // shared)), _size(b.top))
    size = multiply(Ratio(a.top, a.bottom), inverse)
    return Ratio(words.negate_if(b.top.sign, size.top), size.bottom, unit=a.unit // shared)


def divided_whole(a: Ratio, b: Ratio) -> tuple[Word, Ratio]:
    """`a // |b|`, and what is left, which is not negative."""
    a, b = aligned(a, b)
    quotient, left = words.floor_divide(a.top, _size(b.top))
    return quotient, Ratio(left, a.bottom, unit=a.unit)


def negate_if(condition: int, a: Ratio) -> Ratio:
    return Ratio(words.negate_if(condition, a.top), a.bottom, unit=a.unit)


def less(a: Ratio, b: Ratio) -> int:
    a, b = aligned(a, b)
    return words.less(a.top, b.top)


def equal(a: Ratio, b: Ratio) -> int:
    a, b = aligned(a, b)
    return words.equal(a.top, b.top)


def select(condition: int, a: Ratio, b: Ratio) -> Ratio:
    if a.unit != b.unit or (a.bottom.is_constant and b.bottom.is_constant):
        a, b = aligned(a, b)
    bottom = words.select(condition, a.bottom, b.bottom)
    return Ratio(words.select(condition, a.top, b.top), bottom, unit=a.unit)


def rounded(
    a: Ratio, rounding: Rounding, scale: Fraction | int = 1, limits: Limits | None = None
) -> Word:
    """`a * scale` as a whole number. The `limits` are those of `a`."""
    factor = Fraction(scale, a.unit)
    by, bottom = _cancel(constant(factor.numerator), a.bottom)
    top, bottom = words.multiply(a.top, by), words.multiply(bottom, constant(factor.denominator))
    if bottom == ONE:
        return top
    ends = [Fraction(it, by) for it in (top.low, top.high) for by in (bottom.low, bottom.high)]
    low, high = min(ends), max(ends)
    if limits:
        low, high = max(low, limits[0] * scale), min(high, limits[1] * scale)
    if rounding == "floor":
        return words.floor_divide(top, bottom, (math.floor(low), math.floor(high)))[0]
    if rounding == "ceil":
        top = words.dot([(top, ONE), (bottom, ONE), (ONE, MINUS_ONE)])
        return words.floor_divide(top, bottom, (math.ceil(low), math.ceil(high)))[0]
    if rounding == "even":
        below, left = words.floor_divide(top, bottom, (math.floor(low), math.floor(high)))
        is_up = words.less(bottom, words.from_wires([below.wires[0], *left.wires]))
        return words.add(below, words.from_wires([is_up])).within(round(low), round(high))
    # The size is taken before the scale makes the number wider.
    size, most = words.absolute(a.top), max(high, -low)
    if rounding == "trunc":
        size = words.multiply(size, by)
    else:
        size = words.dot([(size, words.shift_left(by, 1)), (bottom, ONE)])
        bottom, most = words.shift_left(bottom, 1), most + Fraction(1, 2)
    return words.negate_if(a.top.sign, words.floor_divide(size, bottom, (0, math.floor(most)))[0])


def _size(divisor: Word) -> Word:
    """Its absolute value wherever that is not zero."""
    size = words.absolute(divisor)
    return size.within(1, size.high) if size.high else ONE


def _common(a: Ratio, b: Ratio, sign: int) -> tuple[_Product, _Product, Word, int]:
    """The tops of `a` and of `sign * b` over a common bottom and unit, and those."""
    unit = math.lcm(a.unit, b.unit)
    for_b, for_a = (ONE, ONE) if a.bottom == b.bottom else _cancel(a.bottom, b.bottom)
    left = _product(a.top, for_a, unit // a.unit)
    right = _product(b.top, for_b, sign * unit // b.unit)
    return left, right, words.multiply(a.bottom, for_a), unit


def _product(top: Word, bottom: Word, factor: int) -> _Product:
    """Two of the three are multiplied now: those for which that tends to take fewer gates."""
    by = ONE if factor == 1 else constant(factor)
    if bottom.is_constant or factor == -1:
        return words.multiply(top, bottom), by
    return top, words.multiply(bottom, by)


def _cancel(a: Word, b: Word) -> tuple[Word, Word]:
    if a.is_constant and b.is_constant and (shared := math.gcd(a.low, b.low)) > 1:
        return constant(a.low // shared), constant(b.low // shared)
    return a, b
