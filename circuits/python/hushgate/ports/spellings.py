"""Numbers as tables spell them: with decimal commas, separators, or a spreadsheet's format."""

import re
from typing import Literal, TypeAlias

from hushgate.ports.scalars import Unfit, may_be_thousands, without_currency

DecimalMark: TypeAlias = Literal[".", ","]
MARKS: tuple[DecimalMark, ...] = (".", ",")

_SPACERS = " '\u2019\u00a0\u202f\u2009"
_MINUS = "\u2212"


def _number(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}{_SPACERS}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    # In India, 1,23,456.
    grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    return re.compile(rf"[-+{_MINUS}]?(?:\d*|{grouped})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_FROM_FULL_WIDTH = {ord(letter) + 0xFEE0: letter for letter in "0123456789+-.,"}
_TO_PLAIN = {
    ".": str.maketrans({_MINUS: "-"} | dict.fromkeys("," + _SPACERS)),
    ",": str.maketrans({_MINUS: "-", ",": "."} | dict.fromkeys("." + _SPACERS)),
}


def bare(cell: str) -> tuple[str, str]:
    """The number with narrow digits and any minus in front, and its currency sign."""
    text, currency = without_currency(cell.strip().translate(_FROM_FULL_WIDTH))
    if text.endswith("-") and text[:1].isdigit():
        text = f"-{text[:-1]}"  # As accounting systems export it.
    return text, currency


def proves(cell: object, mark: DecimalMark) -> bool:
    """Whether the cell is a number only with this mark: 1,5 proves the comma; 1,500 does not."""
    other = other_mark(mark)
    return (
        isinstance(cell, str)
        and (mark in cell or cell.count(other) > 1)
        and any(map(str.isdigit, cell))
        and _NUMBER[mark].fullmatch(cell) is not None
        and _NUMBER[other].fullmatch(cell) is None
    )


def is_ambiguous(cell: object) -> bool:
    return (
        isinstance(cell, str)
        and ("." in cell or "," in cell)
        and any(map(str.isdigit, cell))
        and all(number.fullmatch(cell) for number in _NUMBER.values())
    )


def plain(cell: str, mark: DecimalMark) -> str:
    """Respells a number with a point and no separators. Anything else is left to the port."""
    is_number = _NUMBER[mark].fullmatch(cell) and any(map(str.isdigit, cell))
    if not is_number:
        return cell
    text = cell.translate(_TO_PLAIN[mark])
    # The port would otherwise doubt the point, which is settled by now.
    return text + "0" * may_be_thousands(text)


def formatted(number: float, format: str) -> str | Unfit:
    """A code as a spreadsheet's format shows it, such as 00731 for 731 in 00000."""
    # A locale, a colour, padding and the part for text add no letters.
    format = re.sub(r"^\[(?:\$-\w+|[A-Za-z]+)\]|_.|;@$", "", format)
    if (found := re.fullmatch(r"0+\.(0+)", format)) and round(number, len(found[1])) == number:
        return f"{number:0{len(format)}.{len(found[1])}f}"
    parts = re.findall(r'"[^"]*"|\\.|[-/ ():+0]', format)
    if "".join(parts) != format or "0" not in parts or number % 1 or not 0 <= number < 1e15:
        return Unfit("the cell's number format shows another text than it holds; store it as text")
    text = f"{number:0{parts.count('0')}.0f}"
    # The first zero takes all the digits that the others leave.
    first = len(text) - parts.count("0") + 1
    digits = iter([text[:first], *text[first:]])
    return "".join(next(digits) if it == "0" else it.strip('"\\') for it in parts)


def other_mark(mark: DecimalMark) -> DecimalMark:
    return "," if mark == "." else "."
