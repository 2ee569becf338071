"""Reads an ONNX graph, by following what each operator does to one row."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hushgate.errors import HushgateError
from hushgate.models import onnx_file, onnx_trees
from hushgate.models.trained import (
    Ensemble,
    Feature,
    Layer,
    Link,
    Network,
    Probabilities,
    Trained,
    element_titles,
)
from hushgate.ports import Array

MOST_COLUMNS = 1 << 16
_Settings = Mapping[str, Any]
_GIVE_PROBABILITIES = ("Classifier", "Sigmoid", "Softmax")
_POST_TRANSFORMS = {"LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}
# What ONNX and NumPy raise when a file's parts do not fit together.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, onnx.checker.ValidationError)


@dataclass(frozen=True)
class _Row:
    """Features, in the tensor's own shape with a first axis of one."""

    features: Array


@dataclass(frozen=True)
class _Scores:
    features: Sequence[Feature]
    predictor: Network | Ensemble
    squashed_by: str | None = None
    """Sigmoid or Softmax, which keep the order of the scores; or Shares, if they add up to one."""


@dataclass(frozen=True)
class _Label:
    scores: _Scores
    labels: Sequence[Any]


class _Misplaced(Exception):
    """A known operator, used in a way that has no circuit."""


def read(path: Path) -> Trained:
    try:
        return _trained(onnx_file.load(path))
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None
    except _MALFORMED as error:
        raise HushgateError(f"{path}: the model is malformed: {error!r}") from None


def _trained(model: onnx.ModelProto) -> Trained:
    names = [
        it.op_type if it.domain in ("", "ai.onnx", "ai.onnx.ml") else f"{it.domain}.{it.op_type}"
        for it in model.graph.node
    ]
    if unknown := sorted(set(names) - _OPERATORS.keys()):
        raise HushgateError(
            f"the operator {', '.join(unknown)} is not supported; see docs/guide/serving.md"
        )
    values: dict[str, Any] = {it.name: numpy_helper.to_array(it) for it in model.graph.initializer}
    columns, given = list[str](), onnx_file.inputs(model)
    for value in given:
        shape = onnx_file.row_shape(value)
        if len(columns) + (count := math.prod(shape)) > MOST_COLUMNS:
            raise HushgateError(f"a model has up to {MOST_COLUMNS:,} inputs")
        own = np.array([Feature(len(columns) + it) for it in range(count)]).reshape(1, *shape)
        values[value.name] = _as_type(_Row(own), onnx_file.element_type(value))
        columns += element_titles(value.name, count) if count > 1 else [value.name]
    for node in model.graph.node:
        settings = onnx_file.settings_of(node)
        try:
            result = _OPERATORS[node.op_type](settings, *(values[it] for it in node.input if it))
        except _Misplaced:
            raise HushgateError(
                f"the operator {node.op_type} is not supported as this model uses it"
            ) from None
        values.update(zip(node.output, result if type(result) is tuple else [result], strict=False))

    final = values[model.graph.output[0].name]
    if not isinstance(final, _Label | _Scores):
        raise HushgateError("its first output is not a prediction")
    scores = final.scores if isinstance(final, _Label) else final
    labels = final.labels if isinstance(final, _Label) else None
    gives_probabilities = labels is None and scores.squashed_by is not None

    def predict(rows: Sequence[Array]) -> Array:
        found = onnx_file.run(model, rows, model.graph.output[0].name)
        if not gives_probabilities:
            return found
        best: Array = found.argmax(axis=1) if found.shape[1] > 1 else (found > 0.5).astype(int)
        return best

    if gives_probabilities:
        if scores.squashed_by == "Sigmoid" and scores.predictor.outputs > 1:
            raise HushgateError("a Sigmoid of several outputs gives several labels for a row")
        labels = range(max(scores.predictor.outputs, 2))
    array = given[0].name if len(given) == 1 < len(columns) else None
    scores = _with_one_sigmoid(scores)
    probabilities = _probabilities(model, link) if (link := _link(scores)) else None
    unused = [it.name for it in model.graph.input if it not in given]
    return Trained(
        columns, scores.features, scores.predictor, labels, predict, array, probabilities, unused
    )


