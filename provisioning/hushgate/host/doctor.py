"""What this machine lacks for each role and runtime, and how to get it."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.collateral import Source
from hushgate.attestation.sizes import KEEPER, SIZES
from hushgate.host.host_checks import Machine
from hushgate.host.runtimes import command, gramine, sgx_lkl
from hushgate.host.runtimes.launch import Launch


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


def _gramine(host: Path | None = None, pccs: Source | None = None) -> Iterator[str]:
    launch = host and Launch.read(host)
    size = gramine.enclave_size(launch) + KEEPER * bool(launch.store_bytes) if launch else SIZES[0]
    return Machine().lacks(size, pccs)


def _measure() -> Iterator[str]:
    if not (measuring.can_measure() or os.environ.get("HUSHGATE_GRAMINE_PACKAGE")):
        yield "the host's Gramine package: name its .deb file in HUSHGATE_GRAMINE_PACKAGE"


_CHECKS: dict[str, tuple[str, Callable[[], Iterator[str]]]] = {
    "party": ("attest and submit", _party),
    "provider": ("build and provision", _provider),
    "software": ("host a rehearsal", _software),
    "sgx-lkl": ("host a rehearsal under SGX-LKL", _sgx_lkl),
    "gramine": ("host an enclave", _gramine),
    "measure": ("work out an enclave's measurement", _measure),
    "verilog": ("compile Verilog", lambda: _programs("apt install yosys", "yosys")),
    "audit": ("run `hushgate audit`", lambda: _programs("apt install strace", "strace")),
    "wireguard": (
        "use a system tunnel",
        lambda: _programs("apt install wireguard-tools", "wg", "wg-quick"),
    ),
}
_FOR_SERVERS = ("provider", "software", "sgx-lkl", "gramine", "audit")
PURPOSES = {name: purpose for name, (purpose, _) in _CHECKS.items()}


def lacks(role: str, host: Path | None = None, pccs: Source | None = None) -> list[str]:
    """Each line is a missing thing, a colon, and the remedy. `host` and `pccs` are for Gramine."""
    if role in _FOR_SERVERS and not installation.is_server():
        return ["Linux on x86-64: use such a machine for this"]
    return list(_gramine(host, pccs) if role == "gramine" else _CHECKS[role][1]())
