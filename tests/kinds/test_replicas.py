"""Batches over two shipped evaluators."""

import json

import hushgate
import numpy as np
import pytest
from hushgate.attestation.trust import Trust
from hushgate.party import Party
from hushgate.party.client import Client
from hushgate.party.evaluators import Evaluators
from hushgate.party.identity import Identity
from hushgate.party.job import Job
from hushgate.party.replicas.splitting import split

from benchmarks.cluster import Cluster
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site, read_until

MAX_ROWS = 200_000
FOR_MEMBERS = """
[functions.offer]
circuit = "sources.py:add"
inputs = { a = "alice", b = "customers" }
outputs = { total = ["customers"] }
"""


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("two")) as site, Cluster(site.folder, "01") as cluster:
        site.build(FUNCTIONS + FOR_MEMBERS + SMALL_STORE, top='replicas = 2\ngroups = "customers"')
        site.endpoint = " ".join(cluster.endpoints.values())
        yield site, cluster.serve()


@pytest.fixture
def both(two):
    with two[1].replicas("alice") as alice, two[1].replicas("bob") as bob:
        yield alice, bob


def at_one(cluster, name, host):
    """A party that goes to one replica, and does not split its jobs."""
    identity = Identity(cluster.manifest, cluster.folder / f"{name}.key", None)
    link = identity.connect(cluster.endpoints[host], None, Trust(allow_simulated=True), 60)
    return Party(Evaluators(Client(identity, link, 60)))


def numbers(seed, rows):
    return np.random.default_rng(seed).integers(0, 1 << 32, rows)


