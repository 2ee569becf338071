"""ONNX files, as exporters write them and as nobody should, and the command that imports them."""

import json
import pickle
from itertools import product

import numpy as np
import onnx
import pandas as pd
import pytest
from click.testing import CliRunner
from hushgate import HushgateError
from hushgate.authoring import Category, Fixed
from hushgate.cli.model import model_group
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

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
from tests.support.onnx_files import (
    FIRST,
    HIDDEN,
    REST,
    ROWS,
    WEIGHTS,
    as_exported,
    exported,
    network,
    scores,
)


@pytest.mark.parametrize("name", [it for it in MODELS if it != "svc"])
def test_what_skl2onnx_writes_predicts_as_the_estimator(tmp_path, name):
    make, classes = MODELS[name]
    train, new = people(1, 150), people(2, 500)
    model = fitted(prepared(make()), train, target(train, classes))
    file = exported(model, as_exported(train), tmp_path)
    imported = import_model(file, tmp_path / "served.py", sample=new)
    assert imported.differing_rows <= ("network" in name)
    found, expected = predictions(imported, new), model.predict(new)
    # In ONNX's single precision, a value that lies on a threshold may take the other branch.
    if classes:
        assert (found == expected).mean() > 0.98
    else:
        assert (abs(found.astype(float) - expected) < 2e-3 * np.ptp(expected)).mean() > 0.9


@pytest.mark.parametrize(
    ("estimator", "floats"),
    [
        (LinearSVC(), np.float32),
        *product(
            [linear_model.SGDClassifier(random_state=0), linear_model.LogisticRegression()],
            [np.float32, np.float64],
        ),
    ],
)
def test_one_matrix_of_either_precision(tmp_path, estimator, floats):
    # skl2onnx cannot put a LinearSVC in a pipeline, or write it in double precision.
    is_alone = isinstance(estimator, LinearSVC)
    model = estimator if is_alone else make_pipeline(preprocessing.MinMaxScaler(), estimator)
    model.fit(ROWS, HIDDEN[:, 0] > HIDDEN[:, 0].mean())
    file = exported(model, ROWS.astype(floats), tmp_path)
    imported = import_model(file, tmp_path / "served.py", types={"X": Fixed(-1, 1, 3)})
    assert_matches(predictions(imported, ROWS), model.predict(ROWS))


def test_missing_values_in_a_graph(tmp_path):
    train, new = (people(it, gaps=True).fillna({"region": "west"}) for it in (1, 2))
    model = fitted(prepared(linear_model.Ridge(), gaps=True), train, target(train))
    file = exported(model, as_exported(train), tmp_path)
    imported = import_model(file, tmp_path / "served.py", sample=train)
    assert_matches(predictions(imported, new), model.predict(new))

    model = ensemble.HistGradientBoostingClassifier(max_iter=5).fit(
        train[NUMBERS], target(train, 2)
    )
    file = exported(model, train[NUMBERS].to_numpy(np.float32), tmp_path)
    imported = import_model(file, tmp_path / "other.py", sample=train[NUMBERS])
    assert (predictions(imported, new) == model.predict(new[NUMBERS])).mean() > 0.99


@pytest.mark.parametrize("in_sample", [True, False])
def test_columns_that_a_graph_leaves_out_are_no_inputs(tmp_path, in_sample):
    train = as_exported(people(1, gaps=True).fillna({"Age": 50, "region": "west"}))
    train = train.assign(ref=[f"r{it}" for it in range(300)], seen=train["doors"] > 2)
    used = ["Age", "Body Mass (kg)"]
    model = make_pipeline(make_column_transformer(("passthrough", used)), linear_model.Ridge())
    file = exported(model.fit(train, target(train)), train, tmp_path)
    (train if in_sample else train[used]).to_csv(tmp_path / "sample.csv", index=False)
    imported = import_model(file, tmp_path / "served.py", sample=tmp_path / "sample.csv")
    assert [*imported.inferred] == ["age", "body_mass_kg", "prediction"]
    assert_matches(
        predictions(imported, people(2)), model.predict(people(2).assign(ref="", seen=True))
    )


def test_a_matrix_beside_an_unused_input_and_with_an_unused_column(tmp_path):
    model = make_pipeline(make_column_transformer(("passthrough", [1, 3])), linear_model.Ridge())
    file = exported(model.fit(ROWS, HIDDEN[:, 0]), ROWS.astype(np.float32), tmp_path)
    graph = onnx.load(file)
    graph.graph.input.insert(0, helper.make_tensor_value_info("ref", TensorProto.STRING, None))
    onnx.save(graph, file)
    frame = pd.DataFrame(ROWS, columns=[*"abcd"]).assign(ref="private", c="text")
    imported = import_model(file, tmp_path / "served.py", sample=frame)
    assert [*imported.inferred] == ["b", "d", "prediction"]
    assert_matches(predictions(imported, frame), model.predict(ROWS))


