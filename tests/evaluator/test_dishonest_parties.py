"""A rival with a client of its own, and a host with clones, learn no more than an owner allowed."""

import hashlib
import json
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import hushgate
import pytest
from hushgate import _native, once
from hushgate.party.store import Store
from hushgate.trial.relay import Relay

from benchmarks.cluster import Cluster
from tests.support.dishonest import GROUP_FUNCTIONS, ONE_TIME, RawClient, clone, member, rows
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site, eventually, read_until

TABLES = FUNCTIONS + GROUP_FUNCTIONS + ONE_TIME + SMALL_STORE
GROUPS = 'groups = ["customers"]'
SECOND_GUESS_ADVICE = re.compile(r"use a new|under a new|put it again|for a new")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("rivals")) as made:
        yield made.serve(TABLES, top=GROUPS)


@pytest.fixture
def rival(site):
    with RawClient(site, "bob") as bob:
        yield bob


def test_a_single_row_meets_exactly_the_batch_that_its_owner_states(site, rival):
    site.run("alice", "inputs put kept --function add --input a=100")
    for job, given in (("sent", "--input a=100"), ("stored", "--stored kept")):
        site.run("alice", f"submit add --job {job} {given} --batch 3 --no-wait")
        for count in (1000, 4, 2, 1):
            assert rival.guesses(f"add/{job}", count) == []
        assert rival.guesses(f"add/{job}", 3) == [100, 101, 102]
    site.run("alice", "inputs delete kept")


def test_a_stated_batch_holds_against_a_rival_who_came_first(site, rival):
    rival.ask("PUT", "jobs/add/early/inputs", rows(*range(500)))
    assert "500 rows" in site.refused("alice", "submit add --job early --input a=1")
    assert rival.ask("GET", "jobs/add/early")[1]["missing"] == ["alice"]


def test_a_repeat_that_states_a_batch_does_not_pass_for_one_that_stated_none(site):
    site.run("alice", "submit add --job loose --input a=1 --no-wait")
    said = site.refused("alice", "submit add --job loose --input a=1 --batch 2 --no-wait")
    assert "different submission" in said
    assert not SECOND_GUESS_ADVICE.search(said)


def test_a_single_row_without_a_batch_meets_one_and_both_sides_are_told(site, rival):
    site.write("fifty.csv", "b\n" + "0\n" * 50)
    site.run("alice", "submit add --job open --input a=7 --no-wait")
    assert rival.guesses("add/open", 50) == []
    assert "--batch" in site.refused("bob", "submit add --job open --table fifty.csv")
    assert "--batch" in site.run("alice", "job status add --job open")
    site.run("alice", "submit add --job open --input a=7 --no-wait --batch 50 --replace")
    assert rival.guesses("add/open", 50) == list(range(7, 57))
    with RawClient(site, "alice") as own:
        own.ask("PUT", "jobs/add/raw/inputs", rows(7))
    assert (rival.guesses("add/raw", 2), rival.guesses("add/raw", 1)) == ([], [7])


def test_a_grant_to_a_group_needs_its_rows_for_each_member(site):
    site.run("alice", "inputs put open --function offer --input a=1")
    assert "--rows-per-member" in site.refused(
        "alice", "inputs grant open --function offer --rows 9"
    )
    site.run("alice", "inputs delete open")


def test_a_slice_of_one_row_is_not_set_against_many(tmp_path):
    with Site(tmp_path) as two, Cluster(tmp_path, "01") as cluster:
        two.build(top="replicas = 2")
        with cluster.serve().replicas("alice") as alice:
            alice.submit("add", "table", {"a": [100, 200]}, wait=False)
        learnt = {1: [], 50: []}
        for endpoint in cluster.endpoints.values():
            with RawClient(two, "bob", endpoint) as bob:
                for start in (0, 1):
                    fields = ["hushgate split 1", "table", "rows", 2, start, start + 1]
                    digest = hashlib.sha256(json.dumps(fields, separators=(",", ":")).encode())
                    job = f"add/table.{digest.hexdigest()[:32]}"
                    if bob.ask("GET", f"jobs/{job}")[1]["missing"] == ["bob"]:
                        learnt[50] += bob.guesses(job, 50)
                        learnt[1] += bob.guesses(job, 1)
    assert (learnt[50], sorted(learnt[1])) == ([], [100, 200])


