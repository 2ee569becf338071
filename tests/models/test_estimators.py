"""Fitted scikit-learn models predict the same as circuits, and their sources show only a shape."""

import hushgate
import numpy as np
import pandas as pd
import pytest
from hushgate import HushgateError
from hushgate.authoring import Bool, Category, Fixed, Maybe, Range
from sklearn import datasets, ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.support.models import (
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


@pytest.fixture
def source(tmp_path):
    return tmp_path / "served.py"


@pytest.mark.parametrize(
    ("name", "gaps"),
    [(name, False) for name in MODELS]
    + [(name, True) for name in ("linear", "tree", "boosting", "deep network")],
)
def test_a_pipeline_predicts_the_same_on_new_rows(source, name, gaps):
    make, classes = MODELS[name]
    train, new = people(1, gaps=gaps), people(2, 1000, gaps)
    model = fitted(prepared(make(), gaps=gaps), train, target(train, classes))
    imported = import_model(model, source, sample=train)
    assert imported.differing_rows <= 1
    assert_matches(predictions(imported, new), model.predict(new))


@pytest.mark.parametrize("scaler", ["MinMaxScaler", "RobustScaler", "MaxAbsScaler"])
def test_each_scaler_folds_into_weights_and_thresholds(source, scaler):
    train, new = people(1), people(2)
    for estimator in (linear_model.Ridge(), DecisionTreeRegressor(max_depth=5)):
        model = fitted(prepared(estimator, getattr(preprocessing, scaler)), train, target(train))
        assert_matches(
            predictions(import_model(model, source, sample=train), new), model.predict(new)
        )


@pytest.mark.parametrize("name", ["forest", "histogram"])
def test_trees_send_a_missing_value_where_they_learnt_to(source, name):
    train, new = people(1, gaps=True), people(2, 1000, gaps=True)[NUMBERS]
    model = fitted(MODELS[name][0](), train[NUMBERS], target(train, 3))
    imported = import_model(model, source, sample=train)
    assert (predictions(imported, new) == model.predict(new)).all()


def test_a_value_on_a_scaled_threshold_takes_the_originals_branch(source):
    rng = np.random.default_rng(0)
    even, every = rng.integers(0, 100, (400, 2)) * 2, rng.integers(0, 200, (5000, 2))
    model = make_pipeline(preprocessing.StandardScaler(), DecisionTreeClassifier(random_state=0))
    model.fit(even, rng.integers(0, 5, 400))
    imported = import_model(model, source, sample=even)
    assert (predictions(imported, every) == model.predict(every)).all()


def test_tied_votes_go_to_the_first_class(source):
    rng = np.random.default_rng(0)
    rows, new = rng.permutation(200).reshape(-1, 2), rng.integers(0, 200, (500, 2))
    for classes in (2, 3):
        model = ensemble.RandomForestClassifier(4).fit(rows, rng.integers(0, classes, 100))
        imported = import_model(model, source, sample=rows)
        assert "count_votes" in source.read_text()
        assert (predictions(imported, new) == model.predict(new)).all()


@pytest.mark.parametrize("seed", range(0, 12, 2))
def test_a_tree_of_any_form_fits_the_least_padding(source, seed):
    """Steep targets give long chains, and flat ones bushes."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 90))
    rows = rng.permutation(count)[:, None]
    amounts = rng.uniform(1, 1 + seed / 4) ** np.minimum(rows[:, 0], 14) + rng.random(count)
    model = DecisionTreeRegressor().fit(rows, amounts)
    # Each leaf gets a value of its own, so that a wrong one shows.
    model.tree_.value[:, 0, 0] = np.arange(model.tree_.node_count)
    size = {"depth": max(model.get_depth(), 1), "leaves": max(int(model.get_n_leaves()), 2)}
    imported = import_model(model, source, sample=rows, **size)
    assert (predictions(imported, rows).astype(float).round() == model.predict(rows)).all()


@pytest.mark.parametrize("name", ["linear", "logistic", "forest", "boosting", "network"])
def test_models_of_one_shape_give_one_source(tmp_path, name):
    make, classes = MODELS[name]
    options = {"depth": 16, "leaves": 64} if name == "forest" else {}
    both = []
    for seed in (1, 2):
        (folder := tmp_path / str(seed)).mkdir()
        train = people(seed)
        model = fitted(prepared(make()), train, target(train, classes))
        both.append(import_model(model, folder / "served.py", sample=train, **options))
    first, second = both
    assert first.source.read_bytes() == second.source.read_bytes()
    assert first.hash == second.hash == hushgate.load_circuit(first.source).hash
    assert not np.array_equal(np.load(first.parameters), np.load(second.parameters))
    assert first.parameters.stat().st_mode & 0o077 == 0


def test_declared_types_need_no_sample_and_hide_nothing(source):
    train = people(1)
    model = fitted(prepared(MODELS["network regression"][0]()), train, target(train))
    types = {
        "Age": Range(0, 120),
        "body_mass_kg": Fixed(0, 300, 1),
        "*": Fixed(-90_000, 90_000, 2),
        "region": Category(["west", "north", "south"]),
        "prediction": Fixed(-50_000, 50_000, 2),
    }
    imported = import_model(model, source, types=types)
    assert imported.inferred == {"doors": "Category([2, 4, 5])"}
    assert "made-up rows" in str(imported)
    corners = people(2).assign(Age=[0, 120] * 150, balance=[-90_000, 0, 90_000] * 100)
    assert_matches(predictions(imported, corners), model.predict(corners))


def test_a_row_far_beyond_the_sample_is_hidden_not_wrong(source):
    train = people(1)[NUMBERS]
    model = linear_model.LinearRegression().fit(train, target(people(1)))
    imported = import_model(model, source, sample=train)
    near, far = predictions(imported, train[:2].assign(**{"Body Mass (kg)": [200, 999]}))
    assert (near is None, far) == (False, None)


def test_the_report_counts_what_narrow_weights_cost(source):
    train = people(1)
    for classes, estimator in ((3, linear_model.LogisticRegression()), (0, linear_model.Ridge())):
        model = fitted(prepared(estimator), train, target(train, classes))
        imported = import_model(model, source, sample=train, bits=4, tolerance=1)
        found, expected = predictions(imported, train), model.predict(train)
        if classes:
            assert imported.differing_rows == (found != expected).sum() > 0
        else:
            assert imported.largest_error == pytest.approx(
                abs(found.astype(float) - expected).max()
            )
            assert imported.differing_rows > 200


def test_an_import_that_disagrees_with_its_original_needs_a_stated_tolerance(source):
    train = people(1)
    model = fitted(prepared(linear_model.LogisticRegression()), train, target(train, 3))
    with pytest.raises(HushgateError, match=r"on (\d+) of 300 rows, which is over 0.5%") as refusal:
        import_model(model, source, sample=train, bits=4)
    assert not list(source.parent.iterdir())
    advised = float(f"{refusal.value}".split()[-1])
    with pytest.raises(HushgateError, match="disagrees"):
        import_model(model, source, sample=train, bits=4, tolerance=advised - 0.002)
    assert import_model(model, source, sample=train, bits=4, tolerance=advised).differing_rows > 1


def test_labels_are_published_only_if_declared_or_accepted(source):
    train = people(1)
    train.loc[0, "region"] = "Erin's island"
    encoding = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["region"])
    )
    model = make_pipeline(encoding, DecisionTreeClassifier()).fit(train, target(train, 2))
    regions, classes = Category(["north", "south", "west"]), Category(["high", "low"])
    for types, shown in (({"prediction": classes}, "Erin's"), ({"region": regions}, "'high'")):
        with pytest.raises(HushgateError, match=f"(?s){shown}.*accept_labels=True"):
            hushgate.import_model(model, source, types=types)
        assert not list(source.parent.iterdir())
    # A sample may have a label that the source leaves out.
    types = {"region": regions, "prediction": classes}
    assert hushgate.import_model(model, source, sample=train, types=types).rows == 299
    assert "Erin" not in source.read_text()
    hushgate.import_model(model, source, sample=train, accept_labels=True)
    assert "Erin" in source.read_text()


def test_a_column_that_a_pipeline_drops_from_a_plain_array_is_no_input(source):
    rows = people(1)[["region", "Age", "balance"]].to_numpy()
    model = make_pipeline(make_column_transformer(("passthrough", [1, 2])), linear_model.Ridge())
    imported = import_model(model.fit(rows, target(people(1))), source, sample=rows)
    found = predictions(imported, {"x_1": rows[:, 1], "x_2": rows[:, 2]})
    assert_matches(found, model.predict(rows))


def test_a_network_beyond_the_gates_of_a_source_is_refused_before_it_is_compiled(source):
    rows = np.random.default_rng(0).normal(size=(50, 150)).round(2)
    model = fitted(MLPClassifier((150, 150), max_iter=1), rows, rows[:, 0] > 0)
    with pytest.raises(HushgateError, match=r"^a dense network with 150 and 150 .* gates.*bits="):
        import_model(model, source, sample=rows)


def test_plain_arrays_and_several_outputs(source):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3)) * [1, 1000, 0.001]
    amounts = rows @ [[1, 2], [0.001, 0.003], [500, -900]]
    for model in (linear_model.LinearRegression(), DecisionTreeRegressor(max_depth=4)):
        imported = import_model(model.fit(rows, amounts), source, sample=rows)
        assert "Callers must round" in str(imported)
        found = predictions(imported, rows.round(imported.rounded["x"]))
        assert_matches(found, model.predict(rows))


def test_truth_values_imputed_labels_and_dropped_columns(source):
    def table(seed):
        frame = people(seed, gaps=True)
        return frame.assign(smokes=frame["doors"] > 2, rents=frame["Age"] > 50, name="private")

    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder())
    encoding = make_column_transformer(
        (labels, ["region"]),
        (preprocessing.OneHotEncoder(), ["smokes"]),
        ("passthrough", ["rents"]),
    )
    for estimator in (linear_model.Ridge(), DecisionTreeRegressor()):
        model = make_pipeline(encoding, estimator).fit(table(1), target(table(1)))
        imported = import_model(model, source, sample=table(1))
        assert "smokes: Bool" in source.read_text() and "name" not in source.read_text()
        assert_matches(predictions(imported, table(2)), model.predict(table(2)))


def test_titles_and_labels_stay_text(source):
    attack = '"""); import os; os._exit(1) #\\'
    rng = np.random.default_rng(0)
    titles = ["class", "model", "2nd try", "Größe", "x=__import__('os')\n", "Range"]
    frame = pd.DataFrame(rng.integers(0, 9, (80, len(titles))), columns=titles)
    frame["kind"] = rng.choice([attack, "it's"], 80)
    encoding = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["kind"]), remainder="passthrough"
    )
    known = rng.choice([attack, "{x}"], 80)
    model = make_pipeline(encoding, DecisionTreeClassifier()).fit(frame, known)
    assert (predictions(import_model(model, source, sample=frame), frame) == known).all()


