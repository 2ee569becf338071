"""Made-up data, and imported models run as a party would run them."""

import warnings
from functools import partial

import hushgate
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["Age", "Body Mass (kg)", "balance"]
import_model = partial(hushgate.import_model, accept_labels=True)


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
