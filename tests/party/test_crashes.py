"""While its keeper lives, a crash of the evaluator asks nothing of a party, and costs nothing."""

import json
import logging
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import hushgate
import numpy as np
import pytest
from hushgate import once
from hushgate.link.connection import Connection

from tests.support.dishonest import ONE_TIME
from tests.support.sites import FUNCTIONS, NO_COVER, Site, eventually, read_until
from tests.support.studies import STUDIES, described

OWN = """
[functions.own]
circuit = "sources.py:add"
inputs = { a = "bob", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 50000
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("crashes")) as site:
        yield site.serve(described(site, STUDIES + FUNCTIONS + OWN) + NO_COVER)


def test_waiting_commands_go_on_by_themselves_and_pay_once(study):
    study.write("staff.csv", "wage\n1\n2\n")
    with (
        study.spawn("bob", "connect") as held,
        study.spawn("alice", "submit heads --job 1 --table staff.csv") as giving,
        study.spawn("dave", "job result heads --job 1 --json") as receiving,
        study.party("carol") as idle,
    ):
        read_until(held.stderr, "Holding")
        with study.spawn("bob", "submit add --job 1 --input b=2") as through_holder:
            eventually(lambda: idle.status("vote", "1") and "for bob" in status(study, "heads"))
            read_until(receiving.stderr, "SIMULATION")
            eventually(lambda: status(study, "add") == "waiting for alice\n")
            study.crash()
            study.run("alice", "submit add --job 1 --input a=1 --no-wait")
            assert through_holder.communicate(timeout=60)[0] == "total = 3\n"
        study.run("bob", "submit heads --job 1 --table staff.csv --no-wait")
        assert "staff" in json.loads(receiving.communicate(timeout=60)[0])
        said = giving.communicate(timeout=60)[1]
        assert (giving.returncode, "Reconnecting" in said) == (0, True)
        assert said.count("epsilon spent") == 1 and "is now 0.5," in said
        assert idle.status("vote", "1").state == "waiting"
        held.terminate()
        held.wait()


def status(site, function):
    return site.run("alice", f"job status {function} --job 1")


def test_what_the_crash_took_is_sent_again(study, monkeypatch):
    """The journal needs a second for these rows, and the evaluator dies as soon as it has them."""
    values, sent, exchange = np.arange(200_000), [], Connection.exchange

    def noting(self, *requests, **options):
        sent.extend(it.route for it in requests if len(it.body) > 4)
        return exchange(self, *requests, **options)

    monkeypatch.setattr(Connection, "exchange", noting)
    with study.party("alice") as alice, study.party("bob") as bob, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(bob.submit, "add", "long", {"b": values}, dataset="long")
        eventually(lambda: alice.jobs("add"))
        study.crash()
        alice.submit("add", "long", {"a": 1}, batch=len(values), wait=False)
        assert np.array_equal(waiting.result(60)["total"], values + 1)
    assert sent.count("submit") == 2


def test_a_stream_begins_again(study, monkeypatch):
    values, windows, exchange = np.arange(50_000), [], Connection.exchange

    def crashing(self, *requests, window=None, **options):
        if window and not windows:
            study.crash()
        windows.extend([window] * bool(window))
        return exchange(self, *requests, window=window, **options)

    monkeypatch.setattr(Connection, "exchange", crashing)
    with study.party("bob") as bob:
        totals = bob.submit("own", "1", {"a": values, "b": values}, dataset="own")["total"]
        assert np.array_equal(totals, values * 2)
    assert len(windows) == 2


def test_a_refusal_after_a_crash_gives_back_no_charge(study, monkeypatch):
    """The grant has stood, and could have been used, before the repeat was refused."""
    exchange = Connection._exchange

    def crashing(self, requests, *options):
        answers = exchange(self, requests, *options)
        if requests[0].route != "grant":
            return answers
        study.run("carol", "inputs revoke rate")
        study.crash()
        return exchange(self, requests, *options)

    with study.party("carol") as carol:
        carol.inputs.put("rate", "vote", {"c": True})
        with monkeypatch.context() as patch, pytest.raises(hushgate.Refused, match="revoked"):
            patch.setattr(Connection, "_exchange", crashing)
            carol.inputs.grant("rate", ["vote"], 5, allowance=5)
        with pytest.raises(hushgate.HushgateError, match="used up"):
            carol.inputs.grant("rate", ["vote"], 5)


def test_a_small_job_takes_one_round_trip_and_no_wait_says_until_when(study, monkeypatch, caplog):
    trips, exchange = [], Connection.exchange

    def noting(self, *requests, **options):
        trips.append([it.route for it in requests])
        return exchange(self, *requests, **options)

    with study.party("alice") as alice, study.party("bob") as bob:
        with caplog.at_level(logging.INFO, "hushgate"):
            alice.submit("add", "small", {"a": 1}, wait=False)
        days = [time.localtime(time.time() + 30 * 86400 + it) for it in (-60, 0)]
        assert any(time.strftime("until %Y-%m-%d", it) in caplog.text for it in days)
        assert 29 * 86400 < alice.status("add", "small").seconds_left <= 30 * 86400
        monkeypatch.setattr(Connection, "exchange", noting)
        assert bob.submit("add", "small", {"b": 1})["total"] == [2]
    assert trips == [["submit", "outputs"]]


def test_a_waiting_command_ends_if_the_keeper_is_lost_or_nothing_takes_over(site):
    with site.serve().spawn("bob", "submit add --job 1 --input b=2") as bob:
        with site.party("alice") as alice:
            eventually(lambda: alice.status("add", "1").missing == ["alice"])
        bob.send_signal(signal.SIGINT)
        bob.wait()
    with (
        site.spawn("bob", "job result add --job 1") as patient,
        site.party("carol", timeout=1) as hasty,
    ):
        read_until(patient.stderr, "SIMULATION")
        site.kill()
        site.start()
        with pytest.raises(hushgate.Unavailable, match="no evaluator has taken over in time"):
            hasty.status("vote", "1")
        site.provision()
        assert "run `hushgate resume`" in patient.communicate(timeout=60)[1]
    assert "add/1: unlocked" in site.run("bob", "resume")


def test_without_a_store_no_input_is_left_to_wait(site):
    site.serve(FUNCTIONS + ONE_TIME + "[store]\nsize = 0\n")
    assert "has no store" in site.refused("alice", "submit add --job 1 --input a=1 --no-wait")
    with site.party("alice") as alice, pytest.raises(hushgate.HushgateError, match="has no store"):
        once.create(alice, "garbled", site.folder / "deployment.toml", {"a": 1}, site.folder / "p")
    assert site.run("bob", "job status add --job 1").startswith("waiting for alice, bob")
    with site.spawn("alice", "submit add --job 1 --input a=1"):
        printed = site.run("bob", "submit add --job 1 --input b=2 --certificate proof.json")
    assert printed == "total = 3\n"
