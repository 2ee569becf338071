"""Runs Yosys on a source, with the first reader that takes it."""

import contextlib
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hushgate._native import Logic
from hushgate.authoring import running
from hushgate.authoring.confinement.trust import NeedsTrust, is_trusted
from hushgate.authoring.verilog import confining, gates, scripts
from hushgate.errors import HushgateError

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_LACKS_SLANG = "No such command: read_slang"
_LACKS_MODULE = re.compile(r"(?:Module `\\|unknown module ')(\w+)'")
# Verilog allows these, and the circuit then computes something that nobody meant.
_SLIPS = {
    "implicitly declared|error: implicit net": "declare the wire, or it has one bit",
    "out of bounds|error: cannot select": "select only bits that are declared",
    "Literal has a width": "widen the number, or it loses its top bits",
}

_log = logging.getLogger("hushgate")


class _Refused(HushgateError):
    """By one reader; another may still take the source."""


class _MacrosInSlang(Exception):
    """Slang lets a macro's argument name a directive, so no check of the text would hold."""


def synthesise(path: Path, module: str | None = None) -> Logic:
    """The gates of the top module, whose ports keep their names and signs."""
    try:
        try:
            with tempfile.TemporaryDirectory() as folder:
                copy = confining.Copy(path, Path(folder))
                return _first_that_works(_Yosys(path, copy), copy.text, module)
        except NeedsTrust:
            # Only then, so that trust cannot change the hash of a design that needs none.
            if not is_trusted():
                raise
            return _first_that_works(_Yosys(path, None), confining.text_of(path), module)
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None


def _first_that_works(yosys: "_Yosys", design: bytes, module: str | None) -> Logic:
    errors = list[_Refused]()
    for reader in scripts.READERS:
        try:
            return _attempt(yosys, reader, design, module)
        except _MacrosInSlang:
            stuck = max(errors, key=_progress)
            raise NeedsTrust(f"{stuck}\nTrying slang's reader on a design with macros") from None
        except _Refused as error:
            # Another reader can help only if this one did not understand a line.
            if not errors and not re.search(r":\d+: ERROR", f"{error}"):
                raise
            errors.append(error)
    if _LACKS_SLANG not in f"{errors[-1]}":
        raise max(errors[:-1], key=_progress)
    raise HushgateError(
        f"{max(errors[:-1], key=_progress)}\nIf that is valid SystemVerilog, install a Yosys that "
        "has read_slang, such as 0.69"
    )


def _attempt(yosys: "_Yosys", reader: str, source: bytes, module: str | None) -> Logic:
    # Always by name, so that naming the only module gives the same gates as leaving it out.
    module = module or _only_top(yosys, reader, source)
    if not _IDENTIFIER.fullmatch(module):
        raise HushgateError(f"{module!r} is not the name of a module")
    printed, warnings = yosys.run(scripts.synthesis(module, reader), source)
    before, after = _designs(printed)[-2:]
    if reader == scripts.SLANG:
        _mark_signed_ports(yosys, source, before, after)
    try:
        # ABC shrinks control logic but can inflate arithmetic.
        logic = min(map(gates.logic, (before, after)), key=lambda it: it.compile().gates)
    except HushgateError as error:
        raise _Refused(error) from None
    if warnings:
        _log.warning("Yosys warns:\n%s", warnings)
    for file in _neighbours(before):
        _log.warning("%s takes a module from %s, so read that too.", yosys.path, file)
    return logic


def _mark_signed_ports(yosys: "_Yosys", source: bytes, *designs: dict[str, Any]) -> None:
    for name, module in designs[0].items():
        if "top" in module["attributes"] and (ports := list(module["ports"])):
            script, probe = scripts.sign_probe(name, ports)
            probed = _designs(yosys.run(script, source + probe.encode())[0])[-1]
            signs = probed["hushgate_probe"]["ports"]["signs"]["bits"]
            if not set(signs) <= {"0", "1"}:
                raise HushgateError("Yosys does not tell which of the ports are signed")
            for design in designs:
                for port, sign in zip(ports, signs, strict=True):
                    design[name]["ports"][port]["signed"] = sign == "1"


