"""Arrays of exact numbers with a type: how constants become them and how types combine."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from hushgate.authoring import exact
from hushgate.authoring.exact import Exact
from hushgate.gates import words
from hushgate.gates.trace import AuthoringError
from hushgate.ports import Array, dates, scalars
from hushgate.ports.scalars import Unfit
from hushgate.ports.types import Boolean, Bytes, ByteString, Category, Date, PortType, Text

Axis: TypeAlias = int | tuple[int, ...] | None

BOOLEAN = Boolean()
DATE = Date("0001-01-01", "9999-12-31")


@dataclass
class Cells:
    """A category is its position, a date its day, and a string its big-endian value, so order
    means the same."""

    array: Array
    kind: PortType | None = None
    """The type of one element; None for a number."""
    keys: tuple[str, ...] = ()
    declared: PortType | None = None
    """The type to give it as an output, in place of the narrowest."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in (None, BOOLEAN)

    def describe(self) -> str:
        return "a date" if self.kind == DATE else self.kind.describe() if self.kind else "a number"

    @property
    def has_integer_labels(self) -> bool:
        return isinstance(self.kind, Category) and self.kind.integers

    def numeric(self) -> "Cells":
        if isinstance(self.kind, Category) and self.kind.integers:
            labels = [exact.constant(int(label)) for label in self.kind.labels]
            return apply(lambda position: exact.choose(position, labels), None, self)
        if self.kind == DATE:
            raise AuthoringError("this needs a number, not a date; subtract a date, or use x.year")
        if not self.is_numeric:
            raise AuthoringError(
                f"this needs a number, not {self.describe()}; "
                "use ==, lookup({label: number}, x) or byte_values(x)"
            )
        return self

    def ordered(self) -> "Cells":
        if isinstance(self.kind, Category):
            raise AuthoringError("categories have no order; use ==, isin or lookup")
        return self


def from_list(values: Sequence[Exact], shape: tuple[int, ...]) -> Array:
    return np.fromiter(values, object, len(values)).reshape(shape)


def constant(value: object) -> Cells:
    """A float means the decimal that it is written as: 0.1 is one tenth."""
    kind: PortType | None = None
    if isinstance(value, bool | np.bool_):
        kind, number = BOOLEAN, Fraction(bool(value))
    elif isinstance(value, str):
        kind, number = Category([value]) if value else Text(1), Fraction(0)
    elif isinstance(value, bytes):
        kind, number = Bytes(len(value)), Fraction(int.from_bytes(value))
    elif isinstance(value, datetime.date | np.datetime64):
        kind, number = DATE, Fraction(_day(value))
    elif isinstance(value, datetime.timedelta | np.timedelta64):
        number = Fraction(float(np.timedelta64(value) / np.timedelta64(1, "D")))
    elif isinstance(value, int | np.integer):
        number = Fraction(int(value))
    elif isinstance(value, float | np.floating | Decimal | Fraction) and math.isfinite(value):
        number = Fraction(str(value))
    else:
        hint = "; write x.isna(), x.fillna(0) or hide(x, when=...)" * scalars.is_empty(value)
        raise AuthoringError(f"{value!r} cannot be used in a circuit{hint}")
    return Cells(from_list([exact.constant(number)], ()), kind)


def _day(value: object) -> int:
    try:
        return dates.days(value)
    except Unfit as unfit:
        raise AuthoringError(f'{value!r} is no day; write one as "2024-01-31"') from unfit


def apply(operation: Callable[..., Exact], kind: PortType | None, *operands: Cells) -> Cells:
    """Element by element, with NumPy's broadcasting."""
    if not any(operand.array.ndim for operand in operands):
        return Cells(np.array(operation(*(operand.array[()] for operand in operands))), kind)
    try:
        arrays = np.broadcast_arrays(*(operand.array for operand in operands))
    except ValueError:
        shapes = " and ".join(str(operand.array.shape) for operand in operands)
        raise AuthoringError(f"the shapes {shapes} do not broadcast") from None
    shape = arrays[0].shape
    named = {o.keys for o in operands if o.keys and o.array.ndim == len(shape)}
    named = {keys for keys in named if len(keys) == shape[0]}
    results = list(map(operation, *(array.flat for array in arrays)))
    return Cells(from_list(results, shape), kind, named.pop() if len(named) == 1 else ())