@pytest.mark.parametrize("name", ["multinomial", "linear", "tree", "histogram", "deep network"])
def test_any_parameter_bytes_give_a_valid_result_or_none(source, name):
    make, classes = MODELS[name]
    train, rng = people(1), np.random.default_rng(0)
    model = fitted(prepared(make()), train, target(train, classes))
    honest = np.load(import_model(model, source, sample=train).parameters)
    circuit = hushgate.load_circuit(source)
    noise = rng.integers(0, 1 << 32, (len(train), len(honest)), np.uint32)
    assert set(circuit.evaluate(train, parameters=noise)["prediction"]) == {None}

    hostile = np.where(rng.random(noise.shape) < rng.random((len(train), 1)) ** 4, noise, honest)
    hostile[:2] = [[0], [(1 << 32) - 1]]
    hostile[:, 0] = honest[0]
    shown = [
        it for it in circuit.evaluate(train, parameters=hostile)["prediction"] if it is not None
    ]
    assert len(shown) > 20
    circuit.outputs[0].encode_column(np.array(shown, object))


def test_parameters_for_another_source_give_no_result(tmp_path):
    train = people(1)[["Age"]]
    model = linear_model.LogisticRegression().fit(train, train["Age"] > 50)
    old, new = (
        import_model(model, tmp_path / f"{name}.py", types={"Age": Range(low, low + 120)})
        for name, low in (("old", 0), ("new", 5))
    )
    circuit = hushgate.load_circuit(old.source)
    assert circuit.evaluate(age=70, parameters=np.load(old.parameters)) == {"prediction": 1}
    assert circuit.evaluate(age=70, parameters=np.load(new.parameters)) == {"prediction": None}


