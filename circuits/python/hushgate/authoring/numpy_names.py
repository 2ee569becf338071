"""Gives secrets the functions and methods that NumPy and pandas users reach for."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from hushgate.authoring import calendar, operations, reductions
from hushgate.authoring.binary import wrap
from hushgate.authoring.operations import array, fillna, isna, where
from hushgate.authoring.roots import sqrt
from hushgate.authoring.secret import METHODS, NUMPY_EQUIVALENTS, PROPERTIES, Secret, lift
from hushgate.gates.trace import AuthoringError
from hushgate.ports.types import integer_type


def _astype(value: Secret, dtype: Any) -> Any:
    """An integer type truncates, and a narrow one wraps. A float type leaves the value exact."""
    wanted = np.dtype(dtype)
    if wanted.kind == "b":
        return value != 0
    if wanted.kind == "f":
        return +value
    if wanted.kind not in "iu":
        raise AuthoringError("astype takes an integer, float or boolean type; else use lookup")
    kind = integer_type(8 * wanted.itemsize, signed=wanted.kind == "i")
    return math.trunc(value) if dtype is int else wrap(math.trunc(value), kind)


def _clip(value: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Secret:
    """NumPy and pandas have several names for the two ends, and `clip` has its own."""
    ends = [a_min, a_max]
    for name, end in named.items():
        if name not in (*(lows := ("min", "low", "lower")), "max", "high", "upper"):
            raise AuthoringError(f"on a secret, clip takes no {name}; write it without")
        ends[name not in lows] = end
    return operations.clip(value, *ends)


def _round(value: Any, decimals: int = 0) -> Any:
    return round(value, decimals)


def _diff(values: Any, n: int = 1, axis: int = -1) -> Secret:
    moved: Secret = array(values).rearranged(lambda it: np.moveaxis(it, axis, 0))
    for _ in range(n):
        moved = moved[1:] - moved[:-1]
    return moved.rearranged(lambda it: np.moveaxis(it, 0, axis))


def _average(values: Any, axis: int | None = None, weights: Any = None) -> Secret:
    if weights is None:
        return reductions.mean(values, axis)
    values, weights = array(values), array(weights)
    if weights.shape == values.shape:
        return reductions.sum(values * weights, axis) / reductions.sum(weights, axis)
    if axis is None:
        raise AuthoringError("weights of another shape need an axis")
    lanes: Secret = values.rearranged(lambda it: np.moveaxis(it, axis, -1))
    products: Secret = lanes @ weights
    return products / reductions.sum(weights)


def _percentile(values: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Secret:
    shares = [Fraction(str(it)) / 100 for it in np.ravel(q)]
    return reductions.quantile(values, shares if np.ndim(q) else shares[0], axis, keepdims=keepdims)


def _sorting(order: Callable[..., Secret]) -> Callable[..., Secret]:
    """Every kind of sort is stable here."""
    return lambda values, axis=-1, kind=None, *, stable=None: order(values, axis)


def _to_list(value: Secret) -> Any:
    return [_to_list(entry) for entry in value] if value.ndim else value


def _like(values: Secret, fill_value: Any, dtype: Any = None) -> Secret:
    filled = array(fill_value).rearranged(lambda it: np.broadcast_to(it, values.shape))
    return filled if dtype is None else array(_astype(filled, dtype))


def _days(value: Secret) -> Secret:
    """A difference of dates is a number of days already."""
    return Secret(lift(value).numeric())


def _on_secret(action: Callable[..., Any]) -> Callable[..., Any]:
    """The first operand may be NumPy's own, which would hand the call straight back."""
    return lambda first, *rest: action(first if isinstance(first, Secret) else array(first), *rest)


def _rearranging(move: Callable[..., Any]) -> Callable[..., Secret]:
    """The result is copied, since it could be an `out` array that the caller goes on to change."""
    return lambda x, *rest, **options: array(x).rearranged(
        lambda a: np.array(move(a, *rest, **options), object)
    )


