"""A manifest of version 1 is read by converting it. The samples must never be rewritten."""

import json
import re

import msgspec
import pytest
from hushgate import HushgateError, Manifest
from hushgate.deployment import explaining, sizing
from hushgate.deployment.settings import Deployment

from tests.support.paths import FORMATS

FOLDER = FORMATS / "every-form"


def shape(function):
    """Without what a compiler is free to change."""
    text = msgspec.json.encode(function.terms).decode()
    text = re.sub(r'"(circuit|file)":"[0-9a-f]{64}"|"working_bytes":\d+', "", text)
    return re.sub(r'"errors":\[.*?"\]|"kind":"(\\.|[^"])*"', "", text)


def test_both_versions_of_one_deployment_have_the_same_terms():
    first, second = (Manifest.load(FOLDER / f"version-{it}.json") for it in (1, 2))
    assert [json.loads(it.content)["version"] for it in (first, second)] == [1, 2]
    assert len(first.functions) == 12
    for name, function in first.functions.items():
        assert shape(function) == shape(second.functions[name])
    without_functions = (
        msgspec.structs.replace(it.document, functions={}) for it in (first, second)
    )
    assert next(without_functions) == next(without_functions)


def test_that_deployment_still_has_those_ports_policies_and_placements():
    settings = Deployment.read(FOLDER / "deployment.toml")
    built = sizing.draft(settings.terms(settings.compile(FOLDER)))
    for name, old in Manifest.load(FOLDER / "version-1.json").functions.items():
        new = built.functions[name]
        assert (new.terms.tables, new.terms.placement) == (old.terms.tables, old.terms.placement)
        assert (new.terms.policy.secret, new.privacy) == (old.terms.policy.secret, old.privacy)
        assert (new.roles("inputs"), new.quorum) == (old.roles("inputs"), old.quorum)


def test_another_releases_manifest_is_shown_without_its_compiler():
    terms = json.loads((FOLDER / "version-1.json").read_text()) | {"compiler": "0.1.0"}
    shown = "\n".join(explaining.terms(Manifest(json.dumps(terms).encode())))
    assert all(f"Function {name}\n" in shown for name in terms["functions"])


@pytest.mark.parametrize(
    ("function", "place", "value"),
    [
        ("rows", "surprise", 1),
        ("rows", "program", {}),
        ("rows", "policy", {"quorum": 1}),
        ("rows", "private", {"gates": 4}),
        ("rows", "statistics", 7),
        ("private", "model", {}),
        ("private", "private/surprise", 1),
        ("private", "private/input", "a"),
        ("statistics", "statistics/surprise", 1),
        ("statistics", "statistics/steps", []),
        ("statistics", "passes", {"steps": []}),
        ("ring", "protection", {"mode": "one-time"}),
        ("passes", "circuit", "00" * 32),
        ("passes", "passes/query_rows", 4),
        ("query", "query/tables/other", {"a": 1}),
        ("query", "query/rows", 1),
        ("query-passes", "passes/rows", {"a": 1}),
    ],
)
def test_converting_ignores_no_term(function, place, value):
    terms = json.loads((FOLDER / "version-1.json").read_text())
    *path, last = place.split("/")
    table = terms["functions"][function]
    for key in path:
        table = table[key]
    table[last] = value
    with pytest.raises(HushgateError):
        Manifest(json.dumps(terms).encode())
