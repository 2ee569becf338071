"""A served classifier gives the original's probabilities, if its owner asks for them."""

import json

import hushgate
import numpy as np
import pytest
from click.testing import CliRunner
from hushgate import HushgateError
from hushgate.cli.model import model_group
from sklearn import ensemble, linear_model
from sklearn.svm import LinearSVC

from tests.support.models import (
    FEW,
    MODELS,
    NUMBERS,
    assert_matches,
    fitted,
    import_model,
    people,
    predictions,
    prepared,
    target,
)
from tests.support.onnx_files import (
    FIRST,
    HIDDEN,
    REST,
    ROWS,
    as_exported,
    exported,
    network,
    scores,
)

CLASSIFIERS = {name: it for name, it in MODELS.items() if it[1] and name != "svc"} | {
    "pruned forest of two": (lambda: ensemble.RandomForestClassifier(max_depth=3, **FEW), 2),
    "descent": (lambda: linear_model.SGDClassifier("log_loss", random_state=0), 2),
}


def fit(name, train):
    make, classes = CLASSIFIERS[name]
    return fitted(prepared(make()), train, target(train, classes))


def errors(imported, rows, expected):
    return np.abs(predictions(imported, rows, "probabilities").astype(float) - expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_an_estimator_gives_its_probabilities_on_new_rows(tmp_path, name):
    train, new = people(1), people(2, 500)
    model = fit(name, train)
    imported = import_model(model, tmp_path / "served.py", sample=train, probabilities=True)
    assert errors(imported, new, model.predict_proba(new)).max() < 2e-3
    assert_matches(predictions(imported, new), model.predict(new))
    on_the_sample = errors(imported, train, model.predict_proba(train)).max()
    assert imported.largest_probability_error == pytest.approx(on_the_sample)


@pytest.mark.parametrize("name", [it for it in CLASSIFIERS if it != "descent"])
def test_what_skl2onnx_writes_gives_the_estimators_probabilities(tmp_path, name):
    train, new = people(1, 150), people(2)
    model = fit(name, train)
    file = exported(model, as_exported(train), tmp_path)
    imported = import_model(file, tmp_path / "served.py", sample=new, probabilities=True)
    assert imported.largest_probability_error < 2e-3
    # In ONNX's single precision, a value that lies on a threshold may take the other branch.
    assert (errors(imported, new, model.predict_proba(new)) < 2e-3).mean() > 0.9


@pytest.mark.parametrize("last", ["Softmax", "LogSoftmax"])
def test_the_command_gives_a_networks_softmax(tmp_path, last):
    file, source = network(tmp_path, FIRST, *REST, (last, [], {})), tmp_path / "served.py"
    options = ["-o", str(source), "--type", "input=Fixed(-1, 1, 3)", "--probabilities", "--json"]
    done = CliRunner().invoke(model_group, ["import", str(file), *options])
    assert json.loads(done.stdout)["largest_probability_error"] < 2e-3
    parameters = np.load(tmp_path / "served.parameters.npy")
    found = hushgate.load_circuit(source).evaluate(input=ROWS, parameters=parameters)
    powers = np.exp(scores(HIDDEN))
    expected = powers / powers.sum(axis=1, keepdims=True)
    assert np.abs(found["probabilities"].astype(float) - expected).max() < 2e-3


def test_without_the_option_only_the_label_leaves(tmp_path):
    imported = import_model(fit("logistic", people(1)), tmp_path / "served.py", sample=people(1))
    assert [it.name for it in hushgate.load_circuit(imported.source).outputs] == ["prediction"]
    assert imported.largest_probability_error is None


@pytest.mark.parametrize("name", ["multinomial", "pruned forest"])
def test_any_parameter_bytes_give_probabilities_or_nothing(tmp_path, name):
    train, rng = people(1), np.random.default_rng(0)
    imported = import_model(fit(name, train), tmp_path / "m.py", sample=train, probabilities=True)
    honest = np.load(imported.parameters)
    noise = rng.integers(0, 1 << 32, (len(train), len(honest)), np.uint32)
    hostile = np.where(rng.random(noise.shape) < rng.random((len(train), 1)) ** 4, noise, honest)
    hostile[:2] = [[0], [(1 << 32) - 1]]
    hostile[3:, 0], hostile[:2, 0], hostile[2, 0] = honest[0], honest[0], ~honest[0]
    found = hushgate.load_circuit(imported.source).evaluate(train, parameters=hostile)
    totals = found["probabilities"].astype(float).sum(axis=1)
    assert np.isnan(totals[2]) and np.isfinite(totals).sum() > 20
    assert np.nanmax(np.abs(totals - 1)) < 2e-4


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        linear_model.Ridge(),
        linear_model.SGDClassifier("log_loss"),
        linear_model.SGDClassifier("modified_huber"),
    ],
    ids=repr,
)
def test_a_model_without_such_probabilities_is_refused(tmp_path, model):
    train = people(1)[NUMBERS]
    fitted(model, train, train["Age"] // 30)
    with pytest.raises(HushgateError, match="has no probabilities"):
        import_model(model, tmp_path / "served.py", sample=train, probabilities=True)
    assert not list(tmp_path.iterdir())


def test_probabilities_that_are_far_off_need_a_stated_tolerance(tmp_path):
    train, source = people(1), tmp_path / "served.py"
    model = fit("logistic", train)
    model.predict_proba = lambda rows: np.full((len(rows), 2), 0.5)
    with pytest.raises(HushgateError, match="disagrees with the original"):
        import_model(model, source, sample=train, probabilities=True)
    assert not source.exists()
    imported = import_model(model, source, sample=train, probabilities=True, tolerance=1)
    assert "No probability is off by more than 0.5" in str(imported)