@pytest.mark.parametrize("command", ["revoke", "delete"])
def test_a_withdrawal_at_a_clone_fails_until_the_first_evaluator_confirms(site, rival, command):
    value = {"revoke": 300, "delete": 400}[command]
    site.run("alice", f"inputs put {command} --function add --input a={value}")
    site.run("alice", f"inputs grant {command} --function add --rows 10")
    with clone(site) as elsewhere:
        for _ in ("once", "and again"):
            said = site.refused("alice", f"inputs {command} {command}", ENDPOINT=elsewhere)
            assert "has not confirmed" in said
            assert "--assume-gone" in said
        assert rival.guesses(f"add/{command}-1", 1) == [value]
        site.run("alice", f"inputs {command} {command}")
        assert rival.guesses(f"add/{command}-2", 1) == []


def test_cancelling_at_a_clone_fails_until_the_first_evaluator_confirms(site, tmp_path):
    with site.party("alice") as alice:
        jobs = [
            once.create(alice, "garbled", site.folder / "deployment.toml", {"a": 1}, tmp_path / it)
            for it in "ab"
        ]
        alice.submit("add", "twice", {"a": 1}, wait=False)
    with clone(site) as elsewhere:
        site.run(
            "alice", "submit add --job twice --input a=1 --no-wait --again", ENDPOINT=elsewhere
        )
        # The receiver has no record of where the tokens went.
        for actor, line in [
            ("alice", f"job cancel garbled --job {jobs[0]}"),
            ("bob", f"job cancel garbled --job {jobs[1]}"),
            ("alice", "job cancel add --job twice"),
        ]:
            for _ in ("once", "and again"):
                assert "has not confirmed" in site.refused(actor, line, ENDPOINT=elsewhere)
            site.run(actor, line)
    with site.party("bob") as bob:
        for program in "ab":
            with pytest.raises(hushgate.Refused, match="withdrawn"):
                once.redeem(bob, tmp_path / program, {"b": 1}, tmp_path / "answer")


def test_a_grant_that_the_host_holds_back_until_after_its_revocation_is_void(site, rival):
    class Holding(Relay):
        held = None

        def passing(self, sighting, datagram):
            if self.held is None or not sighting.inbound:
                return [datagram]
            self.held.append(datagram)
            return [] if is_holding else [self.held.pop(0) for _ in list(self.held)]

    site.run("alice", "inputs put late --function add --input a=500")
    with (
        Holding(site.endpoint) as relay,
        site.party("alice", endpoint=relay.endpoint) as alice,
        ThreadPoolExecutor(1) as pool,
    ):
        is_holding, relay.held = True, []
        granting = pool.submit(alice.inputs.grant, "late", ["add"], 10)
        eventually(lambda: len(relay.held) > 300)
        site.run("alice", "inputs revoke late")
        is_holding = False
        assert "revoked while it was on its way" in str(granting.exception(60))
    assert rival.guesses("add/late", 1) == []


def test_only_an_enrolled_key_has_a_members_budget(site, rival):
    erin = site.keygen("erin")
    site.run("provider", f"members add out customers {erin}")
    site.run("alice", "inputs put each --function shared --input a=600")
    site.run("alice", "inputs grant each --function shared --rows 100 --rows-per-member 2")
    for key in (_native.SecretKey.generate().public, site.keys["bob"]):
        status, answer = rival.ask("PUT", f"jobs/shared/1/inputs?{member(key)}", rows(1, 2))
        assert (status, "is not one of the customers" in answer["message"]) == (403, True)
    target = f"inputs?{member(erin)}"
    assert rival.ask("PUT", f"jobs/shared/1/{target}", rows(1, 2))[1]["state"] == "running"
    assert rival.ask("PUT", f"jobs/shared/2/{target}", rows(1, 2))[1]["state"] == "waiting"
    site.run("alice", "inputs delete each")


