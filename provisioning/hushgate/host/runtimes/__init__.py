"""The ways to start an evaluator from its image."""

from pathlib import Path

from hushgate import installation
from hushgate.attestation.sizes import GIB
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.host.runtimes import gramine, sgx_lkl, software
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Launch
from hushgate.link.addresses import resolve
from hushgate.manifest import Manifest

NAMES = ("software", "sgx-lkl", "gramine")


def write_launch_files(layout: Layout, manifest: Manifest, memory: Memory) -> None:
    Launch.write(layout, manifest, memory)
    sgx_lkl.write_launch_files(layout, manifest)


def prepare(
    host: Path,
    listen: str,
    store: Path,
    runtime: str = "software",
    *,
    direct: bool = False,
    enclave_gib: int | None = None,
    accept_power_cut_loss: bool = False,
) -> Command:
    """Makes the store if there is none, locks it, and returns what starts the evaluator.

    `direct` runs Gramine without SGX, and `enclave_gib` replaces the size that the build chose.
    `accept_power_cut_loss` runs SGX-LKL without making its writes reach the disk.
    """
    installation.require_server("running an evaluator")
    launch, address = Launch.read(host), resolve(listen)
    for is_given, option, owner in (
        (direct, "`direct=True`", "gramine"),
        (enclave_gib, "`enclave_gib=`", "gramine"),
        (accept_power_cut_loss, "`accept_power_cut_loss=True`", "sgx-lkl"),
    ):
        if is_given and runtime != owner:
            raise HushgateError(f"{option} is for the runtime {owner}")
    match runtime:
        case "software":
            return software.prepare(launch, address, store)
        case "sgx-lkl":
            return sgx_lkl.prepare(launch, address, store, durable=not accept_power_cut_loss)
        case "gramine":
            size = enclave_gib and enclave_gib * GIB
            return gramine.prepare(launch, address, store, direct=direct, size=size)
    raise HushgateError(f"there is no runtime {runtime}; choose from {', '.join(NAMES)}")
