"""Queries: a join beside DuckDB, a sort, an intersection of two millions, and a large study."""

import runpy
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pyarrow
from hushgate import installation
from hushgate.ports import Packed
from hushgate.sql.query import local
from hushgate.sql.query.source import Query
from hushgate.tables import PackedRows, Table, records
from hushgate.trial.local import free_endpoint
from hushgate.trial.relay import Relay

from benchmarks.deployed import GAP_HEADINGS, deployed, gaps, megabytes, seconds_of
from benchmarks.run import Run, duration, table, times

ORDER = 52

ROWS, MILLION, TURNS, RATE = 1 << 20, 10**6, 5, 10_000
JOINS = {
    "32-bit keys, 16 declared groups": ("INTEGER", "INTEGER CHECK (region BETWEEN 0 AND 15)", 16),
    "32-bit keys, 100,000 groups": ("INTEGER", "INTEGER", 100_000),
    "64-bit keys, 100,000 groups": ("BIGINT", "INTEGER", 100_000),
}
EMAILS = """
CREATE TABLE customers (number UINTEGER NOT NULL, email VARCHAR(32) PRIMARY KEY);
CREATE TABLE flyers (email VARCHAR(32) NOT NULL);
SELECT {} FROM customers WHERE email IN (SELECT email FROM flyers)
"""
RR22 = """
import sys
from spu import libspu, psi
rank, source, target, *endpoints = sys.argv[1:]
parties = libspu.link.Desc()
for number, endpoint in enumerate(endpoints):
    parties.add_party(f"party{number}", endpoint)
psi.psi_execute(
    psi.PsiExecuteConfig(
        psi.PsiProtocolConfig(psi.PsiProtocol.PROTOCOL_RR22),
        psi.InputParams(path=source, selected_keys=["email"], keys_unique=True),
        psi.OutputParams(path=target),
    ),
    link := libspu.link.create_brpc(parties, int(rank)),
)
link.stop_link()
"""


def measure(run: Run) -> str:
    studies = [study(run, scale) for scale in (1, 10)]
    headings = ["Claims and patients", "Packed", "Upload", "Plan", "Peak memory"]
    return f"""
## Queries

A join of 2^20 unique keys with 2^20 foreign keys, grouped and summed. Ours is what `circuit bench`
times, with the sorting that is left to the parties. DuckDB has its tables loaded, and works in the
clear. Each is one thread's processor time, the median of {TURNS} turns.

{table(["Join", "Ours", "DuckDB", "Against DuckDB"], map(join, JOINS))}

Sorting 2^20 random records of 16 bytes inside the plan, from packed rows to packed rows. All 16
bytes are compared. rostl-sort has the faster of its two bitonic sorts, on keys of 8 or 16 bytes.

{table(["Sort", "Ours", "rostl-sort", "Speed-up"], [sort(run)])}

The intersection of a million e-mail addresses with a million, of which a seventh match, from two
CSV files to the receiver's result, by the clock. Both parties and the evaluator share the two
cores, at {RATE:,} packets a second. SecretFlow's RR22 runs with its defaults over loopback, at no
fixed rate, and needs no enclave. Its time includes starting Python.

{table(["The receiver gets", "Ours", "RR22", "Speed-up"], intersections(run))}

The library's study of patients and claims through a live evaluator, from packed tables, at
{2 * RATE:,} packets a second.
The plan's time is from the last upload to the result.

{table(headings, [it[0] for it in studies])}

The gaps between the evaluator's datagrams at 1,000 packets a second, in the larger study:

{table(["Phase", *GAP_HEADINGS], studies[-1][1])}
"""


def join(title: str) -> list[str]:
    (key, region, groups), rng = JOINS[title], np.random.default_rng(0)
    ids = rng.choice(1 << (31 if key == "INTEGER" else 62), ROWS, replace=False)
    tables = {
        "people": pyarrow.table({"id": ids, "region": rng.integers(groups, size=ROWS)}),
        "sales": pyarrow.table(
            {"buyer": rng.choice(ids, ROWS), "amount": rng.integers(MILLION, size=ROWS)}
        ),
    }
    schema = f"""
        CREATE TABLE people (id {key} PRIMARY KEY, region {region});
        CREATE TABLE sales (buyer {key} NOT NULL, amount INTEGER);"""
    select = "SELECT region, sum(amount) FROM people JOIN sales ON buyer = id GROUP BY region"
    database = duckdb.connect(config={"threads": 1})
    database.execute(schema)
    for name, rows in tables.items():
        database.from_arrow(rows).insert_into(name)
    outcome = local.run(Query(schema + select), {name: [Table(it)] for name, it in tables.items()})
    found = records.frame(records.of(outcome.plan.output), outcome.result)
    if sorted(found.itertuples(index=False)) != sorted(database.execute(select).fetchall()):
        raise AssertionError("the join gave a wrong result")
    ours, theirs = in_turns(
        lambda: outcome.seconds(most_runs=1),
        lambda: processor_seconds(lambda: database.execute(select).fetchnumpy()),
    )
    return [title, duration(ours), duration(theirs), times(ours / theirs)]


def sort(run: Run) -> list[str]:
    """The parties could do a rising sort themselves, so this one falls."""
    text = (
        "CREATE TABLE t (k UBIGINT NOT NULL, v UBIGINT NOT NULL); SELECT * FROM t ORDER BY k DESC"
    )
    keys, values = np.random.default_rng(0).integers(1 << 64, size=(2, ROWS), dtype=np.uint64)
    outcome = local.run(Query(text), {"t": [Table({"k": keys, "v": values})]})
    if not np.array_equal(outcome.result[:, :8].copy().view(np.uint64)[:, 0], np.sort(keys)[::-1]):
        raise AssertionError("the sort gave a wrong result")
    if not (program := run.rostl_sort):
        return ["2^20 records", duration(outcome.seconds()), "see `--rostl-sort`", ""]
    ours, theirs = in_turns(
        lambda: outcome.seconds(most_runs=1), lambda: float(subprocess.check_output([program]))
    )
    return ["2^20 records", duration(ours), duration(theirs), times(theirs / ours)]