def test_a_refusal_is_the_same_whatever_other_parties_have_done(tmp_path):
    limits = '[limits]\ngroup_held_bytes = "3000 B"\n'
    with Site(tmp_path) as site:
        site.serve(GROUP_FUNCTIONS + SMALL_STORE + limits, top=GROUPS)
        with site.provider() as provider:
            provider.add_members("customers", [site.keygen("erin"), site.keygen("fred")])
        with (
            RawClient(site, "erin") as erin,
            RawClient(site, "fred") as fred,
            site.party("alice") as alice,
        ):
            alice.inputs.put("price", "offer", {"a": 1})
            alice.inputs.grant("price", ["offer"], 50, rows_per_member=100)
            before = erin.ask("PUT", "jobs/offer/1/inputs", rows(*range(60)))
            assert len(fred.guesses("offer/1", 7)) == 7
            assert erin.ask("PUT", "jobs/offer/1/inputs", rows(*range(60))) == before
            assert "exhausted" in before[1]["message"]

            alice.inputs.revoke("price")
            refusals = []
            for job, count in (("2", 1), ("3", 9)):
                assert fred.ask("PUT", f"jobs/offer/{job}/inputs", rows(*range(count)))[0] == 200
                if job == "2":
                    assert erin.ask("PUT", "jobs/offer/2/inputs", rows(1))[0] == 200
                    refusals.append(erin.ask("PUT", "jobs/offer/3/inputs", rows(1)))
                    fred.ask("DELETE", "jobs/offer/2")
            refusals.append(erin.ask("PUT", "jobs/offer/3/inputs", rows(1)))
            assert refusals[0] == refusals[1]
            assert "group_held_bytes" in refusals[0][1]["message"]


def test_after_a_restart_no_advice_or_new_put_refills_an_allowance(tmp_path):
    with Site(tmp_path) as site:
        site.write("a.csv", "a\n1\n2\n3\n")
        site.write("shuffled.csv", "a\n3\n1\n2\n")
        grant = "--function add --rows 3 --allowance 3"
        site.serve().run("alice", "inputs put first --function add --table a.csv")
        site.run("alice", f"inputs grant first {grant}")
        site.run("alice", "submit add --job 1 --input a=1 --no-wait")
        site.restart()
        for name in ("first", "second"):
            site.run("alice", f"inputs put {name}-2 --function add --table shuffled.csv")
            assert "used up" in site.refused("alice", f"inputs grant {name}-2 {grant}")
            assert "used up" in site.refused(
                "alice", f"inputs grant {name}-2 --function add --rows 3 --again"
            )
        said = site.refused("alice", "submit add --job 1 --input a=1")
        assert "second guess" in said
        assert not SECOND_GUESS_ADVICE.search(said)
        assert "grant of first: refused" in site.attempt("alice", "resume").stdout

        assert "has not confirmed" in site.refused("alice", "inputs revoke first")
        site.run("alice", "inputs revoke first --assume-gone")
        site.run("alice", "inputs delete first")
        site.run("alice", "job cancel add --job 1 --assume-gone")
        assert site.run("alice", "job status add --job 1") == "cancelled\n"
        site.run("alice", "inputs put other --function add --input a=4")
        site.run("alice", f"inputs grant other {grant}")


def test_a_watch_that_missed_a_revocation_does_not_grant_again(tmp_path):
    with Site(tmp_path) as site:
        site.serve().run("alice", "inputs put rate --function add --input a=1")
        line = "inputs grant rate --function add --rows 4 --watch --allowance 100"
        with site.spawn("alice", line) as watch:
            read_until(watch.stderr, "Granted 4 rows")
            # The host keeps the watch from seeing anything until after a restart.
            watch.send_signal(signal.SIGSTOP)
            site.run("alice", "inputs revoke rate")
            site.restart()
            watch.send_signal(signal.SIGCONT)
            assert "Granted" not in read_until(watch.stderr, "rate")
            assert watch.wait(60) == 1
        with RawClient(site, "bob") as bob:
            assert bob.guesses("add/1", 1) == []


