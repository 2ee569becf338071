"""Numbers and dates as text."""

import re
from dataclasses import replace
from functools import reduce

from hushgate.gates import words
from hushgate.gates.trace import FALSE, TRUE
from hushgate.gates.words import Word, constant
from hushgate.sql.logical.errors import QueryError
from hushgate.sql.scalars import dates, numbers, texts
from hushgate.sql.scalars.value import Value, either, label, masked

_FIELDS = {"%Y": ("year", 4), "%y": ("year", 2), "%m": ("month", 2), "%d": ("day", 2)}


def of_number(value: Value) -> Value:
    size, places = words.absolute(value.word), numbers.places_of(value)
    digits = _digits(size, max(len(f"{size.high}"), places + 1))
    whole, is_shown, pieces = len(digits) - places, FALSE, [_letter("-", value.word.sign)]
    for at, digit in enumerate(digits[:whole]):
        is_shown = either(is_shown, *digit[:4], int(at == whole - 1))
        pieces.append(texts.from_bytes([masked(digit, is_shown)], TRUE))
    if places:
        pieces += [label("."), texts.from_bytes(digits[whole:], TRUE)]
    return replace(
        reduce(lambda later, it: texts.joined(it, later), pieces[::-1]), known=value.known
    )


def of_date(value: Value, form: str) -> Value:
    """As `strftime`, for the years 1 to 9999."""
    letters = []
    for piece in re.findall("%.?|[^%]+", form, re.DOTALL):
        if piece in _FIELDS:
            name, length = _FIELDS[piece]
            letters += _digits(words.absolute(dates.part(value, name).word), length)
        elif piece.startswith("%"):
            raise QueryError(
                f"{piece} is not supported in a date's format; use {', '.join(_FIELDS)}"
            )
        else:
            letters += texts.bytes_of(label(piece))
    return texts.from_bytes(letters, value.known)


def _digits(number: Word, count: int) -> list[texts.Byte]:
    """The last `count`, as ASCII."""
    digits = []
    for _ in range(count):
        number, digit = words.floor_divide(number, constant(10))
        digits.append([*digit.resized(4), TRUE, TRUE, FALSE, FALSE])
    return digits[::-1]


def _letter(letter: str, where: int) -> Value:
    return texts.from_bytes([masked(texts.bytes_of(label(letter))[0], where)], TRUE)
