"""Reads a fitted scikit-learn estimator or pipeline.

Classes are matched exactly, since a subclass may predict in a way of its own.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, neural_network, preprocessing, svm
from sklearn import tree as decision_trees
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hushgate.errors import HushgateError
from hushgate.models.trained import (
    Ensemble,
    Feature,
    Layer,
    Link,
    Network,
    Probabilities,
    Trained,
    Tree,
    element_titles,
)
from hushgate.ports import Array

_LINEAR = {
    svm.LinearSVC,
    svm.LinearSVR,
    linear_model.ARDRegression,
    linear_model.BayesianRidge,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LinearRegression,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.QuantileRegressor,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    linear_model.SGDRegressor,
}
_TREES = {
    decision_trees.DecisionTreeClassifier,
    decision_trees.DecisionTreeRegressor,
    decision_trees.ExtraTreeClassifier,
    decision_trees.ExtraTreeRegressor,
}
_FORESTS = {
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
}
_BOOSTED = {ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor}
_HISTOGRAM = {ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor}
_NETWORKS = {neural_network.MLPClassifier, neural_network.MLPRegressor}
_PREDICTORS = _LINEAR | _TREES | _FORESTS | _BOOSTED | _HISTOGRAM | _NETWORKS


def read(estimator: Any) -> Trained:
    *steps, last = _steps(estimator) or [estimator]
    if type(last) not in _PREDICTORS:
        hint = "; give its best_estimator_" * hasattr(last, "best_estimator_")
        raise _unsupported(last, hint=hint)
    first = [*steps, last][0]
    try:
        check_is_fitted(last)
        count = first.n_features_in_
    except (NotFittedError, AttributeError):
        raise HushgateError(f"the {type(estimator).__name__} is not fitted yet") from None
    names = getattr(first, "feature_names_in_", None)
    features = _transformed(steps, [Feature(column) for column in range(count)])

    def call(method: str, columns: Sequence[Array]) -> Array:
        frame = pd.DataFrame(dict(enumerate(columns)))
        rows = frame.to_numpy() if names is None else frame.set_axis(names, axis=1)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(getattr(estimator, method)(rows))

    labels, link = _labels(last), _link(last)
    return Trained(
        element_titles("x", count) if names is None else list(map(str, names)),
        features,
        _predictor(last),
        labels,
        partial(call, "predict"),
        "x" if names is None else None,
        Probabilities(link, partial(call, "predict_proba")) if link else None,
    )


def _steps(estimator: Any) -> list[Any]:
    if type(estimator) is Pipeline:
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    is_skipped = estimator is None or (isinstance(estimator, str) and estimator == "passthrough")
    return [] if is_skipped else [estimator]


def _unsupported(step: Any, setting: str = "", hint: str = "") -> HushgateError:
    what = f"{type(step).__name__} with {setting}" if setting else type(step).__name__
    return HushgateError(
        f"{what} is not supported{hint or '; docs/guide/serving.md lists what is'}"
    )


def _transformed(steps: Sequence[Any], features: list[Feature]) -> list[Feature]:
    for step in steps:
        features = _after(step, features)
    return features


def _after(step: Any, features: list[Feature]) -> list[Feature]:
    kind = type(step)
    if getattr(step, "clip", False):
        raise _unsupported(step, "clip=True")
    if kind is preprocessing.StandardScaler:
        return _standardised(features, step.mean_ if step.with_mean else None, step.scale_)
    if kind is preprocessing.RobustScaler:
        return _standardised(features, step.center_, step.scale_)
    if kind is preprocessing.MaxAbsScaler:
        return _standardised(features, None, step.scale_)
    if kind is preprocessing.MinMaxScaler:
        return [
            it.times(a).plus(b) for it, a, b in zip(features, step.scale_, step.min_, strict=True)
        ]
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return features
    if kind is preprocessing.OneHotEncoder:
        return _one_hot(step, features)
    if kind is impute.SimpleImputer:
        return _imputed(step, features)
    if kind is compose.ColumnTransformer:
        return _by_column(step, features)
    raise _unsupported(step)


def _standardised(features: list[Feature], centres: Any, scales: Any) -> list[Feature]:
    if centres is not None:
        features = [it.plus(-centre) for it, centre in zip(features, centres, strict=True)]
    if scales is not None:
        features = [it.over(scale) for it, scale in zip(features, scales, strict=True)]
    return features


def _one_hot(encoder: Any, features: list[Feature]) -> list[Feature]:
    if encoder.min_frequency is not None or encoder.max_categories is not None:
        raise _unsupported(encoder, "min_frequency or max_categories")
    dropped = [None] * len(features) if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        indicator
        for feature, labels, left_out in zip(features, encoder.categories_, dropped, strict=True)
        for position, indicator in enumerate(feature.one_hot(labels.tolist()))
        if position != left_out
    ]


def _imputed(imputer: Any, features: list[Feature]) -> list[Feature]:
    if imputer.add_indicator or not pd.isna(imputer.missing_values):
        raise _unsupported(imputer, "add_indicator or a missing_values of its own")
    if pd.isna(imputer.statistics_).any():
        raise _unsupported(imputer, "a column that was all missing", "; leave that column out")
    return [it.filled(value) for it, value in zip(features, imputer.statistics_, strict=True)]


def _by_column(transformer: Any, features: list[Feature]) -> list[Feature]:
    found = []
    for name, step, _ in transformer.transformers_:
        # The public attribute keeps columns as the user chose them: by name, mask, slice or call.
        chosen = [features[it] for it in transformer._transformer_to_input_indices[name]]
        if chosen and step != "drop":
            own = _transformed(_steps(step), chosen)
            weight = (transformer.transformer_weights or {}).get(name)
            found += own if weight is None else [it.times(weight) for it in own]
    return found


def _labels(estimator: Any) -> list[Any] | None:
    if not hasattr(estimator, "classes_"):
        return None
    binarizer = getattr(estimator, "_label_binarizer", None)
    if isinstance(estimator.classes_, list) or "multilabel" in getattr(binarizer, "y_type_", ""):
        raise _unsupported(estimator, "several labels for a row")
    return list(estimator.classes_.tolist())


def _link(estimator: Any) -> Link | None:
    if not hasattr(estimator, "predict_proba"):
        return None
    if type(estimator) in _TREES | _FORESTS:
        return "shares"
    # This one fits each class against the rest.
    if type(estimator) is linear_model.SGDClassifier and len(estimator.classes_) > 2:
        return None
    return "softmax" if getattr(estimator, "loss", "log_loss") == "log_loss" else None


def _predictor(estimator: Any) -> Network | Ensemble:
    kind = type(estimator)
    if kind in _LINEAR:
        given = estimator.coef_
        weights = np.atleast_2d(given.toarray() if hasattr(given, "toarray") else given).T
        return Network([Layer(weights, np.zeros(weights.shape[1]) + estimator.intercept_)])
    if getattr(estimator, "loss", None) in ("poisson", "gamma"):
        raise _unsupported(estimator, f"loss={estimator.loss!r}")
    if kind in _NETWORKS:
        if estimator.activation != "relu":
            raise _unsupported(estimator, f"activation={estimator.activation!r}", "; use 'relu'")
        return Network(list(map(Layer, estimator.coefs_, estimator.intercepts_)))
    if kind in _HISTOGRAM:
        return _histogram_boosted(estimator)
    takes_missing = get_tags(estimator).input_tags.allow_nan
    if kind in _BOOSTED:
        if estimator.init not in (None, "zero"):
            raise _unsupported(estimator, "an init of its own")
        base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0]
        trees = [_tree(it.tree_, estimator.learning_rate) for it in estimator.estimators_.flat]
        return Ensemble(trees, base, len(base) > 1, takes_missing=takes_missing)
    members = estimator.estimators_ if kind in _FORESTS else [estimator]
    trees = [_tree(it.tree_, 1 / len(members)) for it in members]
    return Ensemble(trees, np.zeros(trees[0].values.shape[1]), takes_missing=takes_missing)


def _tree(tree: Any, weight: float) -> Tree:
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left.astype(bool),
        tree.value.reshape(tree.node_count, -1) * weight,
    )


def _histogram_boosted(estimator: Any) -> Ensemble:
    if estimator.is_categorical_ is not None and estimator.is_categorical_.any():
        raise _unsupported(estimator, "categorical features", "; put a OneHotEncoder before it")
    trees = [
        Tree(
            np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
            nodes["right"].astype(int),
            nodes["feature_idx"],
            nodes["num_threshold"],
            nodes["missing_go_to_left"].astype(bool),
            nodes["value"][:, None],
        )
        for nodes in (it.nodes for own in estimator._predictors for it in own)
    ]
    base = estimator._baseline_prediction.ravel()
    return Ensemble(trees, base, len(base) > 1, np.float64)
