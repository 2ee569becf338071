"""Fast links: a job that streams both ways, the highest rate held, and wireguard-go beside them."""

import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from hushgate._native import DATAGRAM_BYTES, PAYLOAD_BYTES

from benchmarks.deployed import deployed, seconds_of
from benchmarks.run import Run, duration, table

ORDER = 51
ROWS, RATES, KEPT, ROUNDS = 8_000_000, (20_000, 40_000, 100_000, 150_000, 200_000), 0.99, 3
SOURCE = """
from hushgate.authoring import UInt, function

@function
def mix(row: UInt(64)):
    return {"mixed": (row + (row >> 7)) % 2**64}
"""
SETTINGS = """
    [functions.mix]
    circuit = "mix.py"
    inputs = {{ row = "alice" }}
    outputs = {{ mixed = ["alice"] }}
    max_rows = {rows}

    [network]
    rates = {{ alice = {rate} }}

    [store]
    size = 0
"""


def measure(run: Run) -> str:
    (run.scratch / "mix.py").write_text(SOURCE)
    rows, held, reached = [], 0, 0.0
    for rate in RATES:
        seconds, whole, kept = _job(run, rate)
        one_way = ROWS * 8 / PAYLOAD_BYTES / rate
        if kept >= KEPT:
            held, reached = rate, ROWS * 8 / seconds
        ratios = [f"{it / one_way:.2f}x" for it in (seconds, whole)]
        rows.append([f"{rate:,}", duration(one_way), duration(seconds), *ratios, f"{kept:.1%}"])
    headings = [
        "Packets a second",
        "One direction",
        "Streamed",
        "Ratio",
        "Sent whole",
        "Ticks kept",
    ]
    return f"""
## Fast links

One party sends {ROWS:,} rows of 64 bits and receives as many, from NumPy arrays to NumPy arrays,
over loopback. The party and the evaluator share the cores.
Each time is the median of {ROUNDS} jobs,
and each ratio is to the time that the rows take in one direction. Ticks kept are the datagrams that
the kernel counted during the streamed jobs, against those that both ends were to send.

{table(headings, rows)}

{_highest(held, reached)} {_wireguard_go()}
"""


def _highest(rate: int, reached: float) -> str:
    if not rate:
        return f"None of these rates kept {KEPT:.0%} of its ticks."
    return (
        f"The highest of these rates with {KEPT:.0%} of its ticks kept is {rate:,} packets a "
        f"second. It has room for {rate * PAYLOAD_BYTES / 1e6:,.0f} MB/s each way at once, of "
        f"which the whole job used {reached / 1e6:,.0f}."
    )


def _job(run: Run, rate: int) -> tuple[float, float, float]:
    values = np.random.default_rng(0).integers(0, 2**64, ROWS, np.uint64)
    with deployed(run, SETTINGS.format(rows=ROWS, rate=rate), ["alice"]) as rehearsal:
        alice = rehearsal.parties["alice"]
        time.sleep(4)  # Until the provider's link has ended.
        results, before, start = [], _datagrams(), time.perf_counter()

        def stream(job: str) -> None:
            results.append(alice.submit("mix", job, {"row": values})["mixed"])

        def send_whole() -> None:
            function = rehearsal.manifest.function("mix")
            packed = rehearsal.run(
                function, {"alice": {"row": function.inputs()[0].encode(values)}}
            )
            results.append(function.outputs()[0].decode(packed["alice"]["mixed"]))

        streamed = [seconds_of(partial(stream, f"s{at}")) for at in range(ROUNDS)]
        kept = (_datagrams() - before) / (2 * rate * (time.perf_counter() - start))
        whole = [seconds_of(send_whole) for _ in range(ROUNDS)]
    if not all(np.array_equal(it, values + (values >> 7)) for it in results):
        raise AssertionError("the streamed job gave a wrong result")
    return float(np.median(streamed)), float(np.median(whole)), kept


def _datagrams() -> float:
    """From loopback's counters, in which a burst is one packet with one set of headers."""
    counts = Path("/sys/class/net/lo/statistics")
    size, packets = (int((counts / name).read_text()) for name in ("tx_bytes", "tx_packets"))
    return (size - 28 * packets) / DATAGRAM_BYTES


def _wireguard_go() -> str:
    if os.geteuid() != 0 or not all(map(shutil.which, ("wireguard-go", "wg", "ip"))):
        return "wireguard-go was not measured: that needs it installed, and root."
    script = Path(__file__).with_name("wireguard-go.sh")
    command = ["unshare", "--net", "--mount", "bash", str(script), sys.executable]
    speed = float(subprocess.check_output(command, text=True, timeout=120))
    return (
        f"Two wireguard-go processes with their default settings and no shaping carry one TCP "
        f"connection at {speed / 1e6:,.0f} MB/s, in one direction."
    )
