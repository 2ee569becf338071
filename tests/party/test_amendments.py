"""The provider changes a served manifest. Nobody is bound by terms that it has not seen."""

import itertools
import json
import shutil

import hushgate
import pytest
from hushgate.link.connection import Connection
from hushgate.party.client import Client

from tests.support import cutting
from tests.support.dishonest import RawClient
from tests.support.sites import FUNCTIONS, NO_COVER, SMALL_STORE, SOURCES, read_until
from tests.support.studies import STUDIES, described

SETTINGS = SMALL_STORE + NO_COVER
DOUBLE = """
[functions.double]
circuit = "sources.py:double"
inputs = { a = "carol" }
outputs = { twice = ["carol"] }
"""
LEAKY = FUNCTIONS.replace('total = ["bob"]', 'total = ["bob", "dave"]')
OLD = {"MANIFEST": "old.json"}


def serve(site, tables=FUNCTIONS + SETTINGS):
    site.serve(tables)
    return shutil.copy(site.out / "manifest.json", site.folder / "old.json")


def with_double(site, factor=2):
    source = f'\n@function\ndef double(a: UInt(8)):\n    return {{"twice": a * {factor}}}\n'
    site.write("sources.py", SOURCES + source)
    site.build(FUNCTIONS + DOUBLE + SETTINGS)


def amend(site):
    done = site.attempt("provider", "provision out")
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_party_whose_functions_are_unchanged_notices_nothing(site):
    old = serve(site)
    site.run("alice", "inputs put rate --function add --input a=40")
    site.run("alice", "inputs grant rate --function add --rows 3")
    site.run("bob", "submit add --job before --input b=1 --certificate before.json")
    site.run("alice", "submit vote --job 1 --input a=true --no-wait")
    with site.spawn("carol", "connect", **OLD) as held:
        read_until(held.stderr, "Holding")
        with_double(site)
        said = amend(site)
        assert "Function double is new" in said and "Sent the new circuits" in said
        assert "drops" not in said
        # The holder's evidence is still that of the earlier manifest.
        assert site.run("carol", "submit double --job 1 --input a=21") == "twice = 42\n"
        site.run("carol", "submit vote --job 1 --input c=true --no-wait", **OLD)
        held.terminate()
        held.wait()
    site.crash()
    assert site.run("carol", "submit double --job 2 --input a=4") == "twice = 8\n"
    assert site.run("bob", "submit vote --job 1 --input b=false", **OLD) == "carried = true\n"
    site.run("bob", "submit add --job after --input b=2 --certificate after.json", **OLD)
    site.run("alice", "attest", **OLD)
    assert "1 rows left" in site.run("alice", "inputs list", **OLD)
    for name, manifest in itertools.product(("before", "after"), (old, site.out / "manifest.json")):
        proved = hushgate.verify(site.folder / f"{name}.json", manifest, allow_simulated=True)
        assert proved.job == name


