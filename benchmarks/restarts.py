"""What surviving restarts costs: a job's time, and the time until serving resumes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import hushgate
from hushgate.party.job import Job
from hushgate.party.party import client_of
from hushgate.trial.local import evaluator_of

from benchmarks import small_jobs
from benchmarks.deployed import deployed, megabytes
from benchmarks.load import FUNCTION, leave_inputs
from benchmarks.run import Run, duration, table, times

ORDER = 71

BATCH = 500


def measure(run: Run) -> str:
    return f"## Journal and keepers\n\n{costs(run)}\n\n{takeovers(run)}"


def costs(run: Run) -> str:
    pythons = {"This release": Path(sys.executable), "The earlier one": run.earlier_python}
    found = {
        name: json.loads(subprocess.check_output([python, "-P", small_jobs.__file__]))
        for name, python in pythons.items()
        if python
    }
    rows = [
        [name, duration(it["last"]), duration(it["leaving"]), f"{it['rate']:,.0f}"]
        for name, it in found.items()
    ]
    beside = " The earlier release has no journal." * (len(found) > 1)
    return f"""\
**Small jobs.** One row from each of two parties, through the Python API on open links, with default
settings and one keeper on the same machine. Times are medians of {small_jobs.SAMPLES}.
Jobs a second are those of {small_jobs.THREADS} threads.{beside}

{table(["", "The last party's `submit`", "`submit` without waiting", "Jobs a second"], rows)}"""


def takeovers(run: Run) -> str:
    (run.scratch / "add.py").write_text(small_jobs.SOURCE)
    tables = FUNCTION.format("alice", "bob") + "[limits]\nopen_jobs = 20000"
    rows, waiting, first = [], 0, None
    with deployed(run, tables) as rehearsal:
        function = rehearsal.manifest.function("add")
        for count in (1000, 10_000):
            with rehearsal.connect("alice") as alice:
                for start in range(waiting, count, BATCH):
                    jobs = (Job(function, "alice", str(it)) for it in range(start, start + BATCH))
                    leave_inputs(client_of(alice).connection, [(it, 1) for it in jobs])
            os.kill(evaluator_of(rehearsal.process.pid), signal.SIGKILL)
            killed, waiting, total = time.perf_counter(), count, None
            while total is None:
                with suppress(hushgate.Unavailable), rehearsal.connect("bob") as bob:
                    total = bob.submit("add", str(count - 1), {"b": 2})["total"][0]
                    seconds = time.perf_counter() - killed
            first = first or seconds
            memory = f"{megabytes(rehearsal):.0f} MB"
            rows.append(
                [f"{count:,}", duration(seconds), times(seconds / first), memory, str(total)]
            )
    return f"""\
**After a crash.** From killing the evaluator until a party has connected, given the last input of a
waiting job, and received 1 + 2.

{table(["Waiting jobs", "Time", "Ratio", "Peak memory", "Result"], rows)}"""
