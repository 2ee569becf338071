"""Rows a second over one replica and over two, where the link is the limit."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.cluster import Cluster
from benchmarks.clusters import built
from benchmarks.run import Run, table

ORDER = 95

RATE = 250
ROWS = 100_000
REPEATS = 3
SOURCE = "@function\ndef add(a: UInt(32), b: UInt(32)):\n    return {'total': a + b}\n"
TABLES = f"""
[functions.add]
circuit = "source.py"
inputs = {{ a = "alice", b = "bob" }}
outputs = {{ total = "bob" }}
max_rows = {ROWS}
[network]
packets_per_second = {RATE}
"""


def measure(run: Run) -> str:
    speeds = {count: _rows_a_second(run, count) for count in (1, 2)}
    rows = ([str(count), f"{it:,.0f}", f"{it / speeds[1]:.2f}x"] for count, it in speeds.items())
    return f"""
## Replicas

Two parties each give {ROWS:,} 32-bit numbers, and one gets the sums, which were compared with
NumPy's. Each link runs at {RATE} packets a second, which makes it the limit. Each figure is the
median of {REPEATS} batches, from arrays to arrays.

{table(["Replicas", "Rows a second", "Ratio"], rows)}
"""


def _rows_a_second(run: Run, count: int) -> float:
    folder = built(run, ["alice", "bob"], SOURCE, TABLES, f"replicas = {count}")
    a, b = np.random.default_rng(count).integers(0, 1 << 32, (2, ROWS))
    seconds = []
    with Cluster(folder, [str(index) for index in range(count)]) as cluster:
        alice, bob = map(cluster.serve().replicas, ("alice", "bob"))
        with alice, bob, ThreadPoolExecutor(1) as pool:
            for job in map(str, range(REPEATS)):
                start = time.perf_counter()
                other = pool.submit(alice.submit, "add", job, {"a": a}, wait=False)
                totals = bob.submit("add", job, {"b": b})["total"]
                seconds.append(time.perf_counter() - start)
                other.result()
                if not np.array_equal(totals, a + b):
                    raise RuntimeError(f"{count} replicas gave wrong sums")
    return ROWS / statistics.median(seconds)
