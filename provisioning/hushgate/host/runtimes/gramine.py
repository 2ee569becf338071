"""Gramine, which measures the evaluator directly and gives it DCAP quotes on SGX hardware."""

import functools
import json
import os
import tempfile
from ipaddress import ip_address
from pathlib import Path

from hushgate import installation
from hushgate.attestation import gramine_files, measuring, sizes
from hushgate.attestation.gramine_files import LIBOS, LIBRARIES, REMEDY
from hushgate.errors import HushgateError
from hushgate.host.runtimes import command, software, store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Launch, evaluator_arguments

SGX_DEVICE = Path("/dev/sgx_enclave")


def prepare(
    launch: Launch, address: str, store: Path, *, direct: bool, size: int | None = None
) -> Command:
    """Lays out the folder STORE.gramine, in which the manifest finds everything by a fixed name."""
    size, workers = enclave_size(launch, size), _workers(direct=direct)
    refuse_ambiguous(address)
    launcher = "gramine-direct" if direct else "gramine-sgx"
    paths = gramine_files.installed(launcher)
    program = installation.for_gramine(installation.evaluator(launch.program))
    store_file.claim_plain(store, launch.store_bytes)
    folder = store.absolute().with_name(f"{store.name}.gramine")
    folder.mkdir(exist_ok=True)
    if not launch.store_bytes:
        # The measured manifest is the same for all, and Gramine mounts only files that exist.
        store = folder / "no-store"
        store_file.claim_empty(store)
    linked = {"evaluator": program, "disk.img": launch.image, "store.img": store}
    for name, target in (linked | {name: paths[name] for name in (LIBOS, *LIBRARIES)}).items():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target.absolute())
    files = gramine_files.read(paths)
    manifest = measuring.render(files, program.read_bytes(), size)
    (folder / "evaluator.manifest").write_bytes(manifest)
    if direct:
        notice = "SIMULATION: gramine-direct protects nothing from the host."
    else:
        signed = _sign(folder)
        if signed != measuring.measure(files, manifest, size):
            raise HushgateError(
                "this Gramine builds another enclave than parties work out, so they would all "
                f"refuse it; {REMEDY}"
            )
        notice = f"The enclave has {size // sizes.GIB} GiB, and its measurement is {signed}."
    lacks_sgx = (
        f"this machine offers no SGX: there is no {SGX_DEVICE}; "
        "for a rehearsal that protects nothing, add `direct=True`"
    )
    arguments = evaluator_arguments(launch.provider, address, "/host/disk.img", "/host/store.img")
    return Command(
        [str(command.find(launcher)), "evaluator", *arguments],
        {"HUSHGATE_WORKERS": workers, **launch.memory_setting(size)},
        f"Listening on {address}, for the provider. {notice}{software.without_cover(workers)}",
        obstacle=None if direct or SGX_DEVICE.exists() else lacks_sgx,
        folder=folder,
    )


def enclave_size(launch: Launch, chosen: int | None = None) -> int:
    size = chosen or sizes.enclave_for(launch.memory_bytes)
    if size is None:
        raise HushgateError(
            f"this deployment's limits need up to {launch.memory_bytes / sizes.GIB:,.1f} GiB, "
            f"and the largest enclave has {sizes.SIZES[-1] // sizes.GIB}; the provider must "
            "set limits.memory, or lower what `hushgate build` shows to take most"
        )
    if size not in sizes.SIZES:
        raise HushgateError(f"an enclave has {sizes.SIZES_IN_WORDS}")
    if size < launch.least_bytes:
        raise HushgateError(
            f"this deployment needs {launch.least_bytes / sizes.GIB:,.1f} GiB before its first "
            "job; choose a larger enclave"
        )
    return size


def refuse_ambiguous(address: str) -> None:
    """Gramine cannot answer from the address that was dialled, as other runtimes do.

    An answer from an interface's first address does not get through the NAT of a party that has
    dialled its second. A container without `ip` has only one.
    """
    host, _, port = address.rpartition(":")
    own = ip_address(host.strip("[]"))
    if not (own.is_unspecified and command.find("ip")):
        return
    listing = ["-json", f"-{own.version}", "address", "show", "scope", "global"]
    for interface in json.loads(command.output("ip", *listing, remedy="install iproute2")):
        found = [it["local"] for it in interface.get("addr_info", []) if it]
        if len(found) > 1:
            raise HushgateError(
                f"{interface['ifname']} has the addresses {', '.join(found)}, and Gramine would "
                f"answer from one whichever was dialled; in place of {host}, listen on port {port} "
                "of the one that the parties dial"
            )


def _workers(*, direct: bool) -> str:
    count = software.workers()
    if count == "0" and not (direct or "HUSHGATE_WORKERS" in os.environ):
        raise HushgateError(
            "with one core there is no worker for cover work, so the gaps between packets would "
            "show when jobs run; give the evaluator a second core, or accept that with "
            "HUSHGATE_WORKERS=0"
        )
    if not (count.isdecimal() and int(count) <= sizes.MOST_WORKERS):
        raise HushgateError(
            f"HUSHGATE_WORKERS is {count}, and the enclave has threads for 0 to "
            f"{sizes.MOST_WORKERS} workers"
        )
    return count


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
