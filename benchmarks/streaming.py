"""What does not fit in memory: a long circuit and a large stored input."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from hushgate import load_circuit
from hushgate.ports import Array
from hushgate.tables import PackedRows
from hushgate.trial.rehearsal import Rehearsal
from hushgate.trial.relay import Relay

from benchmarks.deployed import GAP_HEADINGS, deployed, gaps, megabytes, two_party
from benchmarks.run import Run, duration, table
from benchmarks.synthetic import random_circuit

ORDER = 60

RATE, GATES, INPUT_BYTES, ROW_BYTES = 40_000, 10**7, 256 << 20, 128
SETTINGS = f"""
    [network]
    packets_per_second = {RATE}
    [store]
    size = "{{}} MiB"
    memory = "{{}} MiB"
    blocks_per_tick = {{}}
    [limits]
    stored_bytes = "1 GiB"
"""
SEARCH = f"""
from hushgate.authoring import Bytes, function

@function
def search(in0: Bytes({ROW_BYTES}), in1: Bytes({ROW_BYTES})):
    return {{"out0": in0 == in1}}
"""


def measure(run: Run) -> str:
    costs, timing = [], []
    cases = {
        "10 million gates": partial(long_circuit, run, 48, 50),
        "256 MiB stored input": partial(large_input, run, 48, 50),
        "The same, with memory for all of it": partial(large_input, run, 360, 10),
    }
    for title, case in cases.items():
        cells, phases = case()
        costs.append([title, *cells])
        timing += [[f"{title}: {name}", *row] for name, row in phases.items()]
    headings = ["Work", "Store's memory", "Blocks a tick", "Disk traffic, each way", "Peak memory"]
    return f"""
## Streaming from the store

At 1 ms disk ticks and {RATE:,} packets a second, which is a burst every 0.5 ms.
The scheme's limit is the cache's share of the store, times the blocks that are moved.
The time includes the wait for the first chunk.

{table([*headings, "Time", "Read from the store", "Against the limit"], costs)}

The gaps between the evaluator's datagrams, stamped by the kernel at a relay on the same two cores:

{table(["Phase", *GAP_HEADINGS], timing)}
"""


def long_circuit(run: Run, memory: int, blocks: int) -> tuple[list[str], dict[str, list[str]]]:
    circuit, file = load_circuit(random_circuit(run.scratch, GATES)), run.scratch / "long.netlist"
    file.write_bytes(circuit.netlist)
    expected = circuit.evaluate(in0=5, in1=7)["out0"]
    with deployed(run, two_party("job", file) + SETTINGS.format(100, memory, blocks)) as rehearsal:
        rehearsal.parties["alice"].submit("job", "1", {"in0": 5}, wait=False)
        return watched(
            rehearsal, 7, 1, len(circuit.netlist), lambda result: result.tolist() == [expected]
        )


def large_input(run: Run, memory: int, blocks: int) -> tuple[list[str], dict[str, list[str]]]:
    (run.scratch / "search.py").write_text(SEARCH)
    rows = INPUT_BYTES // ROW_BYTES
    values = np.random.default_rng(0).integers(0, 256, (rows, ROW_BYTES), np.uint8)
    with deployed(
        run,
        two_party("job", run.scratch / "search.py", rows) + SETTINGS.format(300, memory, blocks),
    ) as rehearsal:
        rehearsal.parties["bob"].close()
        rehearsal.parties["alice"].inputs.put("table", "job", PackedRows(in0=values))
        rehearsal.parties["alice"].submit("job", "1", stored=["table"], wait=False)
        return watched(
            rehearsal,
            values[-7].tobytes(),
            rows,
            INPUT_BYTES,
            lambda result: np.flatnonzero(result).tolist() == [rows - 7],
        )


def watched(
    rehearsal: Rehearsal,
    value: object,
    rows: int,
    read_bytes: int,
    is_right: Callable[[Array], bool],
) -> tuple[list[str], dict[str, list[str]]]:
    """Lets bob complete the job, after a while of doing nothing."""
    for party in rehearsal.parties.values():
        party.close()
    with (
        Relay(rehearsal.endpoint, rest=0.002, bursts=True) as relay,
        rehearsal.connect("bob", relay.endpoint) as bob,
    ):
        start = len(relay.seen)
        time.sleep(10)
        middle, began = len(relay.seen), time.perf_counter()
        result = bob.submit("job", "1", {"in1": value}, batch=rows)["out0"]
        seconds, end = time.perf_counter() - began, len(relay.seen)
    if not is_right(result):
        raise AssertionError("the streamed job gave a wrong result")
    store, peak = rehearsal.manifest.store_geometry(), megabytes(rehearsal)
    traffic = store.epoch_blocks / store.epoch_seconds * 4096
    limit = store.cache_bytes / store.usable_bytes * traffic
    cells = [
        f"{store.memory_bytes / 2**20:.0f} MiB",
        f"{store.blocks_per_tick}",
        f"{traffic / 1e6:.0f} MB/s, {traffic * 86_400 / 1e12:.1f} TB a day",
        f"{peak:.0f} MB",
        duration(seconds),
        f"{read_bytes / seconds / 1e6:.1f} MB/s",
        "no limit" if store.fits_in_cache else f"{read_bytes / seconds / limit:.2f}x",
    ]
    return cells, {
        "idle": gaps(relay.seen[start:middle], RATE),
        "busy": gaps(relay.seen[middle:end], RATE),
    }
