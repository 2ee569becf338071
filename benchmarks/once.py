"""One-time programs: garbling and evaluating AES-128, beside emp-tool's half-gates."""

import os
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
from hushgate import _native, installation, load_circuit

from benchmarks.engine import EMP_AES_AND_GATES
from benchmarks.run import Run, duration, probe, table, times

ORDER = 80

PAPER_LIVE_LABELS = 17_315
TABLE_BYTES_PER_AND = 32
# How often emp-tool's test evaluates its circuit. It garbles twice as often.
EMP_ROUNDS = 1000
TURNS = 9


def measure(run: Run) -> str:
    public = run.public_circuit("aes_128")
    circuit = load_circuit(public or installation.LIBRARY / "aes" / "aes.py")
    file = run.scratch / "aes.netlist"
    file.write_bytes(circuit.netlist)
    ours, emps = [], []
    for _ in range(TURNS):
        ours.append([*map(float, probe("examples/garbling-speed", file).split())])
        emps += [_emp_seconds_per_and(run.emp_tool)] if run.emp_tool else []
    planning, *own, table_bytes, labels = np.min(ours, axis=0)
    ands = int(table_bytes) // TABLE_BYTES_PER_AND
    keyed, _ = _native.OneTimeProgram.garble(b"", circuit.netlist, [bytes(16), None])

    rows = [
        [step, duration(seconds), duration(seconds / ands)]
        for step, seconds in zip(("Garble", "Evaluate"), own, strict=True)
    ]
    headings = ["AES-128", "Time", "For each AND"]
    peer = "emp-tool was not measured; see `--emp-tool`."
    if run.emp_tool:
        headings += ["emp-tool, for each AND", "Speed-up"]
        for row, seconds, theirs in zip(rows, own, np.min(emps, axis=0), strict=True):
            row += [duration(theirs), times(theirs * ands / seconds)]
        peer = (
            f"emp-tool runs its own AES circuit, of {EMP_AES_AND_GATES:,} ANDs. Its figures are "
            "the user-mode processor time of its two processes, which share a loopback socket, or "
            "its own figure for garbling without a network where that is better."
        )
    sizes = [
        ["Tables, both inputs the receiver's", f"{table_bytes / 1e3:.1f} kB", "338 kB"],
        ["Tables, the key fixed by the sender", f"{keyed.table_bytes / 1e3:.1f} kB", "338 kB"],
        ["Labels alive at once", f"{labels:,.0f}", f"{PAPER_LIVE_LABELS:,}"],
    ]
    return f"""
## One-time programs

The {"Bristol Fashion" if public else "library's"} AES-128, in one thread's processor time.
Each figure is the best of {TURNS} turns.
For the timings both inputs are the receiver's, so each of its {ands:,} ANDs has a whole table.
They include making the tokens and masking and unmasking the outputs.
They leave out loading the circuit, which takes {duration(planning)}.

{table(headings, rows)}

{peer}

{table(["", "Hushgate", "Järvinen et al."], sizes)}
"""


def _emp_seconds_per_and(checkout: Path) -> tuple[float, float]:
    """To garble, and to evaluate."""
    program = next((path for path in checkout.rglob("test_garble") if path.is_file()), None)
    if not program:
        raise FileNotFoundError(f"test_garble is not built in {checkout}")
    with socket.create_server(("127.0.0.1", 0)) as finder:
        port = str(finder.getsockname()[1])
    command = program.resolve()
    with (
        subprocess.Popen([command, "2", port], cwd=checkout, stdout=subprocess.DEVNULL) as receiver,
        subprocess.Popen([command, "1", port], cwd=checkout, stdout=subprocess.PIPE) as sender,
    ):
        report = sender.stdout.read() if sender.stdout else b""
        if not (found := re.search(rb"Pure AES garbling speed\s*: ([\d.]+)", report)):
            receiver.kill()
            raise RuntimeError(f"{program} reported no speed")
        garbling, evaluating = (
            os.wait4(it.pid, 0)[2].ru_utime / EMP_ROUNDS / EMP_AES_AND_GATES
            for it in (sender, receiver)
        )
    # Its own figure is by the wall clock, so on a busy machine the processor time is fairer to it.
    return min(1e-6 / float(found[1]), garbling / 2), evaluating
