"""An imported model through a live evaluator, and what a party that lacks the extra can do."""

import json
import re
import subprocess
import sys

import hushgate
import numpy as np
import pandas as pd
import pytest
from hushgate import HushgateError
from hushgate.authoring import AuthoringError, Range, UInt, function
from hushgate.authoring.models import Model
from hushgate.deployment import reviewing
from hushgate.link.keys import keygen
from hushgate.trial import local
from hushgate.trial.rehearsal import rehearsing
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support.manual import blocks
from tests.support.models import fitted, import_model, people, prepared, target
from tests.support.paths import ROOT
from tests.support.sites import SMALL_STORE, run_script

DEPLOYMENT = """
provider = "{}"
parties = {{ owner = "{}", client = "{}" }}

[functions.served]
circuit = "served.py"
inputs = {{ parameters = "owner", age = "client", body_mass_kg = "client", balance = "client", \
region = "client", doors = "client" }}
outputs = {{ prediction = ["client"] }}
max_rows = 300
"""
WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(sklearn=None, onnx=None)
from hushgate.cli import main
main()
"""
SOURCE = """
from hushgate.authoring import Bool, Category, Fixed, Maybe, Range, UInt, function
from hushgate.authoring.models import Model

@function
def served(
    parameters: UInt(32)[99],
    a: Maybe(Fixed(-10, 10, 3)),
    b: Range(3, 9)[2],
    c: Maybe(Category(["x", "y", "z"])),
    d: Bool,
):
    model = Model(parameters, [a, b, c, d], tag=0x01020304)
    {}
