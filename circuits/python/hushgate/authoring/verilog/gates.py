"""From the cells that Yosys prints to our gates."""

import re
from graphlib import TopologicalSorter
from typing import Any, Literal

from hushgate._native import Builder, Logic
from hushgate.errors import HushgateError
from hushgate.ports.types import integer_type

# Cells that compute nothing.
_NOTES = ("$scopeinfo", "$print", "$check", "$assert", "$assume", "$cover")

# The operation, and whether its second operand and its result are inverted.
_GATES: dict[str, tuple[Literal["and", "or", "xor"], bool, bool]] = {
    "$_AND_": ("and", False, False),
    "$_NAND_": ("and", False, True),
    "$_ANDNOT_": ("and", True, False),
    "$_OR_": ("or", False, False),
    "$_NOR_": ("or", False, True),
    "$_ORNOT_": ("or", True, False),
    "$_XOR_": ("xor", False, False),
    "$_XNOR_": ("xor", False, True),
}


def logic(modules: dict[str, Any]) -> Logic:
    top = next((module for module in modules.values() if "top" in module["attributes"]), None)
    if top is None or "blackbox" in top["attributes"]:
        raise HushgateError("it has no module with any logic")
    builder, wires = Builder(), dict[int | str, int]({"0": 0, "1": 1})
    ports: dict[str, list[tuple[str, Any]]] = {"input": [], "output": []}
    for name, port in top["ports"].items():
        if port["direction"] not in ports:
            raise HushgateError(f"the port {name} is inout; a port is an input or an output")
        ports[port["direction"]].append((name, port))
        if port["direction"] == "input":
            wires.update(zip(port["bits"], builder.inputs(len(port["bits"])), strict=True))
    if not ports["output"]:
        raise HushgateError("the module has no outputs")

    drivers = {
        _pins(cell)["Y"]: cell for cell in top["cells"].values() if cell["type"] not in _NOTES
    }
    needs = {y: [b for pin, b in _pins(cell).items() if pin != "Y"] for y, cell in drivers.items()}
    for bit in TopologicalSorter(needs).static_order():
        if bit in drivers:
            operands = {pin: wires[b] for pin, b in _pins(drivers[bit]).items() if pin != "Y"}
            wires[bit] = _gate(builder, drivers[bit]["type"], operands)

    inputs, outputs = (
        [(name, _kind(port), [wires[bit] for bit in port["bits"]]) for name, port in side]
        for side in ports.values()
    )
    whole = builder.cut(inputs, outputs)
    assert whole is not None, "every input is listed"
    return whole


def _pins(cell: dict[str, Any]) -> dict[str, int | str]:
    kind = cell["type"]
    if kind not in (*_GATES, "$_NOT_", "$_MUX_"):
        line = re.search(r"/dev/stdin:(\d+)", cell["attributes"].get("src", ""))
        cause = f"the cell {kind} is not a logic gate"
        if "LATCH" in kind:
            cause = "this makes a latch; assign every variable on every path"
        elif "FF" in kind:
            cause = "this makes a flip-flop; a circuit is combinational, so unroll it"
        raise HushgateError(f"line {line[1]}: {cause}" if line else cause)
    return {pin: bits[0] for pin, bits in cell["connections"].items()}


def _gate(builder: Builder, kind: str, pins: dict[str, int]) -> int:
    if kind == "$_NOT_":
        return pins["A"] ^ 1
    if kind == "$_MUX_":
        return builder.select(pins["S"], [pins["B"]], [pins["A"]])[0]
    operation, invert_b, invert_result = _GATES[kind]
    return builder.bitwise(operation, [pins["A"]], [pins["B"] ^ invert_b])[0] ^ invert_result


def _kind(port: dict[str, Any]) -> str:
    return integer_type(len(port["bits"]), signed=True).to_text() if port.get("signed") else ""
