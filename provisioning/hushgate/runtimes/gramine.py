"""Gramine, which measures the evaluator directly and gives it DCAP quotes on SGX hardware."""

import functools
import json
import tempfile
from pathlib import Path

from hushgate import installation
from hushgate.errors import HushgateError
from hushgate.runtimes import command, software, store_file
from hushgate.runtimes.command import Command
from hushgate.runtimes.launch import Launch, evaluator_arguments

SGX_DEVICE = Path("/dev/sgx_enclave")
REMEDY = "install Gramine, as https://gramine.readthedocs.io describes"
TEMPLATE = installation.TEMPLATES / "evaluator.manifest.template"

# The template's sgx.max_threads also covers Gramine's own three, one that ticks and one that syncs.
_MOST_WORKERS = 16


def prepare(launch: Launch, address: str, store: Path, *, direct: bool) -> Command:
    """Lays out the folder STORE.gramine, in which the manifest finds everything by a fixed name."""
    name = "gramine-direct" if direct else "gramine-sgx"
    if not (launcher := command.find(name)):
        raise HushgateError(f"{name} is not installed; {REMEDY}")
    store_file.claim_plain(store, launch.store_bytes)
    folder = store.absolute().with_name(f"{store.name}.gramine")
    folder.mkdir(exist_ok=True)
    _link(folder / "disk.img", launch.image)
    _link(folder / "store.img", store)
    _write_manifest(folder, installation.evaluator(with_fhe=launch.has_fhe))
    notice = (
        "SIMULATION: gramine-direct protects nothing from the host."
        if direct
        else f"The enclave's measurement is {_sign(folder)}."
    )
    lacks_sgx = (
        f"this machine offers no SGX: there is no {SGX_DEVICE}; "
        "for a rehearsal that protects nothing, add --direct"
    )
    arguments = evaluator_arguments(launch.provider, address, "/host/disk.img", "/host/store.img")
    return Command(
        [launcher, "evaluator", *arguments],
        {"HUSHGATE_WORKERS": software.workers(_MOST_WORKERS)},
        f"Listening on {address}, for the provider. {notice}",
        obstacle=None if direct or SGX_DEVICE.exists() else lacks_sgx,
        folder=folder,
    )


def can_measure() -> bool:
    return command.find("gramine-sgx-sign") is not None


@functools.cache
def measurement(program: Path = installation.EVALUATOR) -> str:
    """MRENCLAVE, for this evaluator under the installed Gramine. It needs no SGX."""
    with tempfile.TemporaryDirectory() as folder:
        _write_manifest(Path(folder), program)
        return _sign(Path(folder))


def _write_manifest(folder: Path, program: Path) -> None:
    _link(folder / "evaluator", program)
    command.output("gramine-manifest", TEMPLATE, "evaluator.manifest", remedy=REMEDY, folder=folder)


def _sign(folder: Path) -> str:
    """SGX wants a signer, but nothing here trusts one, so the key is used once."""
    run = functools.partial(command.output, remedy=REMEDY, folder=folder)
    with tempfile.TemporaryDirectory() as private:
        key = Path(private, "signer.pem")
        run("gramine-sgx-gen-private-key", key)
        files = ["--manifest", "evaluator.manifest", "--output", "evaluator.manifest.sgx"]
        run("gramine-sgx-sign", "--key", key, *files)
    signed = run("gramine-sgx-sigstruct-view", "--output-format=json", "evaluator.sig")
    return str(json.loads(signed)["mr_enclave"])


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target.absolute())