"""
STEPS = "model.trees(3, depth=2); model.add_leaves(1, bits=8); return model.label([0, 1])"
SERVED = """
[functions.served]
circuit = "served.py"
inputs = { parameters = "alice", age = "bob" }
outputs = { prediction = ["bob"] }
"""


def test_stored_parameters_serve_within_their_grant_and_can_be_replaced(tmp_path):
    keys = (keygen(tmp_path / f"{name}.key") for name in ("provider", "owner", "client"))
    (tmp_path / "deployment.toml").write_text(DEPLOYMENT.format(*keys))
    new, models, parameters = people(3, gaps=True), [], []
    for seed in (1, 2):
        train, forest = people(seed, gaps=True), RandomForestClassifier(3, random_state=0)
        models.append(fitted(prepared(forest, gaps=True), train, target(train, 3)))
        imported = import_model(
            models[-1], tmp_path / "served.py", sample=train, depth=16, leaves=128
        )
        parameters.append(np.load(imported.parameters))
    assert (models[0].predict(new) != models[1].predict(new)).any()

    with rehearsing(tmp_path / "deployment.toml") as rehearsal:
        owner, client = rehearsal.parties["owner"], rehearsal.parties["client"]
        for job, (model, own) in enumerate(zip(models, parameters, strict=True)):
            owner.inputs.put("model", "served", {"parameters": own})
            owner.inputs.grant("model", ["served"], rows=len(new))
            found = client.submit("served", f"job-{job}", new)["prediction"]
            assert (found == model.predict(new)).all()
        client.submit("served", "too-many", new, wait=False)
        assert client.status("served", "too-many").missing == ["owner"]


def import_limit(site, limit):
    """A model that tells whether an age is over `limit`."""
    ages = pd.DataFrame({"age": range(100)})
    model = DecisionTreeClassifier().fit(ages, ages["age"] > limit)
    return hushgate.import_model(model, site.folder / "served.py", sample=ages)


def test_a_models_owner_never_receives_its_outputs(site):
    import_limit(site, 50)
    shared = "model = { share_outputs = true }\n"
    with pytest.raises(HushgateError, match="alice owns the model"):
        site.build(SERVED.replace('["bob"]', '["bob", "alice"]') + shared)
    with pytest.raises(HushgateError, match="cannot be renamed"):
        site.build(SERVED.replace("parameters", "w") + 'ports = { parameters = "w" }')
    with pytest.raises(HushgateError, match="share_outputs"):
        site.build(SERVED.replace('["bob"]', '["carol"]'))
    site.build(SERVED.replace('["bob"]', '["carol"]') + shared + SMALL_STORE)
    shown = site.run("bob", "manifest show")
    assert "alice can make it copy any party's input" in shown and "no commitment" in shown

    # A provider with tools of its own gets such terms past no party.
    terms = json.loads((site.out / "manifest.json").read_text())
    terms["functions"]["served"]["outputs"][0]["roles"] = ["alice"]
    with pytest.raises(HushgateError, match="alice owns the model"):
        hushgate.Manifest.load(site.write("forged.json", json.dumps(terms)))
    del terms["functions"]["served"]["policy"]["secret"]
    unmarked = hushgate.Manifest.load(site.write("forged.json", json.dumps(terms)))
    with pytest.raises(HushgateError, match="does not mark served as one"):
        reviewing.check(unmarked, f"{site.folder}/served.py", None, None)


def test_a_source_cannot_hide_that_it_is_a_model(site):
    source = import_limit(site, 50).source
    text = source.read_text()
    wrapper = site.write(
        "wrapper.py",
        "from hushgate.authoring import *\n@function\n"
        f"def f(w: {re.search('parameters: (.*),', text)[1]}, age: Range(0, 9)):\n"
        "    return subcircuit('served.py')(w, age)",
    )
    for path in (wrapper, site.write("renamed.py", text.replace("parameters", "w"))):
        with pytest.raises(HushgateError, match="the input named parameters"):
            hushgate.load_circuit(path)


def test_with_a_commitment_only_that_model_answers_and_a_certificate_says_so(site):
    other = np.load(import_limit(site, 20).parameters)
    imported = import_limit(site, 50)
    assert import_limit(site, 50).commitment == imported.commitment
    site.serve(f'{SERVED}model = {{ commitment = "{imported.commitment}" }}\n{SMALL_STORE}')
    with site.party("alice") as owner, site.party("bob") as caller:
        with pytest.raises(hushgate.Refused, match="commitment"):
            owner.submit("served", "swapped", {"parameters": other}, wait=False)
        owner.inputs.put("other", "served", {"parameters": other})
        with pytest.raises(hushgate.Refused, match="commitment"):
            owner.inputs.grant("other", ["served"], rows=1)
        owner.submit("served", "1", {"parameters": np.load(imported.parameters)}, wait=False)
        assert caller.submit("served", "1", {"age": 30})["prediction"].tolist() == [0]
        caller.certificate("served", "1").save(site.folder / "result.json")
    assert f"committed to as {imported.commitment}" in site.run("carol", "verify result.json")
    assert (
        site.run("carol", "model commitment served.parameters.npy").strip() == imported.commitment
    )


def test_a_commitment_does_not_confirm_a_guess_at_the_model(site):
    first = import_limit(site, 50)
    first.parameters.unlink()
    assert import_limit(site, 50).commitment != first.commitment


def test_only_importing_needs_the_extra(tmp_path):
    (tmp_path / "served.py").write_text(SOURCE.format(STEPS))
    (tmp_path / "model.onnx").write_bytes(b"\x08\x07")
    reviewing, importing = (
        subprocess.run(
            [sys.executable, "-c", WITHOUT_THE_EXTRA, *line.split()],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        for line in ("circuit info served.py", "model import model.onnx")
    )
    assert hushgate.load_circuit(tmp_path / "served.py").hash in reviewing.stdout
    assert importing.returncode == 1
    assert "needs onnx; install it with: pip install 'hushgate[models]'" in importing.stderr


@pytest.mark.parametrize(
    ("kind", "step", "message"),
    [
        (UInt(8)[9], lambda it: it.scale(bits=8), r"an array of UInt\(32\)"),
        (UInt(32)[2], lambda it: it.dense(9, bits=8), "more parameters than are declared"),
        (UInt(32)[9], lambda it: it.count_votes(2), "no leaves"),
        (UInt(32)[9], lambda it: it.trees(1, depth=3, leaves=6, window=3), "power of two"),
        (UInt(32)[9], lambda it: it.label(["a", "b", "c"]), "2 classes, not 3"),
    ],
)
def test_steps_that_do_not_fit_are_refused(kind, step, message):
    @function
    def served(parameters: kind, age: Range(0, 99)):
        return step(Model(parameters, [age], tag=1))

    with pytest.raises(AuthoringError, match=message):
        served.compile()


def test_the_manual_runs_and_prints_what_it_says(tmp_path):
    page = ROOT / "docs/guide/serving.md"
    printed = run_script("".join(blocks(page, "sh")), tmp_path)
    assert len(blocks(page, "text")) == 3
    for expected in blocks(page, "text"):
        assert expected in printed


@pytest.mark.slow
def test_the_demo_gives_the_models_labels():
    printed = subprocess.check_output([*local.HUSHGATE, "demo", "serving"], text=True)
    assert "the same label for 500 of 500" in printed
