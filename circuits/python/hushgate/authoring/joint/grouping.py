"""The groups that `by=` makes."""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import product
from operator import and_
from typing import Any

from hushgate.authoring.cells import BOOLEAN
from hushgate.authoring.secret import Secret, lift
from hushgate.gates.trace import AuthoringError
from hushgate.ports import groups
from hushgate.ports.types import Category

MOST_GROUPS = 4096


def members(by: Any) -> dict[str, Secret]:
    """For each group's key, whether the row is in it. A list or a dictionary gives every
    combination of its columns, with the last one changing fastest."""
    if not isinstance(by, list | tuple | Mapping):
        return _of_one_column(by)
    columns = {title: _of_one_column(column) for title, column in _titled(by).items()}
    _allow(math.prod(map(len, columns.values())))
    return {
        groups.key(dict(zip(columns, labels, strict=True))): reduce(
            and_, (column[label] for column, label in zip(columns.values(), labels, strict=True))
        )
        for labels in product(*columns.values())
    }


def _titled(by: Any) -> Mapping[str, Any]:
    if not by or (isinstance(by, Mapping) and not all(str(it).isidentifier() for it in by)):
        raise AuthoringError('`by` takes columns, as in [role, sex] or {"old": age > 65}')
    if isinstance(by, Mapping):
        return by
    titled: dict[str, Any] = {}
    for number, column in enumerate(by, 1):
        title = column.title if isinstance(column, Secret) else ""
        titled[title if title and title not in titled else f"group{number}"] = column
    return titled


def _of_one_column(by: Any) -> dict[str, Secret]:
    contents = lift(by)
    if isinstance(by, Secret) and not by.ndim:
        kind, value = contents.kind, contents.array.item()
        if isinstance(kind, Category):
            return {str(label): by == label for label in kind.values}
        if kind == BOOLEAN:
            return {"false": ~by, "true": by}
        if kind is None and value.bottom.high == 1:
            _allow(value.top.high - value.top.low + 1)
            return {str(it): by == it for it in range(value.top.low, value.top.high + 1)}
    raise AuthoringError(
        "`by` takes a category, a boolean or an integer, or a list of them; "
        "for a date use x.year, and for a decimal x // 1 or histogram"
    )


def _allow(count: int) -> None:
    if count > MOST_GROUPS:
        raise AuthoringError(
            f"`by` would make {count:,} groups, and the limit is {MOST_GROUPS:,}; "
            "group more coarsely, as with x // 10, or list the values in a Category"
        )
