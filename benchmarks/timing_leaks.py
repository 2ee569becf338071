"""Whether the engine's running time depends on the values."""

from hushgate._native import Logic, SizeClass

from benchmarks.run import Run, probe, table
from benchmarks.synthetic import random_circuit

ORDER = 30

SAMPLES = 1_000_000
# dudect calls a leak probable above this t.
THRESHOLD = 10


def measure(run: Run) -> str:
    logic = Logic.read(random_circuit(run.scratch, 2000))
    plain = logic.compile()
    private = SizeClass(16, 8, 40).circuit([("x", 16, "")], [("y", 8, "")])
    cases = [
        ("2,000 gates, one row", plain, 1),
        ("2,000 gates, 256 rows", plain, 256),
        ("A universal circuit and its programming, 256 rows", private, 256),
    ]
    rows, file = [], run.scratch / "timed.netlist"
    for name, program, count in cases:
        file.write_bytes(program.netlist)
        found = (probe("timing", file, count, SAMPLES, *flag) for flag in ((), ("--plant-leak",)))
        rows.append([name, *(_verdict(float(t)) for t in found)])
    return f"""
## Timing leaks

A test after dudect: {SAMPLES:,} evaluations of inputs that are either all zero or random, and the
largest Welch's t between the two. Above {THRESHOLD} counts as a leak. The planted leak is a
comparison of up to 64 bytes that stops at the first difference.

{table(["Circuit", "The engine", "With a planted leak"], rows)}
"""


def _verdict(t: float) -> str:
    return f"{t:.1f} ({'**leak**' if t > THRESHOLD else 'none found'})"
