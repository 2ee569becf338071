"""Exact arithmetic. A DOUBLE is a fraction, which is rounded only where it must be."""

import math
from dataclasses import replace
from fractions import Fraction

from hushgate.gates import words
from hushgate.gates.trace import TRUE
from hushgate.gates.words import MINUS_ONE, ONE, ZERO, Word, constant
from hushgate.sql.scalars.rounding import (
    WORKING_BITS,
    Rounding,
    common_smallness,
    largeness,
    limited,
    scaled,
    smallness,
    to_places,
    trusted,
)
from hushgate.sql.scalars.value import NUMBERS, Kind, Value, both, integer


def number(value: Value) -> Value:
    return value.require(NUMBERS, "a number")


def literal(kind: Kind, text: str) -> Value:
    unit = 10 ** len(text.partition(".")[2]) if kind == "decimal" else Fraction(text).denominator
    return Value(kind, constant(int(Fraction(text) * unit)), unit=unit)


def places_of(value: Value) -> int:
    """For a decimal or an integer."""
    return len(str(value.unit)) - 1


def at_unit(value: Value, unit: int) -> Value:
    """`unit` is a multiple of its own."""
    return replace(value, word=words.multiply(value.word, constant(unit // value.unit)), unit=unit)


def add(a: Value, b: Value, sign: int = 1) -> Value:
    unit = math.lcm(a.unit, b.unit)
    is_alike = a.bottom == b.bottom
    factors = (ONE, ONE) if is_alike else (b.bottom, a.bottom)
    word = words.dot(
        [
            (a.word, words.multiply(factors[0], constant(unit // a.unit))),
            (b.word, words.multiply(factors[1], constant(sign * unit // b.unit))),
        ]
    )
    return _of(a, b, word, unit, words.multiply(a.bottom, factors[0]))


def multiply(a: Value, b: Value) -> Value:
    word, bottom = words.multiply(a.word, b.word), words.multiply(a.bottom, b.bottom)
    return _as_small_as(_of(a, b, word, a.unit * b.unit, bottom), smallness(a) + smallness(b))


def divide(a: Value, b: Value) -> Value:
    common = math.gcd(a.unit, b.unit)
    top = words.multiply(a.word, words.multiply(b.bottom, constant(b.unit // common)))
    size, is_zero = _size(b.word)
    bottom, unit = words.multiply(a.bottom, size), a.unit // common
    if bottom.is_constant:
        bottom, unit = ONE, unit * bottom.low
    quotient = _of(a, b, words.negate_if(b.word.sign, top), unit, bottom)
    quotient = _as_small_as(quotient, smallness(a) + largeness(b))
    return replace(quotient, kind="double").only_if(is_zero ^ 1)


def quotient(a: Value, b: Value) -> Value:
    exact = divide(a, b)
    return (
        integer(scaled(exact, 1, "trunc"), exact.known) if a.kind == b.kind == "integer" else exact
    )


def remainder(a: Value, b: Value) -> Value:
    """It has the sign of `a`."""
    a, b = trusted(a), trusted(b)
    unit = math.lcm(a.unit, b.unit)
    top = words.multiply(at_unit(a, unit).word, b.bottom)
    size, is_zero = _size(words.multiply(at_unit(b, unit).word, a.bottom))
    left = words.floor_divide(words.absolute(top), size)[1]
    bottom = words.multiply(a.bottom, b.bottom)
    return _of(a, b, words.negate_if(top.sign, left), unit, bottom).only_if(is_zero ^ 1)


def negate(a: Value) -> Value:
    return replace(a, word=words.multiply(a.word, MINUS_ONE))


def absolute(a: Value) -> Value:
    return replace(a, word=words.absolute(a.word))


def sign(a: Value) -> Value:
    word = trusted(a).word
    is_nonzero = words.from_wires([words.equal(word, ZERO) ^ 1])
    return integer(words.negate_if(word.sign, is_nonzero), a.known)


def power(a: Value, exponent: int) -> Value:
    result = Value("double", ONE, a.known)
    for _ in range(exponent):
        result = multiply(result, a)
    return result


def square_root(a: Value) -> Value:
    """NULL for a negative number."""
    square = replace(a, word=a.word.within(0, max(a.word.high, 0)))
    small = (smallness(a) + 1) // 2
    unit = 1 << small + WORKING_BITS
    root = words.square_root(scaled(square, unit * unit, "floor"))[0]
    return Value("double", root, both(a.known, a.word.sign ^ 1), unit, smallness=small)


def rounded(a: Value, places: int, rounding: Rounding) -> Value:
    """Of the same kind. A decimal gains no places."""
    if a.kind != "double":
        places = min(places, places_of(a))
    word = to_places(a, places, rounding)
    word, places = words.multiply(word, constant(10 ** max(-places, 0))), max(places, 0)
    return Value(a.kind, word, a.known, 10**places, places=places if a.kind == "double" else None)


def _size(divisor: Word) -> tuple[Word, int]:
    """Its absolute value wherever that is not zero, and whether it is."""
    size = words.absolute(divisor)
    if size.high == 0:
        return ONE, TRUE
    return size.within(1, size.high), words.equal(divisor, ZERO)


def _of(a: Value, b: Value, word: Word, unit: int, bottom: Word) -> Value:
    kind = max(a.kind, b.kind, key=NUMBERS.index)
    return Value(kind, word, both(a.known, b.known), unit, bottom, common_smallness([a, b]))


def _as_small_as(a: Value, bits: int) -> Value:
    return a if a.is_exact else replace(a, smallness=limited(bits))