def test_trees_choose_between_two_classes_by_the_sign_of_a_raw_score(tmp_path):
    model = ensemble.GradientBoostingClassifier(n_estimators=9).fit(ROWS, ROWS.sum(axis=1) > 0)
    graph = to_onnx(model, ROWS[:1].astype(np.float32), options={"raw_scores": True})
    onnx.save(graph, tmp_path / "model.onnx")
    assert (abs(model.decision_function(ROWS) - 0.25) < 0.25).sum() > 20
    imported = import_model(tmp_path / "model.onnx", tmp_path / "served.py", sample=ROWS)
    assert imported.differing_rows == 0
    assert_matches(predictions(imported, ROWS), model.predict(ROWS).astype(int))


@pytest.mark.parametrize(
    ("name", "change", "is_clear"),
    [
        ("base_values", lambda it: it * 2, True),
        ("base_values", lambda it: [*it, 5.0], False),
        ("class_ids", lambda it: [1] * len(it), False),
        ("class_weights", lambda it: [*map(abs, it)], False),
    ],
)
def test_two_classes_on_which_runtimes_disagree_are_refused(tmp_path, name, change, is_clear):
    model = ensemble.GradientBoostingClassifier(n_estimators=3).fit(ROWS, ROWS.sum(axis=1) > 0.2)
    graph = onnx.load(file := exported(model, ROWS.astype(np.float32), tmp_path))
    (setting,) = (it for it in graph.graph.node[0].attribute if it.name == name)
    setting.CopyFrom(helper.make_attribute(name, change(helper.get_attribute_value(setting))))
    onnx.save(graph, file)
    if is_clear:
        assert import_model(file, tmp_path / "served.py", sample=ROWS).differing_rows == 0
    else:
        with pytest.raises(HushgateError, match="runtimes disagree"):
            import_model(file, tmp_path / "served.py", sample=ROWS)


def test_a_network_gives_numbers_unless_it_has_labels(tmp_path):
    file, source = network(tmp_path, FIRST, *REST), tmp_path / "served.py"
    assert_matches(predictions(import_model(file, source, sample=ROWS), ROWS), scores(HIDDEN))
    labels = {"prediction": Category(["a", "b", "c"])}
    found = predictions(import_model(file, source, sample=ROWS, types=labels), ROWS)
    assert_matches(found, np.array(["a", "b", "c"])[scores(HIDDEN).argmax(axis=1)])


def test_images_in_batches_of_one_with_normalisation_and_softmax(tmp_path):
    normalise = ("BatchNormalization", ["spread", "b1", "b1", "spread"], {})
    nodes = [("Flatten", [], {}), FIRST, normalise, *REST, ("Softmax", [], {})]
    file = network(tmp_path, *nodes, shape=(1, 2, 2))
    imported = import_model(file, tmp_path / "served.py", sample=ROWS)
    normal = (HIDDEN - WEIGHTS["b1"]) * np.sqrt(WEIGHTS["spread"]) + WEIGHTS["b1"]
    assert imported.differing_rows <= 1
    assert_matches(predictions(imported, ROWS), scores(normal).argmax(axis=1))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([FIRST, ("Tanh", [], {}), ("Erf", [], {})], "operator Erf, Tanh is not supported"),
        ([FIRST, ("Relu", [], {"domain": "com.example"})], "com.example.Relu is not supported"),
        ([FIRST, ("Sigmoid", [], {}), *REST[1:]], "MatMul is not supported as this model uses"),
        ([FIRST, ("Mul", ["v0"], {})], "Mul is not supported as this model uses"),
        ([FIRST, ("Sigmoid", [], {})], "several labels"),
        ([("Cast", [], {"to": TensorProto.INT64}), FIRST], "Cast"),
        ([FIRST, ("MatMul", ["nowhere"], {})], "malformed"),
        ([FIRST, ("Add", ["b2"], {})], "malformed"),
        ([("Identity", [], {})], "not a prediction"),
    ],
)
def test_a_graph_is_refused_by_name(tmp_path, nodes, message):
    with pytest.raises(HushgateError, match=message):
        import_model(network(tmp_path, *nodes), tmp_path / "served.py", sample=ROWS)


