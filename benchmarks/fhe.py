"""The millionaires' comparison under FHE: a job of the real evaluator, and the bare library."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import hushgate
from hushgate import installation
from hushgate.party.client import Client
from hushgate.party.fhe import Homomorphic
from hushgate.party.job import Job, staying
from hushgate.party.party import client_of, evaluators_of
from hushgate.ports import Packed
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
    """No request waits for the disk, since the job would run meanwhile."""
    client, fhe = client_of(party), cast(Homomorphic, evaluators_of(party))
    job, seconds = Job.named(client.identity, "compare", id), []

    def timed(_: Client, carried: Job, ciphertexts: Mapping[str, Packed]) -> dict[str, Packed]:
        for part in carried.kind.parts(job.role, ciphertexts, split=True):
            ports = [it.name for it in part.ports]
            client.connection.exchange(staying(carried.request("submit", part.body, ports=ports)))
        start = time.perf_counter()
        client.connection.exchange(staying(carried.request("job_status", wait_seconds=60)))
        seconds.append(time.perf_counter() - start)
        return client.wait(carried)

    values = {"a": 2**31 - 1, "b": -(2**31)}
    packed = {it.name: it.encode_column([values[it.name]]) for it in job.function.inputs()}
    if not fhe.run(job, packed, timed)["a_is_richer"].all():
        raise AssertionError("the comparison is wrong")
    return seconds[0]


def _bare(process: "subprocess.Popen[bytes]") -> float:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return float(process.stdout.readline())