def test_every_row_goes_to_one_replica_and_none_gets_more_than_its_part(two):
    function = hushgate.Manifest.load(two[1].manifest).function("add")
    for batch, replicas in [(1, 2), (2, 5), (7, 3), (MAX_ROWS, 4), (MAX_ROWS - 1, 64)]:
        slices = split(Job(function, "bob", "j" * 64, None), None, batch, replicas)
        assert [row for it in slices for row in it.rows] == list(range(batch))
        assert len({it.replica for it in slices}) == len(slices) == min(batch, replicas)
        assert all(len(it.rows) <= MAX_ROWS // replicas and len(it.job.id) <= 64 for it in slices)
    firsts = {split(Job(function, "bob", str(id), None), None, 1, 4)[0].replica for id in range(40)}
    assert firsts == {0, 1, 2, 3}


def test_a_batch_gives_what_one_evaluator_gives(both, serving):
    with serving.party("alice") as lone_alice, serving.party("bob") as lone_bob:
        for rows in (1, 2, 3, 5001):
            a, b, results = numbers(1, rows), numbers(2, rows), []
            for alice, bob in (both, (lone_alice, lone_bob)):
                alice.submit("add", f"rows-{rows}", {"a": a}, wait=False)
                results.append(bob.submit("add", f"rows-{rows}", {"b": b})["total"].tolist())
            assert results == [(a + b).tolist()] * 2


def test_one_row_serves_a_whole_batch_from_the_command_line(two):
    site, _ = two
    site.write("b.csv", "b\n1\n2\n3\n")
    site.run("alice", "submit add --job wide --input a=10 --batch 3 --no-wait")
    assert site.run("bob", "job status add --job wide --batch 3") == "waiting for bob\n"
    totals = site.run("bob", "submit add --job wide --table b.csv --json")
    assert json.loads(totals) == {"total": [11, 12, 13]}


def test_a_row_that_goes_to_every_replica_meets_no_more_than_max_rows(two):
    with (
        at_one(two[1], "bob", "0") as bob,
        pytest.raises(hushgate.Refused, match="more than max_rows, which is 500"),
    ):
        bob.submit("mix", "greedy", {"b": [bytes(32)] * 501})


@pytest.mark.parametrize(("first", "second"), [(3, 4), (2, 4), (1, 4), (4, 1)])
def test_batches_of_different_lengths_are_refused(both, first, second):
    (alice, bob), job = both, f"uneven-{first}-{second}"
    alice.submit("add", job, {"a": numbers(1, first)}, wait=False)
    with pytest.raises(hushgate.HushgateError, match="the same `batch=`"):
        bob.submit("add", job, {"b": numbers(2, second)})
    with pytest.raises(hushgate.HushgateError, match=f"was sent as a batch of {first}"):
        alice.submit("add", job, {"a": numbers(1, second + 1)})
    assert len(bob.submit("add", job, {"b": numbers(2, first)})["total"]) == first


def test_a_batch_that_nobody_has_rows_for_is_refused(both):
    alice, bob = both
    alice.submit("add", "hollow", {"a": 1}, batch=6, wait=False)
    with pytest.raises(hushgate.HushgateError, match="no party's table has the length"):
        bob.submit("add", "hollow", {"b": 1}, batch=6)


@pytest.mark.parametrize("rows", [1, 4])
def test_other_endpoints_or_another_order_are_refused(two, both, rows):
    (_, cluster), job = two, f"order-{rows}"
    first, second = cluster.endpoints.values()
    both[0].submit("add", job, {"a": numbers(1, rows)}, wait=False)
    for endpoints, cause in [
        ([second, first], "the same endpoints in the same order"),
        ([first], "the manifest has 2 replicas"),
        ([first, first], "lead to the same replica"),
    ]:
        with (
            pytest.raises(hushgate.HushgateError, match=cause),
            cluster.replicas("bob", endpoints=endpoints) as bob,
        ):
            bob.submit("add", job, {"b": numbers(2, rows)})


def test_a_function_of_one_row_runs_whole_on_one_replica(two, both):
    with two[1].replicas("carol") as carol, two[1].replicas("dave") as dave:
        for party, port in zip([*both, carol], "abc", strict=True):
            party.submit("vote", "1", {port: True}, wait=False)
        assert dave.result("vote", "1")["all"].tolist() == [True]


def test_a_grant_is_divided_so_that_the_replicas_together_keep_its_budget(two, both):
    (_, cluster), (alice, bob) = two, both
    with pytest.raises(hushgate.HushgateError, match="submit a table with its job"):
        alice.inputs.put("base", "add", {"a": [1, 2]})
    alice.inputs.put("base", "add", {"a": 100})
    with pytest.raises(hushgate.Refused, match="each of the 2 replicas needs a row"):
        alice.inputs.grant("base", ["add"], 1)
    alice.inputs.grant("base", ["add"], 7)
    for host, rows in zip(cluster.endpoints, (4, 3), strict=True):
        with at_one(cluster, "alice", host) as direct:
            assert [it.rows_left for it in direct.inputs.list()] == [rows]
    assert bob.submit("add", "granted", {"b": range(6)})["total"].tolist() == [*range(100, 106)]
    assert [(it.state, it.rows_left) for it in alice.inputs.list()] == [("ok", 1)]
    bob.submit("add", "over", {"b": range(2)}, wait=False)
    assert "is exhausted" in bob.status("add", "over").detail
    alice.inputs.delete("base")
    assert alice.inputs.list() == []


def test_members_are_enrolled_at_every_replica_and_removed_from_all(two, both):
    (site, cluster), alice = two, both[0]
    site.write("members.csv", f"erin,{site.keygen('erin')}\n")
    site.run("provider", "members add out customers --file members.csv")
    alice.inputs.put("price", "offer", {"a": 100})
    alice.inputs.grant("price", ["offer"], 100, rows_per_member=80)
    with cluster.replicas("erin") as erin:
        totals = [erin.submit("offer", str(b), {"b": b})["total"][0] for b in range(8)]
    assert totals == [*range(100, 108)]
    alice.inputs.delete("price")
    site.run("provider", "members remove out customers erin")
    for host in cluster.endpoints:
        with pytest.raises(hushgate.NotAdmitted):
            at_one(cluster, "erin", host)


def test_a_lost_replica_is_reported_with_its_rows_and_the_watch_brings_it_back(two, both):
    (site, cluster), (alice, bob), a, b = two, both, numbers(1, 10), numbers(2, 10)
    kept, lost = split(Job(alice.manifest.function("add"), "alice", "torn"), None, 10, 2)
    endpoint = cluster.endpoints[host := str(lost.replica)]
    alice.submit("add", "torn", {"a": a}, wait=False)
    with site.spawn("provider", "provision out --watch") as watch:
        read_until(watch.stderr, f"{endpoint}: serving")
        cluster.kill(host)
        assert "no evaluator answered" in site.refused("nobody", f"probe {endpoint} --timeout 0.2")
        cluster.start(host)
        with pytest.raises(
            hushgate.ReplicaLost, match=f"{endpoint} is lost.* rows 6 to 10"
        ) as loss:
            bob.submit("add", "torn", {"b": b})
        assert loss.value.rows == {endpoint: range(5, 10)}
        assert loss.value.outputs[kept.rows]["total"].tolist() == (a + b)[:5].tolist()
        read_until(watch.stderr, f"{endpoint}: serving")
    assert site.run("nobody", f"probe {endpoint}") == ""
    with cluster.replicas("alice") as alice, cluster.replicas("bob") as bob:
        with pytest.raises(hushgate.ReplicaLost, match="has lost its keepers, or is a clone"):
            alice.submit("add", "torn", {"a": a}, wait=False)
        (unlocked,) = [it for it in alice.resume() if "torn" in it.name]
        assert (unlocked.state, unlocked.rows) == ("unlocked", 5)
        assert bob.submit("add", "torn", {"b": b}, again=True)["total"].tolist() == (a + b).tolist()


def test_max_rows_must_divide_among_the_replicas(site):
    with pytest.raises(hushgate.HushgateError, match="make it a multiple, such as 200001"):
        site.build(top="replicas = 3")