def test_a_tree_with_a_loop_is_refused(tmp_path):
    model = ensemble.RandomForestRegressor(1, max_depth=2).fit(ROWS, HIDDEN[:, 0])
    file = exported(model, ROWS.astype(np.float32), tmp_path)
    graph = onnx.load(file)
    (left,) = (it for it in graph.graph.node[0].attribute if it.name == "nodes_truenodeids")
    left.ints[1] = 0
    onnx.save(graph, file)
    with pytest.raises(HushgateError, match="loop"):
        import_model(file, tmp_path / "served.py", sample=ROWS)


@pytest.mark.parametrize("name", ["boosting of three", "network"])
def test_a_damaged_file_is_imported_or_refused_but_never_crashes(tmp_path, name):
    make, classes = MODELS[name]
    train, rng = people(1, 30), np.random.default_rng(0)
    model = fitted(prepared(make()), train, target(train, classes))
    file, refused = exported(model, as_exported(train), tmp_path), 0
    whole = np.frombuffer(file.read_bytes(), np.uint8)
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
        file.write_bytes(damaged.tobytes())
        try:
            import_model(file, tmp_path / "served.py", sample=train, bits=4)
        except HushgateError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\x03\x04", b"\x08\x07"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(HushgateError, match="not an ONNX file"):
        import_model(tmp_path / "model.onnx", tmp_path / "served.py")


@pytest.mark.parametrize(("name", "protocol"), [("model.pkl", 0), ("model.onnx", 4)])
def test_a_pickle_is_never_loaded(tmp_path, name, protocol):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / name).write_bytes(pickle.dumps(Trap(), protocol))
    with pytest.raises(HushgateError, match=r"is a pickle.*runs whatever code"):
        import_model(tmp_path / name, tmp_path / "served.py")
    assert not (tmp_path / "sprung").exists()


def test_external_data_is_read_only_from_the_models_own_file(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    own = f"{network(folder, FIRST, *REST).name}.data"
    saving = {"save_as_external_data": True, "location": own, "size_threshold": 0}
    file, source = network(folder, FIRST, *REST, **saving), tmp_path / "served.py"
    assert_matches(predictions(import_model(file, source, sample=ROWS), ROWS), scores(HIDDEN))

    (folder / "owner.key").write_bytes((folder / own).read_bytes())
    (folder / own).rename(tmp_path / own)
    (folder / own).symlink_to(tmp_path / own)
    for location in ("owner.key", f"../{own}", str(tmp_path / own), own):
        model = onnx.load(file, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        file.write_bytes(model.SerializeToString())
        with pytest.raises(HushgateError, match="save the model as one file"):
            import_model(file, source, sample=ROWS)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train = people(1)[NUMBERS].assign(smokes=people(1)["doors"] > 2)
    model = linear_model.Ridge().fit(train.to_numpy(float), target(people(1)))
    file = exported(model, train.to_numpy(np.float32), tmp_path)

    def run(*arguments):
        return CliRunner().invoke(model_group, ["import", str(file), *arguments])

    return run, train


def test_every_form_of_sample_gives_one_source_with_its_titles(tmp_path, command):
    run, train = command
    train.to_csv("plain.csv", index=False)
    train.to_csv("german.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    train.to_excel("book.xlsx", index=False)
    train.to_parquet("typed.parquet")
    reports = []
    for file in ("plain.csv", "german.csv", "book.xlsx", "typed.parquet"):
        done = run("--sample", file, "--type", "age=Range(0, 120)", "--json")
        assert done.exit_code == 0, done.exception
        reports.append(json.loads(done.stdout))
    assert reports == [reports[0]] * 4
    assert (reports[0]["rows"], reports[0]["differing_rows"]) == (300, 0)
    text = (tmp_path / "model.py").read_text()
    assert "age: Range(0, 120)" in text and "body_mass_kg: Fixed" in text and "smokes: Bool" in text


def test_a_sample_that_cannot_be_matched_is_refused(command):
    run, train = command
    train.astype(float).to_csv("bare.csv", index=False, header=False)
    train.to_csv("indexed.csv", index_label="row")
    assert "must have the columns' titles" in str(run("--sample", "bare.csv").exception)
    assert "has 5 columns, and the model takes 4" in str(run("--sample", "indexed.csv").exception)
    assert "no such file" in str(run("--sample", "absent.csv").exception)


@pytest.mark.parametrize("text", ["X", "X=5", "X=Range(", "X=open('made', 'w')", "X=Range(9, 1)"])
def test_a_type_is_parsed_and_never_run(tmp_path, command, text):
    done = command[0]("--type", text)
    assert (done.exit_code, "--type" in done.stderr) == (2, True)
    assert not (tmp_path / "made").exists()
