"""Promise 1 on the musl program that ships, from decrypted packet to encrypted reply.

Valgrind reports each branch, address and system call that a marked bit reaches. Nothing is
suppressed, so the bits that are let out on purpose show that the marks arrive. Workers let
out nothing, so mark_secrets.c plants a branch on the rows that they wipe.
"""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hushgate import HushgateError, Manifest, installation, load_circuit
from hushgate.sql.query import local
from hushgate.sql.query.source import Query
from hushgate.tables import PackedRows

from tests.support.sites import FUNCTIONS

MORE_SOURCES = """
@statistics
def study(x: UInt(8)):
    return {"mean": round(mean(x), 2)}

@statistics
def fit(x: UInt(8)):
    return {"status": logistic_regression(x % 3 == 0, [x], steps=1).status, "middle": median(x)}

@function
def tariff(age: UInt(8)):
    return {"dear": age > 200}

@function
def grind(seed: UInt(32), row: UInt(8)):
    state = seed ^ row
    for _ in range(100):
        state = (state * (state ^ seed) + 1) % 2**32
    return {"top": state >> 24}
"""
MORE = """
[functions.study]
circuit = "sources.py:study"
rows = { alice = 300, bob = 300 }
outputs = { mean = "bob" }

[functions.noised]
circuit = "sources.py:study"
rows = { alice = 300, bob = 300 }
outputs = { mean = "bob" }
quorum = 1
privacy = { epsilon = 1, rows_per_person = 1 }

[functions.fit]
circuit = "sources.py:fit"
rows = { alice = 300, bob = 300 }
outputs = { status = "bob", middle = "bob" }

[functions.tariff]
circuit = "sources.py:tariff"
private = { owner = "alice", gates = 40 }
inputs = { age = "bob" }
outputs = { dear = "bob" }

[network]
# Valgrind runs one thread at a time, so busy workers would get a turn at each call of the ticks.
cover_work = false
packets_per_second = 200

[store]
size = "4 MB"
tick_ms = 10
"""
FOR_WORKERS = """
[functions.grind]
circuit = "sources.py:grind"
inputs = { seed = "alice", row = "bob" }
outputs = { top = "bob" }
max_rows = 65536
"""
# Only a costly step goes to the workers, hence the products and the many rows of the join.
EVERY_OPERATOR = """
CREATE TABLE a (k SMALLINT NOT NULL, v TINYINT, x INTEGER);
CREATE TABLE b (k SMALLINT NOT NULL, w TINYINT, y INTEGER);
SELECT v, median(w) FROM a LEFT JOIN b ON a.k = b.k AND x * y * x < w
GROUP BY v ORDER BY 2 DESC LIMIT 5
"""
QUERY = """
[functions.query]
circuit = "query.sql"
tables = { a = { alice = 600, bob = 9 }, b = { bob = 700 } }
outputs = { result = "bob" }
join_rows = 150000
"""
ACCEPTED = {
    "whether a submission is a repeat": ("UninitCondition", "reveal_equality"),
    "whether a tag is right": ("UninitCondition", "open_within"),
    "an encrypted reply": ("SyscallParam", "sendto"),
    "an encrypted block": ("SyscallParam", "pwrite"),
}
PLANTED = "a branch that is planted on a worker's thread"
WITH_WORKERS = ("on workers", "a query")
C_FLAGS = "-shared -fPIC -O2 -fno-builtin -Wall -Wextra -Werror -idirafter /usr/include"
HIGH = 0x8080_8080


def run_jobs(site):
    """Every byte of data has its top bit set, and so is marked."""
    a, b = np.random.default_rng(0).integers(0, 1 << 32, (2, 600)) | HIGH
    with site.party("alice", timeout=300) as alice, site.party("bob", timeout=300) as bob:
        for rows in (1, 600):
            for _ in ("once", "and again"):
                alice.submit("add", str(rows), {"a": a[:rows]}, wait=False)
            totals = bob.submit("add", str(rows), {"b": b[:rows]})["total"]
            assert totals.tolist() == (a + b)[:rows].tolist()
        alice.inputs.put("column", "add", {"a": a})
        alice.submit("add", "stored", stored=["column"], wait=False)
        assert (
            bob.submit("add", "stored", {"b": HIGH}, batch=600)["total"].tolist()
            == (a + HIGH).tolist()
        )
        alice.submit("study", "1", {"x": [200] * 300}, wait=False)
        assert bob.submit("study", "1", {"x": [250] * 300})["mean"][0] == 225
        alice.submit("fit", "1", {"x": [200, 201, 203] * 100}, wait=False)
        assert bob.submit("fit", "1", {"x": [250] * 300})["middle"][0] == 226.5
        alice.submit("noised", "1", {"x": [130] * 300}, wait=False)
        alice.submit(
            "noised",
            "1",
            {"x": [200] * 300},
            wait=False,
            replace=True,
            again=True,
            dataset="noised",
        )
        bob.close_job("noised", "1")
        assert 150 < bob.certificate("noised", "1").outputs["mean"][0] < 250
        alice.submit("tariff", "1", program=f"{site.folder}/sources.py:tariff", wait=False)
        assert bob.submit("tariff", "1", {"age": 201})["dear"][0]


