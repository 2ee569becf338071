"""Kills evaluators and keepers at random under mixed jobs, while a majority of keepers lives.

HUSHGATE_KILL_SECONDS sets how long, and HUSHGATE_KILL_SEED which choices are made.
"""

import itertools
import logging
import os
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import hushgate
import numpy as np
import pytest
from hushgate.trial import local

from tests.support.dishonest import GROUP_FUNCTIONS
from tests.support.keepers import Keepers
from tests.support.sites import FUNCTIONS, NO_COVER

SECONDS = float(os.environ.get("HUSHGATE_KILL_SECONDS", 30))
SEED = int(os.environ.get("HUSHGATE_KILL_SEED", 1))
# Small, so that its ring goes round many times. Every job that ends leaves a note in it.
STORE = f'\n[store]\nsize = "2 MiB"\njournal = {int((4 << 20) + 10_000 * SECONDS)}\n'
BACKLOG, PATIENCE_SECONDS = 6, 120


class Actor:
    """Repeats a call that found no evaluator, and never one that was acknowledged."""

    def __init__(self, connect):
        self._connect, self._link = connect, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._link:
            self._link.__exit__(None, None, None)
        self._link = None

    def do(self, call, *arguments, **options):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self._link = self._link or self._connect()
                return call(self._link, *arguments, **options)
            except hushgate.Restarted:
                raise  # Another key, so the keepers' state was lost.
            except hushgate.Unavailable:
                self.__exit__()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


class Load:
    def __init__(self, site):
        self.site, self.is_over, self.counts = site, threading.Event(), Counter()

    def actor(self, name):
        return Actor(lambda: self.site.party(name))

    def rounds(self):
        for number in itertools.count():
            if self.is_over.wait(0.05):
                return
            yield number

    def row_wise(self, rng):
        """Short inputs go to the keepers with their batch, and long ones to the disk alone."""
        submit, waiting = hushgate.Party.submit, deque()
        with self.actor("alice") as alice, self.actor("bob") as bob:

            def finish(job, a):
                outputs = bob.do(submit, "add", job, {"b": 2 * a})
                assert outputs["total"].tolist() == (3 * a).tolist(), job
                self.counts["row-wise jobs"] += 1

            for number in self.rounds():
                a = np.arange(rng.choice([1, 1, 50, 5000])) + number
                alice.do(submit, "add", f"rows-{number}", {"a": a}, wait=False)
                waiting.append((f"rows-{number}", a))
                if len(waiting) > BACKLOG:
                    finish(*waiting.popleft())
            for job in waiting:
                finish(*job)

    def votes(self, rng):
        """Nobody stays: inputs and outputs all wait across crashes."""
        submit, result, steps = hushgate.Party.submit, hushgate.Party.result, {}
        with (
            self.actor("alice") as alice,
            self.actor("bob") as bob,
            self.actor("carol") as carol,
            self.actor("dave") as dave,
        ):

            def play(job):
                given = {port: rng.random() < 0.6 for port in "abc"}
                for port, voter in rng.sample([*zip("abc", (alice, bob, carol), strict=True)], 3):
                    voter.do(submit, "vote", job, {port: given[port]}, wait=False)
                    yield True
                for voter in (alice, bob, carol):
                    carried = voter.do(result, "vote", job)["carried"]
                    assert carried.tolist() == [sum(given.values()) >= 2], job
                    yield True
                assert dave.do(result, "vote", job)["all"].tolist() == [all(given.values())], job
                self.counts["votes"] += 1

            for number in self.rounds():
                if len(steps) < BACKLOG:
                    steps[number] = play(f"vote-{number}")
                if not next(steps[chosen := rng.choice([*steps])], False):
                    del steps[chosen]
            for rest in steps.values():
                list(rest)

    def grants(self, rng):
        """Each round has a new member, and a grant that is spent to its last row or revoked."""
        with self.actor("alice") as alice, Actor(self.site.provider) as provider:
            for number in self.rounds():
                name, budget = f"rate-{number}", rng.randint(2, 12)
                key = self.site.keygen(f"member-{number}")
                provider.do(hushgate.Provider.add_members, "customers", [key])
                alice.do(lambda it, *given: it.inputs.put(*given), name, "offer", {"a": number})
                grant = (name, ["offer"], budget)
                alice.do(lambda it, *given: it.inputs.grant(*given, rows_per_member=99), *grant)
                with self.actor(f"member-{number}") as member:
                    self._spend(alice, member, number, budget, rng.randint(1, 2 * budget))
                with suppress(hushgate.Refused):  # A repeat finds it gone.
                    alice.do(lambda it, name: it.inputs.delete(name), name)
                assert alice.do(lambda it: it.inputs.list()) == []
                assert [*provider.do(hushgate.Provider.members, "customers")] == [key]
                provider.do(hushgate.Provider.remove_members, "customers", [key])
                self.counts["grants"] += 1

    def _spend(self, alice, member, number, budget, revoked_after):
        def rows_left():
            (stored,) = alice.do(lambda it: it.inputs.list())
            return stored.rows_left

        for spent in range(min(budget, revoked_after)):
            assert rows_left() == budget - spent
            outputs = member.do(hushgate.Party.submit, "offer", f"{spent}", {"b": spent})
            assert outputs["total"].tolist() == [number + spent]
            self.counts["granted jobs"] += 1
        if revoked_after < budget:
            alice.do(lambda it: it.inputs.revoke(f"rate-{number}"))
        time.sleep(0.2)
        with suppress(hushgate.Refused):
            member.do(hushgate.Party.submit, "offer", "one-more", {"b": 0}, wait=False)
        assert member.do(hushgate.Party.status, "offer", "one-more").state == "waiting"
        member.do(hushgate.Party.cancel, "offer", "one-more")
        assert rows_left() == (None if revoked_after < budget else 0)


def kill_something(site, keepers, rng):
    """Returns once all three keepers vote again, but does not wait for an evaluator."""
    victims = rng.choice(
        ["evaluator"] * 4 + ["run", "keeper", "keeper's machine", "keeper and evaluator"]
    )
    index = rng.randrange(3)
    end_keeper = keepers.replace if "machine" in victims else keepers.crash
    await_keepers = end_keeper(index) if "keeper" in victims else lambda: None
    if "evaluator" in victims:
        local.crash(site.process.command.pid)
    if victims == "run":
        site.kill()
        site.start(keepers.addresses)
    await_keepers()
    return victims


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_and_no_budget_is_overspent(site, caplog):
    caplog.set_level(logging.ERROR, "hushgate")
    site.build(FUNCTIONS + GROUP_FUNCTIONS + STORE + NO_COVER, top='groups = ["customers"]')
    load, rng, kills = Load(site), random.Random(SEED), Counter()
    with Keepers(site) as keepers, ThreadPoolExecutor() as pool:
        site.start(keepers.addresses).provision()
        assert keepers.are_whole()
        kinds = (load.row_wise, load.votes, load.grants)
        players = [pool.submit(it, random.Random(rng.random())) for it in kinds]
        deadline = time.monotonic() + SECONDS
        try:
            while time.monotonic() < deadline and not any(it.done() for it in players):
                # Mostly under load, and at times while it is still taking over.
                time.sleep(rng.uniform(0, 0.4) if rng.random() < 0.2 else rng.uniform(1, 4))
                kills[kill_something(site, keepers, rng)] += 1
        finally:
            load.is_over.set()
            print(f"Seed {SEED}. Killed: {dict(kills)}")
        for player in players:
            player.result()
    print(f"Checked: {dict(load.counts)}")
    assert kills and len(load.counts) == 4
