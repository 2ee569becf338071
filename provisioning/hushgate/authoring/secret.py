"""The value that an author's function computes with: an array with Python's operators."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from hushgate.authoring import cells, exact, ordering, words
from hushgate.authoring.cells import BOOLEAN, Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.trace import AuthoringError, all_of, any_of, builder
from hushgate.ports.kinds import Category

Operator = Callable[["Secret", Any], "Secret"]

NUMPY_EQUIVALENTS: dict[object, Callable[..., Any]] = {}


def lift(value: Any) -> Cells:
    """Takes a secret, a constant, or lists and arrays of either."""
    if isinstance(value, Secret):
        if value.origin is not builder():
            raise AuthoringError("this secret was kept from another function or compilation")
        return value.cells
    if isinstance(value, np.ndarray) and not value.ndim:
        return lift(value[()])
    if not isinstance(value, list | tuple | range | np.ndarray):
        return cells.constant(value)
    parts = cells.unify([lift(part) for part in value]) if len(value) else []
    if len({part.array.shape for part in parts}) != 1:
        raise AuthoringError("an array needs one or more entries, all of one shape")
    return Cells(np.stack([part.array for part in parts]), parts[0].kind)


def arithmetic(operation: Callable[..., Exact], *operands: Any) -> "Secret":
    return Secret(cells.apply(operation, None, *(lift(x).numeric() for x in operands)))


def _arithmetic(operation: Callable[[Exact, Exact], Exact]) -> tuple[Operator, Operator]:
    return (lambda a, b: arithmetic(operation, a, b)), (lambda a, b: arithmetic(operation, b, a))


def _bitwise(name: Literal["and", "or", "xor"]) -> Operator:
    purpose = f"bitwise {name}"

    def combine(a: Exact, b: Exact) -> Exact:
        word = words.bitwise(name, a.integer(purpose), b.integer(purpose))
        return exact.derived(word, words.ONE, a, b)

    def operator(a: "Secret", b: Any) -> "Secret":
        left, right = cells.unify([lift(a).numeric(), lift(b).numeric()])
        return Secret(cells.apply(combine, left.kind, left, right))

    return operator


def _less(a: Any, b: Any) -> "Secret":
    return Secret(
        cells.apply(exact.less, BOOLEAN, *map(Cells.ordered, cells.unify([lift(a), lift(b)])))
    )


def _matrix_product(a: Any, b: Any) -> "Secret":
    left, right = lift(a).numeric(), lift(b).numeric()
    rows, columns = left.array, right.array.T
    if not (rows.ndim and columns.ndim in (1, 2) and rows.shape[-1] == columns.shape[-1]):
        raise AuthoringError(f"the shapes {rows.shape} and {right.array.shape} do not multiply")
    products = [
        exact.dot(list(zip(row, column, strict=True)))
        for row in rows.reshape(-1, rows.shape[-1])
        for column in columns.reshape(-1, rows.shape[-1])
    ]
    array = cells.from_list(products, rows.shape[:-1] + columns.shape[:-1])
    return Secret(Cells(array, None, left.keys if rows.ndim > 1 else ()))


class Secret:
    """A value or an array of values that only the circuit will know."""

    def __init__(self, contents: Cells) -> None:
        self.cells = contents
        self.origin = builder()

    __add__, __radd__ = _arithmetic(exact.add)
    __sub__, __rsub__ = _arithmetic(exact.subtract)
    __mul__, __rmul__ = _arithmetic(exact.multiply)
    __truediv__, __rtruediv__ = _arithmetic(exact.divide)
    __floordiv__, __rfloordiv__ = _arithmetic(exact.floor_divide)
    __mod__, __rmod__ = _arithmetic(exact.modulo)
    __lshift__, __rlshift__ = _arithmetic(functools.partial(exact.shift, left=True))
    __rshift__, __rrshift__ = _arithmetic(functools.partial(exact.shift, left=False))
    __and__ = __rand__ = _bitwise("and")
    __or__ = __ror__ = _bitwise("or")
    __xor__ = __rxor__ = _bitwise("xor")

    def __matmul__(self, other: Any) -> "Secret":
        return _matrix_product(self, other)

    def __rmatmul__(self, other: Any) -> "Secret":
        return _matrix_product(other, self)

    def __divmod__(self, other: Any) -> tuple["Secret", "Secret"]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple["Secret", "Secret"]:
        return other // self, other % self

    def __pow__(self, exponent: int) -> "Secret":
        if not isinstance(exponent, int | np.integer):
            raise AuthoringError("an exponent must be a plain integer; else use lookup or <<")
        return arithmetic(lambda value: exact.power(value, int(exponent)), self)

    def __neg__(self) -> "Secret":
        return arithmetic(exact.negate, self)

    def __pos__(self) -> "Secret":
        return arithmetic(lambda value: value, self)

    def __abs__(self) -> "Secret":
        return arithmetic(exact.absolute, self)

    def __invert__(self) -> "Secret":
        """`not` for a boolean, as in NumPy; -x - 1 for an integer."""
        if self.cells.kind == BOOLEAN:
            return Secret(cells.apply(exact.logical_not, BOOLEAN, lift(self)))
        return arithmetic(lambda v: Exact(words.invert(v.integer("~")), shown=v.shown), self)

    def __round__(self, ndigits: int | None = None) -> "Secret":
        return arithmetic(lambda value: exact.round_to(value, ndigits or 0), self)

    def __floor__(self) -> "Secret":
        return arithmetic(exact.floor, self)

    def __ceil__(self) -> "Secret":
        return -(-self).__floor__()

    def __eq__(self, other: Any) -> "Secret":  # type: ignore[override]
        left, right = lift(self), lift(other)
        known = left.kind.labels if isinstance(left.kind, Category) else None
        if known and isinstance(right.kind, Category) and not isinstance(other, Secret):
            for label in right.kind.labels:
                if label not in known:
                    raise AuthoringError(f"{label!r} is not {left.describe()}")
        return Secret(cells.apply(exact.equal, BOOLEAN, *cells.unify([left, right])))

    def __ne__(self, other: Any) -> "Secret":  # type: ignore[override]
        return ~self.__eq__(other)

    def __lt__(self, other: Any) -> "Secret":
        return _less(self, other)

    def __gt__(self, other: Any) -> "Secret":
        return _less(other, self)

    def __le__(self, other: Any) -> "Secret":
        return ~_less(other, self)

    def __ge__(self, other: Any) -> "Secret":
        return ~_less(self, other)

    def __bool__(self) -> NoReturn:
        raise AuthoringError(
            "a circuit cannot branch on a secret. Write\n"
            "    where(condition, a, b)            for  a if condition else b\n"
            "    (p) & (q), (p) | (q), ~(p)        for  p and q, p or q, not p\n"
            "    (low <= x) & (x <= high)          for  low <= x <= high\n"
            "    minimum, maximum, sort, isin      for  min, max, sorted, in"
        )

    def __index__(self) -> NoReturn:
        raise AuthoringError(
            "a secret cannot become a Python number. Write lookup(table, i) for table[i] and "
            "round(x) or x // 1 for int(x); a loop needs a fixed length"
        )

    def __float__(self) -> NoReturn:
        raise AuthoringError(
            "a secret cannot become a float, and math's functions have no circuit. Write "
            "lookup(table, x) with their values, or apply them to the output afterwards"
        )

    def __str__(self) -> NoReturn:
        raise AuthoringError("a secret cannot become a string; repr(x) describes its type")

    def __format__(self, _: str) -> NoReturn:
        self.__str__()

    def __hash__(self) -> NoReturn:
        raise AuthoringError("a secret cannot be a key; write lookup(table, key) or isin(x, [...])")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise AuthoringError(
            "a secret cannot become a NumPy array; write array([...]) or lookup(table, i)"
        )

    def __repr__(self) -> str:
        return f"<secret of shape {self.shape}: {self.cells.describe()}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.array.shape

    @property
    def ndim(self) -> int:
        return self.cells.array.ndim

    @property
    def size(self) -> int:
        return self.cells.array.size

    @property
    def T(self) -> "Secret":
        return self.rearranged(np.transpose)

    def reshape(self, *shape: Any) -> "Secret":
        return self.rearranged(lambda array: array.reshape(*shape))

    def rearranged(self, move: Callable[[Any], Any]) -> "Secret":
        """Moves elements about as `move` does to a NumPy array. This costs no gates."""
        return Secret(Cells(np.asarray(move(lift(self).array), object), self.cells.kind))

    def __len__(self) -> int:
        return len(self.cells.array)

    def __iter__(self) -> Iterator["Secret"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Secret":
        if isinstance(index, Secret):
            return self._chosen(lift(index))
        if isinstance(index, str) and index in self.cells.keys:
            index = self.cells.keys.index(index)
        if isinstance(index, tuple) and any(isinstance(part, Secret) for part in index):
            if not all(isinstance(p, int) or (isinstance(p, Secret) and not p.ndim) for p in index):
                raise AuthoringError("give a secret index an axis of its own: x[i][:, 0], x.T[i]")
            return functools.reduce(Secret.__getitem__, index, self)
        picked = self.rearranged(lambda array: array[index])
        if isinstance(index, tuple) and index and isinstance(index[0], slice):
            adjacent = all(part is None or isinstance(part, int | slice) for part in index)
            picked.cells.keys = self.cells.keys[index[0]] if adjacent else ()
        return picked

    def _chosen(self, index: Cells) -> "Secret":
        table = lift(self)
        if index.kind == BOOLEAN and index.array.ndim:
            raise AuthoringError("a secret mask would reveal its count; write where(mask, x, 0)")
        if not isinstance(index.kind, Category):
            index.numeric()
        elif len(index.kind.labels) != len(self) or table.keys not in ((), index.kind.labels):
            raise AuthoringError(f"the array needs one entry for each label: {index.describe()}")
        columns = table.array.reshape(len(self), -1).T.tolist()
        chosen = [exact.choose(i, column) for i in index.array.flat for column in columns]
        return Secret(
            Cells(cells.from_list(chosen, index.array.shape + self.shape[1:]), table.kind)
        )

    def sum(self, axis: int | None = None) -> "Secret":
        return Secret(cells.reduce(exact.total, None, lift(self).numeric(), axis))

    def mean(self, axis: int | None = None) -> "Secret":
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])

    def min(self, axis: int | None = None) -> "Secret":
        return self._folded(exact.minimum, axis)

    def max(self, axis: int | None = None) -> "Secret":
        return self._folded(exact.maximum, axis)

    def argmin(self, axis: int | None = None) -> "Secret":
        return self._position(axis, largest=False)

    def argmax(self, axis: int | None = None) -> "Secret":
        return self._position(axis, largest=True)

    def any(self, axis: int | None = None) -> "Secret":
        return self._logical(any_of, axis)

    def all(self, axis: int | None = None) -> "Secret":
        return self._logical(all_of, axis)

    def _folded(self, pick: Callable[[Exact, Exact], Exact], axis: int | None) -> "Secret":
        fold = functools.partial(functools.reduce, pick)
        return Secret(cells.reduce(fold, self.cells.kind, lift(self).ordered(), axis))

    def _position(self, axis: int | None, *, largest: bool) -> "Secret":
        find = functools.partial(ordering.position_of_extreme, largest=largest)
        return Secret(cells.reduce(find, None, lift(self).ordered(), axis))

    def _logical(self, combine: Callable[[list[int]], int], axis: int | None) -> "Secret":
        def fold(lane: Sequence[Exact]) -> Exact:
            return exact.truth(combine([exact.nonzero(value) for value in lane]), *lane)

        return Secret(cells.reduce(fold, BOOLEAN, lift(self).numeric(), axis))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise AuthoringError(f"numpy.{ufunc.__name__} takes only its operands with secrets")
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        if function not in NUMPY_EQUIVALENTS:
            raise AuthoringError(f"numpy.{function.__name__} has no circuit")
        return NUMPY_EQUIVALENTS[function](*arguments, **options)