def _progress(error: HushgateError) -> float:
    """How far a reading got. The language that got furthest is the one that was meant."""
    stuck = re.search(r":(\d+): ERROR: (?:syntax error|.*SystemVerilog)", f"{error}")
    return int(stuck[1]) if stuck else float("inf")


class _Yosys:
    """All runs on one source share its deadline. Without a `copy`, they read any file."""

    def __init__(self, path: Path, copy: confining.Copy | None) -> None:
        if sys.platform == "win32":
            raise HushgateError("Verilog is compiled on Linux or macOS; on Windows, use WSL")
        program = shutil.which("yosys")
        if not program:
            raise HushgateError("Verilog needs Yosys; install it, as with `apt install yosys`")
        self.path, self._copy, self._program = path, copy, program
        self._end = time.monotonic() + running.allowed_seconds()

    def run(self, script: str, source: bytes) -> tuple[str, str]:
        """What it printed, and its warnings."""
        while True:
            if scripts.SLANG in script and self._copy and self._copy.has_macros:
                raise _MacrosInSlang
            try:
                return self._run_once(script, source)
            except _Refused as error:
                lacking = _LACKS_MODULE.search(f"{error}")
                if not (lacking and self._copy and self._copy.add_module(lacking[1])):
                    raise

    def _run_once(self, script: str, source: bytes) -> tuple[str, str]:
        with tempfile.TemporaryDirectory() as scratch, Path(scratch, "in").open("w+b") as text:
            Path(scratch, "script.ys").write_text(confining.PREAMBLE * bool(self._copy) + script)
            text.write(source)
            text.seek(0)
            with subprocess.Popen(
                [self._program, "-q", "-l", f"{scratch}/log", "-s", f"{scratch}/script.ys"],
                stdin=text,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._copy.folder if self._copy else self.path.parent,
                env=os.environ | {"TMPDIR": scratch},
                process_group=0,
                encoding="utf-8",
                errors="replace",
            ) as process:
                try:
                    printed, report = process.communicate(timeout=self._end - time.monotonic())
                except subprocess.TimeoutExpired:
                    raise HushgateError(running.overdue()) from None
                finally:
                    if process.returncode is None:
                        # The whole group, since ABC is a process of its own.
                        with contextlib.suppress(ProcessLookupError):
                            os.killpg(process.pid, signal.SIGKILL)
            if process.returncode and scripts.SLANG in script:
                # Slang gives its reasons only there.
                log = Path(scratch, "log").read_text(errors="replace")
                report += "".join(re.findall(r".*: error: .*\n", log))
        report = report.replace("/dev/stdin", self.path.name).strip()
        for slip, remedy in _SLIPS.items():
            if found := re.search(f"^.*({slip}).*", report, re.MULTILINE):
                raise HushgateError(f"{found[0].replace('Warning: ', '').rstrip('.')}; {remedy}")
        if process.returncode:
            hint = "\nSave that module beside it as NAME.v, or `include the file that has it."
            raise _Refused(f"Yosys refused it:\n{report}" + hint * ("not part of" in report))
        return printed, report


def _designs(printed: str) -> list[dict[str, Any]]:
    """The modules of each design. Anything between them was printed by the source."""
    starts = re.finditer(r'^\{\n  "creator"', printed, re.MULTILINE)
    decoder = json.JSONDecoder()
    return [decoder.raw_decode(printed, start.start())[0]["modules"] for start in starts]


def _neighbours(modules: dict[str, Any]) -> list[str]:
    """The files in which `hierarchy` found modules."""
    places = " ".join(
        net["attributes"].get("src", "")
        for module in modules.values()
        for net in (*module["netnames"].values(), *module["cells"].values())
    )
    return sorted(set(re.findall(r"(?<![^ |])\./([^ |:]+):", places)))


def _only_top(yosys: _Yosys, reader: str, source: bytes) -> str:
    modules = _designs(yosys.run(scripts.listing(reader), source)[0])[-1]
    cells = ((name, it["type"]) for name, own in modules.items() for it in own["cells"].values())
    used = {inner for outer, inner in cells if inner != outer}
    tops = [name for name in modules if name not in used]
    if len(tops) > 1:
        raise _Refused(f"choose a module: {', '.join(f'{yosys.path.name}:{it}' for it in tops)}")
    if not tops:
        raise _Refused("it has no module with any logic")
    return tops[0]
