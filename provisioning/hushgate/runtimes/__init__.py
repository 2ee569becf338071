"""The ways to start an evaluator from its image, and what it measures as under each."""

import hashlib
from pathlib import Path

from hushgate import installation
from hushgate.addresses import resolve
from hushgate.errors import HushgateError
from hushgate.layout import Layout
from hushgate.manifest import Manifest
from hushgate.runtimes import gramine, sgx_lkl, software
from hushgate.runtimes.command import Command
from hushgate.runtimes.launch import Launch

NAMES = ("software", "sgx-lkl", "gramine")


def write_launch_files(layout: Layout, manifest: Manifest) -> None:
    Launch.write(layout, manifest)
    sgx_lkl.write_launch_files(layout, manifest)


def prepare(
    host: Path, listen: str, store: Path, runtime: str = "software", *, direct: bool = False
) -> Command:
    """Makes the store if there is none, locks it, and returns what starts the evaluator.

    `direct` runs Gramine without SGX.
    """
    launch, address = Launch.read(host), resolve(listen)
    if direct and runtime != "gramine":
        raise HushgateError("--direct is for --runtime gramine")
    match _known(runtime):
        case "software":
            return software.prepare(launch, address, store)
        case "sgx-lkl":
            return sgx_lkl.prepare(launch, address, store)
        case _:
            return gramine.prepare(launch, address, store, direct=direct)


def measurement(runtime: str, *, with_fhe: bool = False) -> str:
    """What this installation's evaluator measures as. Only Gramine's comes from hardware."""
    program = installation.evaluator(with_fhe=with_fhe)
    return gramine.measurement(program) if _known(runtime) == "gramine" else _hash(program)


def trusted_measurements(
    *, on_hardware: bool, with_loader: bool, with_fhe: bool = False
) -> list[str]:
    """What a quote may show, to be this installation's. The loader never shows a manifest."""
    program = installation.evaluator(with_fhe=with_fhe)
    if on_hardware:
        return [gramine.measurement(program)] if gramine.can_measure() else []
    return [_hash(program), *[_hash(installation.LOADER)] * with_loader]


def _known(runtime: str) -> str:
    if runtime not in NAMES:
        raise HushgateError(f"there is no runtime {runtime}; choose from {', '.join(NAMES)}")
    return runtime


def _hash(program: Path) -> str:
    return hashlib.sha256(program.read_bytes()).hexdigest()
