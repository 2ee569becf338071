"""Arrays of exact numbers with a type: how constants become them and how types combine."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from hushgate.authoring import exact, words
from hushgate.authoring.exact import Exact
from hushgate.authoring.trace import AuthoringError
from hushgate.ports import Array
from hushgate.ports.kinds import Boolean, Bytes, ByteString, Category, Kind, Text
from hushgate.ports.scalars import Unfit

BOOLEAN = Boolean()


@dataclass
class Cells:
    """A category is its position, and a string its big-endian value, so order means the same."""

    array: Array
    kind: Kind | None = None
    """The type of one element; None for a number."""
    keys: tuple[str, ...] = ()
    declared: Kind | None = None
    """The type to give it as an output, in place of the narrowest."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in (None, BOOLEAN)

    def describe(self) -> str:
        return self.kind.describe() if self.kind else "a number"

    def numeric(self) -> "Cells":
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
    kind: Kind | None = None
    if isinstance(value, bool | np.bool_):
        kind, number = BOOLEAN, Fraction(bool(value))
    elif isinstance(value, str):
        kind, number = Category([value]) if value else Text(1), Fraction(0)
    elif isinstance(value, bytes):
        kind, number = Bytes(len(value)), Fraction(int.from_bytes(value))
    elif isinstance(value, int | np.integer):
        number = Fraction(int(value))
    elif isinstance(value, float | np.floating | Decimal | Fraction) and math.isfinite(value):
        number = Fraction(str(value))
    else:
        raise AuthoringError(f"{value!r} cannot be used in a circuit")
    return Cells(from_list([exact.constant(number)], ()), kind)


def apply(operation: Callable[..., Exact], kind: Kind | None, *operands: Cells) -> Cells:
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
    operation: Callable[[list[Exact]], Exact], kind: Kind | None, cells: Cells, axis: int | None
) -> Cells:
    lanes = cells.array.reshape(-1) if axis is None else np.moveaxis(cells.array, axis, -1)
    if not lanes.size:
        raise AuthoringError("the array is empty")
    results = [operation(lane) for lane in lanes.reshape(-1, lanes.shape[-1]).tolist()]
    keys = cells.keys if axis is not None and axis % cells.array.ndim else ()
    return Cells(from_list(results, lanes.shape[:-1]), kind, keys)


def unify(operands: Sequence[Cells]) -> list[Cells]:
    """Converts to the one type that holds them all."""
    kinds: list[Any] = list(dict.fromkeys(operand.kind for operand in operands))
    if len(kinds) == 1:
        return list(operands)
    if all(operand.is_numeric for operand in operands):
        return [replace(operand, kind=None) for operand in operands]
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
