"""A check fails when it should, and no option is accepted and then ignored."""

import base64
import json
import os
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

import hushgate
import pytest
from hushgate import _native, once
from hushgate.link.connection import Connection

from tests.support.sites import FUNCTIONS, SMALL_STORE, Site

LOANS = """
from hushgate.authoring import *

@function
def loan(income: UInt(16), limit: UInt(16)):
    return {"approved": income > limit}

@function
def leaky(income: UInt(16), limit: UInt(16)):
    return {"approved": income & 1 == 1}

@function
def two(income: UInt(16), limit: UInt(16)):
    return {"approved": income > limit, "copy": limit}
"""
TERMS = """
[functions.{name}]
circuit = "loans.py:{circuit}"
inputs = {{ income = "bob", limit = "alice" }}
outputs = {{ approved = ["bob"]{more} }}
"""
ONE_TIME = TERMS.format(name="garbled", circuit="two", more=', copy = ["bob"]')
ONE_TIME += 'protection = "one-time"\n'


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("checks")) as site:
        site.write("loans.py", LOANS)
        yield site.serve(FUNCTIONS + ONE_TIME + SMALL_STORE)


@pytest.mark.parametrize(("decoy", "in_use"), [("other", "loan"), ("loan", "loan2"), ("x", "y")])
def test_a_decoy_that_matches_the_source_does_not_pass_the_check(site, decoy, in_use):
    site.write("loans.py", LOANS)
    functions = {decoy: "loan", in_use: "leaky"}.items()
    site.build("".join(TERMS.format(name=name, circuit=it, more="") for name, it in functions))
    line = "manifest check out/manifest.json loans.py:loan"
    assert f"but not to {in_use}" in site.refused("bob", line)
    assert "does not compile" in site.refused("bob", f"{line} --function {in_use}")
    site.run("bob", f"{line} --function {decoy}")


@pytest.mark.parametrize("ending", ["raise SystemExit", "import sys; sys.exit(0)"])
def test_a_source_that_exits_fails_the_build_and_the_check(site, ending):
    site.build()
    site.write("sources.py", (site.folder / "sources.py").read_text() + ending)
    for line in ("build deployment.toml", "manifest check out/manifest.json sources.py:add"):
        assert "sources.py" in site.refused("bob", line)


def test_an_output_that_is_left_off_a_one_time_functions_terms_is_noticed(site):
    site.write("loans.py", LOANS)
    terms = json.loads(site.build(ONE_TIME + SMALL_STORE).manifest.content)
    del terms["functions"]["garbled"]["outputs"][1]
    site.write("out/manifest.json", json.dumps(terms))
    assert "does not compile" in site.refused(
        "alice", "manifest check out/manifest.json loans.py:two"
    )
    line = "once create garbled --circuit loans.py:two --input limit=5 -o program"
    assert "is not the manifest's" in site.start().provision().refused("alice", line)


def test_the_review_shows_every_limit(site):
    manifest = site.build(FUNCTIONS + "[limits]\nopen_jobs = 37\n").manifest
    shown = site.run("alice", "manifest show")
    assert "open_jobs = 37" in shown
    assert [name for name in manifest.limits.__struct_fields__ if f"  {name} = " not in shown] == []


