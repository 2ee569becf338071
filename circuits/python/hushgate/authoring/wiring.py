"""Between ports' wires and secrets."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hushgate.authoring import cells, exact
from hushgate.authoring.cells import DATE, Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import Secret, lift
from hushgate.gates import words
from hushgate.gates.trace import TRUE, AuthoringError, all_of, any_of, builder, current
from hushgate.ports import Port, dates
from hushgate.ports.types import MOST_PLACES, ByteString, Category, Date, Number, PortType


class Terminal(NamedTuple):
    port: Port
    wires: list[int]


def new_input(port: Port) -> Terminal:
    return Terminal(port, builder().inputs(port.bits))


def clamped(terminal: Terminal) -> Secret:
    """A party can put any bits on its wires; what is out of range becomes the nearest end."""
    return _read(terminal, None)


def checked(terminal: Terminal) -> tuple[Secret, int]:
    """The value, and a wire that is 1 if it is in range. Otherwise the value means nothing."""
    checks: list[int] = []
    return _read(terminal, checks), all_of(checks)


def outputs(result: Any) -> list[Terminal]:
    """A port for each entry of a dictionary, or one named `result`, of the type that fits."""
    if result is None or isinstance(result, tuple) or (isinstance(result, Mapping) and not result):
        raise AuthoringError('return one value, or name several: return {"a": a, "b": b}')
    terminals = []
    for name, value in (result if isinstance(result, Mapping) else {"result": result}).items():
        contents = lift(value)
        kind = _inferred(name, contents)
        terminals.append(Terminal(Port.typed(name, kind), _wires(contents, kind)))
    return terminals


def typed(value: Any, kind: PortType) -> Secret:
    """Fixes an output's type, which is public and would otherwise show the value's exact range."""
    contents = lift(value)
    return Secret(replace(_conformed(contents, Port.typed("the output", kind)), declared=kind))


def fitted(value: Any, port: Port) -> list[int]:
    """The wires that give `port` this value, which must be sure to fit."""
    return _wires(_conformed(lift(value), port), port.type)


def _conformed(contents: Cells, port: Port) -> Cells:
    kind = port.type
    if contents.array.shape != kind.shape:
        raise AuthoringError(
            f"{port.name} takes {port.describe()}, not shape {contents.array.shape}"
        )
    if isinstance(kind, Number):
        for value in contents.numeric().array.flat:
            units = exact.multiply(value, exact.constant(10**kind.places))
            takes = f"{port.name} takes {kind.describe()}"
            if units.bottom != words.ONE:
                raise AuthoringError(f"{takes}, with fewer places; use round(x, {kind.places})")
            if units.top.low < kind.low or units.top.high > kind.high:
                raise AuthoringError(f"{takes}; use wrap, clip or round to make it fit")
    elif isinstance(kind, Date):
        contents = cells.unify([Cells(np.empty(0, object), DATE), contents])[1]
        ends = [end for value in contents.array.flat for end in (value.top.low, value.top.high)]
        if min(ends) < kind.days.low or max(ends) > kind.days.high:
            raise AuthoringError(f"{port.name} takes {kind.describe()}; use clip to make it fit")
    else:
        converted = cells.unify([Cells(np.empty(0, object), kind.element), contents])[1]
        if converted.kind != kind.element:
            raise AuthoringError(f"{port.name} takes {kind.describe()}, not {contents.describe()}")
        return converted
    return contents


def _read(terminal: Terminal, checks: list[int] | None) -> Secret:
    kind, values = terminal.port.type, []
    stride = kind.width + kind.has_flag
    low, high, places = _span(kind)
    for start in range(0, kind.bits, stride):
        wires = _in_value_order(terminal.wires[start : start + kind.width], kind)
        word = words.from_wires(wires, signed=low < 0)
        shown = terminal.wires[start + kind.width] if kind.has_flag else TRUE
        if checks is None:
            word = words.minimum(words.maximum(word, words.constant(low)), words.constant(high))
        else:
            # The zeros of a missing value need not be in range.
            fits = words.in_range(word, low, high)
            checks.append(any_of([fits, shown ^ 1]) if kind.maybe else fits)
        values.append(Exact(word.within(low, high), words.constant(10**places), shown))
    current().has_missing_values |= kind.maybe
    element = None if isinstance(kind, Number) else DATE if isinstance(kind, Date) else kind.element
    return Secret(
        Cells(cells.from_list(values, kind.shape), element, kind.keys), terminal.port.name
    )


def _span(kind: PortType) -> tuple[int, int, int]:
    if isinstance(kind, Date):
        return _span(kind.days)
    if isinstance(kind, Number):
        return kind.low, kind.high, kind.places
    return 0, len(kind.labels) - 1 if isinstance(kind, Category) else (1 << kind.width) - 1, 0


def _inferred(name: str, contents: Cells) -> PortType:
    values = list(contents.array.flat)
    if not values:
        raise AuthoringError(f"the output {name} is empty")
    element = contents.declared or contents.kind or _number_holding(name, values)
    if element == DATE:
        span = _number_holding(name, values)
        if span.low < DATE.days.low or span.high > DATE.days.high:
            raise AuthoringError(f"the output {name} can leave the years 1 to 9999; use clip")
        element = Date(f"{dates.date_of(span.low)}", f"{dates.date_of(span.high)}")
    hidable = element.maybe or any(value.shown != TRUE for value in values)
    shape = contents.array.shape
    return replace(element, shape=shape, keys=contents.keys, hidable=hidable, maybe=False)


def _number_holding(name: str, values: list[Exact]) -> Number:
    unit = math.lcm(*(value.bottom.low for value in values))
    places = next((n for n in range(MOST_PLACES + 1) if 10**n % unit == 0), None)
    if places is None or not all(value.bottom.is_constant for value in values):
        raise AuthoringError(
            f"the output {name} is a fraction that no decimal holds exactly; "
            "say how to round it: round(x, places) or x // 1"
        )
    low = min(value.top.low * 10**places // value.bottom.low for value in values)
    high = max(value.top.high * 10**places // value.bottom.low for value in values)
    return Number(low, high, places)


def _wires(contents: Cells, kind: PortType) -> list[int]:
    scale, wires = exact.constant(10 ** _span(kind)[2]), []
    for value in contents.array.flat:
        element = _in_value_order(exact.multiply(value, scale).top.resized(kind.width), kind)
        if kind.has_flag:
            # The flag alone would leave the value there for a recipient to read.
            element = builder().bitwise("and", [*element, TRUE], [value.shown] * (kind.width + 1))
        wires += element
    return wires


def _in_value_order(wires: list[int], kind: PortType) -> list[int]:
    """A string's first byte is lowest on its port and highest in its value."""
    if not isinstance(kind, ByteString):
        return wires
    return [wire for end in range(len(wires), 0, -8) for wire in wires[end - 8 : end]]
