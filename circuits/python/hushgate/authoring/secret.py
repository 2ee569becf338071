"""The value that an author's function computes with: an array with Python's operators."""

import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, NoReturn

import numpy as np

from hushgate.authoring import cells, exact
from hushgate.authoring.cells import BOOLEAN, DATE, Cells
from hushgate.authoring.exact import Exact
from hushgate.gates import words
from hushgate.gates.trace import AuthoringError, builder, current
from hushgate.ports import groups
from hushgate.ports.types import Category

Operator = Callable[["Secret", Any], "Secret"]

# Filled by `numpy_names`, from the modules that build on this one.
NUMPY_EQUIVALENTS: dict[object, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}
PROPERTIES: dict[str, Callable[["Secret"], Any]] = {}
_WAYS_ROUND = {
    "sort": "write x = sort(x)",
    "nunique": "count(by=x) gives the rows of each label",
    "unique": "count(by=x) gives the rows of each label",
    "value_counts": "write count(by=x)",
    "groupby": "give by= to count, total, mean, variance, std or histogram",
    "dropna": "count, total and mean skip missing values themselves",
    "nonzero": "write where(x != 0, a, b)",
    "map": "write lookup(table, x)",
    "apply": "call the function on the secret itself",
}
_OVER_ROWS = {
    "size": "write count()",
    "count": "write count(x)",
    "sum": "write total(x)",
    "mean": "write mean(x)",
    "var": "write variance(x)",
    "std": "write std(x)",
    "median": "write median(x)",
    "quantile": "write quantile(x, q)",
    "min": "write least(x)",
    "max": "write greatest(x)",
    "any": "write count(where=x) > 0",
    "all": "write count(where=~x) == 0",
}


class Unsupported(AuthoringError, AttributeError, TypeError):
    """Also what Python would raise, for the libraries that probe an object by trying."""


def unsupported(name: str) -> Unsupported:
    general = (
        "build it from what docs/guide/authoring.md has, look its values up with lookup(table, x), "
        "or apply it to the output afterwards"
    )
    return Unsupported(f"{name} has no circuit; {_WAYS_ROUND.get(name.split('.')[-1], general)}")