def _with_one_sigmoid(scores: _Scores) -> _Scores:
    """Exporters give two classes the sigmoids of a score and of its negative."""
    if scores.squashed_by != "Sigmoid" or not isinstance(scores.predictor, Network):
        return scores
    last = scores.predictor.layers[-1]
    both = np.vstack([last.weights, last.bias])
    is_mirrored = both.shape[1] == 2 and not both.sum(axis=1).any()
    return _with_last(scores, last.weights[:, 1:], last.bias[1:]) if is_mirrored else scores


def _link(scores: _Scores) -> Link | None:
    match scores.squashed_by, scores.predictor.outputs > 1:
        case ("Softmax", True) | ("Sigmoid", False):
            return "softmax"
        case "Shares", True:
            return "shares"
    return None


def _probabilities(model: onnx.ModelProto, link: Link) -> Probabilities:
    *_, maker = (it for it in model.graph.node if it.op_type.endswith(_GIVE_PROBABILITIES))

    def predict(rows: Sequence[Array]) -> Array:
        found = onnx_file.run(model, rows, maker.output[-1])
        found = np.exp(found) if maker.op_type == "LogSoftmax" else found
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found

    return Probabilities(link, predict)


def _require(holds: object) -> None:
    if not holds:
        raise _Misplaced


def _each(row: Any, change: Callable[..., Feature], *constants: Any) -> _Row:
    _require(isinstance(row, _Row))
    spread = [np.broadcast_to(it, row.features.shape).flat for it in constants]
    changed = list(map(change, row.features.flat, *spread))
    return _Row(np.array(changed).reshape(row.features.shape))


def _flat(row: Any) -> list[Feature]:
    _require(isinstance(row, _Row) and row.features.ndim == 2)
    if any(it.is_truncated and it.labels is None for it in row.features[0]):
        raise HushgateError("the operator Cast is supported to an integer only before an encoder")
    return list(row.features[0])


def _layers(value: Any) -> list[Layer]:
    _require(isinstance(value, _Scores) and isinstance(value.predictor, Network))
    return list(value.predictor.layers)


def _with_last(value: _Scores, weights: Array, bias: Array) -> _Scores:
    return replace(value, predictor=Network([*_layers(value)[:-1], Layer(weights, bias)]))


def _as_type(row: _Row, kind: np.dtype[Any]) -> _Row:
    if kind.kind != "f":
        return row
    return _each(row, lambda feature: feature.then(lambda values: values.astype(kind)))


def _cast(settings: _Settings, value: Any) -> Any:
    kind = np.dtype(helper.tensor_dtype_to_np_dtype(settings["to"]))
    if isinstance(value, np.ndarray):
        return value.astype(kind)
    if isinstance(value, _Row):
        is_whole = kind.kind in "iu"
        return _each(value, Feature.truncated) if is_whole else _as_type(value, kind)
    _require(isinstance(value, _Label) or kind.kind == "f")
    return value


def _constant(settings: _Settings) -> Array:
    (value,) = settings.values()
    return np.asarray(value)


def _reshape(_: _Settings, value: Any, shape: Any) -> Any:
    _require(isinstance(shape, np.ndarray))
    if isinstance(value, np.ndarray):
        return value.reshape(shape)
    if isinstance(value, _Row):
        sizes = [it or value.features.shape[axis] for axis, it in enumerate(shape.tolist())]
        value = _Row(value.features.reshape(sizes))
        _require(len(value.features) == 1)
    return value


def _flatten(settings: _Settings, value: Any) -> Any:
    _require(settings.get("axis", 1) == 1)
    return _Row(value.features.reshape(1, -1)) if isinstance(value, _Row) else value


def _squeeze(_: _Settings, value: Any, *axes: Any) -> Any:
    _require(isinstance(value, _Scores | _Label))
    return value


def _transpose(settings: _Settings, value: Any) -> Array:
    _require(isinstance(value, np.ndarray))
    return np.transpose(value, settings.get("perm"))


