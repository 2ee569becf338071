"""An array written as text: JSON, or its elements in order."""

import csv
import json
import re

import numpy as np

from hushgate.ports.packing import Array
from hushgate.ports.scalars import TEXT_MARKS, Unfit
from hushgate.ports.types import Category, Date, PortType, Text

_LINE_END = re.compile(r"\r\n|\r|\n")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
ODDLY_QUOTED = re.compile("['\u2018\u201c\u201e].*['\u2019\u201c\u201d]")
_ONE_A_LINE = "write one entry on each line, in double quotes if it has a separator or a quote"


class FileText(str):
    """Text from a file. A list there has an entry on each line, so a comma may be part of one."""


def entries(text: str, kind: PortType, name: str) -> Array:
    is_file, text = isinstance(text, FileText), text.strip()
    if text.startswith("["):
        try:
            return np.array(json.loads(text, parse_float=str), object)
        except (ValueError, RecursionError):
            raise Unfit("the list in brackets is not valid JSON") from None
    if not text:
        return np.array([], object)
    if not isinstance(kind, Text | Category | Date):
        return np.array([_unquoted(it) for it in re.split(r"\s*[,;]\s*|\s+", text)], object)
    lines = [line.strip() for line in _LINE_END.split(text) if line.strip()]
    # Only a list of text may be short, so only there would a wrong split go unnoticed.
    may_be_short = isinstance(kind, Text)
    if may_be_short and is_file and not TEXT_MARKS.isdisjoint(lines):
        raise Unfit(
            "the list is ambiguous, as an entry such as NA or NULL could be a missing value; "
            "delete it, or put it in double quotes if it is text"
        )
    if may_be_short and is_file and lines[0].lower().rstrip("s") == name.lower().rstrip("s"):
        raise Unfit(
            "the list is ambiguous, as its first line could be a title; delete it, or put it in "
            "double quotes if it is an entry"
        )
    if len(lines) > 1:
        if may_be_short and all(line.endswith((",", ";")) for line in lines[:-1]):
            raise Unfit(f"the list is ambiguous, as its lines end in a separator; {_ONE_A_LINE}")
        found = list(map(_unquoted, lines))
    else:
        if may_be_short and is_file and re.search("[,;\t]", text) and '"' not in text:
            raise Unfit(
                "the list is ambiguous, as its only line could be one entry or several; "
                + _ONE_A_LINE
            )
        found = _cells(text)
    if may_be_short and all(map(ODDLY_QUOTED.fullmatch, found)):
        raise Unfit(f"the list is ambiguous, as its quotes may be part of the text; {_ONE_A_LINE}")
    return np.array(found, object)


def _unquoted(entry: str) -> str:
    if quoted := _QUOTED.fullmatch(entry):
        return quoted[1].replace('""', '"')
    if entry.startswith('"') or re.search('[,;\t] *"', entry):
        raise Unfit(f"the list has misplaced quotes; {_ONE_A_LINE}")
    return entry


def _cells(line: str) -> list[str]:
    try:
        (cells,) = csv.reader([line], skipinitialspace=True, strict=True)
    except csv.Error:
        raise Unfit(f"the list has misplaced quotes; {_ONE_A_LINE}") from None
    return [cell.strip() for cell in cells]