def _called(name: str, action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        inspect.signature(action).bind(*arguments, **options)
    except TypeError as error:
        raise Unsupported(f"on a secret, {name} {error}; write it without that option") from None
    return action(*arguments, **options)


def lift(value: Any) -> Cells:
    """Takes a secret, a constant, or lists and arrays of either."""
    if isinstance(value, Secret):
        if value.origin is not builder():
            raise AuthoringError("this secret was kept from another function or compilation")
        return value.cells
    if isinstance(value, np.ndarray) and not value.ndim:
        return lift(value[()])
    if isinstance(value, Generator):
        return lift(list(value))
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


def _add(a: Any, b: Any) -> "Secret":
    left, right = lift(a), lift(b)
    if DATE in (left.kind, right.kind):
        day, days = (left, right) if left.kind == DATE else (right, left)
        return _days_later(exact.add, day, days)
    return Secret(cells.apply(exact.add, None, left.numeric(), right.numeric()))


def _subtract(a: Any, b: Any) -> "Secret":
    """Two dates differ by a number of days."""
    left, right = lift(a), lift(b)
    if left.kind == DATE and right.is_numeric:
        return _days_later(exact.subtract, left, right)
    is_dates = DATE in (left.kind, right.kind)
    operands = cells.unify([left, right]) if is_dates else (left.numeric(), right.numeric())
    return Secret(cells.apply(exact.subtract, None, *operands))


def _days_later(move: Callable[[Exact, Exact], Exact], day: Cells, days: Cells) -> "Secret":
    for count in days.numeric().array.flat:
        count.integer("moving a date by days")
    return Secret(cells.apply(move, DATE, day, days.numeric()))


def _bitwise(name: Literal["and", "or", "xor"]) -> Operator:
    purpose = f"bitwise {name}"

    def combine(a: Exact, b: Exact) -> Exact:
        word = words.bitwise(name, a.integer(purpose), b.integer(purpose))
        return exact.derived(word, words.ONE, a, b)

    def operator(a: "Secret", b: Any) -> "Secret":
        left, right = cells.unify([lift(a).numeric(), lift(b).numeric()])
        if left.kind == BOOLEAN and name != "xor" and current().has_missing_values:
            # As in pandas, true or missing is true, and false and missing is false.
            either = functools.partial(exact.either, decisive=name == "or")
            return Secret(cells.apply(either, BOOLEAN, left, right))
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

    def __init__(self, contents: Cells, title: str = "") -> None:
        self.cells, self.title = contents, title
        """`title` names its column in a result that is grouped by it."""
        trace = current()
        trace.note_growth()
        self.origin = trace.builder

    def __add__(self, other: Any) -> "Secret":
        return _add(self, other)

    def __radd__(self, other: Any) -> "Secret":
        return _add(other, self)

    def __sub__(self, other: Any) -> "Secret":
        return _subtract(self, other)

    def __rsub__(self, other: Any) -> "Secret":
        return _subtract(other, self)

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

    def __pow__(self, exponent: Any, modulus: Any = None) -> "Secret":
        if modulus is not None:
            raise AuthoringError("pow takes no modulus with secrets; write x ** n % modulus")
        if isinstance(exponent, int | np.integer):
            return arithmetic(lambda value: exact.power(value, int(exponent)), self)
        if not isinstance(exponent, float | np.floating | Decimal | Fraction):
            return arithmetic(exact.power_by_secret, self, exponent)
        if exponent * 2 % 1:
            raise AuthoringError("an exponent is whole or a half, as 0.5 is; else use lookup")
        result: Secret = self.sqrt() ** int(exponent * 2) if exponent % 1 else self ** int(exponent)
        return result

    def __rpow__(self, base: Any) -> "Secret":
        return arithmetic(exact.power_by_secret, base, self)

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
        return arithmetic(lambda value: exact.rounded(value, "even", ndigits or 0), self)

    def __floor__(self) -> "Secret":
        return arithmetic(lambda value: exact.rounded(value, "floor"), self)

    def __ceil__(self) -> "Secret":
        return -(-self).__floor__()

    def __trunc__(self) -> "Secret":
        return arithmetic(lambda value: exact.rounded(value, "trunc"), self)

    def __eq__(self, other: Any) -> "Secret":  # type: ignore[override]
        left, right = lift(self), lift(other)
        known = left.kind.labels if isinstance(left.kind, Category) else None
        if known and isinstance(right.kind, Category) and not isinstance(other, Secret):
            for label in right.kind.labels:
                if label not in known:
                    raise AuthoringError(f"{label!r} is not {left.describe()}")
        if known and left.has_integer_labels and isinstance(other, int):
            if str(other) not in known:
                raise AuthoringError(f"{other} is not {left.describe()}")
            right = Cells(cells.constant(known.index(str(other))).array, left.kind)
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
            "math.trunc(x) for int(x); a loop needs a fixed length"
        )

    def __float__(self) -> NoReturn:
        raise AuthoringError(
            "a secret cannot become a float, and math's functions have no circuit. Write "
            "sqrt(x), or lookup(table, x) with their values, or apply them to the output afterwards"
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
        refuse_one_row(self, "size")
        return self.cells.array.size

    @property
    def T(self) -> "Secret":
        return self.rearranged(np.transpose)

    def reshape(self, *shape: Any) -> "Secret":
        return self.rearranged(lambda array: array.reshape(*shape))

    def rearranged(self, move: Callable[[Any], Any]) -> "Secret":
        """Moves elements about as `move` does to a NumPy array. This costs no gates."""
        return Secret(Cells(np.asarray(move(lift(self).array), object), self.cells.kind))

    def hidden(self, when: Any) -> "Secret":
        def withhold(a: Exact, condition: Exact) -> Exact:
            withheld = exact.hidden_if(exact.nonzero(condition), a)
            return exact.hidden_if(condition.shown ^ 1, withheld)

        contents = lift(self)
        return Secret(cells.apply(withhold, contents.kind, contents, lift(when).numeric()))

    def __len__(self) -> int:
        if not self.ndim:
            raise Unsupported("one value has no length or elements; over rows, use count or total")
        return len(self.cells.array)

    def __iter__(self) -> Iterator["Secret"]:
        return (self[index] for index in range(len(self)))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise Unsupported(
            "a secret array cannot be assigned into; write x = where(condition, value, x), "
            "or build a list and call array"
        )

    def __getattr__(self, name: str) -> Any:
        if name in PROPERTIES:
            return PROPERTIES[name](self)
        if name in METHODS:
            return functools.partial(_called, f"x.{name}", METHODS[name], self)
        raise unsupported(f"x.{name}")

    def __getitem__(self, index: Any) -> "Secret":
        if isinstance(index, Secret):
            return self._chosen(lift(index))
        if isinstance(index, str) and index in self.cells.keys:
            index = self.cells.keys.index(index)
        elif (
            isinstance(index, tuple)
            and self.cells.keys
            and any(isinstance(it, str) for it in index)
        ):
            labelled = [tuple(own.values()) for own in groups.labels(self.cells.keys)]
            if (wanted := tuple(map(str, index))) not in labelled:
                raise AuthoringError(f"no group has the labels {index}")
            index = labelled.index(wanted)
        if isinstance(index, str):
            raise AuthoringError(f"{index!r} is not among the labels: {', '.join(self.cells.keys)}")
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
        if not isinstance(index.kind, Category) or (index.has_integer_labels and not table.keys):
            index = index.numeric()
        elif len(index.kind.labels) != len(self) or table.keys not in ((), index.kind.labels):
            raise AuthoringError(f"the array needs one entry for each label: {index.describe()}")
        columns = table.array.reshape(len(self), -1).T.tolist()
        chosen = [exact.choose(i, column) for i in index.array.flat for column in columns]
        return Secret(
            Cells(cells.from_list(chosen, index.array.shape + self.shape[1:]), table.kind)
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise AuthoringError(
                f"numpy.{ufunc.__name__} takes only its operands with secrets; "
                "write x = x + y for x += y, and sum or cumsum for reduce or accumulate"
            )
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        name = f"numpy.{function.__name__}"
        if function not in NUMPY_EQUIVALENTS:
            raise unsupported(name)
        return _called(name, NUMPY_EQUIVALENTS[function], *arguments, **options)


def is_of_one_row(value: Secret) -> bool:
    """Whether it is a single value, and in joint statistics one that each row has of its own."""
    return not value.ndim and current().is_of_one_row(_wires_of(lift(value).array.item()))


def refuse_one_row(value: Secret, name: str) -> None:
    """In joint statistics, `v.mean()` reads as the column's mean but would be the row's value."""
    if not is_of_one_row(value):
        return
    remedy = _OVER_ROWS.get(name, "there is no such result yet; histogram(x, edges) comes closest")
    cause = f"here a parameter is one row, so `{name}` is that of one value, not of its column"
    raise AuthoringError(f"{cause}; over all rows, {remedy}")


def _wires_of(value: Exact) -> list[int]:
    return [*value.top.wires, *value.bottom.wires, value.shown]
