"""Refuses a Python source that compiles differently each time, since no party could check it."""

import ast
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from hushgate.authoring import sources
from hushgate.authoring.confinement.trust import is_trusted, trusting
from hushgate.authoring.running import SECONDS_VARIABLE, allowed_seconds
from hushgate.circuits.circuit import Circuit
from hushgate.errors import HushgateError

# Under these, even a set of two texts has the same order only once in 128 times.
_HASH_SEEDS = range(1, 9)
_SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)
_PRINT_HASHES = "import sys, hushgate.authoring.steadiness as it; print(it._hashes(*sys.argv[1:]))"


def require_steady(path: Path, first: object, compile_again: Callable[[], object]) -> None:
    if sources.file_of(path).suffix.lower() != ".py":
        return
    if compile_again() != first or (_may_order_a_set(path) and _follows_set_order(path)):
        raise HushgateError(
            f"{path} compiles differently each time, so no party could check it against the "
            "manifest. Give its random numbers a seed, sort its sets, and leave out the clock"
        )


def _may_order_a_set(path: Path) -> bool:
    """That order changes only from one process to the next, which is slow to try."""
    nodes = [*ast.walk(ast.parse(sources.file_of(path).read_bytes()))]
    only_searched = {
        it for node in nodes if isinstance(node, ast.Compare) for it in node.comparators
    }
    names = {it.id for it in nodes if isinstance(it, ast.Name)}
    names |= {it.attr for it in nodes if isinstance(it, ast.Attribute)}
    names |= {it.name for it in nodes if isinstance(it, ast.alias)}
    has_operator = any(isinstance(it, _SET_OPERATORS) for it in nodes)
    calls_python = "subcircuit" in names and any(
        isinstance(it, ast.Constant) and ".py" in f"{it.value!r}".lower() for it in nodes
    )
    return (
        any(isinstance(it, ast.Set | ast.SetComp) and it not in only_searched for it in nodes)
        or bool(names & {"set", "frozenset", "hash"})
        or (has_operator and bool(names & {"keys", "items"}))
        or calls_python
    )


def _follows_set_order(path: Path) -> bool:
    settings = os.environ | {SECONDS_VARIABLE: f"{allowed_seconds()}"}
    command = [sys.executable, "-P", "-c", _PRINT_HASHES, f"{path}", "trusted" * is_trusted()]
    outcomes = set()
    for seed in _HASH_SEEDS:
        seeded = settings | {"PYTHONHASHSEED": f"{seed}"}
        run = subprocess.run(command, env=seeded, input=b"", capture_output=True)
        if run.returncode:
            cause = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise HushgateError(f"{path} does not compile in another process: {cause}")
        outcomes.add(run.stdout)
        if len(outcomes) > 1:
            return True
    return False


def _hashes(path: str, trust: str) -> list[str]:
    with trusting(bool(trust)):
        loaded = sources.load(path)
        circuits = [loaded] if isinstance(loaded, Circuit) else loaded.compile(1000).circuits
    return [it.hash for it in circuits]
