"""Decimal commas and thousands separators, settled by the table's own evidence."""

import re
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]
MARKS: tuple[DecimalMark, ...] = (".", ",")

_SPACERS = " '\u2019\u00a0\u202f\u2009"
_MINUS = "\u2212"
_NOTABLE = {
    ".": re.compile(f"[,{_SPACERS}{_MINUS}]"),
    ",": re.compile(f"[.,{_SPACERS}{_MINUS}]"),
}


def _number(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}{_SPACERS}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(rf"[-+{_MINUS}]?(?:\d*|{grouped})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans({_MINUS: "-"} | dict.fromkeys("," + _SPACERS)),
    ",": str.maketrans({_MINUS: "-", ",": "."} | dict.fromkeys("." + _SPACERS)),
}


def any_marked(cells: list[object], mark: DecimalMark = ",") -> bool:
    """Whether reading with this mark could respell any cell."""
    return bool(_NOTABLE[mark].search("".join([c for c in cells if isinstance(c, str)])))


def proves(cell: object, mark: DecimalMark) -> bool:
    """Whether the cell is a number only with this mark: 1,5 proves the comma; 1,500 does not."""
    other = "," if mark == "." else "."
    return (
        isinstance(cell, str)
        and (mark in cell or cell.count(other) > 1)
        and _NUMBER[mark].fullmatch(cell) is not None
        and _NUMBER[other].fullmatch(cell) is None
    )


def is_ambiguous(cell: object) -> bool:
    return (
        isinstance(cell, str)
        and ("." in cell or "," in cell)
        and all(number.fullmatch(cell) for number in _NUMBER.values())
    )


def plain(cells: list[object], mark: DecimalMark) -> list[object]:
    """Respells the numbers with a point and no separators. Other cells are left to the port."""
    number, table, notable = _NUMBER[mark], _TO_PLAIN[mark], _NOTABLE[mark]
    if not any_marked(cells, mark):
        return cells
    return [
        cell.translate(table)
        if isinstance(cell, str) and notable.search(cell) and number.fullmatch(cell)
        else cell
        for cell in cells
    ]
