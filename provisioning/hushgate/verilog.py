"""Combinational Verilog, synthesised by Yosys."""

import codecs
import json
import logging
import re
import shutil
import subprocess
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from hushgate._native import Builder, Logic
from hushgate.errors import HushgateError
from hushgate.ports.kinds import integer_kind

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")

# The source arrives on standard input, so its path is never part of a command or of a cell's name.
# Carries ripple, as that takes the fewest gates. The design is printed before and after ABC.
_SCRIPT = """
read_verilog <<END
(* techmap_celltype = "$lcu" *)
module _10_ripple #(parameter WIDTH = 1) (input [WIDTH-1:0] P, G, input CI, output [WIDTH-1:0] CO);
  assign CO = G | (P & {{CO, CI}});
endmodule
END
design -stash ripple
read_verilog -sv /dev/stdin
design -save read
hierarchy -check {top}
proc; flatten; tribuf; opt_clean; check -assert
opt -nosdff -nodffe; wreduce; alumacc; opt; memory
techmap -map +/techmap.v -map %ripple
setundef -zero; opt -fast; check -assert
write_json
abc -g AND,NAND,OR,NOR,XOR,XNOR,ANDNOT,ORNOT; opt_clean
write_json
design -load read
proc
write_json
"""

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

_log = logging.getLogger("hushgate")


def synthesise(path: Path, module: str | None = None) -> Logic:
    """The gates of the top module, whose ports keep their names and signs."""
    try:
        if module is not None and not _IDENTIFIER.fullmatch(module):
            raise HushgateError(f"{module!r} is not the name of a module")
        before, after, written = _designs(_run_yosys(path, module))
        if module is None:
            _require_one_top(written, path)
        # ABC shrinks control logic but can inflate arithmetic.
        return min(_logic(before), _logic(after), key=lambda logic: logic.compile().gates)
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None


def _run_yosys(path: Path, module: str | None) -> str:
    yosys = shutil.which("yosys")
    if not yosys:
        raise HushgateError("Verilog needs Yosys; install it, as with `apt install yosys`")
    with tempfile.NamedTemporaryFile("w", suffix=".ys") as script, tempfile.TemporaryFile() as text:
        script.write(_SCRIPT.format(top=f"-top {module}" if module else "-auto-top"))
        script.flush()
        text.write(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        text.seek(0)
        run = subprocess.run(
            [yosys, "-q", "-s", script.name],
            stdin=text,
            cwd=path.parent,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    report = run.stderr.replace("/dev/stdin", path.name).strip()
    if run.returncode:
        raise HushgateError(f"Yosys refused it:\n{report}")
    if report:
        _log.warning("Yosys warns:\n%s", report)
    return run.stdout


def _designs(printed: str) -> list[dict[str, Any]]:
    """The modules of each design. Anything between them was printed by the source."""
    starts = re.finditer(r'^\{\n  "creator"', printed, re.MULTILINE)
    decoder = json.JSONDecoder()
    return [decoder.raw_decode(printed, start.start())[0]["modules"] for start in starts][-3:]


def _require_one_top(modules: dict[str, Any], path: Path) -> None:
    used = {cell["type"] for module in modules.values() for cell in module["cells"].values()}
    tops = [name for name in modules if name not in used]
    if len(tops) > 1:
        raise HushgateError(f"choose a module: {', '.join(f'{path.name}:{top}' for top in tops)}")


def _logic(modules: dict[str, Any]) -> Logic:
    top = next((module for module in modules.values() if "top" in module["attributes"]), None)
    if top is None:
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
    logic = builder.cut(inputs, outputs)
    assert logic is not None, "every input is listed"
    return logic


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
    return integer_kind(len(port["bits"]), signed=True).to_text() if port.get("signed") else ""
