"""The same jobs under each runtime that this machine has."""

import logging
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import hushgate
import numpy as np
from hushgate._native import PAYLOAD_BYTES
from hushgate.host.runtimes import command, sgx_lkl
from hushgate.trial import local
from hushgate.trial.example import Example

from benchmarks import links
from benchmarks.deployed import seconds_of
from benchmarks.run import Run, duration, table

ORDER = 56

ROWS = 100_000
RATES, STREAM_SECONDS = (5_000, 10_000, 24_000, 40_000), 2


def measure(run: Run) -> str:
    logging.getLogger("hushgate").setLevel(logging.ERROR)
    folder = Example("aes", run.scratch / "runtimes").folder
    hushgate.build(folder / "deployment.toml", folder / "out")
    choices: dict[str, tuple[str, list[str]]] = {"software": (local.free_endpoint(), [])}
    if sgx_lkl.launcher() and sgx_lkl.has_tap():
        under = ["--runtime", "sgx-lkl"]
        choices["sgx-lkl"] = (sgx_lkl.ENDPOINT, under)
        choices["sgx-lkl, unsynced"] = (sgx_lkl.ENDPOINT, [*under, "--accept-power-cut-loss"])
    if command.find("gramine-direct"):
        choices["gramine"] = (local.free_endpoint(), ["--runtime", "gramine", "--direct"])
    found = {name: seconds(folder, name, *choice) for name, choice in choices.items()}
    rows = [
        [
            name,
            *(f"{duration(a)} ({a / b:.2f}x)" for a, b in zip(own, found["software"], strict=True)),
        ]
        for name, own in found.items()
    ]
    choices.pop("sgx-lkl, unsynced", None)
    folders = {rate: streaming_deployment(run.scratch / f"rate-{rate}", rate) for rate in RATES}
    streams = [
        [name, *(f"{stream_ratio(folders[it], it, name, *choice):.2f}x" for it in RATES)]
        for name, choice in choices.items()
    ]
    sizes = ["One row", f"{ROWS:,} rows"]
    return f"""
## Runtimes

The library's `aes` at 1,000 packets a second, without SGX. SGX-LKL is measured if it and its TAP
device are present, and Gramine if `gramine-direct` is. "Unsynced" is with
`--accept-power-cut-loss`.

{table(["Runtime", "Start and provision", *sizes, *(f"Store {it.lower()}" for it in sizes)], rows)}

The streamed job of [fast links](#fast-links), with the rows that each rate carries in
{STREAM_SECONDS} s. Each figure is the median of three jobs, against that time.
The party shares the cores.

{table(["Packets a second", *(f"{it:,}" for it in RATES)], streams)}
"""


def seconds(folder: Path, runtime: str, endpoint: str, options: list[str]) -> list[float]:
    party = partial(connect, folder, endpoint)
    tag, start = re.sub(r"\W+", "-", runtime), time.perf_counter()
    with serving(folder, tag, endpoint, options):
        found = [time.perf_counter() - start]
        with party("alice") as alice, party("bob") as bob:
            ports = {port.name: port for port in bob.manifest.function("aes").inputs()}
            random = np.random.default_rng(0)
            for rows, repeats in ((1, 21), (ROWS, 3)):
                samples, blocks = [], {"block": ports["block"].random(random, rows)}
                for job in (f"{tag}-{rows}-{repeat}" for repeat in range(repeats)):
                    key = {"key": ports["key"].random(random, 1)}
                    alice.submit("aes", job, key, batch=rows, wait=False)
                    start = time.perf_counter()
                    bob.submit("aes", job, blocks)
                    samples.append(time.perf_counter() - start)
                found.append(statistics.median(samples))
            for rows, repeats in ((1, 9), (ROWS, 3)):
                samples, blocks = [], {"block": ports["block"].random(random, rows)}
                for _ in range(repeats):
                    start = time.perf_counter()
                    bob.inputs.put(tag, "aes", blocks)
                    samples.append(time.perf_counter() - start)
                found.append(statistics.median(samples))
    return found


def stream_rows(rate: int) -> int:
    return rate * STREAM_SECONDS * PAYLOAD_BYTES // 8


def streaming_deployment(folder: Path, rate: int) -> Path:
    folder.mkdir()
    provider, alice = (hushgate.keygen(folder / f"{it}.key") for it in ("provider", "alice"))
    (folder / "mix.py").write_text(links.SOURCE)
    (folder / "deployment.toml").write_text(
        f'provider = "{provider}"\nparties = {{ alice = "{alice}" }}\n'
        + links.SETTINGS.format(rows=stream_rows(rate), rate=rate)
    )
    hushgate.build(folder / "deployment.toml", folder / "out")
    return folder


def stream_ratio(folder: Path, rate: int, runtime: str, endpoint: str, options: list[str]) -> float:
    values = np.random.default_rng(0).integers(0, 2**64, stream_rows(rate), np.uint64)
    with serving(folder, runtime, endpoint, options), connect(folder, endpoint, "alice") as alice:

        def stream(job: str) -> None:
            mixed = alice.submit("mix", job, {"row": values})["mixed"]
            if not np.array_equal(mixed, values + (values >> 7)):
                raise AssertionError(f"the streamed job gave a wrong result under {runtime}")

        samples = [seconds_of(partial(stream, f"{runtime}-{repeat}")) for repeat in range(3)]
    return statistics.median(samples) / STREAM_SECONDS


def connect(folder: Path, endpoint: str, party: str) -> hushgate.Party:
    manifest, key = folder / "out/manifest.json", folder / f"{party}.key"
    return hushgate.connect(manifest, key=key, endpoint=endpoint, allow_simulated=True)


@contextmanager
def serving(folder: Path, store: str, endpoint: str, options: list[str]) -> Iterator[None]:
    place = ["--listen", endpoint, "--store", f"{store}.img"]
    with subprocess.Popen(
        [*local.HUSHGATE, "run", "out/host", *place, *options],
        cwd=folder,
        env=local.clean_environment() | {"SGXLKL_HD_KEY": "out/provider/disk.img.key"},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            key = folder / "provider.key"
            hushgate.provision(
                folder / "out", key=key, endpoint=endpoint, allow_simulated=True, timeout=120
            )
            yield
        finally:
            process.kill()
