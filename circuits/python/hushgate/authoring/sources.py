"""Loads whatever describes a function: a circuit file, Python or Verilog."""

import re
from pathlib import Path

from hushgate._native import NETLIST_MAGIC, Logic
from hushgate.authoring import verilog
from hushgate.authoring.confinement.execution import executed
from hushgate.authoring.confinement.trust import trusting
from hushgate.authoring.definition import Function
from hushgate.authoring.joint.statistics import Statistics
from hushgate.authoring.running import blaming
from hushgate.circuits.circuit import Circuit, Source
from hushgate.errors import HushgateError
from hushgate.loading import as_source

MOST_SOURCE_BYTES = 256 << 20
_SOURCE = re.compile(r"(?P<file>.*\.(?P<language>py|s?v))(?::(?P<name>[^:/]+))?", re.I | re.S)


def compiled(source: Source) -> Circuit:
    if isinstance(source, Path | str):
        return load_circuit(source)
    return source if isinstance(source, Circuit) else source.compile()


def load_circuit(
    path: Path | str,
    *,
    format: str | None = None,
    program: Path | str | None = None,
    trust_source: bool = False,
) -> Circuit:
    """Reads a circuit file, or compiles `file.py`, `file.py:function`, `file.v` or `file.v:module`.

    `format` names a dialect where the content cannot tell, and `program` is a universal circuit's
    programming file. A source is confined; with `trust_source` it runs with all your rights.
    """
    with trusting(trust_source):
        loaded = load(path, format=format, program=program)
    if isinstance(loaded, Statistics):
        raise HushgateError(
            f"{path} declares joint statistics, not one circuit; "
            "a deployment gives it `rows = { party = capacity }`"
        )
    return loaded


def load_statistics(path: Path | str) -> Statistics:
    loaded = load(path)
    if not isinstance(loaded, Statistics):
        raise HushgateError(f"{path} declares no @statistics")
    return loaded


def load(
    path: Path | str, *, format: str | None = None, program: Path | str | None = None
) -> Circuit | Statistics:
    """Whichever of the two the file holds."""
    source, file = _SOURCE.fullmatch(str(path)), file_of(path)
    if not as_source(file).is_file():
        raise HushgateError(f"{file}: there is no such file")
    if program:
        as_source(Path(program))
    if is_query(path) and not format:
        raise HushgateError(
            f"{file} is a query, not one circuit; `hushgate build` compiles it for its capacities"
        )
    if format and source and source["name"]:
        raise HushgateError(
            f"{file}: `format=` is for a circuit file, which has no {source['name']}"
        )
    if not source or format:
        with file.open("rb") as opened:
            if opened.read(len(NETLIST_MAGIC)) == NETLIST_MAGIC and not (format or program):
                return _netlist(file)
        return Circuit(Logic.read(file, format, program))
    if program:
        raise HushgateError(f"{file}: only a universal circuit takes a programming")
    if file.stat().st_size > MOST_SOURCE_BYTES:
        raise HushgateError(
            f"{file}: a source has up to {MOST_SOURCE_BYTES >> 20} MiB, and this has more"
        )
    if source["language"].lower() != "py":
        return Circuit(verilog.synthesise(file, source["name"]))
    definition = _definition(file, source["name"])
    return definition.compile() if isinstance(definition, Function) else definition


def is_query(path: Path | str) -> bool:
    return Path(path).suffix.lower() == ".sql"


def file_of(path: Path | str) -> Path:
    """The path without its `:function` or `:module`."""
    source = _SOURCE.fullmatch(str(path))
    return Path(source["file"] if source else path)


def _netlist(file: Path) -> Circuit:
    try:
        return Circuit(file.read_bytes())
    except HushgateError as error:
        raise HushgateError(f"{file}: {error}") from None


def _definition(file: Path, name: str | None) -> Function | Statistics:
    with blaming(str(file)):
        names = executed(file)
    found = {key: it for key, it in names.items() if isinstance(it, Function | Statistics)}
    if not found:
        raise HushgateError(f"{file} has no @function or @statistics")
    name = name or (next(iter(found)) if len(found) == 1 else file.stem)
    if name not in found:
        raise HushgateError(f"choose one of {', '.join(f'{file}:{key}' for key in found)}")
    return found[name]
