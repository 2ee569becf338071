"""The size and the cost of universal circuits."""

from pathlib import Path

from hushgate._native import Logic, SizeClass

from benchmarks.run import Run, cost_of, duration, table, times
from benchmarks.synthetic import random_circuit

ORDER = 40

# X and Y switches in Table 1 of Felsen et al., for one input, one output and this many nodes.
PAPER_SWITCHES = {10: 42 + 11, 100: 1678 + 167, 1000: 32_132 + 1191, 10_000: 482_656 + 11_807}

# FIPS-197, appendix C.1.
AES_KEY = 0x000102030405060708090A0B0C0D0E0F
AES_BLOCK = 0x00112233445566778899AABBCCDDEEFF
AES_ANSWER = 0x69C4E0D86A7B0430D8CDB78070B4C55A

BATCH = 1024


def measure(run: Run) -> str:
    sizes = []
    for nodes, paper in PAPER_SWITCHES.items():
        size = SizeClass(1, 1, nodes - 2)
        figures = (f"{count:,}" for count in (nodes, paper, size.switches))
        sizes.append([*figures, times(size.switches / paper), f"{size.programming_bytes:,}"])

    functions = [_random_function(run, nodes) for nodes in (3000, 10_000, 100_000)]
    aes = run.public_circuit("aes_128")
    if aes:
        functions.append(("AES-128", aes, SizeClass.needed_by(Logic.read(aes))))
        _check_aes(aes)
    headings = ["Function", "Nodes", "Switches", "Compiling", "Peak memory", "One row"]
    return f"""
## Universal circuits

Beside Table 1 of Felsen et al., which uses Valiant's construction:

{table(["Nodes", "Their switches", "Ours", "Ratio", "Programming bytes"], sizes)}

Compiling is processor time from the file to a programming that is proved equal to it. The last
column is how much longer a batch of {BATCH:,} rows takes than with the function in public.
{"AES-128 gave the FIPS-197 ciphertext through its universal circuit." if aes else ""}

{table([*headings, "Rows a second", "Cost of privacy"], (_row(*entry) for entry in functions))}
"""


def _random_function(run: Run, nodes: int) -> tuple[str, Path, SizeClass]:
    """The largest of a series of random functions that fits."""
    size, gates = SizeClass(128, 64, nodes - 192), nodes * 3 // 4
    while True:
        file = random_circuit(run.scratch, gates)
        if SizeClass.needed_by(Logic.read(file)).gates <= size.gates:
            return f"Random, {gates:,} gates", file, size
        gates -= nodes // 100


def _row(name: str, file: Path, size: SizeClass) -> list[str]:
    cost = cost_of(f"native.{size!r}.programming(native.Logic.read({str(file)!r}))")
    logic = Logic.read(file)
    private = size.circuit(logic.inputs, logic.outputs)
    batch = private.bench(BATCH)
    return [
        name,
        f"{size.nodes:,}",
        f"{size.switches:,}",
        duration(cost.seconds),
        f"{cost.megabytes:.0f} MB",
        duration(private.bench(1)),
        f"{BATCH / batch:,.0f}",
        times(batch / logic.compile().bench(BATCH)),
    ]


def _check_aes(file: Path) -> None:
    logic = Logic.read(file)
    size = SizeClass.needed_by(logic)
    inputs = [value.to_bytes(16, "little") for value in (AES_KEY, AES_BLOCK)]
    circuit = size.circuit(logic.inputs, logic.outputs)
    if circuit.evaluate([*inputs, size.programming(logic)], 1) != [
        AES_ANSWER.to_bytes(16, "little")
    ]:
        raise RuntimeError("AES-128 as a private function gave the wrong ciphertext")
