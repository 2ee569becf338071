"""Reads the attributes of ONNX's TreeEnsembleClassifier and TreeEnsembleRegressor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.models.trained import Ensemble, Tree
from hushgate.ports import Array


def regressor(settings: Mapping[str, Any]) -> Ensemble:
    aggregate = settings.get("aggregate_function", "SUM")
    if aggregate not in ("SUM", "AVERAGE"):
        raise HushgateError(f"aggregate_function {aggregate} is not supported")
    found = _ensemble(settings, "target", settings["n_targets"])
    share = len(found.trees) if aggregate == "AVERAGE" else 1
    return replace(found, trees=[replace(it, values=it.values / share) for it in found.trees])


def classifier(settings: Mapping[str, Any], classes: int) -> Ensemble:
    if classes > 2 or len(set(settings["class_ids"])) > 1:
        return _ensemble(settings, "class", classes)
    bases, is_positive = {*_numbers(settings, "base_values")}, _is_positive(settings)
    if len(bases) > 1 or any(settings["class_ids"]) or (is_positive and _is_transformed(settings)):
        raise HushgateError(
            "ONNX's runtimes disagree on how these trees choose between two classes; export them "
            "with a score for each class"
        )
    found = _ensemble({**settings, "base_values_as_tensor": [*bases]}, "class", 1)
    if _is_transformed(settings) or gives_raw_score(settings):
        return found
    # The sum is the second class's probability, and the first has the rest.
    share = 1 / len(found.trees)
    trees = [replace(it, values=np.hstack([share - it.values, it.values])) for it in found.trees]
    return replace(found, trees=trees, base=found.base * [-1, 1])


def gives_raw_score(settings: Mapping[str, Any]) -> bool:
    """Whether two classes share one score, which can be negative and so is no probability."""
    labels = settings.get("classlabels_strings") or settings.get("classlabels_int64s", [])
    has_one_score = len(labels) <= 2 and len(set(settings["class_ids"])) == 1
    return has_one_score and not _is_positive(settings) and not _is_transformed(settings)


def _is_positive(settings: Mapping[str, Any]) -> bool:
    return bool(min(_numbers(settings, "class_weights")) >= 0)


def _is_transformed(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("post_transform", "NONE") != "NONE")


def _numbers(settings: Mapping[str, Any], name: str) -> Array:
    return np.asarray(settings.get(f"{name}_as_tensor", settings.get(name, [])), np.float64)


def _ensemble(settings: Mapping[str, Any], prefix: str, outputs: int) -> Ensemble:
    modes = np.array(settings["nodes_modes"])
    if others := sorted(set(modes.tolist()) - {"LEAF", "BRANCH_LEQ", "BRANCH_LT"}):
        raise HushgateError(f"a split of the mode {others[0]} is not supported")
    owners, numbers = np.array(settings["nodes_treeids"]), np.array(settings["nodes_nodeids"])
    position = {
        key: at for at, key in enumerate(zip(owners.tolist(), numbers.tolist(), strict=True))
    }
    thresholds = _numbers(settings, "nodes_values")
    thresholds = np.where(modes == "BRANCH_LT", np.nextafter(thresholds, -np.inf), thresholds)
    missing_left = np.array(settings.get("nodes_missing_value_tracks_true") or [0] * len(modes))
    features = np.array(settings["nodes_featureids"])
    sides = [np.array(settings[f"nodes_{side}nodeids"]) for side in ("true", "false")]

    values, targets = np.zeros((len(modes), outputs)), dict[int, set[int]]()
    entries = (settings[f"{prefix}_{it}"] for it in ("treeids", "nodeids", "ids"))
    weights = _numbers(settings, f"{prefix}_weights")
    for owner, number, target, weight in zip(*entries, weights, strict=True):
        values[position[owner, number], target] += weight
        targets.setdefault(owner, set()).add(target)

    order = sorted(set(owners.tolist()))
    in_turn = outputs > 1 and len(order) % outputs == 0
    in_turn &= all(targets.get(it) == {turn % outputs} for turn, it in enumerate(order))
    trees = []
    for turn, owner in enumerate(order):
        own = np.flatnonzero(owners == owner)
        local = {number: at for at, number in enumerate(numbers[own].tolist())}
        left, right = (
            np.array([-1 if modes[it] == "LEAF" else local[side[it]] for it in own])
            for side in sides
        )
        held = values[own][:, [turn % outputs]] if in_turn else values[own]
        trees.append(Tree(left, right, features[own], thresholds[own], missing_left[own] > 0, held))
    base = _numbers(settings, "base_values")
    # The graph's own types have rounded the features already.
    return Ensemble(trees, np.zeros(outputs) + (base if len(base) else 0), in_turn, np.float64)
