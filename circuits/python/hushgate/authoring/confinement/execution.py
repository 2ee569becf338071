"""Runs the top level of a Python source, confined unless the user trusts it."""

import builtins
import importlib
import math
import operator
import sys
import types
from collections.abc import Iterable
from fractions import Fraction
from functools import partial, reduce
from pathlib import Path
from typing import Any

from hushgate.authoring.confinement import names, syntax
from hushgate.authoring.confinement.trust import is_trusted, source_within, within
from hushgate.authoring.definition import EVALUATE
from hushgate.authoring.running import MODULE
from hushgate.errors import printable


def executed(file: Path) -> dict[str, Any]:
    """Its names. The text is compiled, so no cached bytecode can stand in for what was read."""
    return _with_all_rights(file) if is_trusted() else _confined(file)


def _with_all_rights(file: Path) -> dict[str, Any]:
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    namespace = vars(module)
    namespace |= {"__file__": f"{file}", "__builtins__": vars(builtins) | {"sum": _sum}}
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), namespace)
    return namespace


def _confined(file: Path) -> dict[str, Any]:
    replacing = {names.AUTHORING: {"subcircuit": partial(_subcircuit, file.parent)}}

    def imported(module: str, name: str | None = None) -> Any:
        found = names.module(module, replacing)
        if name == "*":
            members = found.members.items()
            return namespace.update(it for it in members if type(it[1]) is not names.Module)
        return names.attribute(found, name) if name else found

    hooks = {syntax.ATTRIBUTE: names.attribute, syntax.IMPORT: imported}
    namespace: dict[str, Any] = {
        "__name__": MODULE,
        "__builtins__": names.allowed_builtins() | hooks | {"sum": _sum, "print": _print},
        EVALUATE: lambda text: eval(syntax.compiled_annotation(text, f"{file}"), namespace),
    }
    exec(syntax.compiled_module(file.read_bytes(), f"{file}"), namespace)
    return namespace


def _subcircuit(
    folder: Path, /, source: Any, *, format: str | None = None, program: Any = None
) -> Any:
    return importlib.import_module(names.AUTHORING).subcircuit(
        source_within(folder, f"{source}"),
        format=format,
        program=program and within(folder, f"{program}"),
    )


def _print(*values: Any, sep: str = " ", end: str = "\n") -> None:
    """Marked and escaped, so that it cannot pass for a verdict or hide one."""
    for line in sep.join(map(str, values)).split("\n"):
        print(f"The source prints: {printable(line)}", file=sys.stderr)


def _sum(values: Iterable[Any], /, start: Any = 0) -> Any:
    """Python 3.12 changed how `sum` rounds floats. Here they add up as the decimals they show."""
    terms = [start, *values]
    floats = [it for it in terms if isinstance(it, float)]
    is_plain = all(isinstance(it, int | float) for it in terms)
    if not (floats and is_plain and all(map(math.isfinite, floats))):
        return reduce(operator.add, terms)
    return float(sum(Fraction(f"{it}") if isinstance(it, float) else it for it in terms))