def reduce(
    operation: Callable[[list[Exact]], Exact],
    kind: PortType | None,
    cells: Cells,
    axis: Axis,
    keepdims: bool = False,
) -> Cells:
    shape = cells.array.shape
    axes = normalize_axis_tuple(tuple(range(len(shape))) if axis is None else axis, len(shape))
    kept = [it for it in range(len(shape)) if it not in axes]
    if not cells.array.size:
        raise AuthoringError("the array is empty")
    lanes = cells.array.transpose(*kept, *axes).reshape(-1, math.prod(shape[it] for it in axes))
    results = [operation(lane) for lane in lanes.tolist()]
    left = [n if it in kept else 1 for it, n in enumerate(shape) if keepdims or it in kept]
    return Cells(from_list(results, tuple(left)), kind, cells.keys if 0 in kept else ())


def unify(operands: Sequence[Cells]) -> list[Cells]:
    """Converts to the one type that holds them all."""
    kinds: list[Any] = list(dict.fromkeys(operand.kind for operand in operands))
    if len(kinds) == 1:
        return list(operands)
    if all(operand.is_numeric for operand in operands):
        return [replace(operand, kind=None) for operand in operands]
    if all(operand.is_numeric or operand.has_integer_labels for operand in operands):
        return [replace(operand.numeric(), kind=None) for operand in operands]
    if DATE in kinds and all(kind == DATE or isinstance(kind, Category) for kind in kinds):
        return list(map(_as_date, operands))
    if all(isinstance(kind, Category) for kind in kinds):
        kinds.sort(key=lambda kind: -len(kind.labels))
        merged = Category(list(dict.fromkeys(label for kind in kinds for label in kind.labels)))
        return [_relabel(operand, merged) for operand in operands]
    if all(isinstance(kind, Category | Text) for kind in kinds):
        lengths = [kind.length for kind in kinds if isinstance(kind, Text)]
        labels = [label for kind in kinds if isinstance(kind, Category) for label in kind.labels]
        text = Text(max(lengths + [len(label.encode()) for label in labels]))
        return [_as_text(operand, text) for operand in operands]
    described = dict.fromkeys(operand.describe() for operand in operands)
    raise AuthoringError(f"these types do not mix: {'; '.join(described)}")


def _relabel(cells: Cells, wider: Category) -> Cells:
    assert isinstance(cells.kind, Category)
    if wider.labels[: len(cells.kind.labels)] == cells.kind.labels:
        return replace(cells, kind=wider)
    positions = [exact.constant(wider.code(label)) for label in cells.kind.labels]
    return apply(lambda value: exact.choose(value, positions), wider, cells)


def _as_date(cells: Cells) -> Cells:
    """Text constants, which arrive as labels."""
    if not isinstance(cells.kind, Category):
        return cells
    days = [exact.constant(_day(label)) for label in cells.kind.labels]
    return apply(lambda position: exact.choose(position, days), DATE, cells)


def _as_text(cells: Cells, text: Text) -> Cells:
    if isinstance(cells.kind, ByteString):
        padding = 8 * (text.length - cells.kind.length)
        return apply(lambda v: replace(v, top=words.shift_left(v.top, padding)), text, cells)
    assert isinstance(cells.kind, Category)
    try:
        spelled = [text.code(label).to_bytes(text.length, "little") for label in cells.kind.labels]
    except Unfit as unfit:
        raise AuthoringError(unfit.cause) from None
    options = [exact.constant(int.from_bytes(data)) for data in spelled]
    return apply(lambda value: exact.choose(value, options), text, cells)
