"""Jobs that stream, on links that send bursts, and what `build` says of both."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import hushgate
import numpy as np
import pytest
from hushgate import _native
from hushgate.link.connection import Connection
from hushgate.trial.relay import Relay

from tests.support.sites import Site, eventually

ROWS = 600_000
TABLES = """
[functions.own]
circuit = "sources.py:add"
inputs = { a = "bob", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 4000000

[functions.add]
circuit = "sources.py:add"
inputs = { a = "alice", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 600000

[functions.streamed]
circuit = "sources.py:add"
inputs = { a = "alice", b = "bob" }
outputs = { total = ["bob", "dave"] }
max_rows = 600000
stream = true

[functions.vote]
circuit = "sources.py:vote"
inputs = { a = "bob", b = "bob", c = "bob" }
outputs = { carried = ["bob"], all = ["bob"] }
max_rows = 600000

[network]
rates = { alice = 20000, bob = 24000, dave = 20000 }

[store]
size = 0
"""
VALUES = np.arange(ROWS, dtype=np.uint32) * 7


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("fast")) as site:
        yield site.serve(TABLES)


@pytest.fixture
def routes(monkeypatch):
    """Those of the requests that were made."""
    made, exchange = [], Connection.exchange

    def noting(self, *requests, **options):
        made.extend(it.route for it in requests)
        return exchange(self, *requests, **options)

    monkeypatch.setattr(Connection, "exchange", noting)
    return made


def leave(site, function, job, inputs, **options):
    """Without a store, alice's input waits only in memory, once her command has given up."""
    with site.party("alice", timeout=0) as alice, suppress(hushgate.StillWaiting):
        alice.submit(function, job, inputs, **options)


def test_a_party_that_gives_every_input_streams_by_default(fast, routes):
    with fast.party("bob") as bob:
        total = bob.submit("own", "1", {"a": 5, "b": VALUES})["total"]
        assert np.array_equal(total, VALUES + 5) and "outputs" not in routes
        assert np.array_equal(bob.submit("own", "1", {"a": 5, "b": VALUES})["total"], total)
        assert np.array_equal(bob.result("own", "1")["total"], total)
        a, b, c = (VALUES % it == 0 for it in (2, 3, 5))
        votes = bob.submit("vote", "1", {"a": a, "b": b, "c": c})
    assert np.array_equal(votes["all"], a & b & c)
    assert np.array_equal(votes["carried"], a & b | a & c | b & c)


def test_long_outputs_can_be_fetched_again_by_another_command(fast):
    values = np.arange(4_000_000, dtype=np.uint32)
    for ask in (
        lambda it: it.submit("own", "long", {"a": 1, "b": values}),
        lambda it: it.result("own", "long"),
    ):
        with fast.party("bob") as bob:
            assert np.array_equal(ask(bob)["total"], values + 1)


@pytest.mark.parametrize("function", ["add", "streamed"])
def test_with_two_givers_the_manifest_decides(fast, routes, function):
    leave(fast, function, "1", {"a": VALUES})
    with fast.party("bob") as bob:
        assert np.array_equal(bob.submit(function, "1", {"b": VALUES})["total"], 2 * VALUES)
    assert ("stream" in routes, "outputs" in routes) == (function != "add", function == "add")


def test_a_party_that_comes_first_sends_its_rows_whole(fast):
    with fast.party("alice") as alice, fast.party("bob") as bob, ThreadPoolExecutor() as pool:
        early = pool.submit(bob.submit, "streamed", "early", {"b": VALUES})
        eventually(lambda: alice.status("streamed", "early").missing == ["alice"])
        alice.submit("streamed", "early", {"a": 1}, batch=ROWS)
        assert np.array_equal(early.result()["total"], VALUES + 1)


def test_so_does_a_party_with_a_short_timeout(fast, routes):
    with fast.party("bob", timeout=20) as bob:
        bob.submit("own", "hurry", {"a": 5, "b": VALUES})
    assert "stream" not in routes


def test_a_cut_stream_can_be_repeated_only_with_the_same_rows(fast, monkeypatch):
    exchange = Connection.exchange

    def cut(self, *requests, window=None, **options):
        if window:
            exchange(self, *requests[:3], window=window)
            raise KeyboardInterrupt
        return exchange(self, *requests, **options)

    leave(fast, "streamed", "cut", {"a": 9}, batch=ROWS)
    with fast.party("bob") as bob, fast.party("dave") as dave:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Connection, "exchange", cut)
            bob.submit("streamed", "cut", {"b": VALUES})
        for row, cause in ((0, "is being streamed"), (100_000, "a row is given once")):
            other = VALUES.copy()
            other[row] += 1
            with pytest.raises(hushgate.Refused, match=cause):
                bob.submit("streamed", "cut", {"b": other})
        assert np.array_equal(bob.submit("streamed", "cut", {"b": VALUES})["total"], VALUES + 9)
        assert np.array_equal(dave.result("streamed", "cut")["total"], VALUES + 9)


def test_a_burst_is_datagrams_of_the_one_size_and_a_narrow_path_is_named(fast, caplog):
    class Narrow(Relay):
        def passing(self, sighting, datagram):
            is_lost = len(datagram) == _native.DATAGRAM_BYTES and len(self.seen) % 3 > 0
            return super().passing(sighting, datagram) * (not is_lost)

    caplog.set_level(logging.WARNING, "hushgate")
    with Narrow(fast.endpoint) as relay, fast.party("bob", endpoint=relay.endpoint) as bob:
        start = time.time()
        eventually(lambda: bob.status("own", "none") and "carries about" in caplog.text)
    assert "of this link's 24,000 packets a second" in caplog.text
    sizes = {it.size for it in relay.seen if it.time > start}
    assert _native.DATAGRAM_BYTES in sizes and sizes <= {_native.DATAGRAM_BYTES, 64, 92, 148}


def test_without_a_store_there_is_no_file_and_storing_says_why(fast):
    assert not (fast.folder / "store.img").exists()
    with fast.party("bob") as bob, pytest.raises(hushgate.HushgateError, match="has no store"):
        bob.inputs.put("rows", "add", {"b": VALUES[:10]})


def test_manifest_show_warns_only_of_a_stream_between_parties(fast):
    shown = fast.run("bob", "manifest show out/manifest.json")
    assert "streamed streams:" in shown and "32 comparisons" in shown
    assert "own streams:" not in shown and "There is no store" in shown


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (TABLES.replace("600000\nstream", '1\nprotection = "one-time"\nstream'), "no stream"),
        (TABLES.replace("24000", "200001"), "outside 10 to 200000"),
        (TABLES.replace("size = 0", "blocks_per_tick = 81"), "has time for 80 blocks"),
        (TABLES + "circuit_memory = 0", "raise either"),
    ],
)
def test_terms_that_cannot_hold_are_refused(site, tables, cause):
    with pytest.raises(hushgate.HushgateError, match=cause):
        site.build(tables)


