"""Sums a second with one enclave for each party, beside one enclave for all."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np
from hushgate import kinds
from hushgate.attestation.trust import Trust
from hushgate.manifest import Function
from hushgate.party import Party
from hushgate.party.client import Client
from hushgate.party.job import Job, staying
from hushgate.party.party import client_of

from benchmarks.cluster import Cluster
from benchmarks.clusters import built
from benchmarks.deployed import TUNNEL_BYTES
from benchmarks.run import Run, table, times

ORDER = 90

RATE = 250
LENGTHS = (1, 100, 1000, 10_000)
JOBS, JOBS_AT_ONCE = 24, 6
HEAD_BYTES = 160
# A frame's trailer, then the IP and TCP headers.
PAYLOAD_BYTES = TUNNEL_BYTES - 40 - 40


def measure(run: Run) -> str:
    headings = ["Parties", "Elements", "One enclave", "Ring", "Ratio", "Links' limit", "Reached"]
    return f"""
## One enclave for each party

Sums a second, of one vector of 32-bit numbers from each party, with the total fetched by one more
party and compared with NumPy's. Links run at {RATE} packets a second, so that all enclaves and
parties fit on this one machine, and each party has {JOBS_AT_ONCE} jobs under way on its one link.
The limit is that rate over the packets of one masked share, which is what a link between enclaves
carries. Packing, and the record that a party writes to its disk for each job, are left out.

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
        f'placement = "{placement}"\noutputs = {{ total = "reader" }}\n'
        f"rows = {{ {', '.join(f'{name} = 1' for name in names)} }}\n"
        for placement in ("single", "ring")
        for length in LENGTHS
    )
    # The default has room for eight running jobs, and each upload here is added up as one.
    settings = f'[limits]\nmemory = "6 GiB"\n[network]\npackets_per_second = {RATE}'
    folder = built(run, [*names, "reader"], source, functions + settings)
    with Cluster(folder, names) as cluster, cluster.serve("p0").party("reader", "p0") as reader:
        with ExitStack() as stack:
            at_one = [stack.enter_context(cluster.party(name, "p0")) for name in names]
            single = [_sums_a_second(at_one, reader, f"single_{it}") for it in LENGTHS]
        parties = list(cluster.serve(*names[1:]).form_ring().values())
        ring = [_sums_a_second(parties, reader, f"ring_{it}") for it in LENGTHS]
    limits = [_limit(reader.manifest.function(f"ring_{it}")) for it in LENGTHS]
    return [
        [
            *(str(count), f"{length:,}", f"{alone:.1f}", f"{shared:.1f}"),
            *(times(shared / alone), f"{limit:.1f}", f"{shared / limit:.0%}"),
        ]
        for length, alone, shared, limit in zip(LENGTHS, single, ring, limits, strict=True)
    ]


def _limit(function: Function) -> float:
    """Shares a second that one link can carry."""
    sums = next(function.program.assignments())[0].sums
    share = sum(it.count * math.ceil(it.total_bits / 8) for it in sums)
    return RATE / math.ceil((HEAD_BYTES + share) / PAYLOAD_BYTES)


def _sums_a_second(parties: Sequence[Party], reader: Party, name: str) -> float:
    function = reader.manifest.function(name)
    (port,), (output,), limit = function.inputs(), function.outputs(), _limit(function)
    vectors = [port.random(np.random.default_rng(seed), 1) for seed in range(len(parties))]
    expected = output.encode_column(np.sum(vectors, axis=0, dtype=np.uint64))
    jobs = [Job(function, "reader", str(id)) for id in range(JOBS + round(limit))]

    def lane(client: Client, vector: Any, first: int) -> None:
        # Jobs that start together would all want the same link at the same time.
        time.sleep(first / limit)
        packed = {} if vector is None else {port.name: port.encode_column(vector)}
        parts = kinds.of(function).parts("p0", packed, split=False)
        for job in jobs[first::JOBS_AT_ONCE]:
            if parts:
                client.connection.exchange(staying(job.request("submit", parts[0].body, ports=[])))
            elif not np.array_equal(client.wait(job)[output.name], expected):
                raise RuntimeError(f"{name} gave a wrong total")

    lanes = [
        (_another_stream(party), vector, first)
        for party, vector in zip([*parties, reader], [*vectors, None], strict=True)
        for first in range(JOBS_AT_ONCE)
    ]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(lambda it: lane(*it), lanes))
    return len(jobs) / (time.perf_counter() - start)


def _another_stream(party: Party) -> Client:
    """A second connection inside the same link."""
    first = client_of(party)
    shared = first.identity.attest(first.connection.link, Trust(allow_simulated=True), None)
    return Client(first.identity, shared, None)
