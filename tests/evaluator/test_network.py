"""What a relay sees between a party and the evaluator, and what a job survives there."""

import os
import random
import socket
from collections import Counter
from contextlib import ExitStack

import hushgate
import numpy as np
import pytest
from hushgate.trial.relay import Relay

from tests.support.handshakes import callers
from tests.support.sites import FUNCTIONS, SMALL_STORE, eventually, read_until

RATE = 200


def test_a_relay_sees_one_size_and_the_set_rate_idle_or_busy(site):
    site.serve(FUNCTIONS + SMALL_STORE + f"[network.rates]\nbob = {RATE}")
    with Relay(site.endpoint) as relay, site.party("bob", endpoint=relay.endpoint) as bob:
        marks = [len(relay.seen)]
        eventually(lambda: len(relay.seen) > marks[0] + 3 * RATE)
        marks.append(len(relay.seen))
        with site.party("alice") as alice:
            alice.submit("add", "1", {"a": 1}, batch=50_000, wait=False)
        assert bob.submit("add", "1", {"b": np.arange(50_000)})["total"][-1] == 50_000
        marks.append(len(relay.seen))
    sizes = Counter(it.size for it in relay.seen[: marks[0]])
    assert sizes.keys() == {64, 148, 92, 1232}
    for phase in (relay.seen[marks[0] : marks[1]], relay.seen[marks[1] : marks[2]]):
        for inbound in (True, False):
            own = [it for it in phase if it.inbound == inbound]
            assert {it.size for it in own} == {1232}
            # Load can delay or skip a tick, but it moves neither the usual gap nor the ceiling.
            assert np.median(np.diff([it.time for it in own])) == pytest.approx(1 / RATE, rel=0.1)
            assert len(own) <= 1.05 * RATE * (own[-1].time - own[0].time) + 10


class Unruly(Relay):
    def __init__(self, evaluator):
        super().__init__(evaluator)
        self.random, self.held, self.moves = random.Random(1), {}, 0

    def passing(self, sighting, datagram):
        super().passing(sighting, datagram)
        if len(self.seen) % 400 == 0:
            self.move_peers()
            self.moves += 1
        held = self.held.setdefault((sighting.peer, sighting.inbound), [])
        held += [datagram] * self.random.choice([0, 1, 1, 1, 1, 1, 1, 2, 2, 3])
        if sighting.size == 1232 and len(held) < 6:
            return []
        return [held.pop(self.random.randrange(len(held))) for _ in list(held)]


def test_a_job_survives_loss_reordering_duplicates_and_new_addresses(serving):
    values = np.random.default_rng(1).integers(0, 1 << 32, 60_000)
    with Unruly(serving.endpoint) as relay, serving.party("bob", endpoint=relay.endpoint) as bob:
        with serving.party("alice") as alice:
            alice.submit("add", "unruly", {"a": 7}, batch=len(values), wait=False)
        assert np.array_equal(bob.submit("add", "unruly", {"b": values})["total"], values + 7)
    assert relay.moves >= 2


def test_a_held_link_carries_other_commands_and_outlives_a_restart(site):
    site.serve()
    with (
        Relay(site.endpoint) as relay,
        site.spawn("bob", "connect", ENDPOINT=relay.endpoint) as held,
    ):
        read_until(held.stderr, "Holding")
        first, through = len(relay.seen), {"ENDPOINT": relay.endpoint}
        site.run("alice", "submit add --job 1 --input a=1 --no-wait")
        assert site.run("bob", "submit add --job 1 --input b=2", **through) == "total = 3\n"
        assert {(it.peer, it.size) for it in relay.seen[first:]} == {(relay.seen[0].peer, 1232)}

        # Each command applies its own trust, not the holder's.
        assert "simulated" in site.refused("bob", "attest", ALLOW_SIMULATED="", **through)
        assert "held open already" in site.refused("bob", "connect", **through)
        (path,) = (site.folder / "bob.key.state").glob("*.socket")
        assert (path.stat().st_mode & 0o077, path.parent.stat().st_mode & 0o077) == (0, 0)

        site.restart()
        read_until(held.stderr, "Holding")
        assert site.run("bob", "job result add --job 1", **through) == "total = 3\n"
        held.terminate()
        held.wait()
    assert not path.exists()


def test_a_held_link_turns_away_another_user_even_if_its_socket_is_open_to_all(site):
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    with site.serve().spawn("bob", "connect") as held:
        read_until(held.stderr, "Holding")
        (path,) = (site.folder / "bob.key.state").glob("*.socket")
        path.chmod(0o666)
        opened = os.open(path, os.O_PATH)
        for user, is_served in ((65534, False), (0, True)):
            with socket.socket(socket.AF_UNIX) as local:
                os.seteuid(user)
                try:
                    local.connect(f"/proc/self/fd/{opened}")
                finally:
                    os.seteuid(0)
                assert bool(local.recv(1)) == is_served
        os.close(opened)


def test_two_addresses_that_fill_an_eighth_of_the_queue_meet_a_cookie(serving):
    """Each stays far below the number at which one address alone is asked for one."""
    with callers(int(serving.endpoint.rpartition(":")[2]), 2) as (sockets, initiation):
        for caller in sockets * 50:
            caller.send(initiation)
        reply = sockets[1].recv(2000)
    assert (reply[:4], len(reply)) == (b"\3\0\0\0", 64)


def test_a_key_runs_many_commands_at_once_and_is_told_how_to_run_more(site):
    site.serve(FUNCTIONS + SMALL_STORE + "[network]\npackets_per_second = 100")
    with ExitStack() as stack:
        links = [stack.enter_context(site.party("alice")) for _ in range(31)]
        site.run("alice", "submit add --job 1 --input a=1 --no-wait")
        links.append(stack.enter_context(site.party("alice")))
        assert links[-1].status("add", "1").missing == ["bob"]
        with pytest.raises(hushgate.Unavailable, match=r"limit of 32 links.*`hushgate connect`"):
            site.party("alice")