def test_a_held_link_serves_only_its_own_key(site):
    with site.spawn("alice", "connect", STATE="shared") as held:
        read_until(held.stderr, "Holding")
        site.run("bob", "submit add --job mine --input b=1 --no-wait", STATE="shared")
        held.terminate()
        held.wait()
    assert site.run("bob", "job status add --job mine") == "waiting for alice\n"


def test_the_host_cannot_make_commands_fall_back_to_links_of_their_own(tmp_path):
    with Site(tmp_path) as site, Relay(site.serve().endpoint) as relay:
        shutil.copy(site.out / "manifest.json", tmp_path / "reviewed.json")
        through = {"ENDPOINT": relay.endpoint, "MANIFEST": "reviewed.json"}
        with site.spawn("bob", "connect", **through) as held:
            read_until(held.stderr, "Holding")
            looser = '[attestation]\nstatuses = ["UpToDate", "OutOfDate"]\n'
            site.build(FUNCTIONS + SMALL_STORE + looser)
            site.restart()
            read_until(held.stderr, "enforces the manifest")
            assert "has had no link" in site.refused("bob", "attest --timeout 1", **through)
        held.wait()
        seen = len(relay.seen)
        assert "would show the host when you work" in site.refused("bob", "attest", **through)
        assert not [it for it in relay.seen[seen:] if it.inbound and it.size != 1232]


def test_a_failed_start_of_connect_does_not_let_commands_dial_by_themselves(tmp_path):
    with Site(tmp_path) as site:
        with site.serve().spawn("bob", "connect") as held:
            read_until(held.stderr, "Holding")
        held.wait()
        assert "the measurement is" in site.refused("bob", f"connect --measurement {'0' * 64}")
        assert "would show the host when you work" in site.refused("bob", "attest")


def test_a_grant_that_got_no_answer_cannot_take_the_place_of_a_later_one(site, rival, monkeypatch):
    withheld, jobs = [], ["second", "third"]

    def withhold(store, name, terms):
        withheld.append(store.identity.key.grant(json.dumps(terms)))
        raise hushgate.Unavailable("no answer")

    with site.party("alice") as alice, RawClient(site, "alice") as delayed:
        alice.inputs.put("twice", "add", {"a": 600})
        with monkeypatch.context() as patch:
            patch.setattr(Store, "send_grant", withhold)
            for count in (1000, 2):
                with pytest.raises(hushgate.Unavailable):
                    alice.inputs.grant("twice", ["add"], count, jobs=jobs)
        # The second is repeated and spent, and a third takes its place.
        alice.inputs.grant("twice", ["add"], 2, jobs=jobs)
        assert rival.guesses("add/second", 2) == [600, 601]
        alice.inputs.grant("twice", ["add"], 1, jobs=jobs)
        assert [delayed.ask("PUT", "inputs/twice/grant", it)[0] for it in withheld] == [410, 410]
        assert rival.guesses("add/third", 2) == []
        alice.inputs.delete("twice")


@pytest.mark.parametrize("method", ["DELETE", "PUT"])
def test_a_receiver_cannot_make_a_clone_pass_for_the_holder_of_a_program(site, tmp_path, method):
    with site.party("alice", state=tmp_path / "lost") as alice:
        source = site.folder / "deployment.toml"
        job = once.create(alice, "garbled", source, {"a": 1}, tmp_path / "program")
    with clone(site) as elsewhere, RawClient(site, "bob", elsewhere) as bob:
        target = f"jobs/garbled/{job}" + "/inputs" * (method == "PUT")
        assert bob.ask(method, target, bytes(32 * (method == "PUT")))[0] == 200
        line = f"job cancel garbled --job {job}"
        assert "has not confirmed" in site.refused("alice", line, ENDPOINT=elsewhere)
