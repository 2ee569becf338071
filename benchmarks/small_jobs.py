"""Times small jobs by the documented calls alone, so that any release's Python can run it.

It prints one JSON object.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import hushgate

THREADS, JOBS_EACH, SAMPLES = 16, 100, 200
SOURCE = """
from hushgate.authoring import UInt, function

@function
def add(a: UInt(32), b: UInt(32)):
    return {"total": a + b}
"""
DEPLOYMENT = """
provider = "{provider}"
parties = {{ alice = "{alice}", bob = "{bob}" }}

[functions.add]
circuit = "add.py"
inputs = {{ a = "alice", b = "bob" }}
outputs = {{ total = ["bob"] }}
"""


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_jobs(alice: hushgate.Party, bob: hushgate.Party) -> dict[str, float]:
    leaving, last = [], []
    for job in map(str, range(SAMPLES)):
        leaving.append(seconds_of(partial(alice.submit, "add", job, {"a": 1}, wait=False)))
        last.append(seconds_of(partial(bob.submit, "add", job, {"b": 2})))

    def run_jobs(thread: int) -> None:
        for job in (f"{thread}-{number}" for number in range(JOBS_EACH)):
            alice.submit("add", job, {"a": 1}, wait=False)
            bob.submit("add", job, {"b": 2})

    with ThreadPoolExecutor(THREADS) as pool:
        seconds = seconds_of(lambda: list(pool.map(run_jobs, range(THREADS))))
    return {
        "leaving": statistics.median(leaving),
        "last": statistics.median(last),
        "rate": THREADS * JOBS_EACH / seconds,
    }


def main() -> None:
    keys = {name: hushgate.keygen(f"{name}.key") for name in ("provider", "alice", "bob")}
    Path("add.py").write_text(SOURCE)
    Path("deployment.toml").write_text(DEPLOYMENT.format(**keys))
    hushgate.build("deployment.toml")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        endpoint = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "hushgate", "run", "out/host", "--listen", endpoint]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as host:
        try:
            hushgate.provision("out", key="provider.key", endpoint=endpoint, allow_simulated=True)
            connect = partial(
                hushgate.connect, "out/manifest.json", endpoint=endpoint, allow_simulated=True
            )
            with connect(key="alice.key") as alice, connect(key="bob.key") as bob:
                print(json.dumps(time_jobs(alice, bob)))
        finally:
            host.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        main()