def _gather(settings: _Settings, value: Any, indices: Any) -> Any:
    if isinstance(indices, _Label) and isinstance(value, np.ndarray):
        return replace(indices, labels=value.ravel()[list(indices.labels)].tolist())
    axis = settings.get("axis", 0)
    _require(isinstance(value, _Row) and isinstance(indices, np.ndarray) and axis)
    return _Row(np.take(value.features, indices, axis))


def _extract(_: _Settings, value: Any, indices: Any) -> Any:
    return _gather({"axis": -1}, value, indices.ravel() if type(indices) is np.ndarray else indices)


def _concat(settings: _Settings, *parts: Any) -> Any:
    _require(settings["axis"])
    if all(isinstance(it, _Row) for it in parts):
        return _Row(np.concatenate([it.features for it in parts], settings["axis"]))
    lasts = [_layers(it)[-1] for it in parts]
    trunks = {(id(it.features), it.squashed_by, *map(id, _layers(it)[:-1])) for it in parts}
    _require(len(trunks) == 1 and parts[0].squashed_by != "Softmax")
    weights, bias = np.hstack([it.weights for it in lasts]), np.hstack([it.bias for it in lasts])
    return _with_last(parts[0], weights, bias)


def _affine(value: Any, factor: Any = 1, term: Any = 0) -> Any:
    _require(all(isinstance(it, np.ndarray | int) for it in (factor, term)))
    if isinstance(value, _Row):
        # A default must not take part, as it would widen the floats.
        value = value if isinstance(factor, int) else _each(value, Feature.times, factor)
        return value if isinstance(term, int) else _each(value, Feature.plus, term)
    last = _layers(value)[-1]
    _require(not value.squashed_by)
    factor, term = (np.broadcast_to(it, (1, len(last.bias)))[0] for it in (factor, term))
    return _with_last(value, last.weights * factor, last.bias * factor + term)


def _add(_: _Settings, a: Any, b: Any) -> Any:
    return _affine(b, term=a) if isinstance(a, np.ndarray) else _affine(a, term=b)


def _multiply(_: _Settings, a: Any, b: Any) -> Any:
    return _affine(b, factor=a) if isinstance(a, np.ndarray) else _affine(a, factor=b)


def _subtract(_: _Settings, a: Any, b: Any) -> Any:
    if isinstance(b, np.ndarray):
        return _affine(a, term=np.asarray(-b))
    _require(isinstance(a, np.ndarray))
    if isinstance(b, _Scores) and b.squashed_by == "Sigmoid" and (a == 1).all():
        return replace(_affine(replace(b, squashed_by=None), -1), squashed_by="Sigmoid")
    return _affine(b, np.array(-1, a.dtype), a)


def _divide(_: _Settings, a: Any, b: Any) -> Any:
    _require(isinstance(b, np.ndarray) and b.dtype.kind == "f" and b.all())
    return _each(a, Feature.over, b) if isinstance(a, _Row) else _affine(a, np.asarray(1 / b))


def _scaler(settings: _Settings, value: Any) -> Any:
    offset, scale = (np.array(settings[it], np.float32) for it in ("offset", "scale"))
    return _affine(_affine(value, term=-offset), factor=scale)


def _normalise(settings: _Settings, value: Any, *learnt: Any) -> Any:
    _require(all(isinstance(it, np.ndarray) for it in learnt) and not settings.get("training_mode"))
    _require(not isinstance(value, _Row) or value.features.ndim == 2)
    scale, bias, mean, variance = learnt
    factor = scale / np.sqrt(variance + settings.get("epsilon", 1e-5))
    return _affine(value, factor, bias - mean * factor)


def _imputer(settings: _Settings, row: Any) -> _Row:
    _require(math.isnan(settings.get("replaced_value_float", 0)))
    return _each(row, Feature.filled, np.array(settings["imputed_value_floats"], np.float32))


def _one_hot(settings: _Settings, row: Any) -> _Row:
    _require(isinstance(row, _Row))
    labels = settings.get("cats_strings") or settings["cats_int64s"]
    encoded = np.array([it.one_hot(labels) for it in row.features.flat])
    return _Row(encoded.reshape(*row.features.shape, -1))