def test_a_saved_quote_is_checked_against_the_manifest_that_is_given(serving):
    serving.run("alice", "attest --save-quote saved")
    serving.write("other.json", (serving.out / "manifest.json").read_text() + " ")
    serving.run("alice", "attest --quote saved --manifest out/manifest.json")
    said = serving.refused("alice", "attest --quote saved --manifest other.json")
    assert "not from an evaluator of the manifest" in said


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("attest --quote saved --save-quote copy", 2, "--save-quote would have no effect"),
        ("attest --quote saved --endpoint 127.0.0.1:1", 2, "--endpoint would have no effect"),
        ("connect --tunnel a.conf", 2, "--tunnel would have no effect"),
        ("wg-config --tunnel a.conf", 2, "--tunnel would have no effect"),
        ("manifest check out/manifest.json deployment.toml --function sub", 1, "no function sub"),
        ("manifest check out/manifest.json deployment.toml --format aby", 1, "--format is for"),
        ("submit vote --job 1 --input a=true --batch 2", 1, "from 1 to 1 rows"),
        ("inputs grant x --function add --rows 9 --rows-per-member 1", 1, "would limit nobody"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(serving, line, status, cause):
    assert cause in serving.run("alice", line, status)


def test_a_batch_is_checked_by_every_command_that_takes_one(serving):
    with serving.party("alice") as alice, serving.party("bob") as bob:
        with pytest.raises(hushgate.HushgateError, match="is to have 3 rows, and yours has 2"):
            alice.submit("add", "batch", {"a": [1, 2]}, batch=3, wait=False)
        alice.submit("add", "batch", {"a": 1}, batch=2, wait=False)
        for call in (alice.status, alice.cancel):
            with pytest.raises(hushgate.HushgateError, match="sent as a batch of 2"):
                call("add", "batch", batch=3)
        bob.submit("add", "batch", {"b": [1, 2]})
        with pytest.raises(hushgate.HushgateError, match="has 2 rows"):
            bob.result("add", "batch", batch=3)


def test_a_broken_memory_cannot_make_a_program_run_on_another_input(serving, tmp_path, monkeypatch):
    program, answer, exchange = tmp_path / "program", tmp_path / "answer", Connection.exchange

    def flipping_a_choice(self, *requests, **options):
        first = replace(requests[0], body=b"\x01" + requests[0].body[1:])
        return exchange(self, first, *requests[1:], **options)

    with serving.party("alice") as alice, serving.party("bob") as bob:
        once.create(alice, "garbled", serving.folder / "deployment.toml", {"limit": 0}, program)
        assert stat.S_IMODE(program.stat().st_mode) == 0o600
        monkeypatch.setattr(Connection, "exchange", flipping_a_choice)
        with pytest.raises(hushgate.HushgateError, match="not that of your input"):
            once.redeem(bob, program, {"income": 0}, answer)
    assert not answer.exists()


def test_an_emptied_record_is_not_taken_for_a_new_one(serving):
    line = "submit add --job kept --input a=1 --no-wait --state emptied"
    serving.run("alice", line)
    serving.write("emptied/sent.sqlite", "")
    assert "is empty" in serving.refused("alice", line)


def test_a_record_is_committed_so_that_a_power_cut_cannot_undo_it(serving, monkeypatch):
    levels = []

    class Noting(sqlite3.Connection):
        def close(self):
            asked = (self.execute(f"PRAGMA {it}") for it in ("synchronous", "fullfsync"))
            levels.append(tuple(it.fetchone()[0] for it in asked))
            super().close()

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Noting))
    serving.add("durable")
    extra = 3
    assert set(levels) == {(extra, True)}


def test_records_that_are_replaced_under_an_open_party_are_the_ones_that_it_writes(serving):
    file = serving.folder / "alice.key.state/sent.sqlite"
    with serving.party("alice") as alice:
        alice.submit("add", "before-copy", {"a": 1}, wait=False)
        (copy := file.with_name("copy")).write_bytes(file.read_bytes())
        copy.replace(file)
        alice.submit("add", "after-copy", {"a": 1}, wait=False)
    with closing(sqlite3.connect(file)) as records:
        assert len(records.execute("SELECT 1 FROM jobs WHERE job LIKE '%-copy'").fetchall()) == 2


def test_a_public_key_that_is_saved_as_a_key_file_is_taken_for_what_it_is(site):
    site.write("bob.key", site.keys["bob"] + "\n")
    site.build()
    assert "holds a public key" in site.refused("provider", "pubkey bob.key")
    site.keys["bob"] = _native.SecretKey(site.keys["bob"]).public
    site.describe()
    assert "holds a public key" in site.refused("bob", "attest")
    for name in ("bob.key", "bob.pub"):
        (site.folder / "bob.key").rename(site.folder / name)
        assert "Anyone could then act as bob" in site.refused("provider", "build deployment.toml")


def test_a_key_that_could_be_either_kind_draws_no_derived_key(site):
    candidates = (_native.SecretKey(base64.b64encode(os.urandom(32)).decode()) for _ in count())
    key = next(it for it in candidates if it.looks_public and it.looks_private)
    site.keys["bob"] = key.reveal()
    site.write("bob.key", key.reveal())
    site.describe()
    said = site.refused("provider", "build deployment.toml")
    assert "could be private or public" in said
    assert key.public not in said
