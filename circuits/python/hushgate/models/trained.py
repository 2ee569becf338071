"""A trained model, in the one form that every reader gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hushgate.errors import HushgateError
from hushgate.ports import Array

Transform = Callable[[Array], Array]
Link = Literal["softmax", "shares"]
"""How a classifier's scores become probabilities. A forest's only need to add up to one."""


@dataclass(frozen=True)
class Feature:
    """What the preprocessing makes of one column."""

    column: int
    transforms: tuple[Transform, ...] = ()
    """The original's own arithmetic, whose rounding decides a value that lies on a threshold."""
    gain: float = 1.0
    offset: float = 0.0
    """For a number, the same as `gain * value + offset`."""
    labels: tuple[Any, ...] | None = None
    """If the column is one-hot encoded, all the labels that its encoder knows."""
    is_filled: bool = False
    """Whether the preprocessing provides for a missing value."""
    is_truncated: bool = False

    def __call__(self, values: Array) -> Array:
        for transform in self.transforms:
            values = transform(values)
        return values.astype(np.float64)

    def then(self, transform: Transform) -> Self:
        return replace(self, transforms=(*self.transforms, transform))

    def plus(self, term: Any) -> Self:
        return replace(self.then(lambda it: it + term), offset=self.offset + float(term))

    def times(self, factor: Any) -> Self:
        return self.then(lambda it: it * factor)._scaled(float(factor))

    def over(self, divisor: Any) -> Self:
        return self.then(lambda it: it / divisor)._scaled(1 / float(divisor))

    def filled(self, value: Any) -> Self:
        return replace(self.then(lambda it: np.where(pd.isna(it), value, it)), is_filled=True)

    def truncated(self) -> Self:
        return replace(self, is_truncated=True)

    def one_hot(self, labels: Sequence[Any]) -> list["Feature"]:
        if self.labels is not None or (self.gain, self.offset) != (1, 0):
            raise HushgateError("one-hot encoding of a scaled or encoded column is not supported")
        if all(type(it) is bool for it in labels):
            return [self if label else self.times(-1.0).plus(1.0) for label in labels]
        known = tuple(it for it in labels if not pd.isna(it))
        encoded = replace(self, labels=known, is_filled=self.is_filled or len(known) < len(labels))
        return [encoded.then(_indicator(label)) for label in labels]

    def _scaled(self, factor: float) -> Self:
        return replace(self, gain=self.gain * factor, offset=self.offset * factor)


@dataclass(frozen=True)
class Layer:
    weights: Array
    """[inputs, outputs]"""
    bias: Array


@dataclass(frozen=True)
class Network:
    """ReLU lies between the layers, so a linear model has one."""

    layers: Sequence[Layer]

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].bias)


@dataclass(frozen=True)
class Tree:
    """Arrays by node; the root is 0. A value at or below the threshold goes left."""

    left: Array
    """Negative at a leaf."""
    right: Array
    feature: Array
    threshold: Array
    missing_goes_left: Array
    values: Array
    """[nodes, outputs], or [nodes, 1] where trees take turns."""

    def levels(self) -> list[Array]:
        """The nodes at each depth, from left to right."""
        found, seen = [np.zeros(1, int)], 1
        while len(splits := found[-1][self.left[found[-1]] >= 0]):
            found.append(np.column_stack([self.left[splits], self.right[splits]]).ravel())
            if (seen := seen + len(found[-1])) > len(self.left):
                raise HushgateError("a tree's branches meet again or form a loop")
        return found


@dataclass(frozen=True)
class Ensemble:
    """The outputs are `base` plus the values of the leaves that a row reaches."""

    trees: Sequence[Tree]
    base: Array
    in_turn: bool = False
    """Tree i adds only to output i % outputs."""
    compares_as: type[np.floating[Any]] = np.float32
    takes_missing: bool = True

    @property
    def outputs(self) -> int:
        return len(self.base)


@dataclass(frozen=True)
class Probabilities:
    link: Link
    predict: Callable[[Sequence[Array]], Array]
    """The original's own, as [rows, classes]."""


@dataclass(frozen=True)
class Trained:
    columns: Sequence[str]
    """Their titles; `x[0]`, `x[1]`, ... where the model knows none."""
    features: Sequence[Feature]
    predictor: Network | Ensemble
    labels: Sequence[Any] | None
    """A classifier's. With two of them, a single output is the second's lead."""
    predict: Callable[[Sequence[Array]], Array]
    """The original itself, from the values of each column."""
    array: str | None = None
    """The name of the one array that the columns form, if they have no titles."""
    probabilities: Probabilities | None = None
    unused: Sequence[str] = ()
    """The titles of the model's inputs that are not among its `columns`."""

    @property
    def used(self) -> list[int]:
        return sorted({it.column for it in self.features})

    def as_served(self) -> "Trained":
        """Callers give a nameless array whole, unless its labels need inputs of their own."""
        is_one_array = self.array and all(it.labels is None for it in self.features)
        return self if is_one_array else self.without_unused()

    def without_unused(self) -> "Trained":
        """Columns that no feature comes from are no inputs. The original gets zeros for them."""
        used, count = self.used, len(self.columns)
        if len(used) == count:
            return self
        place = {column: at for at, column in enumerate(used)}

        def filled(predict: Callable[[Sequence[Array]], Array], rows: Sequence[Array]) -> Array:
            zeros = np.zeros(len(rows[0]))
            return predict([rows[place[it]] if it in place else zeros for it in range(count)])

        shares = self.probabilities
        return replace(
            self,
            columns=[self.columns[it] for it in used],
            features=[replace(it, column=place[it.column]) for it in self.features],
            predict=partial(filled, self.predict),
            array=None,
            probabilities=shares and replace(shares, predict=partial(filled, shares.predict)),
            unused=[*self.unused, *(it for at, it in enumerate(self.columns) if at not in place)],
        )


def element_titles(array: str, count: int) -> list[str]:
    return [f"{array}[{position}]" for position in range(count)]


def _indicator(label: Any) -> Transform:
    if pd.isna(label):
        return lambda values: np.asarray(pd.isna(values), np.float64)
    return lambda values: np.asarray(values == label, np.float64)
