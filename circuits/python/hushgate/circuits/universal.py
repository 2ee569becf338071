"""Private functions: a public universal circuit, and the secret bits that program it."""

from collections.abc import Sequence
from pathlib import Path

from hushgate._native import SizeClass
from hushgate.circuits.circuit import Circuit
from hushgate.ports import Port
from hushgate.saving import replacing

__all__ = ["SizeClass", "export", "programming", "size_class", "universal_circuit"]


def size_class(function: Circuit, gates: int | None = None) -> SizeClass:
    """The class with the function's ports and `gates` gates: by default, just enough."""
    needed = SizeClass.needed_by(function.logic)
    return needed if gates is None else SizeClass(needed.inputs, needed.outputs, gates)


def programming(function: Circuit, size: SizeClass) -> bytes:
    """The secret that makes the class's circuit compute `function`, proved to do so."""
    return size.programming(function.logic)


def universal_circuit(inputs: Sequence[Port], outputs: Sequence[Port], gates: int) -> Circuit:
    """The circuit that the evaluator runs. It has one more input, `programming`."""
    size = SizeClass(sum(p.bits for p in inputs), sum(p.bits for p in outputs), gates)
    sides = ([(p.name, p.bits, p.kind) for p in side] for side in (inputs, outputs))
    return Circuit(size.circuit(*sides).netlist)


def export(function: Circuit, size: SizeClass, folder: Path) -> tuple[Path, Path]:
    """Writes ABY's `circ.txt`, which is public, and `prog.txt`, which is the secret."""
    topology, settings = size.export(function.logic)
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "circ.txt", folder / "prog.txt"
    with replacing(paths[0], private=False) as public, replacing(paths[1], private=True) as secret:
        public.write(topology.encode())
        secret.write(settings.encode())
    return paths
