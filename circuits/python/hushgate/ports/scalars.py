"""Single values as people write them. No cause given here repeats the value: it is a secret."""

import math
import re
import sys
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from hushgate.ports.packing import Array

MISSING = "the value is missing"
MIXED_CURRENCIES = "the column has more than one currency sign; convert to one currency first"
NOT_TEXT = "the cell is not UTF-8 text; save the file as UTF-8, or give its right `encoding=`"
LOST_DIGITS = "a float this large may have lost digits; give the number as text or an integer"
EXTRA_PLACES = "the value has more decimal places than its type; round it first"
# As pandas reads them, with its own NaT and the \N of databases.
NA_SPELLINGS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None", "NaT", "\\N"}
    | {"NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
TEXT_MARKS = NA_SPELLINGS | {".", "?", "-", "n.a.", "N.A.", "Null", "(null)"}
"""What may stand for a missing value among texts."""
# A lone dash is not among these: in accounts it means zero.
_LOOSE_NA = frozenset({"", ".", "?", "na", "n/a", "n.a.", "nan", "null"}) | NA_SPELLINGS
_SIGN = "(?:[A-Z]{0,2}[$]|[\u00a3-\u00a5\u058f\u09f3\u0e3f\u20a0-\u20c0\ufdfc\uffe1\uffe5\uffe6])"
_PRICE = re.compile(rf"([-+\u2212]?)\s*({_SIGN})\s*(\S.*)|()(.*[\d.,])\s*({_SIGN})")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOISY_DIGITS = 15
_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,3}))?", re.ASCII)
_PREFIXED = re.compile(r"[+-]?0(?:x(?:_?[0-9a-f])+|b(?:_?[01])+)", re.IGNORECASE)
_GROUPED = re.compile(r"(?<=\d)_(?=\d)")
_MOST_DIGITS = 4000


class Unfit(Exception):
    """A value that its kind cannot hold. In a flat array, `faults` marks each such value by cause,
    though other values may prove unfit once those are gone."""

    def __init__(self, cause: str, faults: dict[str, Array] | None = None) -> None:
        self.cause, self.faults = cause, faults or {}
        self.index = int(self.faults[cause].argmax()) if faults else 0


def is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, np.datetime64):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_missing(value: object) -> bool:
    """Empty, or spelled as missing, where a number, a date or a label is expected."""
    if isinstance(value, str):
        return value.strip() in _LOOSE_NA or value.strip().lower() in _LOOSE_NA
    return is_empty(value)


def is_undecoded(value: object) -> bool:
    """Whether a file had bytes here that its encoding does not."""
    return isinstance(value, str) and not value.isascii() and bool(_UNDECODED.search(value))


def without_currency(text: str) -> tuple[str, str]:
    """The number, and the currency sign before or after it, if there is one."""
    found = _PRICE.fullmatch(text) if "$" in text or not text.isascii() else None
    if not found:
        return text, ""
    return (found[1] + found[3], found[2]) if found[2] else (found[5], found[6])


def may_be_thousands(value: object) -> bool:
    """60.000 is sixty or, in much of the world, sixty thousand."""
    return isinstance(value, str) and bool(_THOUSANDS.fullmatch(without_currency(value.strip())[0]))


def factorised(values: list[Any]) -> tuple[list[Any], Array]:
    """The distinct values in order of first use, and the position of each value among them."""
    index: dict[Any, int] = defaultdict(count().__next__)
    if {bool, np.bool_} & (types := set(map(type, values))) and len(types) > 1:
        return values, np.arange(len(values))  # As keys, True and 1 would be one.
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


def scaled(value: object, places: int, *, rounds: bool = False) -> int:
    """The value times 10 ** places, which must be whole unless it `rounds`, away from zero."""
    if isinstance(value, str):
        if value.isascii() and value.isdigit() and len(value) < _MOST_DIGITS:
            return int(value) * int(10**places)
        return _scaled_text(without_currency(value.strip())[0], places, rounds)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value) * int(10**places)
    if is_empty(value):
        raise Unfit(MISSING)
    if isinstance(value, float | np.floating):
        if not is_long(np.array(value), places):
            return int(scaled_floats(np.array([value]), places)[0])
        value = as_written(np.array([value]), places)[0]
    if isinstance(value, Decimal):
        return _scaled_text(f"{value:f}", places, rounds)
    if isinstance(value, Fraction):
        return _whole(value.numerator * 10**places, value.denominator, rounds)
    raise Unfit(f"expected a number, not a {type(value).__name__}")


