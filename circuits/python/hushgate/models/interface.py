"""Chooses the names and types of a model's ports. They are public, so they come in coarse steps."""

import keyword
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hushgate.circuits.served import PARAMETERS
from hushgate.errors import HushgateError
from hushgate.models.trained import Ensemble, Trained
from hushgate.ports import Array
from hushgate.ports.types import Boolean, Category, Number, PortType

PREDICTION, EVERY_NUMBER = "prediction", "*"
PROBABILITIES = "probabilities"
_INTEGER_BITS = (5, 8, 12, 16, 24, 32, 48)
_INPUT_DIGITS, _OUTPUT_DIGITS, _FLOAT_DIGITS = 8, 8, 14
_INPUT_ROOM, _OUTPUT_ROOM = 1.5, 4


@dataclass(frozen=True)
class Column:
    title: str
    name: str
    """Of its port."""
    kind: Number | Category
    is_declared: bool
    is_truth: bool
    is_element: bool
    """Whether all the columns are one array, and share a port."""

    @property
    def port_type(self) -> PortType:
        return Boolean(maybe=self.kind.maybe) if self.is_truth else self.kind

    @property
    def widths(self) -> list[int]:
        """Of the integers that stand for it in the circuit."""
        if isinstance(self.kind, Category):
            return [1] * len(self.kind.labels)
        return [(self.kind.high - self.kind.low).bit_length()]

    def rounded(self, values: Array) -> Array:
        """The values as its port takes them."""
        return values if isinstance(self.kind, Category) else np.round(values, self.kind.places)

    def integers(self, values: Array) -> Array:
        """[rows, len(widths)], with zeros where the value is missing."""
        if isinstance(self.kind, Category):
            return np.column_stack([values == it for it in self.kind.values]).astype(np.float64)
        units: Array = np.nan_to_num(np.rint(values * 10.0**self.kind.places) - self.kind.low)
        return units[:, None]

    def made_up(self, rng: np.random.Generator, rows: int) -> Array:
        values = self.kind.element.random(rng, rows)
        is_text = isinstance(self.kind, Category) and not self.kind.integers
        values = values.astype(object if is_text else np.float64)
        values[rng.random(rows) < 0.1 * self.kind.maybe] = math.nan
        return values


def identifier(title: str) -> str:
    """Tables match it to the title, since they ignore case, spacing and punctuation."""
    letters = unicodedata.normalize("NFKC", title.casefold())
    name = "".join(it if f"a{it}".isidentifier() and it.isalnum() else " " for it in letters)
    name = re.sub(" +", "_", name.strip()) or "column"
    name = name if name.isidentifier() else f"_{name}"
    is_taken = keyword.iskeyword(name) or name in ("model", PARAMETERS, PREDICTION)
    return name + "_" * is_taken


def columns(
    trained: Trained,
    declared: Mapping[str, PortType],
    sample: Sequence[Array] | None,
    truths: frozenset[int],
) -> list[Column]:
    """`truths` are the positions of the sample's columns that hold true or false."""
    count = len(trained.columns)
    titles = [trained.array] * count if trained.array else list(trained.columns)
    names = list(map(identifier, titles))
    known = {*titles, *names, PREDICTION, EVERY_NUMBER}
    known |= {*trained.unused, *map(identifier, trained.unused)}
    if strange := [it for it in declared if it not in known]:
        listed = ", ".join(dict.fromkeys(names))
        raise HushgateError(f"`types=` names {strange[0]}, but the model's inputs are {listed}")
    if odd := [name for name, kind in declared.items() if not isinstance(kind, PortType)]:
        raise HushgateError(f"the type of {odd[0]} must be one such as Range(0, 120)")
    labels = {it.column: it.labels for it in trained.features if it.labels is not None}
    if trained.array and labels:
        return columns(replace(trained, array=None), declared, sample, truths)
    if not trained.array and (twice := [it for it in names if names.count(it) > 1]):
        raise HushgateError(f"two columns would both be the input {twice[0]}; rename one")

    found: list[Column] = []
    for at, (title, name) in enumerate(zip(titles, names, strict=True)):
        if trained.array and found:
            found.append(found[0])
            continue
        members = range(count) if trained.array else range(at, at + 1)
        values = [sample[it] for it in members] if sample else []
        general = None if at in labels else declared.get(EVERY_NUMBER)
        if at not in labels and truths.issuperset(members):
            general = Boolean(maybe=any(pd.isna(it).any() for it in values))
        given = declared.get(title, declared.get(name, general))
        if given is not None:
            kind = _checked(title, given, labels.get(at))
        else:
            kind = category(labels[at], title) if at in labels else _number_for(title, values)
            is_filled = all(it.is_filled for it in trained.features if it.column in members)
            has_gaps = any(pd.isna(it).any() for it in values)
            is_used = any(it.column in members for it in trained.features)
            kind = replace(kind, maybe=has_gaps or (is_filled and is_used))
        if kind.maybe:
            _require_missing_handled(trained, members, title)
        is_truth = isinstance(given, Boolean) and isinstance(kind, Number)
        found.append(Column(title, name, kind, given is not None, is_truth, bool(trained.array)))
    return found