def run_a_batch_for_workers(site):
    rows = np.arange(65536) % 128 + 128
    expected = load_circuit(f"{site.folder}/sources.py:grind").evaluate(seed=HIGH, row=rows)
    with site.party("alice", timeout=300) as alice, site.party("bob", timeout=300) as bob:
        alice.submit("grind", "1", {"seed": HIGH}, batch=len(rows), wait=False)
        assert np.array_equal(bob.submit("grind", "1", {"row": rows})["top"], expected["top"])


def run_a_query(site):
    """No byte is left unmarked, so these are not valid tables. The steps are the same for any."""
    function = Manifest.load(site.out / "manifest.json").function("query")
    capacities, rng = function.query_tables, np.random.default_rng(0)
    with site.party("alice", timeout=300) as alice, site.party("bob", timeout=300) as bob:
        rows = {
            role: PackedRows(
                {
                    it.name: rng.integers(
                        128, 256, (capacities[it.name][role], it.byte_length), np.uint8
                    )
                    for it in function.inputs(role)
                }
            )
            for role in ("alice", "bob")
        }
        alice.inputs.put("table", "query", rows["alice"])
        for _ in ("once", "and again"):
            bob.submit("query", "1", rows["bob"], wait=False)
        alice.submit("query", "1", stored=["table"], wait=False)
        with pytest.raises(HushgateError, match="has set its flag"):
            bob.result("query", "1")


def cause(error):
    """One of the accepted, or else the whole report."""
    kind, frames = error.findtext("kind"), [it.text for it in error.iterfind("stack/frame/fn")]
    place = error.findtext("what") if kind == "SyscallParam" else "".join(frames[:1])
    known = (name for name, (own, word) in ACCEPTED.items() if own == kind and word in place)
    if frames[:1] == ["planted_in_a_worker"]:
        caller = next(it for it in frames[2:] if "GlobalAlloc" not in it)
        # The loop of a worker wipes only the task itself, whose unwritten parts look marked.
        is_loop = "hushgate_linux::workers" in caller or "__rust_begin_short_backtrace" in caller
        return None if is_loop else PLANTED
    return next(known, f"{kind} in {' < '.join(frames)}")


def reported(site, code, *flags):
    """The causes of what Valgrind reports while the jobs run."""
    marker, report = site.folder / "marker.so", site.folder / "report.xml"
    source = Path(__file__).with_name("mark_secrets.c")
    compiler, program = "musl-gcc", (installation.MUSL, "--preload", marker, installation.EVALUATOR)
    if code == "for Gramine":
        evaluator = installation.for_gramine(installation.EVALUATOR)
        compiler, program = "cc", ("/lib64/ld-linux-x86-64.so.2", "--preload", marker, evaluator)
    subprocess.run([compiler, *C_FLAGS.split(), *flags, "-o", marker, source], check=True)
    site.write("sources.py", (site.folder / "sources.py").read_text() + MORE_SOURCES)
    is_streamed, has_workers = code.startswith("streamed"), code in WITH_WORKERS
    site.write("query.sql", EVERY_OPERATOR)
    more = {"on workers": FOR_WORKERS, "a query": QUERY}.get(code, "")
    site.build(FUNCTIONS + more + MORE + "circuit_memory = 0" * is_streamed)
    environment = os.environ | {"HUSHGATE_WORKERS": str(2 * has_workers)}
    (site.folder / "store.img").write_bytes(bytes(16 << 20))
    command = [
        *("valgrind", "--xml=yes", f"--xml-file={report}", "--error-limit=no", "--leak-check=no"),
        "--fair-sched=yes",
        *program,
        *("--provider", site.keys["provider"], "--listen", site.endpoint),
        *("--image", "out/host/disk.img", "--store", "store.img"),
    ]
    with subprocess.Popen(command, cwd=site.folder, env=environment) as evaluator:
        try:
            (run_a_query if code == "a query" else run_jobs)(site.provision(timeout=300))
            if code == "on workers":
                run_a_batch_for_workers(site)
            with site.provider() as provider:
                provider.stop()
            evaluator.wait(60)
        finally:
            evaluator.kill()
    return {cause(it) for it in ElementTree.parse(report).iterfind("error")} - {None}


@pytest.mark.parametrize(
    "code", ["generated", "streamed and interpreted", "on workers", "for Gramine", "a query"]
)
def test_no_secret_decides_a_branch_or_an_address_in_the_shipped_program(site, code):
    assert reported(site, code) == {*ACCEPTED, *[PLANTED] * (code in WITH_WORKERS)}


def test_the_controls_are_silent_without_marks(site):
    """Valgrind cannot tell a secret from memory that was never written."""
    assert reported(site, "a query", "-DMARK_NOTHING") == set()


def test_that_query_has_every_operator():
    used = {operator for operator, _ in local.sketch(Query(EVERY_OPERATOR)).steps}
    source = (Path(__file__).parents[2] / "circuits/tables/src/plan.rs").read_text()
    variants = source.partition("enum Step {")[2].partition("\n}")[0]
    assert used == {it.lower() for it in re.findall(r"^    (\w+)", variants, re.MULTILINE)}