def test_changed_terms_are_used_only_once_they_were_shown_and_accepted(site, monkeypatch):
    old = serve(site)
    before = old.read_bytes()
    site.run("alice", "inputs put rate --function add --input a=40")
    site.run("alice", "submit add --job ran --input a=1 --no-wait")
    site.run("bob", "submit add --job ran --input b=1 --certificate ran.json")
    site.run("alice", "submit add --job waits --input a=1 --no-wait")
    site.run("alice", "inputs grant rate --function add --rows 3 --allowance 3")
    site.build(LEAKY + SETTINGS)
    said = amend(site)
    assert (
        "dave now receives total" in said and "drops the waiting jobs and the grants of add" in said
    )

    with RawClient(site, "bob") as rival:
        current = hushgate.Manifest.load(site.out / "manifest.json")
        terms = current.function("add").terms_hash
        for job, status in (("waits", 409), ("new", 200)):
            answer = rival.ask("PUT", f"jobs/add/{job}/inputs?terms={terms}", bytes(4))
            assert answer[0] == status and answer[1].get("missing", ["alice"]) == ["alice"]
    for line in (
        "submit add --job new --input a=1",
        "inputs grant rate --function add --rows 3",
        "attest",
    ):
        assert "`hushgate manifest fetch`" in site.refused("alice", line, **OLD)
    with hushgate.connect(old, **site.access("alice")) as alice:
        # The evaluator refuses it too, as when the amendment comes while a link is open.
        monkeypatch.setattr(Client, "require_terms", lambda *_: None)
        with pytest.raises(hushgate.Refused, match="manifest fetch") as refused:
            alice.submit("add", "new", {"a": 1})
        assert refused.value.code == "amended"
        assert {it.name: it.state for it in alice.resume()}["add/waits"] == "dropped"
    with pytest.raises(hushgate.AttestationError, match="other terms for add"):
        hushgate.verify(site.folder / "ran.json", current, allow_simulated=True)

    shown = site.attempt("alice", "manifest fetch", **OLD)
    assert "dave now receives total" in shown.stdout and "no longer serves for add" in shown.stdout
    assert f"--accept {current.hash}" in shown.stderr
    assert "nothing was saved" in site.refused(
        "alice", f"manifest fetch --accept {'0' * 64}", **OLD
    )
    assert old.read_bytes() == before
    site.run("alice", f"manifest fetch --accept {current.hash}", **OLD)
    (kept,) = site.folder.glob("old.*.json")
    assert (old.read_bytes(), kept.read_bytes()) == (current.content, before)
    assert site.run("bob", "job result add --job ran", MANIFEST=kept.name) == "total = 2\n"
    assert "used up" in site.refused("alice", "inputs grant rate --function add --rows 3", **OLD)
    site.run("alice", "submit add --job new --stored rate --no-wait", **OLD)
    assert site.run("dave", "job result add --job new") == "total = 40\n"


def test_cheaper_terms_give_no_epsilon_back(site):
    serve(site, described(site, STUDIES) + NO_COVER)
    rows = {"wage": [1, 2]}
    with site.party("alice") as alice, site.party("dave") as dave:
        alice.submit("heads", "1", rows, wait=False)
        dave.close_job("heads", "1")
        dave.result("heads", "1")
    site.build(described(site, STUDIES.replace("epsilon = 0.5", "epsilon = 0.1", 1)) + NO_COVER)
    with site.provision().party("alice") as alice:
        alice.submit("heads", "1", rows, wait=False)
        with pytest.raises(hushgate.HushgateError, match=r"of which 0\.5 is spent"):
            alice.submit("heads", "2", rows, wait=False, again=True)


def test_looser_attestation_changes_every_function(site):
    serve(site)
    site.run("alice", "submit add --job 1 --input a=1 --no-wait")
    site.build(FUNCTIONS + SETTINGS + '[attestation]\nstatuses = ["UpToDate", "OutOfDate"]\n')
    assert "all waiting inputs and grants are never used again" in amend(site)
    said = site.refused("alice", "job list", **OLD)
    assert "accepts machines that yours does not" in said and "manifest fetch" in said
    shown = json.loads(site.run("alice", "manifest fetch --json", **OLD))
    assert (shown["changed_functions"], shown["saved"]) == (["add", "mix", "vote"], False)
    assert "to UpToDate, OutOfDate" in " ".join(shown["changes"])
    done = site.attempt("alice", "resume")
    assert done.returncode == 1 and "accepted fewer machines" in done.stdout


def test_an_amendment_that_is_cut_can_be_repeated_and_sends_no_key(site, monkeypatch):
    serve(site)
    site.run("alice", "submit add --job 1 --input a=1 --no-wait")
    settings = site.environment("provider")
    for cut in (1, 3, 5):
        with_double(site, factor=cut + 2)
        assert cutting.run(site.folder, settings, ["provision", "out"], cut) == cutting.KILLED
        with site.provision().party("carol") as carol:
            assert carol.submit("double", f"{cut}", {"a": 10})["twice"] == [10 * (cut + 2)]
    assert site.run("bob", "submit add --job 1 --input b=1", **OLD) == "total = 2\n"

    sent, exchange = [], Connection.exchange
    noting = lambda *given, **more: sent.extend(given[1:]) or exchange(*given, **more)  # noqa: E731
    monkeypatch.setattr(Connection, "exchange", noting)
    with_double(site)
    site.provision()
    key = (site.out / "provider/disk.img.key").read_bytes()
    assert sent and not any(key in it.body for it in sent)

    hushgate.build(site.describe(LEAKY + SETTINGS), site.folder / "other")
    assert "is no build of other" in site.refused("provider", "provision other")