def intersections(run: Run) -> list[list[str]]:
    runpy.run_path(f"{installation.LIBRARY / 'emails/made_up.py'}")["write_tables"](run.scratch)
    theirs = rr22(run, run.spu_python) if run.spu_python else None
    rows = []
    for title, column in (
        ("its own numbers for the matches", "number"),
        ("the addresses", "email"),
    ):
        ours = intersection(run, column)
        peer = [duration(theirs), times(theirs / ours)] if theirs else ["see `--spu-python`", ""]
        rows.append([title, duration(ours), *peer])
    return rows


def intersection(run: Run, column: str) -> float:
    (run.scratch / "emails.sql").write_text(EMAILS.format(column))
    terms = f"""
        [functions.match]
        circuit = "emails.sql"
        tables = {{ customers = {{ alice = {MILLION} }}, flyers = {{ bob = {MILLION} }} }}
        outputs = {{ result = ["alice"] }}
        [network]
        packets_per_second = {RATE}
    """
    with deployed(run, terms) as rehearsal, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        pool.submit(
            rehearsal.parties["bob"].submit, "match", "1", run.scratch / "flyers.csv", wait=False
        )
        found = rehearsal.parties["alice"].submit("match", "1", run.scratch / "customers.csv")[
            "result"
        ]
        seconds = time.perf_counter() - start
    if len(found) != MILLION // 7 + 1:
        raise AssertionError("the intersection gave a wrong result")
    return seconds


def rr22(run: Run, python: Path) -> float:
    endpoints, start = [free_endpoint(), free_endpoint()], time.perf_counter()
    commands = (
        [
            f"{python}",
            "-c",
            RR22,
            f"{rank}",
            f"{run.scratch / name}",
            f"{run.scratch / f'out{rank}.csv'}",
            *endpoints,
        ]
        for rank, name in enumerate(("customers.csv", "flyers.csv"))
    )
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda it: subprocess.run(it, check=True, capture_output=True, cwd=run.scratch),
                commands,
            )
        )
    seconds = time.perf_counter() - start
    if (run.scratch / "out0.csv").read_text().count("\n") != MILLION // 7 + 2:
        raise AssertionError("RR22 gave a wrong result")
    return seconds


def study(run: Run, scale: int) -> tuple[list[str], list[list[str]]]:
    claims, patients, rng = scale * MILLION, scale * 50_000, np.random.default_rng(0)
    shutil.copy(installation.LIBRARY / "claims/claims.sql", run.scratch)
    terms = f"""
        [functions.cost]
        circuit = "claims.sql"
        tables = {{ patients = {{ alice = {patients} }}, claims = {{ bob = {claims} }} }}
        outputs = {{ result = ["alice"] }}
        [network]
        rates = {{ bob = {2 * RATE} }}
    """
    ids = pyarrow.array([f"P{number:09}" for number in range(patients)])
    tables = {
        "patients": {
            "id": ids,
            "diagnosis": rng.choice(["asthma", "diabetes", "fracture"], patients),
            "age": rng.integers(100, size=patients),
        },
        "claims": {
            "patient": ids.take(rng.integers(patients, size=claims)),
            "paid": np.datetime64("2025-07-01") + rng.integers(365, size=claims),
            "cost": rng.integers(10_000, size=claims),
        },
    }
    arrows = {name: pyarrow.table(it) for name, it in tables.items()}
    with deployed(run, terms) as rehearsal:
        packed: dict[str, Packed] = {
            it.name: records.pack(records.of(it), Table(arrows[it.name]))
            for it in rehearsal.manifest.function("cost").inputs()
        }
        alice, bob = rehearsal.parties["alice"], rehearsal.parties["bob"]
        alice.submit("cost", "1", PackedRows(patients=packed["patients"]), wait=False)
        alice.close()
        with (
            Relay(rehearsal.endpoint, rest=0.002) as relay,
            rehearsal.connect("alice", relay.endpoint) as alice,
        ):
            marks = [len(relay.seen)]
            time.sleep(5)
            marks.append(len(relay.seen))
            upload = seconds_of(
                lambda: bob.submit("cost", "1", PackedRows(claims=packed["claims"]), wait=False)
            )
            bob.close()
            marks.append(len(relay.seen))
            start, found = time.perf_counter(), alice.result("cost", "1")["result"]
            seconds, peak = time.perf_counter() - start, megabytes(rehearsal)
            timing = [
                ["idle", *gaps(relay.seen[marks[0] : marks[1]], 1000)],
                ["the plan", *gaps(relay.seen[marks[2] :], 1000)],
            ]
    database = duckdb.connect()
    for name, rows in arrows.items():
        database.register(name, rows)
    expected = database.execute(
        "SELECT" + (run.scratch / "claims.sql").read_text().partition("SELECT")[2]
    ).fetchall()
    if [*found.itertuples(index=False)] != expected:
        raise AssertionError("the study gave a wrong result")
    size = sum(it.nbytes for it in packed.values()) / 1e6
    cells = [f"{claims:,} and {patients:,}", f"{size:.0f} MB", duration(upload), duration(seconds)]
    return [*cells, f"{peak:.0f} MB"], timing


def in_turns(*timers: Callable[[], float]) -> list[float]:
    turns = [[timer() for timer in timers] for _ in range(TURNS)]
    return [statistics.median(own) for own in zip(*turns, strict=True)]


def processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
