import json
import tracemalloc
from functools import partial

import hushgate
import numpy as np
import pytest
from hushgate import installation
from hushgate.link.connection import Connection, Request
from hushgate.party.party import client_of

from tests.support import commands
from tests.support.dishonest import RawClient, clone
from tests.support.sites import FUNCTIONS, SMALL_STORE, eventually, read_until


def test_put_grant_list_use_and_delete(serving):
    serving.run("alice", "inputs put rate --function add --input a=40")
    assert serving.run("alice", "inputs list") == "rate: ok, 4,000 bytes, no grant\n"
    assert serving.run("bob", "inputs list") == ""
    serving.run("alice", "submit add --job once --stored rate --no-wait")
    assert serving.run("bob", "submit add --job once --input b=1") == "total = 41\n"

    serving.run("alice", "inputs grant rate --function add --rows 2")
    assert serving.run("bob", "submit add --job offline --input b=2") == "total = 42\n"
    assert "1 rows left for add" in serving.run("alice", "inputs list")
    serving.write("two.csv", "b\n1\n2\n")
    assert "exhausted" in serving.run(
        "bob", "submit add --job over --table two.csv --timeout 0", 75
    )
    serving.run("alice", "inputs delete rate")
    assert json.loads(serving.run("alice", "inputs list --json")) == {"inputs": []}
    assert "no receipt" in serving.refused("alice", "submit add --job gone --stored rate")


def test_each_party_that_gives_inputs_has_its_share_whatever_the_others_store(site):
    site.serve(FUNCTIONS + '[store]\nsize = "160 kB"\ncircuit_memory = 0\n')
    stored = {}
    for name, function, values in [
        ("alice", "add", {"a": 1}),
        ("bob", "add", {"b": 1}),
        ("carol", "vote", {"c": True}),
    ]:
        with site.party(name) as party:
            with pytest.raises(hushgate.Refused, match="the limit stored_bytes"):
                for number in range(100):
                    party.inputs.put(f"input-{number}", function, values)
            stored[name] = len(party.inputs.list())
    assert stored["alice"] == stored["bob"] == stored["carol"] > 1
    with site.party("dave") as dave, pytest.raises(hushgate.Refused, match="gives no input"):
        junk = Request("put_input", {"input": "junk", "version": "00" * 32}, b"x")
        client_of(dave).connection.exchange(junk)


def install(evaluator):
    installation.EVALUATOR = evaluator


def test_it_survives_a_crash_a_new_manifest_and_a_rebuilt_evaluator(site, monkeypatch):
    values = np.random.default_rng(1).integers(0, 1 << 32, 100_000)
    streaming = '[store]\nsize = "2 MiB"\nmemory = "600 kB"\ntick_ms = 0.1\ncircuit_memory = 0\n'
    with site.serve(FUNCTIONS + streaming).party("alice") as alice:
        alice.inputs.put("table", "add", {"a": values})
    site.kill()
    assert values[:8].astype("<u4").tobytes() not in (site.folder / "store.img").read_bytes()

    rebuilt = site.folder / "rebuilt"
    rebuilt.write_bytes(installation.EVALUATOR.read_bytes() + b"the next release")
    monkeypatch.setattr(installation, "EVALUATOR", rebuilt)
    site.build(FUNCTIONS.replace('total = ["bob"]', 'total = ["bob", "dave"]') + streaming)
    run, log = ["run", "out/host", "--listen", site.endpoint], site.folder / "host.log"
    with (
        commands.Service(run, site.folder, log, {}, partial(install, rebuilt)),
        site.provision().party("alice") as alice,
        site.party("bob") as bob,
    ):
        alice.submit("add", "1", stored=["table"], wait=False)
        assert np.array_equal(bob.submit("add", "1", {"b": 1}, batch=100_000)["total"], values + 1)