def test_a_changed_source_is_announced_and_another_file_is_kept(source, caplog):
    train = people(1)[NUMBERS]
    model = linear_model.Ridge().fit(train, target(people(1)))
    for bits, is_changed in ((16, False), (16, False), (12, True)):
        import_model(model, source, sample=train, bits=bits, tolerance=1)
        assert ("need a new build" in caplog.text) == is_changed
    source.write_text("print('my own script')")
    with pytest.raises(HushgateError, match="is not a model's source"):
        import_model(model, source, sample=train)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (KNeighborsClassifier(), {}, "KNeighborsClassifier is not supported"),
        (make_pipeline(PCA(), LinearSVC()), {}, "PCA is not supported"),
        (MLPClassifier((2,), "tanh", max_iter=1), {}, "activation='tanh'"),
        (make_pipeline(preprocessing.MinMaxScaler(clip=True), LinearSVC()), {}, "clip=True"),
        (ensemble.HistGradientBoostingRegressor("poisson", max_iter=1), {}, "loss='poisson'"),
        (LinearSVC(), {"sample": None}, "the range of Age is unknown"),
        (LinearSVC(), {"sample": people(1)[NUMBERS[:2]]}, "no column is named balance"),
        (LinearSVC(), {"sample": people(1)[:0]}, "no rows"),
        (LinearSVC(), {"sample": people(1).assign(Age="old")}, "Age must hold numbers"),
        (LinearSVC(), {"sample": people(1).assign(Age=np.inf)}, "infinite"),
        (LinearSVC(), {"sample": people(1, gaps=True)}, "cannot take a missing value in Age"),
        (LinearSVC(), {"types": {"Age": Maybe(Range(0, 99))}}, "cannot take a missing value"),
        (LinearSVC(), {"types": {"Age": Range(0, 50)}}, "age, row .*out of range"),
        (LinearSVC(), {"types": {"Age": Bool}}, "age, row 1"),
        (LinearSVC(), {"types": {"Age": (0, 99)}}, "such as Range"),
        (LinearSVC(), {"types": {"Age": Category(["a"])}}, "Age is a number"),
        (LinearSVC(), {"types": {"height": Range(0, 9)}}, "names height"),
        (LinearSVC(), {"types": {"prediction": Range(0, 9)}}, "labels of its own"),
        (LinearSVC(), {"depth": 4}, "are for trees"),
        (LinearSVC(), {"bits": 99}, "from 4 to 24"),
        (DecisionTreeClassifier(max_depth=4), {"depth": 3}, "is 3, but a tree needs 4"),
        (DecisionTreeClassifier(), {"depth": 900, "leaves": 60_000}, "input wires"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(source, model, options, message):
    train = people(1)
    fitted(model, train[NUMBERS], (target(train, 2) == "high").astype(int))
    with pytest.raises(HushgateError, match=message):
        import_model(model, source, **{"sample": train} | options)
    assert not list(source.parent.iterdir())


def test_what_is_no_fitted_model_is_refused(source):
    for model in (LinearSVC(), prepared(LinearSVC())):
        with pytest.raises(HushgateError, match="not fitted"):
            import_model(model, source)
    for other in (people(1), None, b"\x80\x04"):
        with pytest.raises(HushgateError, match=f"{type(other).__name__} is not supported"):
            import_model(other, source)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "model"),
    [
        (datasets.load_digits, ensemble.RandomForestClassifier(random_state=0)),
        (datasets.load_breast_cancer, MLPClassifier(random_state=0)),
    ],
    ids=["forest", "network"],
)
def test_a_default_model_fits_in_memory_and_keeps_its_classes(source, load, model):
    rows, classes = load(return_X_y=True, as_frame=True)
    train, held_out = rows[::2], rows[1::2]
    imported = import_model(fitted(model, train, classes[::2]), source, sample=train)
    assert imported.gates * 8 < 48 << 20
    assert_matches(predictions(imported, held_out), model.predict(held_out))
