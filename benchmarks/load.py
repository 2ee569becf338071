"""The evaluator under load: many members, many jobs, junk, and ten times the usual sizes."""

import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import hushgate
import numpy as np
from hushgate._native import SecretKey
from hushgate.link.connection import Connection
from hushgate.party import Party
from hushgate.party.job import Job, staying
from hushgate.party.party import client_of
from hushgate.trial.local import evaluator_of
from hushgate.trial.rehearsal import Rehearsal
from hushgate.trial.relay import Relay

from benchmarks.deployed import GAP_HEADINGS, deployed, gaps, megabytes, seconds_of
from benchmarks.run import Run, duration, table
from benchmarks.small_jobs import SOURCE

ORDER = 70

MEMBERS, CONNECTED, MEMBER_RATE, JOBS, BATCH = 10_000, 100, 100, 100_000, 100
JUNK_PER_SECOND = 2000
FUNCTION = """
    [functions.add]
    circuit = "add.py"
    inputs = {{ a = "{0}", b = "{1}" }}
    outputs = {{ total = ["{1}"] }}
    max_rows = 1000000
"""


def measure(run: Run) -> str:
    (run.scratch / "add.py").write_text(SOURCE)
    return f"""
## Load

On loopback. Throughout the first two tables, {JUNK_PER_SECOND:,} junk datagrams a second arrive,
and a party holds eight requests half sent.

{members(run)}

{jobs(run)}

{growth(run)}
"""


@contextmanager
def pestered(rehearsal: Rehearsal) -> Iterator[None]:
    host, _, port = rehearsal.endpoint.rpartition(":")
    stopping = threading.Event()

    def send_junk() -> None:
        shapes = [(b"\x01\0\0\0", 148), (b"\x04\0\0\0", 1232), (b"", 900), (b"hushgate\x01\0", 64)]
        with socket.socket(type=socket.SOCK_DGRAM) as junk:
            while not stopping.wait(20 / JUNK_PER_SECOND):
                for start, length in shapes * 5:
                    junk.sendto(start + os.urandom(length - len(start)), (host, int(port)))

    with ExitStack() as stack:
        link = client_of(rehearsal.parties["pest"]).connection.link
        for _ in range(8):
            stack.enter_context(socket.socket(fileno=link.stream())).sendall(b"PUT /v1/jobs/add/")
        thread = threading.Thread(target=send_junk)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stopping.set)
        yield


def members(run: Run) -> str:
    # The pest's link counts towards the limit too.
    tables = (
        FUNCTION.format("customers", "customers")
        + f"[network]\npackets_per_second = {MEMBER_RATE}\n[limits]\nlinks = {CONNECTED + 1}"
    )
    files = [run.scratch / f"member-{number}.key" for number in range(CONNECTED + 1)]
    keys = [
        *map(hushgate.keygen, files),
        *(SecretKey.generate().public for _ in range(MEMBERS - len(files))),
    ]
    with (
        deployed(run, tables, ["pest"], 'groups = ["customers"]') as rehearsal,
        ExitStack() as stack,
    ):
        rehearsal.parties["customers"].close()
        before = megabytes(rehearsal, "VmRSS")
        with rehearsal.provider() as provider:
            enrolling = seconds_of(partial(provider.add_members, "customers", keys))
        relay = stack.enter_context(Relay(rehearsal.endpoint, rest=0.002))

        def connect(file: Path) -> Party:
            return hushgate.connect(
                rehearsal.manifest, key=file, endpoint=relay.endpoint, allow_simulated=True
            )

        connected = [stack.enter_context(connect(file)) for file in files[:CONNECTED]]
        try:
            connect(files[-1]).close()
            refusal = "admitted"
        except hushgate.Unavailable as error:
            refusal = f"told: {error}"
        with pestered(rehearsal):
            marks = [len(relay.seen)]
            time.sleep(8)
            marks.append(len(relay.seen))
            totals = [
                it.submit("add", "1", {"a": number, "b": 1})["total"][0]
                for number, it in enumerate(connected)
            ]
            marks.append(len(relay.seen))
        grown = megabytes(rehearsal, "VmRSS") - before
    wrong = sum(total != number + 1 for number, total in enumerate(totals))
    rows = [
        [name, *gaps(relay.seen[start:end], MEMBER_RATE)]
        for name, start, end in zip(("idle", "a job for each"), marks, marks[1:], strict=False)
    ]
    return f"""\
**Members.** {MEMBERS:,} are enrolled, in {duration(enrolling)}, and {CONNECTED} connected at
{MEMBER_RATE} packets a second; that adds {grown:.1f} MB. Wrong results: {wrong}. One more member is
{refusal}.

{table(["Over all links", *GAP_HEADINGS], rows)}"""


