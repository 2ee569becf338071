"""Promise 1 on the musl program that ships, from decrypted packet to encrypted reply.

Valgrind reports each branch, address and system call that a marked bit reaches. Nothing is
suppressed, so the bits that are let out on purpose show that the marks arrive.
"""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hushgate import installation
from sites import FUNCTIONS

MORE_SOURCES = """
@statistics
def study(x: UInt(8)):
    return {"mean": round(mean(x), 2)}

@function
def tariff(age: UInt(8)):
    return {"dear": age > 200}
"""
MORE = """
[functions.study]
circuit = "sources.py:study"
rows = { alice = 300, bob = 300 }
outputs = { mean = "bob" }

[functions.tariff]
circuit = "sources.py:tariff"
private = { owner = "alice", gates = 40 }
inputs = { age = "bob" }
outputs = { dear = "bob" }

[network]
packets_per_second = 200

[store]
size = "200 kB"
tick_ms = 10
"""
ACCEPTED = {
    "whether a submission is a repeat": ("UninitCondition", "reveal_equality"),
    "whether a tag is right": ("UninitCondition", "open_within"),
    "an encrypted reply": ("SyscallParam", "sendto"),
    "an encrypted block": ("SyscallParam", "pwrite"),
}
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
        assert bob.submit("add", "stored", {"b": HIGH})["total"].tolist() == (a + HIGH).tolist()
        alice.submit("study", "1", {"x": [200] * 300}, wait=False)
        assert bob.submit("study", "1", {"x": [250] * 300})["mean"][0] == 225
        alice.submit("tariff", "1", program=f"{site.folder}/sources.py:tariff", wait=False)
        assert bob.submit("tariff", "1", {"age": 201})["dear"][0]


def cause(error):
    """One of the accepted, or else the whole report."""
    kind, frames = error.findtext("kind"), [it.text for it in error.iterfind("stack/frame/fn")]
    place = error.findtext("what") if kind == "SyscallParam" else "".join(frames[:1])
    known = (name for name, (own, word) in ACCEPTED.items() if own == kind and word in place)
    return next(known, f"{kind} in {' < '.join(frames)}")


@pytest.mark.parametrize("code", ["generated", "streamed and interpreted"])
def test_no_secret_decides_a_branch_or_an_address_in_the_shipped_program(site, code):
    marker, report = site.folder / "marker.so", site.folder / "report.xml"
    source = Path(__file__).with_name("mark_secrets.c")
    subprocess.run(["musl-gcc", *C_FLAGS.split(), "-o", marker, source], check=True)
    site.write("sources.py", (site.folder / "sources.py").read_text() + MORE_SOURCES)
    site.build(FUNCTIONS + MORE + "circuit_memory = 0" * (code != "generated"))
    (site.folder / "store.img").write_bytes(bytes(1 << 20))
    command = [
        *("valgrind", "--xml=yes", f"--xml-file={report}", "--error-limit=no", "--leak-check=no"),
        *(installation.MUSL, "--preload", marker, installation.EVALUATOR),
        *("--provider", site.keys["provider"], "--listen", site.endpoint),
        *("--image", "out/host/disk.img", "--store", "store.img"),
    ]
    with subprocess.Popen(command, cwd=site.folder) as evaluator:
        try:
            run_jobs(site.provision(timeout=300))
            with site.provider() as provider:
                provider.stop()
            evaluator.wait(60)
        finally:
            evaluator.kill()
    assert {cause(it) for it in ElementTree.parse(report).iterfind("error")} == ACCEPTED.keys()