def category(labels: Sequence[Any], what: str) -> Category:
    """Whole floats and truth values count as integers."""
    is_whole = all(not isinstance(it, str) and float(it).is_integer() for it in labels)
    try:
        return Category(list(map(int, labels)) if is_whole else list(labels))
    except HushgateError as error:
        raise HushgateError(f"{what}: {error}") from None


def prediction_type(predictions: Array) -> Number:
    digits = _whole_digits(np.abs(predictions).max() * _OUTPUT_ROOM)
    digits += digits % 2
    places = max(_OUTPUT_DIGITS - digits, 0)
    return Number(-(10 ** (digits + places)), 10 ** (digits + places), places)


def _checked(title: str, kind: PortType, labels: Sequence[Any] | None) -> Number | Category:
    if isinstance(kind, Boolean) and not kind.shape:
        kind = Category([0, 1], maybe=kind.maybe) if labels else Number(0, 1, maybe=kind.maybe)
    if labels is not None:
        if not isinstance(kind, Category) or kind.shape:
            raise HushgateError(f"{title} is one-hot encoded, so its type is a Category")
        if not set(kind.values) & set(labels):
            raise HushgateError(f"the model knows none of the labels that are declared for {title}")
        return kind
    if not isinstance(kind, Number) or kind.shape or kind.low == kind.high:
        raise HushgateError(f"{title} is a number, so its type is a Range or Fixed of one element")
    if max(-kind.low, kind.high) >= 10 ** (_FLOAT_DIGITS + 1):
        raise HushgateError(f"the type of {title} has more digits than a float; narrow it")
    return kind


def _number_for(title: str, sample: Sequence[Array]) -> Number:
    known = [own for it in sample if len(own := it[~np.isnan(it)])]
    if not known:
        raise HushgateError(
            f"the range of {title} is unknown; give rows that have it as `sample=`, "
            "or declare it with `types=`"
        )
    sizes = [np.abs(it).max() * _INPUT_ROOM for it in known]
    is_signed = any(it.min() < 0 for it in known)
    if max(sizes) >= 10 ** (_FLOAT_DIGITS - 1):
        raise HushgateError(f"{title} has values of over {_FLOAT_DIGITS - 2} digits; scale it down")
    if all((it == np.rint(it)).all() for it in known):
        bits = next(it for it in _INTEGER_BITS if max(sizes) < 1 << it)
        return Number(-(1 << bits) * is_signed, (1 << bits) - 1)
    digits, finest = _whole_digits(max(sizes)), _whole_digits(min(filter(None, sizes)))
    places = min(max(_INPUT_DIGITS - finest, 2), _FLOAT_DIGITS - max(digits, 0))
    high = 10 ** max(digits + places, 1)
    return Number(-high * is_signed, high, places)


def _whole_digits(size: float) -> int:
    return max(math.ceil(math.log10(size)), -12) if size else 0


def _require_missing_handled(trained: Trained, members: range, title: str) -> None:
    in_trees = isinstance(trained.predictor, Ensemble) and trained.predictor.takes_missing
    own = (it for it in trained.features if it.column in members)
    if not (in_trees or all(it.is_filled or it.labels is not None for it in own)):
        raise HushgateError(
            f"the model cannot take a missing value in {title}; "
            "fill it in, or fit a pipeline that has a SimpleImputer"
        )
