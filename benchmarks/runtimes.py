"""The same jobs under each runtime that this machine has."""

import logging
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import hushgate
import numpy as np
from hushgate.runtimes import command, sgx_lkl
from hushgate.trial import local
from hushgate.trial.example import Example

from benchmarks.run import Run, duration, table

ORDER = 55

ROWS = 100_000


def measure(run: Run) -> str:
    logging.getLogger("hushgate").setLevel(logging.ERROR)
    folder = Example("aes", run.scratch / "runtimes").folder
    hushgate.build(folder / "deployment.toml", folder / "out")
    choices: dict[str, tuple[str, list[str]]] = {"software": (local.free_endpoint(), [])}
    if sgx_lkl.launcher() and sgx_lkl.has_tap():
        choices["sgx-lkl"] = ("10.0.1.1:51820", [])
    if command.find("gramine-direct"):
        choices["gramine"] = (local.free_endpoint(), ["--direct"])
    found = {name: seconds(folder, name, *choice) for name, choice in choices.items()}
    rows = [
        [
            name,
            *(f"{duration(a)} ({a / b:.2f}x)" for a, b in zip(own, found["software"], strict=True)),
        ]
        for name, own in found.items()
    ]
    return f"""
## Runtimes

The library's `aes` at 1,000 packets a second, without SGX. SGX-LKL is measured if it and its TAP
device are present, and Gramine if `gramine-direct` is.

{table(["Runtime", "Start and provision", "One row", f"{ROWS:,} rows"], rows)}
"""


def seconds(folder: Path, runtime: str, endpoint: str, options: list[str]) -> list[float]:
    def party(name: str) -> hushgate.Party:
        manifest, key = folder / "out/manifest.json", folder / f"{name}.key"
        return hushgate.connect(manifest, key=key, endpoint=endpoint, allow_simulated=True)

    start = time.perf_counter()
    options = ["--listen", endpoint, "--runtime", runtime, "--store", f"{runtime}.img", *options]
    with running(folder, options, {"SGXLKL_HD_KEY": "out/provider/disk.img.key"}):
        key = folder / "provider.key"
        hushgate.provision(folder / "out", key=key, endpoint=endpoint, allow_simulated=True)
        found = [time.perf_counter() - start]
        with party("alice") as alice, party("bob") as bob:
            ports = {port.name: port for port in bob.manifest.function("aes").inputs()}
            random = np.random.default_rng(0)
            for rows, repeats in ((1, 21), (ROWS, 3)):
                samples, blocks = [], {"block": ports["block"].random(random, rows)}
                for job in (f"{runtime}-{rows}-{repeat}" for repeat in range(repeats)):
                    alice.submit("aes", job, {"key": ports["key"].random(random, 1)}, wait=False)
                    start = time.perf_counter()
                    bob.submit("aes", job, blocks)
                    samples.append(time.perf_counter() - start)
                found.append(statistics.median(samples))
    return found


@contextmanager
def running(folder: Path, options: list[str], settings: Mapping[str, str]) -> Iterator[None]:
    with subprocess.Popen(
        [*local.HUSHGATE, "run", "out/host", *options],
        cwd=folder,
        env=local.clean_environment() | dict(settings),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield
        finally:
            process.kill()
