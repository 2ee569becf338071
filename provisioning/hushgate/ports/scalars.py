"""Single values as people write them. No cause given here repeats the value: it is a secret."""

import math
import re
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from hushgate.ports.packing import Array

EMPTY = "the value is empty"
_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,3}))?", re.ASCII)
_PREFIXED = re.compile(r"[+-]?0(?:x(?:_?[0-9a-f])+|b(?:_?[01])+)", re.IGNORECASE)
_GROUPED = re.compile(r"(?<=\d)_(?=\d)")
_MOST_DIGITS = 4000


class Unfit(Exception):
    """A value that its kind cannot hold, at `index` of a flat array."""

    def __init__(self, cause: str, index: int = 0) -> None:
        self.cause = cause
        self.index = index


def is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def factorised(values: list[Any]) -> tuple[list[Any], Array]:
    """The distinct values in order of first use, and the position of each value among them."""
    index: dict[Any, int] = defaultdict(count().__next__)
    try:
        positions = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
    except TypeError:
        return values, np.arange(len(values))
    return list(index), positions


def parsed_together(values: Array, places: int) -> Array:
    """A shortcut for a column of numbers that are all written one plain way. Others stay."""
    cells = values.tolist()
    types = set(map(type, cells))
    if types == {float}:
        return np.array(cells)
    if types != {str} or (text := "\n".join(cells) + "\n").count("\n") != len(cells):
        return values
    if re.fullmatch(r"(?:-?[0-9]{1,18}\n)*+", text):
        return np.fromiter(map(int, cells), np.int64, len(cells))
    if re.fullmatch(r"(?:0x[0-9a-fA-F]+\n)*+", text):
        return np.array([int(cell, 16) for cell in cells], object)
    # A float holds fifteen digits exactly.
    short = rf"(?:-?[0-9]{{1,{15 - places}}}(?:\.[0-9]{{0,{places}}})?\n)*+"
    if places < 15 and re.fullmatch(short, text):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    return values


def scaled(value: object, places: int) -> int:
    """The value times 10 ** places, which must be whole."""
    if isinstance(value, str):
        if value.isascii() and value.isdigit() and len(value) < _MOST_DIGITS:
            return int(value) * int(10**places)
        return _scaled_text(value.strip(), places)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value) * int(10**places)
    if isinstance(value, float | np.floating):
        return int(scaled_floats(np.array([value]), places)[0])
    if isinstance(value, Decimal):
        return _scaled_text(f"{value:f}", places)
    if isinstance(value, Fraction):
        return _whole(value.numerator * 10**places, value.denominator, places)
    raise Unfit(EMPTY if value is None else f"expected a number, not a {type(value).__name__}")


def scaled_floats(values: Array, places: int) -> Array:
    """Floats stand for the decimals that they were written as, give or take rounding noise."""
    limits = np.finfo(values.dtype)
    refuse(np.isnan(values), EMPTY)
    refuse(
        np.abs(values.astype(np.float64)) >= 10.0 ** (min(limits.precision, 15) - places),
        f"a {values.dtype} this large may have lost digits; give it as text or an integer"
        + ", or as a float64" * (limits.precision < 15),
    )
    exact = values.astype(np.float64) * 10.0**places
    nearest = np.rint(exact)
    noise = np.minimum(4 * float(limits.eps) * np.abs(exact), 1e-3)
    same = (nearest / 10.0**places).astype(values.dtype) == values
    refuse(~same & (np.abs(exact - nearest) > noise), _too_precise(places))
    whole: Array = nearest.astype(np.int64)
    return whole


def refuse(faults: Array, cause: str) -> None:
    if faults.any():
        raise Unfit(cause, int(faults.argmax()))


def decimal_text(number: int, places: int) -> str:
    digits = str(abs(number)).zfill(places + 1)
    return "-" * (number < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)


def _scaled_text(text: str, places: int) -> int:
    found = _DECIMAL.fullmatch(_GROUPED.sub("", text) if "_" in text else text)
    if found and len(text) < _MOST_DIGITS:
        sign, whole, fraction, exponent = found.groups()
        shift = int(exponent or 0) - len(fraction)
        if shift > 0 and len(whole + fraction) + shift > 11 and fraction:
            # Spreadsheets shorten numbers of twelve digits or more like this.
            raise Unfit("scientific notation may have dropped digits; write the number in full")
        number = int(sign + whole + fraction)
        shift += places
        return number * int(10**shift) if shift >= 0 else _whole(number, 10**-shift, places)
    if _PREFIXED.fullmatch(text):
        return int(text, 0) * int(10**places)
    raise Unfit("expected a number such as 42, -1.5, 0x2a or 0b101" if text else EMPTY)


def _whole(numerator: int, denominator: int, places: int) -> int:
    quotient, remainder = divmod(numerator, denominator)
    if remainder:
        raise Unfit(_too_precise(places))
    return quotient


def _too_precise(places: int) -> str:
    if places:
        return f"the value has more decimal places than the {places} declared; round it first"
    return "expected a whole number"
