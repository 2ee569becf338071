"""What this machine lacks for each role and runtime, and how to get it. Nothing is sent."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from hushgate import installation
from hushgate.runtimes import command, gramine, sgx_lkl

_AESM_SOCKET = Path("/var/run/aesmd/aesm.socket")


def _programs(remedy: str, *names: str) -> Iterator[str]:
    if missing := [name for name in names if not command.find(name)]:
        yield f"{', '.join(missing)}: {remedy}"


def _party() -> Iterator[str]:
    if not installation.EVALUATOR.is_file():
        yield "the evaluator, whose measurement is what you trust: run `make`, or install a wheel"


def _provider() -> Iterator[str]:
    yield from _party()
    yield from _programs("apt install e2fsprogs", "mke2fs")
    yield from _programs("apt install cryptsetup-bin", "cryptsetup", "veritysetup")


def _software() -> Iterator[str]:
    try:
        # With no arguments, a loader that works says how to call it.
        said = subprocess.run([installation.MUSL, installation.LOADER], capture_output=True).stderr
    except OSError as error:
        said = str(error).encode()
    if b"usage:" not in said:
        cause = said.decode(errors="replace").strip()
        yield f"a loader that starts ({cause}): install again, on x86-64 Linux"


def _sgx_lkl() -> Iterator[str]:
    if not sgx_lkl.launcher():
        yield f"sgx-lkl-run: {sgx_lkl.REMEDY}"
    yield from _programs("apt install e2fsprogs", "mke2fs")
    if not sgx_lkl.has_tap():
        yield f"the TAP device {sgx_lkl.tap_name()}: see `hushgate run --runtime sgx-lkl --print`"


def _gramine() -> Iterator[str]:
    yield from _programs(gramine.REMEDY, "gramine-sgx", "gramine-manifest", "gramine-sgx-sign")
    if not gramine.SGX_DEVICE.exists():
        yield f"{gramine.SGX_DEVICE}: use an Intel machine with SGX on, and Linux 5.11 or later"
    elif not os.access(gramine.SGX_DEVICE, os.R_OK | os.W_OK):
        yield f"access to {gramine.SGX_DEVICE}: join the group that owns it"
    if not _AESM_SOCKET.exists():
        yield "the quoting service: install Intel's sgx-aesm-service with its DCAP plug-ins"


_CHECKS: dict[str, tuple[str, Callable[[], Iterator[str]]]] = {
    "party": ("attest and submit", _party),
    "provider": ("build and provision", _provider),
    "software": ("host a rehearsal", _software),
    "sgx-lkl": ("host a rehearsal under SGX-LKL", _sgx_lkl),
    "gramine": ("host an enclave", _gramine),
    "measure": (
        "work out an enclave's measurement",
        lambda: _programs(f"{gramine.REMEDY}, or pass --measurement", "gramine-sgx-sign"),
    ),
    "verilog": ("compile Verilog", lambda: _programs("apt install yosys", "yosys")),
    "audit": ("run `hushgate audit`", lambda: _programs("apt install strace", "strace")),
    "wireguard": (
        "use a system tunnel",
        lambda: _programs("apt install wireguard-tools", "wg", "wg-quick"),
    ),
}
PURPOSES = {name: purpose for name, (purpose, _) in _CHECKS.items()}


def lacks(role: str) -> list[str]:
    """Each line is a missing thing, a colon, and the remedy."""
    return list(_CHECKS[role][1]())
