"""The classifier of gaps finds a leak where there is one, and none where there is none."""

from pathlib import Path

import numpy as np
import pytest
from hushgate import HushgateError
from hushgate.audit import gaps
from hushgate.host.runtimes import gramine

from tests.support.sites import FUNCTIONS, SMALL_STORE, eventually


def made_up(jitter_when_busy, seconds=330):
    ticks = np.arange(1000 * seconds) / 1000
    scale = np.where(ticks % 3 < 1, jitter_when_busy, 20e-6)
    starts = range(0, seconds - 3, 3)
    periods = ([(it + kind, it + kind + 1) for it in starts] for kind in range(3))
    return gaps.Gaps(np.sort(ticks + np.random.default_rng(1).exponential(scale)), *periods)


@pytest.mark.parametrize(("jitter", "leaks"), [(20e-6, False), (30e-6, True), (13e-6, True)])
def test_gaps_that_differ_under_work_are_told_apart_and_fail_the_audit(jitter, leaks):
    scores = gaps.judge(made_up(jitter))
    assert abs(scores.control - 50) < 3
    assert scores.planted > 95
    assert scores.work > 85 if leaks else abs(scores.work - 50) < 3
    assert gaps.finding(scores).holds is not leaks


@pytest.mark.parametrize(
    ("work", "control", "planted", "windows", "holds"),
    [
        (56, 52, 99, 1000, True),
        (58, 52, 99, 1000, False),
        (50, 50, 60, 1000, False),
        (50, 50, 99, 250, None),
        (58, 52, 99, 250, None),
        (72, 52, 99, 250, False),
    ],
)
def test_a_pass_needs_enough_windows_and_the_planted_leak(work, control, planted, windows, holds):
    assert gaps.finding(gaps.Scores(work, control, planted, windows)).holds is holds


def test_a_real_recording_has_the_bystanders_ticks_in_every_period():
    recorded = gaps.record(5)
    for start, end in [*recorded.busy, *recorded.idle, *recorded.control]:
        assert np.any((start < recorded.times) & (recorded.times < end))
    assert gaps.judge(recorded).windows >= 5


@pytest.mark.parametrize("has_cover", [True, False])
def test_workers_never_sleep_while_a_partys_link_is_open(site, has_cover):
    """A thread's state says whether it wants to run, however loaded the machine is."""
    site.build(FUNCTIONS + SMALL_STORE + "[network]\ncover_work = false" * (not has_cover))
    threads = Path(f"/proc/{site.start(HUSHGATE_WORKERS='2').provision().process.pid}/task")

    def running():
        states = (it.read_text().rpartition(")")[2].split() for it in threads.glob("*/stat"))
        return sum(it[0] == "R" for it in states if it[16] == "10")

    eventually(lambda: running() == 0)
    with site.party("carol"):
        assert site.add("1") == [5]
        eventually(lambda: running() == 2 * has_cover)
    eventually(lambda: running() == 0)
    assert ("cover work is off" in site.run("bob", "manifest show out/manifest.json")) != has_cover


def test_a_real_enclave_does_not_start_without_cover_work_unasked(monkeypatch):
    monkeypatch.delenv("HUSHGATE_WORKERS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    with pytest.raises(HushgateError, match="give the evaluator a second core"):
        gramine._workers(direct=False)
    assert gramine._workers(direct=True) == "0"
    monkeypatch.setenv("HUSHGATE_WORKERS", "0")
    assert gramine._workers(direct=False) == "0"
