"""Made-up data, and imported models run as a party would run them."""

import warnings
from functools import partial

import hushgate
import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

NUMBERS = ["Age", "Body Mass (kg)", "balance"]
import_model = partial(hushgate.import_model, accept_labels=True)
FEW = {"n_estimators": 5, "random_state": 0}
SMALL = {"solver": "lbfgs", "max_iter": 60, "random_state": 0}
MODELS = {
    "linear": (lambda: linear_model.LinearRegression(), 0),
    "logistic": (lambda: linear_model.LogisticRegression(), 2),
    "multinomial": (lambda: linear_model.LogisticRegression(), 3),
    "svc": (lambda: LinearSVC(), 3),
    "tree": (lambda: DecisionTreeClassifier(random_state=0), 3),
    "regression tree": (lambda: DecisionTreeRegressor(random_state=0), 0),
    "forest": (lambda: ensemble.RandomForestClassifier(**FEW), 2),
    "pruned forest": (lambda: ensemble.ExtraTreesClassifier(min_samples_leaf=7, **FEW), 3),
    "regression forest": (lambda: ensemble.RandomForestRegressor(max_depth=5, **FEW), 0),
    "boosting": (lambda: ensemble.GradientBoostingClassifier(**FEW), 2),
    "boosting of three": (lambda: ensemble.GradientBoostingClassifier(**FEW), 3),
    "boosted regression": (lambda: ensemble.GradientBoostingRegressor(**FEW), 0),
    "histogram": (lambda: ensemble.HistGradientBoostingClassifier(max_iter=4), 3),
    "histogram regression": (lambda: ensemble.HistGradientBoostingRegressor(max_iter=4), 0),
    "network": (lambda: MLPClassifier((6,), **SMALL), 2),
    "deep network": (lambda: MLPClassifier((6, 5), **SMALL), 3),
    "network regression": (lambda: MLPRegressor(hidden_layer_sizes=(6,), **SMALL), 0),
}


def people(seed, rows=300, gaps=False):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "Age": rng.integers(18, 90, rows).astype(float),
            "Body Mass (kg)": rng.uniform(45, 130, rows).round(1),
            "balance": rng.uniform(-4000, 6000, rows).round(2),
            "region": rng.choice(["north", "south", "west"], rows),
            "doors": rng.choice([2, 4, 5], rows),
        }
    )
    for column in ["Age", "balance", "region"] * gaps:
        frame.loc[rng.random(rows) < 0.15, column] = np.nan
    return frame


def target(frame, classes=0):
    amount = (
        frame["Age"].fillna(95) * 2
        - frame["Body Mass (kg)"]
        + frame["balance"].fillna(-5000).abs() / 50
        + 40 * (frame["region"] == "south")
        + 30 * (frame["doors"] == 4)
    ).to_numpy()
    names = np.array(["low", "high", "middle"])
    return names[pd.qcut(amount, classes, labels=False)] if classes else amount


def prepared(estimator, scaler=StandardScaler, gaps=False):
    numbers = make_pipeline(*[SimpleImputer()] * gaps, scaler())
    encoding = make_column_transformer(
        (numbers, NUMBERS), (OneHotEncoder(drop="first"), ["region", "doors"])
    )
    return make_pipeline(encoding, estimator)


def fitted(model, rows, known):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(rows, known)


def predictions(imported, rows, output="prediction"):
    circuit, parameters = hushgate.load_circuit(imported.source), np.load(imported.parameters)
    if isinstance(rows, np.ndarray):
        rows = {circuit.inputs[1].name: rows}
    return circuit.evaluate(rows, parameters=parameters)[output]


def assert_matches(found, expected):
    if np.asarray(expected).dtype.kind != "f":
        assert len(set(expected)) > 1
        assert (found == expected).mean() >= 0.995
    else:
        errors = found.astype(float).reshape(expected.shape) - expected
        assert np.abs(errors).max() < 2e-3 * np.ptp(expected)
