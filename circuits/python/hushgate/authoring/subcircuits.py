"""Any circuit file as a part of a function."""

import inspect
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from hushgate.authoring import exact, wiring
from hushgate.authoring.cells import Cells, from_list
from hushgate.authoring.models.parameters import require_own_input
from hushgate.authoring.operations import hide
from hushgate.authoring.secret import Secret, lift
from hushgate.circuits import served
from hushgate.circuits.circuit import Circuit
from hushgate.gates.trace import TRUE, AuthoringError, all_of, builder


def subcircuit(
    source: Circuit | Path | str, *, format: str | None = None, program: Path | str | None = None
) -> Callable[..., Any]:
    """A callable that takes the circuit's inputs, in order or by name.

    It gives the one output, or a dictionary of them. Paths start at the calling file's folder.
    """
    if isinstance(source, Circuit):
        circuit = source
    else:
        # Most functions call no file, and need not load the readers.
        from hushgate.authoring.sources import load_circuit

        folder = Path(inspect.stack(0)[1].frame.f_globals.get("__file__", "")).parent
        circuit = load_circuit(folder / source, format=format, program=program and folder / program)
    names = [port.name for port in circuit.inputs]
    may_be_missing = {port.name for port in circuit.inputs if port.type.maybe}

    def call(*in_order: Any, **by_name: Any) -> Any:
        given = dict(zip(names, in_order, strict=False)) | by_name
        if len(in_order) + len(by_name) != len(names) or given.keys() != set(names):
            raise AuthoringError(f"this circuit takes {', '.join(names)}")
        if served.is_model(circuit.inputs):
            require_own_input(given[served.PARAMETERS])
        fed = [wire for port in circuit.inputs for wire in wiring.fitted(given[port.name], port)]
        wires = iter(builder().call(circuit.logic, fed))
        results = {
            port.name: wiring.clamped(wiring.Terminal(port, list(islice(wires, port.bits))))
            for port in circuit.outputs
        }
        needed = (value for name, value in given.items() if name not in may_be_missing)
        shown = all_of([cell.shown for value in needed for cell in lift(value).array.flat])
        if shown != TRUE:
            withheld = Secret(Cells(from_list([exact.truth(shown ^ 1)], ())))
            results = {name: hide(value, when=withheld) for name, value in results.items()}
        return results if len(results) > 1 else results.popitem()[1]

    return call
