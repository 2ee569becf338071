"""Whole jobs through the shipped evaluator: latency, batches, threads, statistics and quotes."""

import itertools
import statistics
import time
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from hushgate import installation
from hushgate._native import Session
from hushgate.party.party import client_of
from hushgate.trial.relay import Relay

from benchmarks.deployed import (
    GAP_HEADINGS,
    TUNNEL_BYTES,
    deployed,
    gaps,
    megabytes,
    seconds_of,
    two_party,
)
from benchmarks.run import Run, duration, table, times
from benchmarks.synthetic import paper_circuit, random_circuit

ORDER = 50

RATE = 1000
HOSPITALS = ("north", "south", "east", "west", "central")
_IDS = map(str, itertools.count())


def measure(run: Run) -> str:
    parts = [latency(run), threads(run), joint_statistics(run), quotes(run)]
    return (
        "## Whole jobs\n\nUnder the software runtime, on loopback, from the Python API.\n\n"
        + "\n\n".join(parts)
    )


class Meter:
    """Stands in for a session, and notes what its last exchange took."""

    def __init__(self, session: Session) -> None:
        self._session, self.seconds, self.payload = session, 0.0, 0

    def exchange(
        self, requests: Sequence[tuple[str, bytes]], _: object, window: int | None
    ) -> list[bytes]:
        moved: list[int] = []
        start = time.perf_counter()
        replies = self._session.exchange(requests, moved.append, window)
        self.seconds, self.payload = time.perf_counter() - start, sum(moved)
        return replies


def latency(run: Run) -> str:
    sizes, rows = (100, 10**4, 10**6), []
    files = {
        f"ax{gates}": paper_circuit(run.scratch, "AX", gates, parallel=True) for gates in sizes
    }
    with deployed(run, "".join(two_party(name, file) for name, file in files.items())) as rehearsal:
        alice = rehearsal.parties["alice"]
        for round_trip in (0.001, 0.1):
            with (
                Relay(rehearsal.endpoint, round_trip / 2) as relay,
                rehearsal.connect("bob", relay.endpoint) as bob,
            ):
                connection = client_of(bob).connection
                meter = Meter(connection.idle_sessions.pop())
                connection.idle_sessions.append(cast(Session, meter))
                for name, gates in zip(files, sizes, strict=True):
                    whole, on_link = [], []
                    for job in itertools.islice(_IDS, 15):
                        alice.submit(name, job, {"in0": 1}, wait=False)
                        whole.append(seconds_of(partial(bob.submit, name, job, {"in1": 1})))
                        on_link.append(meter.seconds)
                    link = statistics.median(on_link)
                    rows.append(
                        [
                            f"{gates:,}",
                            duration(round_trip),
                            duration(link),
                            f"{(link - round_trip) * RATE:.1f}",
                            duration(statistics.median(whole)),
                            f"{meter.payload}",
                        ]
                    )
    headings = [
        "Gates (AX, parallel)",
        "Round trip",
        "On the link",
        "Ticks beyond the round trip",
        "Whole call",
        "Payload, bytes",
    ]
    return f"""\
**Latency.** The last party's `submit`, on an open link at {RATE:,} packets a second, through a
relay that delays; the median of 15. The whole call includes the party's record of the job, which is
synced to its disk first. Payload is all of that party's HTTP, both ways.

{table(headings, rows)}"""


