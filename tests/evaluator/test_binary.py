"""The evaluator as it ships: what it links, what it may call, and what it leaves behind."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hushgate import installation

from tests.support.paths import ROOT
from tests.support.sites import eventually

# Each was looked up in musl 1.1.21, the C library of SGX-LKL. Do the same before adding one.
MUSL_1_1_21 = set((Path(__file__).parent / "musl_imports.txt").read_text().split())
TOOLS_ONLY = {
    "hushgate-keeper",
    "hushgate-model",
    "hushgate-client",
    "hushgate-ring",
    "hushgate-simulation",
    "hushgate-compiler",
    "hushgate-image-writer",
    "hushgate-native",
    "hushgate-loader",
    "hushgate-probes",
    "hushgate-garbling",
    "pyo3",
    "tempfile",
}


each_program = pytest.mark.parametrize(
    "program", [installation.EVALUATOR, installation.RING_EVALUATOR], ids=lambda it: it.name
)


def tool(*command):
    return subprocess.check_output(command, text=True)


@each_program
def test_it_is_a_pie_that_needs_only_musl(program):
    dynamic = tool("readelf", "--wide", "--dynamic", "--file-header", "--program-headers", program)
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) == ["libc.so"]
    assert re.search(r"Type:\s+DYN", dynamic)
    assert "interpreter: /lib/ld-musl-x86_64.so.1" in dynamic
    assert "(RELA)" in dynamic
    assert "(RELR)" not in dynamic


@each_program
def test_it_has_no_instruction_that_calls_the_kernel(program):
    trap = re.compile(r"\t(syscall|sysenter|int +\$0x80)\b")
    assert not trap.search(tool("objdump", "--disassemble", "--no-show-raw-insn", program))
    assert trap.search(subprocess.check_output(["objdump", "-d", installation.MUSL], text=True))


@each_program
def test_it_imports_only_what_sgx_lkls_musl_has(program):
    imports = re.findall(r"^ +U (\w+)", tool("nm", "--dynamic", program), re.MULTILINE)
    assert "ppoll" in imports
    assert set(imports) - MUSL_1_1_21 == set()


def test_it_links_no_crate_of_the_tools():
    command = "cargo tree --locked --package hushgate-evaluator --edges normal --prefix none"
    crates = {
        line.split()[0]
        for line in subprocess.check_output(command.split(), cwd=ROOT, text=True).splitlines()
    }
    assert "hushgate-engine" in crates
    assert not crates & TOOLS_ONLY
    symbols = tool("nm", installation.EVALUATOR)
    assert not re.search("hushgate_compiler|hushgate_image_writer|process.*Command", symbols)


def test_every_thread_is_confined_and_the_program_was_never_on_disk(serving):
    process = Path(f"/proc/{serving.process.pid}")
    for thread in (process / "task").iterdir():
        assert re.search(r"Seccomp:\s+2", (thread / "status").read_text())
    mapped = set(re.findall(r" (/\S+)", (process / "maps").read_text()))
    assert mapped == {"/memfd:hushgate"}
    assert re.search(r"core file size\s+0\s+0", (process / "limits").read_text())


def touched(process):
    """The spans of its writable memory that have pages. The rest, a gigabyte, is all zeros."""
    folder, page = Path(f"/proc/{process.pid}"), os.sysconf("SC_PAGE_SIZE")
    regions = re.findall(r"^(\w+)-(\w+) rw", (folder / "maps").read_text(), re.MULTILINE)
    with (folder / "pagemap").open("rb", buffering=0) as pagemap:
        for first, end in ([int(it, 16) // page for it in region] for region in regions):
            entries = np.frombuffer(os.pread(pagemap.fileno(), 8 * (end - first), 8 * first), "u8")
            is_present_or_swapped = entries >> 62 != 0
            edges = np.flatnonzero(np.diff(is_present_or_swapped, prepend=False, append=False))
            yield from ((first + edges.reshape(-1, 2)) * page).tolist()


def memory_holds(process, secret):
    with Path(f"/proc/{process.pid}/mem").open("rb", buffering=0) as memory:
        for start, end in touched(process):
            try:
                if secret in os.pread(memory.fileno(), end - start, start):
                    return True
            except OSError:
                continue  # Unmapped since the list was read.
    return False


@pytest.mark.parametrize("rows", [1, 700])
@pytest.mark.parametrize("ending", ["run", "cancel"])
def test_an_input_is_wiped_once_used_and_never_reaches_the_hosts_disk(serving, rows, ending):
    secret, job = os.urandom(32), f"{ending}-{rows}"
    with serving.party("alice") as alice, serving.party("bob") as bob:
        alice.submit("mix", job, {"a": [secret] * rows}, wait=False)
        assert memory_holds(serving.process, secret)
        if ending == "run":
            assert not bob.submit("mix", job, {"b": bytes(32)}, batch=rows)["same"].any()
        else:
            alice.cancel("mix", job)
        eventually(lambda: not memory_holds(serving.process, secret), seconds=5)
    files = [it for it in serving.folder.rglob("*") if it.is_file()]
    assert not any(secret in file.read_bytes() for file in files)


def test_it_logs_nothing_about_jobs(serving):
    before = (serving.folder / "host.log").read_text()
    assert serving.add("quiet") == [5]
    serving.refused("alice", "submit add --job quiet --input a=9")
    assert (serving.folder / "host.log").read_text() == before
