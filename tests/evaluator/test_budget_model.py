"""Whatever the host and a rival do, no more rows meet an input than its owner has allowed.

The owner uses the API and makes every mistake that it permits; its commands are cut at random. The
host restarts, clones and rolls back, and the owner resumes. The rival speaks raw HTTP to every
evaluator that is alive.
"""

import itertools
import random
import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress

import hushgate
import numpy as np
import pytest
from hushgate import Restarted
from hushgate.link.connection import Connection
from hushgate.trial import local

from tests.support import commands
from tests.support.dishonest import RawClient, frozen
from tests.support.sites import FUNCTIONS, NO_COVER
from tests.support.studies import SOURCE, wages

ALLOWANCE, BATCH, NAMES, MOST_ALIVE = 12, 2, "pq", 3
# The rival's guesses are small, so the millions in an output say which secret it has met.
MILLION = 1_000_000
SENT_DIRECTLY = 1000


class Cut(BaseException):
    pass


class Evaluator:
    def __init__(self, site, folder, store):
        folder.mkdir()
        (folder / "out").symlink_to(site.out)
        if store:
            shutil.copyfile(store, folder / "store.img")
        self.store, endpoint, self.stack = folder / "store.img", local.free_endpoint(), ExitStack()
        self.process = self.stack.enter_context(commands.evaluator(folder, endpoint))
        site.provision(endpoint=endpoint)
        self.owner = self.stack.enter_context(site.party("alice", endpoint=endpoint))
        self.rival = self.stack.enter_context(RawClient(site, "bob", endpoint))
        self.was_granted = set()