def threads(run: Run) -> str:
    gates, count, rows, first = 2 * 10**6, 300_000, [], None
    function = two_party("wide", random_circuit(run.scratch, gates), count)
    values = np.random.default_rng(0).integers(0, 1 << 63, count)
    for workers in (1, 2, 0):
        with deployed(
            run, function + '[store]\ncircuit_memory = "256 MiB"', workers=workers
        ) as rehearsal:
            rehearsal.parties.pop("bob").close()
            alice, samples = rehearsal.parties["alice"], []
            alice.inputs.put("values", "wide", {"in0": values})
            alice.close()
            with (
                Relay(rehearsal.endpoint) as relay,
                rehearsal.connect("alice", relay.endpoint) as alice,
            ):
                seen = []
                for job in itertools.islice(_IDS, 3):
                    with rehearsal.connect("bob") as bob:
                        bob.submit("wide", job, {"in1": 1}, batch=count, wait=False)
                    start = len(relay.seen)
                    samples.append(
                        seconds_of(partial(alice.submit, "wide", job, stored=["values"]))
                    )
                    seen += [it._replace(peer=int(job)) for it in relay.seen[start:]]
        first = first or min(samples)
        rows.append(
            [
                str(workers or "none"),
                duration(min(samples)),
                f"{first / min(samples):.2f}x",
                *gaps(seen, RATE),
            ]
        )
    return f"""\
**Worker threads.** {count:,} stored rows through {gates:,} random gates, the best of three, while a
relay on the same cores times the link.

{table(["Workers", "Time", "Against one", *GAP_HEADINGS], rows)}"""


def joint_statistics(run: Run) -> str:
    source, rows = installation.LIBRARY / "hospitals/hospitals.py", []
    outputs = ("patients", "mean_stay", "stay_variance", "readmission_rate", "ages")
    for count in (20_000, 200_000):
        function = f"""
            [functions.study]
            circuit = "{source}"
            rows = {{ {", ".join(f"{name} = {count}" for name in HOSPITALS)} }}
            outputs = {{ {", ".join(f'{name} = ["north"]' for name in outputs)} }}
        """
        with deployed(run, function, HOSPITALS) as rehearsal:
            study, idle = rehearsal.manifest.function("study"), megabytes(rehearsal)
            data = rehearsal.made_up(study, count, np.random.default_rng(0))
            seconds = seconds_of(partial(rehearsal.run, study, data))
            row_bytes = 1 + sum(port.byte_length for port in study.inputs())
            carried = count * row_bytes / (RATE * TUNNEL_BYTES)
            rows.append(
                [
                    f"{count:,}",
                    duration(seconds),
                    duration(carried),
                    f"{seconds / carried:.2f}x",
                    f"{idle:.1f} MB",
                    f"{megabytes(rehearsal):.1f} MB",
                ]
            )
    headings = [
        "Rows for each party",
        "Time",
        "What a link needs",
        "Ratio",
        "Memory before",
        "Peak",
    ]
    return (
        "**Joint statistics.** The library's `hospitals`, with five parties sending at once.\n\n"
        + table(headings, rows)
    )


def quotes(run: Run) -> str:
    source = installation.LIBRARY / "insurance/insurance.py"
    ports = ("age", "region", "claims", "horsepower", "car_value", "thousand_km", "garage")
    function = f"""
        [functions.quote]
        circuit = "{source}"
        private = {{ owner = "insurer", gates = 5000 }}
        inputs = {{ {", ".join(f'{name} = "customers"' for name in ports)} }}
        outputs = {{ premium = ["customers"] }}
        max_rows = 100000
    """
    rows, first = [], None
    with deployed(run, function, ["insurer"], 'groups = ["customers"]') as rehearsal:
        insurer, customer = rehearsal.parties["insurer"], rehearsal.parties["customers"]
        insurer.inputs.put("tariff", "quote", program=source)
        insurer.inputs.grant("tariff", ["quote"], 10**9, rows_per_member=10**9)
        for count, jobs in ((1, 200), (1000, 20), (100_000, 2)):
            rng = np.random.default_rng(0)
            values = {
                port.name: port.random(rng, count)
                for port in rehearsal.manifest.function("quote").inputs()
            }
            start = time.perf_counter()
            for job in itertools.islice(_IDS, jobs):
                customer.submit("quote", job, values)
            rate = count * jobs / (time.perf_counter() - start)
            first = first or rate
            rows.append([f"{count:,}", f"{rate:,.0f}", times(rate / first)])
    return f"""\
**Quotes on a stored private tariff.** The library's `insurance`, in a class of 5,000 gates; one
member asks for one job after another.

{table(["Rows a job", "Quotes a second", "Against one row"], rows)}"""
