"""What it takes to get from a circuit file to a program that is ready to run."""

from hushgate._native import Logic

from benchmarks.run import Run, cost_of, duration, table, times
from benchmarks.synthetic import random_circuit

ORDER = 20

SIZES = (10**4, 10**5, 10**6)


def measure(run: Run) -> str:
    rows, first = [], None
    for gates in SIZES:
        file = random_circuit(run.scratch, gates)
        costs = [cost_of(f"native.Logic.read({str(file)!r}).compile()") for _ in range(3)]
        seconds = min(cost.seconds for cost in costs)
        first = first or seconds / gates
        program = Logic.read(file).compile()
        held = program.memory_bytes - program.code_bytes + program.working_bytes
        rows.append(
            [
                f"{gates:,}",
                duration(seconds),
                times(seconds / gates / first),
                f"{costs[0].megabytes:.0f} MB",
                f"{held / gates:.1f}",
                f"{program.code_bytes / gates:.1f}",
            ]
        )
    headings = ["Gates", "Processor time", "Time a gate", "Peak memory"]
    return f"""
## Loading

Reading a random Bristol Fashion file, optimising it, scheduling it and generating its code. The
last two columns are what the engine then holds for each gate: the gates with one chunk's wires, and
the generated code.

{table([*headings, "Bytes a gate", "Code bytes a gate"], rows)}
"""