def test_a_rolled_back_disk_refills_no_grant_and_is_reported(site):
    site.serve().run("alice", "inputs put rate --function add --input a=1")
    site.run("alice", "inputs grant rate --function add --rows 1")
    site.kill()
    site.copy_store("store.img", "earlier.img")
    site.restart()
    assert "waiting for alice" in site.run("bob", "submit add --job 1 --input b=1 --timeout 0", 75)
    assert "--again" in site.refused("alice", "inputs grant rate --function add --rows 1")
    assert "Revoke it" in site.refused("alice", "inputs put rate --function add --input a=2")
    assert "rate: ok" in site.run("alice", "inputs list")
    site.run("alice", "inputs put rate --function add --input a=2 --assume-gone")
    site.run("alice", "inputs put new --function add --input a=3")
    site.kill()
    site.copy_store("earlier.img", "store.img")
    site.restart()
    assert "new is missing, rate is stale" in site.refused("alice", "inputs list")
    assert "is stale" in site.refused("alice", "submit add --job 2 --stored rate")


def test_a_watch_renews_after_each_restart_until_the_allowance_is_spent(site):
    site.serve().run("alice", "inputs put rate --function add --input a=1")
    line = "inputs grant rate --function add --rows 4 --watch"
    assert "--allowance" in site.run("alice", line, 2)
    with site.spawn("alice", f"{line} --allowance 6") as watch:
        read_until(watch.stderr, "Granted 4 rows")
        site.restart()
        read_until(watch.stderr, "Granted 2 rows")
        assert site.run("bob", "submit add --job 1 --input b=1") == "total = 2\n"
        site.restart()
        read_until(watch.stderr, "allowance of 6 rows for rate is used up")
        assert watch.wait() == 1
    assert "used up" in site.refused("alice", f"{line} --allowance 6")


@pytest.mark.parametrize("arrives", [True, False])
def test_an_owner_that_dies_during_a_put_keeps_a_usable_input(serving, monkeypatch, arrives):
    exchange, name = Connection.exchange, f"torn-{arrives}"

    def dying(self, *requests, **options):
        if arrives:
            exchange(self, *requests, **options)
        raise KeyboardInterrupt

    with serving.party("carol") as carol:
        carol.inputs.put(name, "vote", {"c": False})
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Connection, "exchange", dying)
            carol.inputs.put(name, "vote", {"c": True})
    with (
        serving.party("alice") as alice,
        serving.party("bob") as bob,
        serving.party("carol") as carol,
    ):
        alice.submit("vote", name, {"a": True}, wait=False)
        bob.submit("vote", name, {"b": False}, wait=False)
        assert carol.submit("vote", name, stored=[name])["carried"].tolist() == [arrives]


def test_another_providers_key_never_overwrites_a_store(site):
    site.serve().run("alice", "inputs put rate --function add --input a=1")
    site.kill()
    before = (site.folder / "store.img").read_bytes()
    (site.folder / "provider.key").unlink()
    site.keys["provider"] = site.keygen("provider")
    with pytest.raises(hushgate.Refused, match="another provider key"):
        site.serve()
    assert (site.folder / "store.img").read_bytes() == before


def test_a_grant_that_could_serve_no_job_is_refused(serving):
    with serving.party("bob") as bob:
        bob.inputs.put("three", "add", {"b": [1, 2, 3]})
        for rows, cause in ((2, "would serve none"), (3.0, "whole number"), (0, "whole number")):
            with pytest.raises(hushgate.HushgateError, match=cause):
                bob.inputs.grant("three", ["add"], rows)
        assert bob.inputs.grant("three", ["add"], np.int64(3)) == 3
        bob.inputs.delete("three")


def test_a_second_input_is_not_granted_to_the_same_jobs(serving):
    with serving.party("alice") as alice, serving.party("bob") as bob:
        for name, value in (("a-2025", 1), ("b-2026", 2)):
            alice.inputs.put(name, "add", {"a": value})
        alice.inputs.grant("a-2025", ["add"], 5)
        said = serving.refused("alice", "inputs grant b-2026 --function add --rows 5")
        assert "revoke a-2025, or give each its own jobs with --job" in said
        alice.inputs.delete("a-2025")
        alice.inputs.grant("b-2026", ["add"], 5, allowance=5)
        assert bob.submit("add", "newer", {"b": 0})["total"] == [2]
        alice.inputs.delete("b-2026")