_OPERATORS: dict[object, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.divmod: divmod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: operator.abs,
    np.fabs: operator.abs,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.matmul: operator.matmul,
    np.floor: math.floor,
    np.ceil: math.ceil,
    np.trunc: math.trunc,
    np.fix: math.trunc,
    np.rint: round,
    np.sqrt: sqrt,
    np.isnan: isna,
    np.square: lambda value: value * value,
    np.exp2: lambda value: 2**value,
    np.sign: lambda value: where(value < 0, -1, value > 0),
    np.hypot: lambda a, b: sqrt(a * a + array(b) * b),
    np.outer: lambda a, b: a.reshape(-1, 1) * array(b).reshape(1, -1),
    np.logical_and: lambda a, b: (a != 0) & (array(b) != 0),
    np.logical_or: lambda a, b: (a != 0) | (array(b) != 0),
    np.logical_xor: lambda a, b: (a != 0) ^ (array(b) != 0),
    np.logical_not: lambda value: value == 0,
    np.linalg.norm: lambda value: sqrt(reductions.sum(value * value)),
}
# Both `x.name()` and `numpy.name(x)`.
_SHARED: dict[str, Callable[..., Any]] = {
    "sum": reductions.sum,
    "prod": reductions.prod,
    "mean": reductions.mean,
    "var": reductions.var,
    "std": reductions.std,
    "min": reductions.smallest,
    "max": reductions.largest,
    "argmin": reductions.argmin,
    "argmax": reductions.argmax,
    "any": reductions.any_true,
    "all": reductions.all_true,
    "median": reductions.median,
    "quantile": reductions.quantile,
    "cumsum": reductions.cumsum,
    "cumprod": reductions.cumprod,
    "argsort": _sorting(operations.argsort),
    "dot": operations.dot,
    "isin": operations.isin,
    "astype": _astype,
    "clip": _clip,
    "round": _round,
    "copy": array,
    "trace": lambda values: reductions.sum(array(values).diagonal()),
}
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.where: where,
    np.minimum: operations.minimum,
    np.maximum: operations.maximum,
    np.amin: reductions.smallest,
    np.amax: reductions.largest,
    np.sort: _sorting(operations.sort),
    np.concatenate: operations.concatenate,
    np.stack: operations.stack,
    np.around: _round,
    np.diff: _diff,
    np.average: _average,
    np.percentile: _percentile,
    np.full_like: _like,
    np.zeros_like: lambda values, dtype=None: _like(values, 0, dtype),
    np.ones_like: lambda values, dtype=None: _like(values, 1, dtype),
    np.ptp: lambda x, axis=None: reductions.largest(x, axis) - reductions.smallest(x, axis),
    np.count_nonzero: lambda values, axis=None: reductions.sum(values != 0, axis),
    np.nansum: lambda values, axis=None: reductions.sum(fillna(values, 0), axis),
    np.nanmean: lambda x, axis=None: reductions.sum(fillna(x, 0), axis) / reductions.count(x, axis),
    np.append: lambda a, b, axis=None: operations.joined(np.concatenate, [a, b], axis),
    np.shape: lambda values: values.shape,
    np.ndim: lambda values: values.ndim,
    np.size: lambda values: values.size,
}
_JOINS: list[Callable[..., Any]] = [np.hstack, np.vstack, np.column_stack]
_MOVING_METHODS = (
    "ravel",
    "flatten",
    "transpose",
    "squeeze",
    "swapaxes",
    "repeat",
    "diagonal",
    "take",
)
_MOVES: list[Callable[..., Any]] = [
    *(np.reshape, np.roll, np.flip, np.fliplr, np.flipud, np.tile, np.moveaxis, np.expand_dims),
    *(np.broadcast_to, np.delete, *(getattr(np, it) for it in _MOVING_METHODS if it != "flatten")),
]

NUMPY_EQUIVALENTS.update({function: _on_secret(it) for function, it in _OPERATORS.items()})
NUMPY_EQUIVALENTS.update({getattr(np, name): it for name, it in _SHARED.items()} | _FUNCTIONS)
NUMPY_EQUIVALENTS.update({join: partial(operations.joined, join) for join in _JOINS})
NUMPY_EQUIVALENTS.update({move: _rearranging(move) for move in _MOVES})
METHODS.update({name: _rearranging(getattr(np.ndarray, name)) for name in _MOVING_METHODS})
METHODS.update(
    _SHARED,
    sqrt=sqrt,
    abs=operator.abs,
    count=reductions.count,
    tolist=_to_list,
    item=lambda value: value.reshape(()),
    between=lambda value, left, right: (value >= left) & (value <= right),
    isna=isna,
    isnull=isna,
    notna=lambda value: ~isna(value),
    notnull=lambda value: ~isna(value),
    fillna=fillna,
    weekday=calendar.weekday,
)
PROPERTIES.update(
    year=calendar.year, month=calendar.month, day=calendar.day_of_month, days=_days, dt=array
)
