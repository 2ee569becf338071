"""The millionaires' comparison under FHE: a job of the real evaluator, and the bare library."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import hushgate
from hushgate import installation
from hushgate.party.fhe import Homomorphic
from hushgate.party.job import Job
from hushgate.party.party import client_of, evaluators_of
from hushgate.trial import local
from hushgate.trial.protected import COMPARISON

from benchmarks.run import ROOT, Run, duration, table

ORDER = 85

BARE = ROOT / "target" / "x86_64-unknown-linux-musl" / "enclave" / "fhe-bare"
ROUNDS = 7
DEPLOYMENT = """
provider = "{0}"
parties = {{ alice = "{1}" }}

[functions.compare]
circuit = "compare.py"
protection = "fhe"
inputs = {{ a = "alice", b = "alice" }}
outputs = {{ a_is_richer = ["alice"] }}
"""


def measure(run: Run) -> str:
    heading = "## Homomorphic evaluation\n\n"
    if not installation.FHE_EVALUATOR.exists():
        return f"{heading}It was not measured: it is an opt-in build, which `make fhe` makes."
    folder = run.scratch / "fhe"
    folder.mkdir()
    (folder / "compare.py").write_text(COMPARISON)
    keys = (hushgate.keygen(folder / name) for name in ("provider", "alice"))
    (folder / "deployment.toml").write_text(DEPLOYMENT.format(*keys))
    hushgate.build(folder / "deployment.toml", folder / "out")
    circuit = hushgate.load_circuit(folder / "compare.py")
    (folder / "netlist").write_bytes(circuit.netlist)

    rows, firsts = [], []
    command = [installation.MUSL, BARE, folder / "netlist"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as bare:
        for workers in (1, max(2, len(os.sched_getaffinity(0)))):
            with _serving(folder, workers) as party:
                start = time.perf_counter()
                unused = Job.named(client_of(party).identity, "compare", "unused")
                cast(Homomorphic, evaluators_of(party)).offer_key(unused)
                firsts.append((time.perf_counter() - start, _job(party, f"{workers}-first")))
                pairs = [(_job(party, f"{workers}-{it}"), _bare(bare)) for it in range(ROUNDS)]
            medians = (duration(statistics.median(side)) for side in zip(*pairs, strict=True))
            ratio = statistics.median(job / alone for job, alone in pairs)
            rows.append([str(workers), *medians, f"{ratio:.2f}"])
    headings = ["Worker threads", "Evaluator", "Bare library, one thread", "Ratio"]
    (storing, first_job), (granting, _) = firsts[0], firsts[-1]
    return f"""{heading}The signed 32-bit comparison, {circuit.gates} gates.
A job is timed from the arrival of its ciphertexts until the client hears that it is done, with the
link and the store ticking. The bare library runs the same gates in order. Each figure is the median
of {ROUNDS} alternating rounds.

{table(headings, rows)}

At the default rates, making, storing and granting the evaluation key took {duration(storing)}, and
granting it anew after a power cut {duration(granting)}. A function's first job also expands the
key: with one worker it took {duration(first_job)}.
"""


@contextmanager
def _serving(folder: Path, workers: int) -> Iterator[hushgate.Party]:
    out, endpoint = folder / "out", local.free_endpoint()
    with local.running(folder, endpoint, (), {"HUSHGATE_WORKERS": str(workers)}):
        hushgate.provision(out, key=folder / "provider", endpoint=endpoint, allow_simulated=True)
        with hushgate.connect(
            out / "manifest.json", key=folder / "alice", endpoint=endpoint, allow_simulated=True
        ) as party:
            yield party


def _job(party: hushgate.Party, id: str) -> float:
    client = client_of(party)
    job = Job.named(client.identity, "compare", id)
    party.submit("compare", id, {"a": 2**31 - 1, "b": -(2**31)}, wait=False)
    start = time.perf_counter()
    client.connection.exchange(job.request("job_status", wait_seconds=60))
    seconds = time.perf_counter() - start
    if not party.result("compare", id)["a_is_richer"].all():
        raise AssertionError("the comparison is wrong")
    return seconds


def _bare(process: "subprocess.Popen[bytes]") -> float:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return float(process.stdout.readline())
