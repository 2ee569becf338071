"""A loop in joint statistics, whose body becomes circuits once, however often it runs."""

from collections.abc import Callable, Sequence
from typing import Any

from hushgate.authoring import wiring
from hushgate.authoring.joint.totals import current_totals
from hushgate.authoring.secret import Secret
from hushgate.authoring.wiring import Terminal
from hushgate.ports import Port
from hushgate.ports.types import PortType


def repeat(
    times: int, body: Callable[..., Sequence[Any]], *state: tuple[Any, PortType]
) -> list[Secret]:
    """Gives `body` its own results, so many times. Each `state` is a first value and its type.

    The body may add up over the rows, which takes one more pass each time.
    """
    totals, ports = current_totals(), [Port.typed("a loop's state", kind) for _, kind in state]
    schedule, bits = totals.schedule, sum(port.bits for port in ports)
    variable = schedule.new_variable()

    def keep(values: Sequence[Any]) -> None:
        totals.settle()
        pairs = zip(values, ports, strict=True)
        schedule.set(variable, [wire for pair in pairs for wire in wiring.fitted(*pair)])

    def read() -> list[Secret]:
        wires = iter(schedule.view(variable, bits))
        terminals = (Terminal(it, [next(wires) for _ in range(it.bits)]) for it in ports)
        return [wiring.checked(it)[0] for it in terminals]

    keep([first for first, _ in state])
    with schedule.repeated(times):
        keep(body(*read()))
    return read()
