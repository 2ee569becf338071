"""Can the host tell work from idleness by the gaps between datagrams on a bystander's link?

A classifier learns one threshold on half of the windows, and is scored on the other half. It is
also given two idle periods, which it should not tell apart, and a leak that is planted in one.
"""

import itertools
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushgate._native import SecretKey, link_cadence
from hushgate.audit.finding import Finding
from hushgate.party import Party
from hushgate.trial.hosting import SOFTWARE, Hosting
from hushgate.trial.rehearsal import rehearsing
from hushgate.trial.relay import Relay

Times = NDArray[np.float64]
Span = tuple[float, float]

WINDOW_SECONDS = 0.1
SECONDS_PER_WINDOW = 0.4
"""Of a recording, with the idle periods and the pauses between."""
TOLERATED_POINTS = 5
ENOUGH_WINDOWS = 1000
"""Scores on a quarter as many differ by ten points from run to run."""
_FOUND_PERCENT = 75
_PLANTED_EVERY, _PLANTED_TICKS = 10, 0.3
_WINDOWS_PER_PERIOD, _POLL_SECONDS = 5, 0.02
_ROWS = 1 << 18
_SOURCE = """
from hushgate.authoring import UInt, function

@function
def grind(seed: UInt(64), row: UInt(8)):
    state = seed ^ row
    for _ in range(48):
        state = (state * (state ^ seed) + 1) % 2**64
    return {"bit": state >> 63}
"""
_DEPLOYMENT = """
provider = "{0}"
parties = {{ alice = "{1}", bob = "{2}", bystander = "{3}" }}
network.rates = {{ alice = {rate}, bystander = {rate} }}
network.cover_work = {cover}
limits.keep_seconds = 10

[functions.grind]
circuit = "grind.py"
inputs = {{ seed = "alice", row = "bob" }}
outputs = {{ bit = ["alice"] }}
max_rows = {rows}
"""


@dataclass(frozen=True)
class Gaps:
    times: Times
    """When the evaluator's datagrams to the bystander left: one for each tick."""
    busy: list[Span]
    idle: list[Span]
    control: list[Span]
    """Idle too. The three kinds of period take turns, so that they share the machine's moods."""
    tick_seconds: float = 0.001


@dataclass(frozen=True)
class Scores:
    """The share of windows that were told rightly, in percent. Guessing gets 50."""

    work: float
    control: float
    planted: float
    windows: int

    @property
    def margin(self) -> float:
        """How far two scores can differ by chance. Neighbouring windows are not independent."""
        return 160 / math.sqrt(self.windows)


def record(
    windows: int,
    wrapper: Sequence[str] = (),
    hosting: Hosting = SOFTWARE,
    rate: int = 1000,
    *,
    cover_work: bool = True,
) -> Gaps:
    """Runs batches for so many `windows`, in periods that are each followed by two idle ones."""
    burst = link_cadence(rate)[0]
    with tempfile.TemporaryDirectory(prefix="hushgate-gaps-") as folder:
        Path(folder, "grind.py").write_text(_SOURCE)
        keys = [SecretKey.generate().public for _ in range(4)]
        path = Path(folder, "deployment.toml")
        path.write_text(
            _DEPLOYMENT.format(*keys, rows=_ROWS, rate=rate, cover=str(cover_work).lower())
        )
        with (
            rehearsing(path, wrapper, hosting) as rehearsal,
            Relay(rehearsal.endpoint, rest=0.02, bursts=burst > 1) as relay,
        ):
            alice, bob, bystander = rehearsal.parties.values()
            bob.inputs.put("rows", "grind", {"row": np.arange(_ROWS, dtype=np.uint32) % 256})
            bob.inputs.grant("rows", ["grind"], 1 << 60)
            bob.close()
            bystander.close()
            with rehearsal.connect("bystander", relay.endpoint):
                busy, idle, control = map(list, zip(*_turns(alice, windows), strict=True))
                time.sleep(WINDOW_SECONDS)
    times = np.array([it.time for it in relay.seen if not it.inbound])
    return Gaps(times[::burst], busy, idle, control, burst / rate)