@pytest.mark.parametrize("rows", [[1], [1, 2]], ids=["value", "table"])
def test_a_waiting_job_is_named_by_whatever_would_take_its_input_away(site, rows):
    with site.serve().party("alice") as alice, site.party("bob") as bob:
        changes = [
            lambda it: it.inputs.revoke("kept"),
            lambda it: it.inputs.put("kept", "add", {"a": [9] * len(rows)}),
            lambda it: it.inputs.delete("kept"),
        ]
        alice.inputs.put("kept", "add", {"a": rows})
        for job in ("runs", "cancelled"):
            alice.submit("add", job, stored=["kept"], wait=False)
        for change in changes:
            with pytest.raises(hushgate.Refused, match="job add/cancelled, add/runs, which still"):
                change(alice)
        assert bob.submit("add", "runs", {"b": [0] * len(rows)})["total"].tolist() == rows
        with clone(site) as endpoint, site.party("alice", endpoint=endpoint) as elsewhere:
            for change in changes[:2]:
                with pytest.raises(hushgate.Restarted, match="has not confirmed"):
                    change(elsewhere)
        alice.cancel("add", "cancelled")
        for change in changes:
            change(alice)
        assert alice.inputs.list() == []


def test_a_stored_submission_that_arrives_after_the_revocation_is_void(serving, monkeypatch):
    withheld = []

    def withhold(_, *requests, **__):
        withheld.extend(requests)
        raise hushgate.Unavailable("no answer")

    with serving.party("carol") as carol, RawClient(serving, "carol") as delayed:
        carol.inputs.put("late", "vote", {"c": True})
        with monkeypatch.context() as patch, pytest.raises(hushgate.Unavailable):
            patch.setattr(Connection, "exchange", withhold)
            carol.submit("vote", "late", stored=["late"])
        carol.inputs.revoke("late")
        assert delayed.ask("PUT", "jobs/vote/late/stored/late", withheld[0].body)[0] == 410


def test_a_party_that_never_fetches_cannot_keep_an_input_from_being_deleted(site):
    site.serve(FUNCTIONS.replace("200000", "1000") + SMALL_STORE + "[limits]\nheld_bytes = 9000")
    with site.party("alice") as alice, site.party("bob") as bob:
        alice.inputs.put("table", "add", {"a": range(1000)})
        alice.inputs.grant("table", ["add"], 5000)
        for job in ("unfetched", "queued"):
            bob.submit("add", job, {"b": 0}, batch=1000, wait=False)
        eventually(lambda: "fetched first" in bob.status("add", "queued").detail)
        alice.inputs.delete("table")
        assert bob.result("add", "unfetched")["total"][-1] == 999
        with pytest.raises(hushgate.Refused, match="alice revoked its input"):
            bob.result("add", "queued")


PADDED = """
[functions.few]
circuit = "few.py"
rows = { alice = 3000000, bob = 100000000 }
outputs = { total = "carol" }

[functions.query]
circuit = "few.sql"
tables = { t = { alice = 1000000 } }
outputs = { result = "alice" }

[network]
rates = { alice = 20000 }

[store]
size = "16 MiB"
blocks_per_tick = 16
"""
FEW = """
from hushgate.authoring import *

@statistics
def few(x: UInt(8)):
    return {"total": total(x)}
"""


def test_padding_takes_no_memory_and_is_refused_before_it_is_made(site):
    site.write("few.py", FEW)
    site.write("few.sql", "CREATE TABLE t (x INTEGER NOT NULL); SELECT sum(x) AS s FROM t")
    with site.serve(PADDED).party("alice") as alice, site.party("bob") as bob:
        alice.submit("query", "warm", {"t": {"x": [0]}})
        tracemalloc.start()
        try:
            with pytest.raises(hushgate.Refused, match="the limit stored_bytes"):
                bob.inputs.put("two", "few", {"x": [1, 2]})
            alice.submit("few", "1", {"x": [1, 2]}, wait=False)
            alice.inputs.put("two", "query", {"t": {"x": [3, 4]}})
            sent = alice.submit("query", "sent", {"t": {"x": [1, 2]}})["result"]
            stored = alice.submit("query", "stored", stored=["two"])["result"]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (sent["s"][0], stored["s"][0]) == (3, 7) and peak < 1_000_000
