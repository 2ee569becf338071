"""`@function`: runs an author's function once, on secrets, and keeps the gates that it made."""

import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any

from hushgate.authoring import wiring
from hushgate.authoring.running import blaming
from hushgate.authoring.wiring import Terminal
from hushgate.circuits import served
from hushgate.circuits.circuit import Circuit
from hushgate.gates.trace import AuthoringError, builder, tracing
from hushgate.ports import Port
from hushgate.ports.types import PortType

EVALUATE = "<evaluate>"
"""Among a confined source's names, what stands in for `eval`."""


class Definition:
    """A Python function whose parameters are annotated with port types."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self.body, written = body, inspect.unwrap(body)
        parameters = inspect.signature(body).parameters.values()
        self.inputs = tuple(_port(it, written.__globals__) for it in parameters)
        self._file = written.__code__.co_filename


class Function(Definition):
    def compile(self) -> Circuit:
        with blaming(self._file), tracing(self._file) as trace:
            trace.is_model = served.is_model(self.inputs)
            inputs = [wiring.new_input(port) for port in self.inputs]
            result = self.body(**{given.port.name: wiring.clamped(given) for given in inputs})
            return cut(inputs, wiring.outputs(result), "an output comes from outside the function")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Inside another function it is an ordinary Python call."""
        builder()
        return self.body(*arguments, **named)


def function(body: Callable[..., Any]) -> Function:
    """Declares a circuit. Its inputs are the parameters; it returns a value or a dictionary."""
    return Function(body)


def cut(inputs: Sequence[Terminal], outputs: Sequence[Terminal], otherwise: str) -> Circuit:
    sides = ([(port.name, port.kind, wires) for port, wires in side] for side in (inputs, outputs))
    logic = builder().cut(*sides)
    if logic is None:
        raise AuthoringError(otherwise)
    return Circuit(logic)


def _port(parameter: inspect.Parameter, names: dict[str, Any]) -> Port:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise AuthoringError(f"the input {parameter.name} must be a plain, named parameter")
    if parameter.default is not parameter.empty:
        raise AuthoringError(f"the input {parameter.name} cannot have a default; a party gives it")
    if isinstance(annotation := parameter.annotation, str):
        annotation = names[EVALUATE](annotation) if EVALUATE in names else eval(annotation, names)
    for hint in (annotation, *typing.get_args(annotation)):
        if isinstance(hint, PortType):
            return Port.typed(parameter.name, hint)
    raise AuthoringError(
        f"the input {parameter.name} needs a type, such as `{parameter.name}: Range(0, 100)`, "
        "UInt(32), Int(8)[10], Fixed(0, 9.99, 2), Bool, Category([...]), Bytes(16) or Text(20)"
    )
