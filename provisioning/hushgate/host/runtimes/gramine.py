"""Gramine, which measures a program directly and gives it DCAP quotes on SGX hardware."""

import functools
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path

from hushgate import installation
from hushgate.attestation import gramine_files, measuring, sizes
from hushgate.attestation.gramine_files import LIBOS, LIBRARIES, REMEDY, Files
from hushgate.deployment.layout import EARLIER_IMAGES
from hushgate.errors import HushgateError
from hushgate.host.runtimes import command, software, store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch, evaluator_arguments

SGX_DEVICE = Path("/dev/sgx_enclave")
COLLATERAL = "collateral.json"

_WITH_COLLATERAL = ("--collateral", f"/host/{COLLATERAL}")
_SIMULATION = "SIMULATION: gramine-direct protects nothing from the host."

_signatures: dict[Path, str] = {}
"""By folder, the measurement that this process has last signed there."""


def folder_for(store: Path) -> Path:
    return store.absolute().with_name(f"{store.name}.gramine")


@contextmanager
def evaluator(
    launch: Launch,
    address: str,
    store: Path,
    keepers: Keepers,
    *,
    direct: bool,
    size: int | None = None,
) -> Iterator[Command]:
    """Lays out the folder STORE.gramine, in which the manifest finds everything by a fixed name."""
    size, workers = enclave_size(launch, size), _workers(direct=direct)
    refuse_ambiguous(address)
    files, folder = _files(direct=direct), folder_for(store)
    program = installation.for_gramine(installation.evaluator(launch.program))
    pinned = (
        measuring.simulated_keeper(for_gramine=True)
        if direct
        else measuring.keeper_measurement(files)
    )
    with ExitStack() as stack:
        lock = stack.enter_context(store_file.plain(store, launch))
        folder.mkdir(exist_ok=True)
        if lock is None:
            store = folder / "no-store"
            lock = stack.enter_context(store_file.locked(store))
        linked = {"program": program, "disk.img": launch.image, "store.img": store}
        if (earlier := launch.image.parent / EARLIER_IMAGES).is_dir():
            linked[EARLIER_IMAGES] = earlier
        manifest = measuring.render(files, program.read_bytes(), size, pinned)
        notice = _lay_out(folder, linked, manifest, size, direct=direct)
        arguments = evaluator_arguments(
            launch.provider, address, "/host/disk.img", "/host/store.img"
        )
        yield Command(
            [*_launching(direct=direct), *arguments, *keepers.arguments(), *_WITH_COLLATERAL],
            {"HUSHGATE_WORKERS": workers, **launch.memory_setting(size)},
            f"Listening on {address}. {notice}{software.without_cover(workers)}",
            obstacle=_obstacle(direct=direct),
            folder=folder,
            lock=lock,
        )


def keeper(address: str, others: Keepers, folder: Path, *, direct: bool) -> Command:
    """An enclave of its own, whose measurement is part of the evaluator's."""
    refuse_ambiguous(address)
    manifest = measuring.render_keeper(_files(direct=direct))
    folder.mkdir(exist_ok=True)
    linked = {"program": installation.for_gramine(installation.KEEPER)}
    notice = _lay_out(folder, linked, manifest, sizes.KEEPER, direct=direct)
    return Command(
        [*_launching(direct=direct), "--listen", address, *others.arguments(), *_WITH_COLLATERAL],
        {},
        f"A keeper listens on {address}. {notice}",
        obstacle=_obstacle(direct=direct),
        folder=folder,
    )


def _launcher(*, direct: bool) -> str:
    return "gramine-direct" if direct else "gramine-sgx"


def _launching(*, direct: bool) -> list[str]:
    return [str(command.find(_launcher(direct=direct))), "program"]


def _files(*, direct: bool) -> Files:
    return gramine_files.read(gramine_files.installed(_launcher(direct=direct)))


def _obstacle(*, direct: bool) -> str | None:
    if direct or SGX_DEVICE.exists():
        return None
    return (
        f"this machine offers no SGX: there is no {SGX_DEVICE}; "
        "for a rehearsal that protects nothing, add `direct=True`"
    )


def _lay_out(
    folder: Path, linked: Mapping[str, Path], manifest: bytes, size: int, *, direct: bool
) -> str:
    """Gives the notice. The manifest has the same mounts for all, and each must exist."""
    paths = gramine_files.installed(_launcher(direct=direct))
    (empty := folder / "empty").mkdir(exist_ok=True)
    (folder / "unused").touch()
    (folder / COLLATERAL).touch()
    unused = {"disk.img": folder / "unused", "store.img": folder / "unused", EARLIER_IMAGES: empty}
    libraries = {name: paths[name] for name in (LIBOS, *LIBRARIES)}
    for name, target in {**unused, **linked, **libraries}.items():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target.absolute())
    (folder / "program.manifest").write_bytes(manifest)
    if direct:
        return _SIMULATION
    signed = _signed(folder, manifest, size)
    return f"The enclave has {size / sizes.GIB:g} GiB, and its measurement is {signed}."


def _signed(folder: Path, manifest: bytes, size: int) -> str:
    """Signing takes seconds, so a restart uses the signature that is there."""
    expected = measuring.measure(_files(direct=False), manifest, size)
    if _signatures.get(folder) != expected:
        _signatures[folder] = _sign(folder)
    if _signatures[folder] != expected:
        raise HushgateError(
            "this Gramine builds another enclave than parties work out, so they would all "
            f"refuse it; {REMEDY}"
        )
    return expected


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
        files = ["--manifest", "program.manifest", "--output", "program.manifest.sgx"]
        run("gramine-sgx-sign", "--key", key, *files)
    signed = run("gramine-sgx-sigstruct-view", "--output-format=json", "program.sig")
    return str(json.loads(signed)["mr_enclave"])
