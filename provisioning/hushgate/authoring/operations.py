"""Functions on secrets. Those that NumPy also has can be called as `numpy.name` too."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hushgate.authoring import cells, exact, ordering
from hushgate.authoring.cells import Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import NUMPY_EQUIVALENTS, Secret, lift
from hushgate.authoring.trace import AuthoringError
from hushgate.ports.kinds import Category, Kind


def array(values: Any) -> Secret:
    """An array from nested lists of secrets and constants."""
    return Secret(lift(values))


def where(condition: Any, if_true: Any, if_false: Any) -> Secret:
    a, b = cells.unify([lift(if_true), lift(if_false)])
    return Secret(cells.apply(exact.select, a.kind, lift(condition).numeric(), a, b))


def hide(value: Any, *, when: Any) -> Secret:
    """Withholds the value, and all that is computed from it, wherever the condition holds."""

    def withhold(a: Exact, condition: Exact) -> Exact:
        return exact.hidden_if(condition.shown ^ 1, exact.hidden_if(exact.nonzero(condition), a))

    contents = lift(value)
    return Secret(cells.apply(withhold, contents.kind, contents, lift(when).numeric()))


def minimum(a: Any, b: Any) -> Secret:
    return _picked(exact.minimum, a, b)


def maximum(a: Any, b: Any) -> Secret:
    return _picked(exact.maximum, a, b)


def clip(value: Any, low: Any, high: Any) -> Secret:
    raised = array(value) if low is None else maximum(value, low)
    return raised if high is None else minimum(raised, high)


def sum(values: Any, axis: int | None = None) -> Secret:
    """Adds within one array. To add over the rows of a table, see `total`."""
    return array(values).sum(axis)


def dot(a: Any, b: Any) -> Secret:
    return array(a) @ array(b)


def argmax(values: Any, axis: int | None = None) -> Secret:
    return array(values).argmax(axis)


def argmin(values: Any, axis: int | None = None) -> Secret:
    return array(values).argmin(axis)


def sort(values: Any, axis: int = -1) -> Secret:
    contents = lift(values)
    return _along(ordering.sort, contents.kind, contents, axis)


def argsort(values: Any, axis: int = -1) -> Secret:
    return _along(ordering.argsort, None, lift(values), axis)


def isin(values: Any, options: Any) -> Secret:
    flat = options.reshape(-1) if isinstance(options, Secret) else options
    matches: Secret = array(values)[..., None] == flat
    return matches.any(axis=-1)


def lookup(table: Any, key: Any) -> Secret:
    """`table[key]` for a list or a dictionary. The result is hidden where there is no entry."""
    key = array(key)
    if not isinstance(table, Mapping):
        return array(table)[key]
    if isinstance(key.cells.kind, Category):
        labels = key.cells.kind.labels
        if wrong := [label for label in (*labels, *table) if (label in labels) != (label in table)]:
            raise AuthoringError(f"the table and the category disagree about {wrong[0]!r}")
        return array([table[label] for label in labels])[key]
    matches = key[..., None] == list(table)
    position = hide(matches.argmax(axis=-1), when=~matches.any(axis=-1))
    return array(list(table.values()))[position]


def concatenate(parts: Sequence[Any], axis: int = 0) -> Secret:
    return _joined(np.concatenate, parts, axis)


def stack(parts: Sequence[Any], axis: int = 0) -> Secret:
    return _joined(np.stack, parts, axis)


def _picked(pick: Callable[[Exact, Exact], Exact], a: Any, b: Any) -> Secret:
    left, right = cells.unify([lift(a), lift(b)])
    return Secret(cells.apply(pick, left.kind, left.ordered(), right))


def _along(
    reorder: Callable[[list[Exact]], list[Exact]], kind: Kind | None, contents: Cells, axis: int
) -> Secret:
    lanes = np.moveaxis(contents.ordered().array, axis, -1)
    flat = [v for lane in lanes.reshape(-1, lanes.shape[-1]).tolist() for v in reorder(lane)]
    return Secret(Cells(np.moveaxis(cells.from_list(flat, lanes.shape), -1, axis), kind))


def _joined(join: Callable[..., Any], parts: Sequence[Any], axis: int) -> Secret:
    unified = cells.unify([lift(part) for part in parts])
    return Secret(Cells(join([part.array for part in unified], axis), unified[0].kind))


def _on_secret(action: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *rest, **options: action(array(first), *rest, **options)


def _rearranging(move: Callable[..., Any]) -> Callable[..., Secret]:
    return lambda x, *rest, **options: array(x).rearranged(lambda a: move(a, *rest, **options))


_METHODS: dict[object, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.absolute: operator.abs,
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
    np.round: lambda value, decimals=0: round(value, decimals),
    np.square: lambda value: value * value,
    np.logical_and: lambda a, b: (a != 0) & (array(b) != 0),
    np.logical_or: lambda a, b: (a != 0) | (array(b) != 0),
    np.logical_not: lambda value: value == 0,
    np.mean: Secret.mean,
    np.min: Secret.min,
    np.max: Secret.max,
    np.any: Secret.any,
    np.all: Secret.all,
}
_NAMESAKES: list[Callable[..., Secret]] = [
    *(where, minimum, maximum, clip, sum, dot, argmax, argmin),
    *(sort, argsort, isin, concatenate, stack),
]
_MOVES: list[Callable[..., Any]] = [np.reshape, np.ravel, np.transpose, np.roll, np.flip, np.tile]

NUMPY_EQUIVALENTS.update({function: _on_secret(action) for function, action in _METHODS.items()})
NUMPY_EQUIVALENTS.update({getattr(np, function.__name__): function for function in _NAMESAKES})
NUMPY_EQUIVALENTS.update({move: _rearranging(move) for move in _MOVES})
