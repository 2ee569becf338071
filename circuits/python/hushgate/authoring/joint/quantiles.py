"""The median, quantiles and extremes of a column. Each pass over the rows finds more bits."""

from fractions import Fraction
from typing import Any

import numpy as np

from hushgate._native import MOST_WIRES
from hushgate.authoring import exact, reductions
from hushgate.authoring.binary import wrap
from hushgate.authoring.cells import DATE, Cells
from hushgate.authoring.declarations import UInt
from hushgate.authoring.exact import Exact
from hushgate.authoring.joint import grouping
from hushgate.authoring.joint.aggregates import count
from hushgate.authoring.joint.loops import repeat
from hushgate.authoring.joint.totals import current_totals, refuse_privacy
from hushgate.authoring.operations import array, hide, minimum, stack
from hushgate.authoring.secret import Secret, is_of_one_row, lift
from hushgate.gates.trace import AuthoringError

_BITS_A_PASS = 3
_MANY_RANKS = 1024
"""Above this a pass finds one bit, which takes one count for each rank rather than seven."""


def median(values: Any, *rest: Any, **options: Any) -> Any:
    """Of a column in joint statistics, with `where=` and `by=`; otherwise of an array."""
    if not _is_column(values, options):
        return reductions.median(values, *rest, **options)
    return _quantiles("a median", values, 0.5, *rest, **options)


def quantile(values: Any, q: Any, *rest: Any, **options: Any) -> Any:
    """Like `median`. Between two values it lies on the line that joins them, as in NumPy."""
    if not _is_column(values, options):
        return np.quantile(values, q, *rest, **options)
    return _quantiles("a quantile", values, q, *rest, **options)


def least(value: Any, *, where: Any = True, by: Any = None) -> Secret:
    """The minimum over all rows, hidden if there are none."""
    return _quantiles("the least value", value, 0, where=where, by=by)


def greatest(value: Any, *, where: Any = True, by: Any = None) -> Secret:
    """The maximum over all rows, hidden if there are none."""
    return _quantiles("the greatest value", value, 1, where=where, by=by)


def _is_column(values: Any, options: dict[str, Any]) -> bool:
    is_row = isinstance(values, Secret) and is_of_one_row(values)
    return is_row or bool(options.keys() & {"where", "by"})


def _quantiles(name: str, value: Any, q: Any, *, where: Any = True, by: Any = None) -> Secret:
    refuse_privacy(name)
    shares, column = _shares(q), lift(value)
    is_date = column.kind == DATE
    if column.array.ndim:
        raise AuthoringError(f"{name} takes one column; pick it from the array, as in x[0]")
    cell = (column if is_date else column.numeric()).array.item()
    if not cell.bottom.is_constant:
        raise AuthoringError(f"round a quotient before taking {name}: round(x, places)")
    low, high = cell.top.low, cell.top.high
    steps = _secret(Exact(cell.top, shown=cell.shown)) - low
    groups = {"": array(True)} if by is None else grouping.members(by)
    _require_room(name, len(groups), shares, (high - low).bit_length())
    members = [(array(where) != 0) & it for it in groups.values()]
    sizes = [count(steps, where=it) for it in members]

    # A quantile lies between the values of two ranks, unless it is an extreme.
    wanted, weights = [], []
    for member, size in zip(members, sizes, strict=True):
        for share in shares:
            rank, left = divmod((size - 1) * share.numerator, share.denominator)
            is_between = share.denominator > 1
            wanted += [(member, rank), (member, minimum(rank + 1, size - 1))][: 1 + is_between]
            weights.append((size, left, share.denominator))
    found, results = iter(_of_ranks(steps, high - low, wanted)), []
    for size, left, parts in weights:
        result = next(found)
        if parts > 1:
            result = result + (next(found) - result) * left / parts
        result = _within(result // 1 if is_date else result, high - low)
        results.append(hide((result + low) / cell.bottom.low, when=size == 0))
    shape = (len(groups),) * (by is not None) + np.shape(q)
    keys = tuple(groups) if by is not None else tuple(map(str, q)) if np.ndim(q) else ()
    return Secret(Cells(stack(results).cells.array.reshape(shape), DATE if is_date else None, keys))


def _require_room(name: str, groups: int, shares: list[Fraction], value_bits: int) -> None:
    """The widest step has each group's size, and for each rank a count and a value in and out."""
    ranks = groups * sum(1 + (it.denominator > 1) for it in shares)
    count_bits = current_totals().capacity.bit_length()
    wires = groups * count_bits + ranks * (count_bits + 2 * value_bits)
    # The rest is for the wires between the gates.
    if wires > MOST_WIRES * 3 // 4:
        raise AuthoringError(
            f"{name} by {groups:,} groups needs {wires:,} wires for its counts and values, and "
            f"the limit is {MOST_WIRES * 3 // 4:,}; group more coarsely, ask for fewer quantiles, "
            "or declare a tighter range"
        )


def _of_ranks(value: Secret, most: int, wanted: list[tuple[Secret, Secret]]) -> Secret:
    """For each choice of rows and rank, from 0: the value that has it. Values are 0 to `most`."""
    bits = _BITS_A_PASS if len(wanted) <= _MANY_RANKS else 1
    passes = max(-(-most.bit_length() // bits), 1)
    kind = UInt(passes * bits)

    def narrow(lows: Secret, width: Secret) -> tuple[Secret, Secret]:
        raised = []
        for low, (member, rank) in zip(lows, wanted, strict=True):
            bounds = [low | wrap(width * it, kind) for it in range(1, 2**bits)]
            digit = stack([count(where=member & (value < it)) <= rank for it in bounds]).sum()
            raised.append(low | wrap(width * digit, kind))
        return stack(raised), width >> bits

    widest = 1 << (passes - 1) * bits
    return repeat(passes, narrow, ([0] * len(wanted), kind[len(wanted)]), (widest, kind))[0]


def _shares(q: Any) -> list[Fraction]:
    listed = [*q] if isinstance(q, list | tuple | np.ndarray) else [q]
    if not listed or any(isinstance(it, Secret) or not 0 <= it <= 1 for it in listed):
        raise AuthoringError("a quantile is a plain number from 0 to 1, or a list of them")
    return [Fraction(str(it)) for it in listed]


def _within(value: Secret, most: int) -> Secret:
    cell = value.cells.array.item()
    return _secret(exact.derived(cell.top.within(0, most * cell.bottom.low), cell.bottom, cell))


def _secret(value: Exact) -> Secret:
    return Secret(Cells(np.array(value)))