def test_build_says_how_long_rows_take_and_what_would_change_that(site):
    slow = TABLES.replace("bob = 24000", "bob = 1000")
    site.describe(slow.replace("size = 0", 'size = "200 MiB"\nmemory = "8 MiB"'))
    said = site.run("provider", "build deployment.toml -o out")
    assert "bob sends 32 MB and receives 20 MB, both at once: 28.6 s" in said
    assert "`bob = 40000` in [network.rates] makes that 0.7 s, for 4.258 TB a day each way" in said
    assert "bob sends 2.4 MB and receives 3 MB: 4.8 s" in said
    assert "`blocks_per_tick = 80` in [store] makes that" in said and "`size = 0`" in said

    site.describe(slow.replace("size = 0", 'size = "2 MiB"'))
    said = site.run("provider", "build deployment.toml -o out")
    assert "`tick_ms = 20` writes 17.69 GB a day" in said and "from the store's cache" in said


def test_a_store_opens_with_more_blocks_in_a_tick(site):
    store = 'size = "4 MiB"\nmemory = "1 MiB"'
    site.serve(TABLES.replace("size = 0", store))
    with site.party("alice") as alice:
        alice.inputs.put("rows", "add", {"a": VALUES[:300_000]})
    site.build(TABLES.replace("size = 0", f"{store}\nblocks_per_tick = 16"))
    with site.restart().party("alice") as alice, site.party("bob") as bob:
        alice.submit("add", "1", stored=["rows"], wait=False)
        totals = bob.submit("add", "1", {"b": 1}, batch=300_000)["total"]
        assert np.array_equal(totals, VALUES[:300_000] + 1)