def _matmul(_: _Settings, value: Any, weights: Any) -> _Scores:
    _require(isinstance(weights, np.ndarray) and weights.ndim in (1, 2))
    weights = weights.reshape(len(weights), -1).astype(np.float64)
    if isinstance(value, _Row):
        _require(len(_flat(value)) == len(weights))
        return _Scores(_flat(value), Network([Layer(weights, np.zeros(weights.shape[1]))]))
    last = _layers(value)[-1]
    _require(not value.squashed_by)
    return _with_last(value, last.weights @ weights, last.bias @ weights)


def _gemm(settings: _Settings, value: Any, weights: Any, bias: Any = 0) -> Any:
    _require(not settings.get("transA") and isinstance(bias, np.ndarray | int))
    product = _matmul({}, value, _transpose({}, weights) if settings.get("transB") else weights)
    factor, term = settings.get("alpha", 1.0), bias * settings.get("beta", 1.0)
    return _affine(product, np.asarray(factor), np.asarray(term))


def _relu(_: _Settings, value: Any) -> _Scores:
    """Opens a layer that changes nothing, into which the next operators fold."""
    layers = _layers(value)
    width = len(layers[-1].bias)
    _require(not value.squashed_by and width <= MOST_COLUMNS >> 4)
    return _Scores(value.features, Network([*layers, Layer(np.eye(width), np.zeros(width))]))


def _squash(name: str) -> Callable[[_Settings, Any], _Scores]:
    def squash(settings: _Settings, value: Any) -> _Scores:
        _require(isinstance(value, _Scores) and not value.squashed_by)
        _require(settings.get("axis", 1) in (1, -1))
        return _Scores(value.features, value.predictor, name)

    return squash


def _argmax(settings: _Settings, value: Any) -> _Label:
    _require(isinstance(value, _Scores) and value.predictor.outputs > 1)
    _require(settings.get("axis", 0) in (1, -1) and not settings.get("select_last_index"))
    return _Label(value, range(value.predictor.outputs))


def _linear(settings: _Settings, row: Any) -> Any:
    weights = np.reshape(settings["coefficients"], (-1, len(_flat(row)))).T
    return _affine(_matmul({}, row, weights), term=np.array(settings.get("intercepts", 0.0)))


def _class_labels(settings: _Settings) -> list[Any]:
    spellings = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
    return [label for it in spellings for label in settings.get(it, [])]


def _linear_classifier(settings: _Settings, row: Any) -> tuple[_Label, None]:
    squashed_by = _POST_TRANSFORMS.get(settings.get("post_transform", "NONE"))
    scores = replace(_linear(settings, row), squashed_by=squashed_by)
    return _Label(scores, _class_labels(settings)), None


def _linear_regressor(settings: _Settings, row: Any) -> Any:
    _require(settings.get("post_transform", "NONE") == "NONE")
    return _linear(settings, row)


def _tree_classifier(settings: _Settings, row: Any) -> tuple[_Label, None]:
    labels, transform = _class_labels(settings), settings.get("post_transform", "NONE")
    squashed_by = "Shares" if transform == "NONE" else _POST_TRANSFORMS.get(transform)
    trees = onnx_trees.classifier(settings, len(labels))
    return _Label(_Scores(_flat(row), trees, squashed_by), labels), None


def _tree_regressor(settings: _Settings, row: Any) -> _Scores:
    _require(settings.get("post_transform", "NONE") == "NONE")
    return _Scores(_flat(row), onnx_trees.regressor(settings))


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": _add,
    "ArgMax": _argmax,
    "ArrayFeatureExtractor": _extract,
    "BatchNormalization": _normalise,
    "Cast": _cast,
    "Concat": _concat,
    "Constant": _constant,
    "Div": _divide,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "Identity": lambda _, value: value,
    "Imputer": _imputer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "LogSoftmax": _squash("Softmax"),
    "MatMul": _matmul,
    "Mul": _multiply,
    "OneHotEncoder": _one_hot,
    "Relu": _relu,
    "Reshape": _reshape,
    "Scaler": _scaler,
    "Sigmoid": _squash("Sigmoid"),
    "Softmax": _squash("Softmax"),
    "Squeeze": _squeeze,
    "Sub": _subtract,
    "Transpose": _transpose,
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
}
