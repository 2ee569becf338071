"""Results over the elements of one array, with NumPy's `axis` and `keepdims`."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from hushgate.authoring import cells, exact, ordering
from hushgate.authoring.cells import BOOLEAN, Axis, Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.operations import along, array, isna
from hushgate.authoring.roots import sqrt
from hushgate.authoring.secret import Secret, lift, refuse_one_row
from hushgate.gates.trace import AuthoringError, all_of, any_of


def sum(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    """Adds within one array. To add over the rows of a table, see `total`."""
    return Secret(
        cells.reduce(exact.total, None, _elements(values, "sum").numeric(), axis, keepdims)
    )


def prod(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    return _folded(exact.multiply, _numbers(values, "prod"), axis, keepdims)


def count(values: Any, axis: Axis = None) -> Secret:
    """The elements that are not missing."""
    return sum(~isna(Secret(_elements(values, "count"))), axis)


def mean(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    contents = _numbers(values, "mean")
    sums = cells.reduce(exact.total, None, contents, axis, keepdims)
    return Secret(sums) / (contents.array.size // sums.array.size)


def var(values: Any, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Secret:
    def of_lane(lane: list[Exact]) -> Exact:
        size, sums = len(lane), exact.total(lane)
        squares = exact.multiply(exact.constant(size), exact.dot([(it, it) for it in lane]))
        spread = exact.subtract(squares, exact.multiply(sums, sums))
        spread = Exact(spread.top.within(0, spread.top.high), spread.bottom, spread.shown)
        return exact.divide(spread, exact.constant(size * max(size - ddof, 0)))

    return Secret(cells.reduce(of_lane, None, _numbers(values, "var"), axis, keepdims))


def std(values: Any, axis: Axis = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return sqrt(var(Secret(_numbers(values, "std")), axis, ddof=ddof, keepdims=keepdims))


def smallest(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    return _folded(exact.minimum, _elements(values, "min").ordered(), axis, keepdims)


def largest(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    return _folded(exact.maximum, _elements(values, "max").ordered(), axis, keepdims)


def argmin(values: Any, axis: int | None = None, *, keepdims: bool = False) -> Secret:
    """The index of the first least value."""
    find = functools.partial(ordering.position_of_extreme, largest=False)
    return Secret(cells.reduce(find, None, _elements(values, "argmin").ordered(), axis, keepdims))


def argmax(values: Any, axis: int | None = None, *, keepdims: bool = False) -> Secret:
    """The index of the first greatest value."""
    find = functools.partial(ordering.position_of_extreme, largest=True)
    return Secret(cells.reduce(find, None, _elements(values, "argmax").ordered(), axis, keepdims))


def any_true(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    return _logical(any_of, _numbers(values, "any"), axis, keepdims)


def all_true(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    return _logical(all_of, _numbers(values, "all"), axis, keepdims)


def median(values: Any, axis: Axis = None, *, keepdims: bool = False) -> Any:
    if not _has_secret(values):
        return np.median(values, axis, keepdims=keepdims)
    return quantile(Secret(_numbers(values, "median")), 0.5, axis, keepdims=keepdims)


def quantile(values: Any, q: Any, axis: Axis = None, *, keepdims: bool = False) -> Secret:
    """Between two elements it lies on the line that joins them, as in NumPy."""
    if isinstance(q, list | tuple | np.ndarray):
        return array([quantile(values, it, axis, keepdims=keepdims) for it in q])
    if isinstance(q, Secret) or not 0 <= q <= 1:
        raise AuthoringError("a quantile is a plain number from 0 to 1, a percentile from 0 to 100")

    def of_lane(lane: list[Exact]) -> Exact:
        ordered, (below, share) = ordering.sort(lane), divmod(Fraction(str(q)) * (len(lane) - 1), 1)
        weights = (
            [exact.constant(1 - share), exact.constant(share)] if share else [exact.constant(1)]
        )
        return exact.dot(list(zip(ordered[below:], weights, strict=False)))

    return Secret(cells.reduce(of_lane, None, _numbers(values, "quantile"), axis, keepdims))


def cumsum(values: Any, axis: int | None = None) -> Any:
    if not _has_secret(values):
        return np.cumsum(values, axis)
    return along(
        lambda lane: list(accumulate(lane, exact.add)), None, _numbers(values, "cumsum"), axis
    )


def cumprod(values: Any, axis: int | None = None) -> Secret:
    contents = _numbers(values, "cumprod")
    return along(lambda lane: list(accumulate(lane, exact.multiply)), None, contents, axis)


def _has_secret(values: Any) -> bool:
    """Plain numbers go to NumPy, whose function a source may have meant by `import *`."""
    if isinstance(values, list | tuple):
        return any(map(_has_secret, values))
    return isinstance(values, Secret)


def _elements(values: Any, name: str) -> Cells:
    refuse_one_row(secret := array(values), name)
    return lift(secret)


def _numbers(values: Any, name: str) -> Cells:
    contents = _elements(values, name).numeric()
    return Cells(contents.array, None, contents.keys)


def _folded(
    pick: Callable[[Exact, Exact], Exact], contents: Cells, axis: Axis, keepdims: bool
) -> Secret:
    fold = functools.partial(functools.reduce, pick)
    return Secret(cells.reduce(fold, contents.kind, contents, axis, keepdims))


def _logical(
    combine: Callable[[list[int]], int], contents: Cells, axis: Axis, keepdims: bool
) -> Secret:
    def fold(lane: Sequence[Exact]) -> Exact:
        return exact.truth(combine([exact.nonzero(value) for value in lane]), *lane)

    return Secret(cells.reduce(fold, BOOLEAN, contents, axis, keepdims))