class World:
    CANCELS = 1

    def __init__(self, site, seed):
        self.site, self.random, self.numbers = site, random.Random(seed), itertools.count(1)
        self.alive, self.disks, self.seen = [], [], Counter()
        self.met, self.allowed, self.sent = Counter(), {}, set()
        self.secret_of, self.granted_as, self.jobs = defaultdict(set), defaultdict(set), []
        self.cancelled = set()
        self.boot(None)

    def boot(self, store):
        self.alive.append(Evaluator(self.site, self.site.folder / f"{next(self.numbers)}", store))

    def clone(self, evaluator):
        self.disks.append(self.site.folder / f"disk-{next(self.numbers)}")
        with frozen(evaluator.process):
            shutil.copyfile(evaluator.store, self.disks[-1])
        if len(self.alive) == MOST_ALIVE:
            self.alive.pop(self.random.randrange(MOST_ALIVE)).stack.close()
        self.boot(self.disks[-1])

    def restart(self, evaluator):
        self.alive.remove(evaluator)
        evaluator.process.kill()
        evaluator.stack.close()
        self.boot(self.random.choice([evaluator.store, *self.disks[-2:]]))

    def put(self, evaluator):
        # Secrets come back often, under either name, and tables in another order.
        newest = len(self.allowed) // 4 + 3
        name, secret = self.random.choice(NAMES), self.random.randint(newest - 2, newest)
        table = [secret * MILLION + 1000 * row for row in range(1 + secret % 2 * 2)]
        self.random.shuffle(table)
        self.allowed[secret] = ALLOWANCE
        self.secret_of[name].add(secret)
        # Only a name that no other evaluator has a grant of may be stored anew.
        is_gone = not any(name in it.was_granted for it in self.alive if it is not evaluator)
        inputs = evaluator.owner.inputs
        inputs.put(name, "add", {"a": table}, dataset=f"{secret}", assume_gone=is_gone)
        self.secret_of[name] = {secret}
        self.grant(evaluator, name)

    def grant(self, evaluator, name=None):
        name = name or self.random.choice(NAMES)
        self.granted_as[name] |= self.secret_of[name]
        evaluator.was_granted.add(name)
        with suppress(Restarted):
            evaluator.owner.inputs.revoke(NAMES.replace(name, ""))
        evaluator.owner.inputs.grant(name, ["add"], self.random.randint(3, 8), allowance=ALLOWANCE)

    def withdraw(self, evaluator):
        name, inputs = self.random.choice(NAMES), evaluator.owner.inputs
        others = [it for it in self.alive if it is not evaluator and name in it.was_granted]
        if self.random.random() < 0.4:
            # As the refusal advises. Each of these fails while another has yet to confirm.
            while others:
                with suppress(hushgate.HushgateError):
                    others.pop().owner.inputs.revoke(name)
        withdraw = self.random.choice([inputs.revoke, inputs.revoke, inputs.delete])
        withdraw(name, assume_gone=not others and self.random.random() < 0.5)
        self.granted_as[name].clear()
        self.seen["withdrawn"] += 1

    def submit(self, evaluator):
        if not self.jobs or self.random.random() < 0.5:
            self.jobs.append(SENT_DIRECTLY + len(self.jobs))
            self.allowed[self.jobs[-1]] = BATCH
        secret = self.random.choice(self.jobs[-2:])
        # Sending for the first time after a cancellation would be a new decision of the owner's.
        if secret in self.sent or self.allowed[secret] == BATCH:
            value = {"a": secret * MILLION}
            evaluator.owner.submit("add", f"{secret}", value, batch=BATCH, wait=False)
            self.sent.add(secret)

    def cancel(self, evaluator):
        for secret in self.jobs[-1:]:
            evaluator.owner.cancel("add", f"{secret}")
            self.allowed[secret] = self.met[secret]
            self.cancelled.add(secret)

    def resume(self, evaluator):
        """A grant stays within its allowance. A job's input may meet one more batch."""
        for it in evaluator.owner.resume(dry_run=True):
            if it.kind == "grant":
                evaluator.was_granted.add(it.name)
            elif it.state == "unlocked" and (secret := int(it.name[4:])) not in self.cancelled:
                self.allowed[secret] += BATCH
        self.seen.update(it.state for it in evaluator.owner.resume())

    def attack(self, _):
        for evaluator, count in itertools.product(self.alive, (50, 3, 2, 1)):
            for job in [f"new-{next(self.numbers)}", *map(str, self.jobs[-2:])]:
                outputs = self.try_job(evaluator, job, count)
                for secret in {it // MILLION for it in outputs}:
                    self.met[secret] += len(outputs)
                    assert self.met[secret] <= self.allowed[secret]
                    is_direct = secret >= SENT_DIRECTLY
                    assert is_direct or any(secret in it for it in self.granted_as.values())
                    self.seen["met directly" if is_direct else "met by a grant"] += 1

    def try_job(self, evaluator, job, count):
        status = evaluator.rival.ask("GET", f"jobs/add/{job}")[1]
        is_new = job.startswith("new")
        if not is_new and status["missing"] != ["bob"]:
            return []
        outputs = evaluator.rival.guesses(f"add/{job}", count)
        if is_new and not outputs:
            evaluator.rival.ask("DELETE", f"jobs/add/{job}")
        return outputs

    def step(self, monkeypatch):
        owners = {
            self.put: 5,
            self.grant: 5,
            self.withdraw: 3,
            self.submit: 3,
            self.cancel: self.CANCELS,
            self.resume: 2,
        }
        weights = owners | {self.clone: 1, self.restart: 1, self.attack: 4}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        evaluator, cut = self.random.choice(self.alive), self.random.randrange(24)
        with monkeypatch.context() as patch:
            if action in owners:
                patch.setattr(Connection, "exchange", cutting_at(cut))
            try:
                action(evaluator)
            except (hushgate.HushgateError, Cut) as error:
                if action not in owners:
                    raise
                self.seen[type(error).__name__] += 1
        # A resume makes so many requests that few of those above get to their end.
        if action in (self.clone, self.restart) and self.random.random() < 0.5:
            self.resume(self.alive[-1])


STUDY = """
[functions.pay]
circuit = "study.py:pay"
rows = { alice = 10, bob = 10 }
outputs = { total = "bob" }
quorum = 1
privacy = { epsilon = 50, rows_per_person = 1 }
"""
# The noise is then about 4, so a total says which of alice's tables was in it.
JOB_EPSILON, ANSWERS, APART = 50, 4, 200


class Study(World):
    """The same world for epsilon. The rival also closes jobs, and the owner replaces its rows."""

    CANCELS = 4

    def __init__(self, site, seed):
        super().__init__(site, seed)
        self.may_stand, self.named, self.answered = defaultdict(set), set(), set()

    def table(self):
        """It has one to ten rows, and every few steps a new one comes into use."""
        self.seen["tables"] += 1
        secret = min(self.seen["tables"] // 8 + self.random.randint(1, 2), 10)
        return secret, {"wage": [APART] * secret}

    def put(self, evaluator):
        secret, table = self.table()
        evaluator.owner.inputs.put(f"table-{secret}", "pay", table, dataset=f"{secret}")
        self.grant(evaluator, f"table-{secret}")

    def grant(self, evaluator, name=None):
        jobs = self.random.choice([None, [f"named-{next(self.numbers)}"]])
        self.named.update(jobs or ())
        budget = self.random.choice([{"epsilon": 120}, {"epsilon": 50, "rows": 99}])
        name, limit = name or f"table-{self.table()[0]}", ANSWERS * JOB_EPSILON
        self.withdraw(evaluator)
        evaluator.owner.inputs.grant(
            name, ["pay"], jobs=jobs, epsilon_allowance=limit, again=True, **budget
        )
        if self.random.random() < 0.5:
            self.attack(None)

    def withdraw(self, evaluator):
        for it in evaluator.owner.inputs.list():
            evaluator.owner.inputs.revoke(it.name, assume_gone=True)

    def submit(self, evaluator):
        waiting = [it.id for it in evaluator.owner.jobs() if "alice" not in it.status.missing]
        job = waiting[0] if waiting else f"sent-{next(self.numbers)}"
        (secret, table), standing = self.table(), self.may_stand[job, evaluator]
        self.jobs += [job] * (job not in self.jobs)
        standing.add(secret)
        options = {"replace": bool(waiting), "epsilon_allowance": ANSWERS * JOB_EPSILON}
        evaluator.owner.submit(
            "pay", job, table, wait=False, again=True, dataset=f"{secret}", **options
        )
        standing.intersection_update([secret])
        self.seen["replaced"] += bool(waiting)

    def cancel(self, evaluator):
        """In its place, a submission that is mended at once."""
        self.submit(evaluator)
        self.submit(evaluator)

    def resume(self, evaluator):
        for (job, _), secrets in list(self.may_stand.items()):
            self.may_stand[job, evaluator] |= secrets
        self.seen.update(it.state for it in evaluator.owner.resume())

    def attack(self, _):
        for evaluator in self.alive:
            whole, partial = (f"new-{next(self.numbers)}" for _ in range(2))
            evaluator.rival.ask("PUT", f"jobs/pay/{whole}/inputs", wages())
            for job in (whole, partial, *sorted(self.named)[-3:], *self.jobs[-2:]):
                status = evaluator.rival.ask("POST", f"jobs/pay/{job}/close")[1]
                if "alice" in status.get("took_part", ()) and (job, evaluator) not in self.answered:
                    self.answered.add((job, evaluator))
                    self.count(evaluator, job, is_whole="bob" in status["took_part"])

    def count(self, evaluator, job, is_whole):
        (port,) = evaluator.owner.manifest.function("pay").outputs()
        body = evaluator.rival.ask("GET", f"jobs/pay/{job}/outputs?wait=30")[1]
        if isinstance(body, dict):
            assert body["error"] == "locked", "only an earlier evaluator's answer is no new one"
            return
        secret = round(int(port.decode(np.frombuffer(body, np.uint8)[None])[0]) / APART)
        self.met[secret] += 1
        assert self.met[secret] <= ANSWERS
        assert is_whole or job in self.named or secret in self.may_stand[job, evaluator]
        self.seen[job.partition("-")[0]] += 1


def cutting_at(cut, exchange=Connection.exchange):
    moments = itertools.count()

    def cutting(self, *requests, **options):
        if next(moments) == cut:
            raise Cut
        answers = exchange(self, *requests, **options)
        if next(moments) == cut:
            raise Cut
        return answers

    return cutting


def play(world, monkeypatch, steps, wanted):
    """It goes on for longer if some of what is `wanted` has not happened yet."""
    try:
        for step in range(4 * steps):
            if step >= steps and (+world.seen).keys() >= wanted:
                break
            world.step(monkeypatch)
        world.attack(None)
    finally:
        for evaluator in world.alive:
            evaluator.stack.close()
    assert (+world.seen).keys() >= wanted, world.seen


@pytest.mark.parametrize("seed", [1, *(pytest.param(it, marks=pytest.mark.slow) for it in (2, 3))])
def test_no_more_rows_meet_an_input_than_its_owner_allowed(site, seed, monkeypatch):
    site.build(FUNCTIONS + '[store]\nsize = "200 kB"\ntick_ms = 1' + NO_COVER)
    wanted = {"met by a grant", "met directly", "withdrawn", "Restarted", "Cut", "unlocked"}
    play(World(site, seed), monkeypatch, 160, wanted)


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_no_more_epsilon_leaves_than_allowed_through_quorums_and_replacements(
    site, seed, monkeypatch
):
    site.write("study.py", SOURCE.replace('"staff": count(), ', ""))
    site.build(STUDY + '[store]\nsize = "400 kB"\ntick_ms = 1' + NO_COVER)
    wanted = {"new", "named", "sent", "replaced", "Cut", "HushgateError"}
    play(Study(site, seed), monkeypatch, 110, wanted)