def is_long(floats: Array, places: int) -> bool:
    """Whether any has more digits, with that many places, than arithmetic on floats keeps."""
    digits = min(np.finfo(floats.dtype).precision, 15)
    return bool((np.abs(floats, dtype=np.float64) >= 10.0 ** (digits - places)).any())


def as_written(floats: Array, places: int) -> Array:
    """The shortest decimals that give these floats. An integer may be a key, so it must be the
    only one that gives its float, or else plainly round."""
    decimals = np.fromiter(map(Decimal, map(str, floats)), object, len(floats))
    if not places:
        is_lost = np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1)
        is_lost[is_lost] = [not is_round(it) for it in decimals[is_lost]]
        refuse(is_lost, LOST_DIGITS)
    return decimals


def is_round(number: Decimal | float) -> bool:
    return float(f"{number:.3e}") == float(number)


def scaled_floats(values: Array, places: int) -> Array:
    """Floats that are not long stand for decimals, give or take rounding noise."""
    exact = np.multiply(values, 10.0**places, dtype=np.float64)
    nearest = np.rint(exact)
    if (differs := (nearest / 10.0**places).astype(values.dtype, copy=False) != values).any():
        refuse(np.isnan(values), MISSING)
        noise = np.minimum(4 * float(np.finfo(values.dtype).eps) * np.abs(exact), 1e-3)
        refuse(differs & (np.abs(exact - nearest) > noise), EXTRA_PLACES)
    whole: Array = nearest.astype(np.int64)
    return whole


def rounded(values: Array, places: int, were_text: bool = False) -> list[object] | Array:
    """As DuckDB casts them. Text and decimals round half away from zero. A float does so once it
    is scaled, so that the float 1.005 gives 1.00; to an integer, it rounds half to even."""
    if values.dtype.kind != "f":
        return [
            rounded(np.array([it]), places)[0]
            if isinstance(it, float | np.floating)
            else Decimal(f"{scaled(it, places, rounds=True)}e-{places}")
            for it in values
        ]
    # Text of up to 15 digits comes this near to a half only if it is one.
    exact = values.astype(np.float64) * 10.0**places * (1 + 2 * sys.float_info.epsilon * were_text)
    whole = np.trunc(exact + np.copysign(0.5, exact)) if places or were_text else np.rint(exact)
    floats: Array = whole / 10.0**places
    return floats


def refuse(faults: Array, cause: str) -> None:
    if faults.any():
        raise Unfit(cause, {cause: faults})


def decimal_text(number: int, places: int) -> str:
    digits = str(abs(number)).zfill(places + 1)
    return "-" * (number < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)


def _scaled_text(text: str, places: int, rounds: bool) -> int:
    found = _DECIMAL.fullmatch(_GROUPED.sub("", text) if "_" in text else text)
    if found and len(text) < _MOST_DIGITS:
        sign, whole, fraction, exponent = found.groups()
        shift = int(exponent or 0) - len(fraction)
        if shift > 0 and len(whole + fraction) + shift > 11 and fraction:
            # Spreadsheets shorten numbers of twelve digits or more like this.
            raise Unfit("scientific notation may have dropped digits; write the number in full")
        number = int(sign + whole + fraction)
        shift += places
        if shift >= 0:
            return number * int(10**shift)
        if len(str(abs(number))) >= _NOISY_DIGITS:
            number = _without_noise(number, 10**-shift)
        return _whole(number, 10**-shift, rounds)
    if _PREFIXED.fullmatch(text):
        return int(text, 0) * int(10**places)
    if is_missing(text):
        raise Unfit(MISSING)
    if re.fullmatch(r"\W*\(.*\d.*\)\W*", text):
        raise Unfit("the number is ambiguous, as its brackets may mean a minus; write it without")
    raise Unfit("expected a number such as 42, -1.5, 0x2a or 0b101")


def _without_noise(number: int, unit: int) -> int:
    """Reads 7.332000000000001 as 7.332, by the rule that `scaled_floats` has for the float."""
    nearest = round(Fraction(number, unit)) * unit
    noise = min(abs(number) * Fraction(4 * sys.float_info.epsilon), Fraction(unit, 1000))
    return nearest if abs(number - nearest) <= noise else number


def _whole(numerator: int, denominator: int, rounds: bool) -> int:
    if numerator % denominator and not rounds:
        raise Unfit(EXTRA_PLACES)
    size = (2 * abs(numerator) + denominator) // (2 * denominator)
    return -size if numerator < 0 else size
