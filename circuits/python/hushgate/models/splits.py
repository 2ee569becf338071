"""Restates a tree's splits over the circuit's own integers, so that no branch changes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushgate.errors import HushgateError
from hushgate.models.interface import Column
from hushgate.models.trained import Ensemble, Feature, Tree
from hushgate.ports import Array
from hushgate.ports.types import Category, Number


def restated(
    ensemble: Ensemble, features: Sequence[Feature], columns: Sequence[Column]
) -> list[Tree]:
    """Scalers, encoders and imputers fold into the thresholds."""
    left, right, chosen, thresholds, missing_left = (
        np.concatenate([getattr(tree, part) for tree in ensemble.trees])
        for part in ("left", "right", "feature", "threshold", "missing_goes_left")
    )
    starts = np.cumsum([0, *(len(it.widths) for it in columns)])
    inputs, limits, swapped = (np.zeros(len(left), it) for it in (np.int64, np.int64, bool))
    for number in np.unique(chosen[left >= 0]).tolist():
        if not 0 <= number < len(features):
            raise HushgateError("a tree splits on a feature that the model does not have")
        feature = features[number].then(lambda values: values.astype(ensemble.compares_as))
        own, kind = (left >= 0) & (chosen == number), columns[feature.column].kind
        is_text = isinstance(kind, Category) and not kind.integers
        if isinstance(kind, Category):
            values = feature(np.array(kind.values, object if is_text else np.float64))
            found = _by_label(values, thresholds[own], columns[feature.column].title)
        else:
            found = _by_size(feature, kind, thresholds[own])
        offsets, limits[own], swapped[own] = found
        inputs[own] = starts[feature.column] + offsets
        (filled,) = feature(np.array([math.nan], object if is_text else np.float64))
        if not math.isnan(filled):
            missing_left[own] = filled <= thresholds[own]

    parts = np.where(swapped, right, left), np.where(swapped, left, right), inputs, limits
    ends = np.cumsum([len(it.left) for it in ensemble.trees])[:-1]
    by_tree = zip(*(np.split(it, ends) for it in (*parts, missing_left ^ swapped)), strict=True)
    return [
        replace(tree, left=a, right=b, feature=c, threshold=d, missing_goes_left=e)
        for tree, (a, b, c, d, e) in zip(ensemble.trees, by_tree, strict=True)
    ]


def _by_size(feature: Feature, kind: Number, thresholds: Array) -> tuple[Array, Array, Array]:
    """Bisects for the last integer that goes the same way as the first."""

    def goes_right(integers: Array) -> Array:
        return feature((integers + kind.low) / 10.0**kind.places) > thresholds

    low, high = (np.full(len(thresholds), it, np.int64) for it in (0, kind.high - kind.low))
    swapped = goes_right(low)
    while (low < high).any():
        middle = (low + high + 1) // 2
        is_same = goes_right(middle) == swapped
        low, high = np.where(is_same, middle, low), np.where(is_same, high, middle - 1)
    return np.zeros_like(low), low, swapped


def _by_label(values: Array, thresholds: Array, title: str) -> tuple[Array, Array, Array]:
    """Finds the one label, if any, that goes another way than the rest."""
    goes_right = values > thresholds[:, None]
    swapped = 2 * goes_right.sum(axis=1) > len(values)
    apart = goes_right ^ swapped[:, None]
    if (apart.sum(axis=1) > 1).any():
        raise HushgateError(f"trees cannot take {title} both as a number and one-hot encoded")
    return apart.argmax(axis=1), ~apart.any(axis=1), swapped
