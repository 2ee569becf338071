"""Sums a second with one enclave for each party, beside one enclave for all."""

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
from hushgate.connection import Connection
from hushgate.manifest import Function
from hushgate.party import Job, Party
from hushgate.ports import Packed
from hushgate.trial.cluster import Cluster
from hushgate.trust import Trust

from benchmarks.clusters import built
from benchmarks.deployed import TUNNEL_BYTES
from benchmarks.run import Run, table, times

ORDER = 90

RATE = 250
LENGTHS = (1, 100, 1000, 10_000)
JOBS_AT_ONCE = 4
SECONDS = 3
# A frame's trailer, then the IP and TCP headers.
PAYLOAD_BYTES = TUNNEL_BYTES - 40 - 40
_IDS = itertools.count()


def measure(run: Run) -> str:
    headings = ["Parties", "Elements", "One enclave", "Ring", "Ratio", "Links' limit", "Reached"]
    return f"""
## One enclave for each party

Sums a second, of one vector of 32-bit numbers from each party, with the total fetched by a party
whose enclave does not finish. Every total was compared with NumPy's. Links run at {RATE} packets a
second, so that all enclaves and parties fit on this one machine, and each party has
{JOBS_AT_ONCE} jobs under way on its one link. The limit is that rate over the packets that one
job needs on the fullest link between enclaves.

{table(headings, (row for count in (3, 8) for row in _rows(run, count)))}
"""


def _rows(run: Run, count: int) -> list[list[str]]:
    names = [f"p{index}" for index in range(count)]
    source = "".join(
        f"@statistics\ndef of_{it}(x: UInt(32)[{it}]):\n    return {{'total': total(x)}}\n"
        for it in LENGTHS
    )
    functions = "".join(
        f'[functions.{placement}_{length}]\ncircuit = "source.py:of_{length}"\n'
        f'placement = "{placement}"\noutputs = {{ total = "p1" }}\n'
        f"rows = {{ {', '.join(f'{name} = 1' for name in names)} }}\n"
        for placement in ("single", "ring")
        for length in LENGTHS
    )
    folder = built(run, names, source, f"{functions}[network]\npackets_per_second = {RATE}")
    with Cluster(folder, names) as cluster:
        cluster.serve("p0")
        with ExitStack() as stack:
            at_one = [stack.enter_context(cluster.party(name, "p0")) for name in names]
            single = [_sums_a_second(at_one, f"single_{it}") for it in LENGTHS]
        parties = list(cluster.serve(*names[1:]).form_ring().values())
        ring = [_sums_a_second(parties, f"ring_{it}") for it in LENGTHS]
    limits = [RATE / _packets(parties[0].manifest.function(f"ring_{it}")) for it in LENGTHS]
    return [
        [
            *(str(count), f"{length:,}", f"{alone:.1f}", f"{shared:.1f}"),
            *(times(shared / alone), f"{limit:.1f}", f"{shared / limit:.0%}"),
        ]
        for length, alone, shared, limit in zip(LENGTHS, single, ring, limits, strict=True)
    ]


def _packets(function: Function) -> int:
    """The share, whose head is not counted, and the request for the total."""
    sums = function.terms["statistics"]["sums"]
    share: int = sum(it["count"] * -(-it["total_bits"] // 8) for it in sums)
    return -(-share // PAYLOAD_BYTES) + 1


def _sums_a_second(parties: Sequence[Party], name: str) -> float:
    function = parties[0].manifest.function(name)
    (port,), (output,) = function.inputs(), function.outputs()
    vectors = [port.random(np.random.default_rng(seed), 1) for seed in range(len(parties))]
    packed: list[dict[str, Packed]] = [{port.name: port.encode_column(it)} for it in vectors]
    expected = output.encode_column(np.sum(vectors, axis=0, dtype=np.uint64))

    def lane(own: list[Party]) -> int:
        """One job after another, until the time is up."""

        def play(index: int, id: str) -> None:
            job = Job(function, f"p{index}", id, None)
            outputs = own[index]._submit(job, packed[index], (), None, wait=index == 1, again=False)
            if index == 1 and not np.array_equal(outputs[output.name], expected):
                raise RuntimeError(f"{name} gave a wrong total")

        done = 0
        with ThreadPoolExecutor(len(own)) as pool:
            while time.perf_counter() < start + SECONDS:
                list(pool.map(play, range(len(own)), itertools.repeat(str(next(_IDS)))))
                done += 1
        return done

    lanes = [[_another_stream(party) for party in parties] for _ in range(JOBS_AT_ONCE)]
    start = time.perf_counter()
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return sum(pool.map(lane, lanes)) / (time.perf_counter() - start)


def _another_stream(party: Party) -> Party:
    """A second connection inside the same link."""
    connection = party._connection
    shared = Connection(connection.link, party.manifest, Trust(allow_simulated=True), None)
    return Party(party._identity, shared, None)