def _turns(alice: Party, windows: int) -> Iterator[tuple[Span, Span, Span]]:
    """The party only sleeps during a period, since here it shares the evaluator's cores."""
    numbers, jobs, length = itertools.count(), 1, _WINDOWS_PER_PERIOD * WINDOW_SECONDS
    turns = max(math.ceil(windows / _WINDOWS_PER_PERIOD), 2)
    while turns:
        for number in itertools.islice(numbers, jobs):
            alice.submit("grind", str(number), {"seed": number}, batch=_ROWS, wait=False)
        start = time.time()
        time.sleep(length)
        if alice.status("grind", str(number)).state != "running":
            jobs += 1 + jobs // 3
            continue
        while alice.status("grind", str(number)).state == "running":
            time.sleep(_POLL_SECONDS)
        first = time.time() + _POLL_SECONDS
        time.sleep(2 * length + 2 * _POLL_SECONDS)
        yield (start, start + length), (first, first + length), (first + length, first + 2 * length)
        turns -= 1


def judge(gaps: Gaps) -> Scores:
    planted = gaps.times.copy()
    planted[::_PLANTED_EVERY] += _PLANTED_TICKS * gaps.tick_seconds
    features = partial(_features, gaps.tick_seconds)
    idle, busy = features(gaps.times, gaps.idle), features(gaps.times, gaps.busy)
    others = (busy, features(gaps.times, gaps.control), features(planted, gaps.control))
    work, control, leak = (_score(idle, other) for other in others)
    return Scores(work, control, leak, sum(map(len, busy)))


def finding(scores: Scores) -> Finding:
    """With too few windows, only a plain leak decides anything."""
    evidence = (
        f"one threshold tells work from idleness in {scores.work:.0f}% of {scores.windows:,} "
        f"windows of {WINDOW_SECONDS * 1000:.0f} ms, two idle periods apart in "
        f"{scores.control:.0f}%, and finds a planted leak in {scores.planted:.0f}%"
    )
    is_enough = scores.windows >= ENOUGH_WINDOWS
    lead = scores.work - max(scores.control, 50)
    holds: bool | None = False
    if lead > TOLERATED_POINTS + scores.margin * (not is_enough):
        evidence += (
            ". Whoever watches the network can tell when a batch runs; keep cover work on, with "
            "at least one worker, and leave the ticking thread a core that nothing else uses"
        )
    elif not is_enough:
        holds, evidence = None, f"{evidence}. A verdict needs {ENOUGH_WINDOWS:,} windows"
    elif scores.planted < _FOUND_PERCENT:
        evidence += ". The ticks are too uneven to show a leak; repeat this on an idle machine"
    else:
        holds = True
    return Finding("the gaps between datagrams do not show the work", holds, evidence)


def _features(tick: float, times: Times, periods: list[Span]) -> list[NDArray[np.float64]]:
    """For each period, a row for each window: how its gaps stray from the tick."""

    def of_window(start: float) -> list[float]:
        first, last = np.searchsorted(times, [start, start + WINDOW_SECONDS])
        gaps = np.diff(times[max(first - 1, 0) : last + 1]) / tick
        errors = np.abs(gaps - 1)
        return [gaps.mean(), gaps.std(), errors.mean(), *np.percentile(errors, [25, 50, 90, 100])]

    def starts(start: float, end: float) -> Times:
        return start + WINDOW_SECONDS * np.arange(round((end - start) / WINDOW_SECONDS))

    return [np.array([of_window(it) for it in starts(*period)]) for period in periods]


def _score(first: list[NDArray[np.float64]], second: list[NDArray[np.float64]]) -> float:
    """Trains on every other period and tests on the rest, and then the other way round."""
    scores = []
    for train in (0, 1):
        known = [np.concatenate(kind[train::2]) for kind in (first, second)]
        unseen = [np.concatenate(kind[1 - train :: 2]) for kind in (first, second)]
        thresholds = np.concatenate(known)
        lead = _lead(*known, thresholds=thresholds)
        best = np.unravel_index(np.abs(lead).argmax(), lead.shape)
        scores.append(50 + 50 * np.sign(lead[best]) * _lead(*unseen, thresholds=thresholds)[best])
    return float(np.mean(scores))


def _lead(*kinds: NDArray[np.float64], thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each threshold and feature: how much more often the second kind is above it."""
    first, second = ((kind[:, None] > thresholds).mean(axis=0) for kind in kinds)
    return np.asarray(second - first)