def leave_inputs(connection: Connection, values: Sequence[tuple[Job, int]]) -> None:
    """The journal keeps their order, so the last one's acknowledgement stands for all."""
    *first, last = (job.request("submit", it.to_bytes(4, "little"), ports=[]) for job, it in values)
    connection.exchange(*map(staying, first), last)


def jobs(run: Run) -> str:
    tables = (
        FUNCTION.format("alice", "bob")
        + "[network]\npackets_per_second = 10000\nrates = { pest = 100 }"
    )
    rows, wrong, first = [], 0, None
    with deployed(run, tables, ["alice", "bob", "pest"]) as rehearsal, pestered(rehearsal):
        start, function = time.perf_counter(), rehearsal.manifest.function("add")
        alice, bob = (client_of(rehearsal.parties[name]).connection for name in ("alice", "bob"))
        for done in range(BATCH, JOBS + 1, BATCH):
            batch = {
                number: Job(function, "bob", str(number)) for number in range(done - BATCH, done)
            }
            for party, factor in ((alice, 1), (bob, 2)):
                leave_inputs(party, [(job, factor * number) for number, job in batch.items()])
            outputs = bob.exchange(
                *(job.request("outputs", wait_seconds=30) for job in batch.values())
            )
            wrong += sum(
                int.from_bytes(it, "little") != 3 * number
                for number, it in zip(batch, outputs, strict=True)
            )
            if done in (JOBS // 10, JOBS):
                memory = megabytes(rehearsal, "VmRSS")
                first = first or (done, memory)
                kept = (
                    f"{(memory - first[1]) * 1e6 / (done - first[0]):.0f}"
                    if done > first[0]
                    else ""
                )
                rows.append(
                    [
                        f"{done:,}",
                        str(wrong),
                        f"{done / (time.perf_counter() - start):,.0f}",
                        f"{memory:.1f} MB",
                        kept,
                    ]
                )
    return f"""\
**Jobs.** Two parties at 10,000 packets a second, {BATCH} jobs at a time. Each party waits for the
disk once for each {BATCH}.

{table(["Jobs", "Wrong", "Jobs a second", "Memory", "Bytes kept for each further job"], rows)}"""


def growth(run: Run) -> str:
    rows, first = [], None
    for count in (100_000, 1_000_000):
        with deployed(
            run, FUNCTION.format("alice", "bob") + "[network]\npackets_per_second = 5000"
        ) as rehearsal:
            # Forgets the peak that boot reached.
            Path(f"/proc/{evaluator_of(rehearsal.process.pid)}/clear_refs").write_text("5")
            function, before = rehearsal.manifest.function("add"), megabytes(rehearsal)
            data = rehearsal.made_up(function, count, np.random.default_rng(0))
            seconds, grown = (
                seconds_of(partial(rehearsal.run, function, data)),
                megabytes(rehearsal) - before,
            )
        first = first or seconds
        rows.append(
            [
                f"{count:,}",
                duration(seconds),
                f"{seconds / first:.1f}x",
                f"{grown:.1f} MB",
                f"{grown * 1e6 / count:.0f}",
            ]
        )
    return "**Ten times the rows.** One job of two columns, at 5,000 packets a second.\n\n" + table(
        ["Rows", "Time", "Ratio", "Memory added", "Bytes a row"], rows
    )
