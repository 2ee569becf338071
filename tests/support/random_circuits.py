"""Small random circuits in Bristol Fashion, with inputs in0 and in1 and the output out0."""

import random


def random_circuit(seed, gates, bits):
    """Each gate reads the wire `bits` before it, so that few of them are dead."""
    draw, lines = random.Random(seed), []
    for out in range(2 * bits, 2 * bits + gates):
        kind = draw.choice(["AND", "AND", "XOR", "XOR", "XOR", "INV"])
        operands = [out - bits] if kind == "INV" else [out - bits, draw.randrange(out)]
        lines.append(f"{len(operands)} 1 {' '.join(map(str, operands))} {out} {kind}")
    return "\n".join(
        [f"{gates} {2 * bits + gates}", f"2 {bits} {bits}", f"1 {bits}", "", *lines, ""]
    )
