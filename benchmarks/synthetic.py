"""Circuits of any size, in Bristol Fashion."""

import math
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

Kind = Literal["A", "X", "AX"]
Gate = tuple[int, int, str]

GATE_NAMES = {"A": ("AND",), "X": ("XOR",), "AX": ("AND", "XOR")}


def paper_circuit(folder: Path, kind: Kind, gates: int, *, parallel: bool) -> Path:
    """An AND, XOR or alternating circuit of Felsen et al., with inputs of one bit each.

    A sequential circuit is one chain. A parallel one has about √n layers of √n gates, and √n
    outputs. Its first layer is a chain too: gates that all read the same two bits would be equal,
    and the compiler would merge the whole circuit into a few.
    """
    names, width = GATE_NAMES[kind], math.isqrt(gates) if parallel else 1
    count = gates // width * width

    def gate(index: int) -> Gate:
        layer, column = divmod(index, width)
        if layer == 0 or not parallel:
            return 0 if parallel else index, index + 1, names[index % len(names)]
        above = 2 + (layer - 1) * width
        return above + column, above + (column + 1) % width, names[layer % len(names)]

    path = folder / f"{'parallel' if parallel else 'sequential'}-{kind}-{gates}.txt"
    return _write(path, (1, 1), count, width, map(gate, range(count)))


def random_circuit(folder: Path, gates: int, bits: int = 64, reach: int = 1000) -> Path:
    """Each gate reads the wire `bits` before it, so that none is dead, and one within `reach`."""
    draw = random.Random(gates)

    def listed() -> Iterator[Gate]:
        for out in range(2 * bits, 2 * bits + gates):
            other = out - draw.randint(1, min(out, reach))
            yield out - bits, other - (other == out - bits), draw.choice(("AND", "XOR", "XOR"))

    return _write(folder / f"random-{gates}.txt", (bits, bits), gates, bits, listed())


def _write(
    path: Path, inputs: tuple[int, int], count: int, outputs: int, gates: Iterable[Gate]
) -> Path:
    first = sum(inputs)
    with path.open("w") as file:
        file.write(f"{count} {first + count}\n2 {inputs[0]} {inputs[1]}\n1 {outputs}\n\n")
        file.writelines(
            f"2 1 {a} {b} {out} {name}\n" for out, (a, b, name) in enumerate(gates, first)
        )
    return path
