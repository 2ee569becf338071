"""SGX-LKL, which boots the image itself. It has no working attestation, so it is a rehearsal."""

import getpass
import hashlib
import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any

from hushgate import _native
from hushgate.attestation import measuring
from hushgate.deployment.layout import Layout
from hushgate.errors import AttestationError, HushgateError, Unavailable
from hushgate.host.runtimes import command, store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch, evaluator_arguments
from hushgate.link import probing
from hushgate.link.addresses import resolve
from hushgate.manifest import Manifest
from hushgate.saving import update

REMEDY = "build the legacy branch of github.com/lsds/sgx-lkl; put it on PATH or in SGX_LKL_RUN"

_TAP = "sgxlkl_tap0"
_ENCLAVE_IP = "10.0.1.1"
# The host's end of the TAP device. The provider's request names the keeper, so its place is fixed.
_KEEPER_IP = "10.0.1.254"
_DEFAULT_PORT = 51820
ENDPOINT = f"{_ENCLAVE_IP}:{_DEFAULT_PORT}"
# SGX-LKL's own WireGuard network, which carries only its remote control.
_CONTROL_PORT = 56002
_CONTROL_SERVER = "10.0.2.1:56001"
_CONTROL_CLIENT = "10.0.2.254"
_PROBE_SECONDS = 1.0

_EVALUATOR = "/app/evaluator"
_STORE_MOUNT = "/store"
_KERNEL_MIB = 64
_PAGE_BYTES = 4096
_SIMULATION = "SIMULATION: SGX-LKL cannot attest, so nothing is protected from the host."


def launcher() -> str | None:
    return command.find(os.environ.get("SGX_LKL_RUN", "sgx-lkl-run"))


def tap_name() -> str:
    return os.environ.get("SGXLKL_TAP", _TAP)


def has_tap() -> bool:
    return tap_name() in (name for _, name in socket.if_nameindex())


def own_keepers(launch: Launch, address: str) -> Keepers:
    return _keepers_for(launch, int(address.rpartition(":")[2]))


def _keepers_for(launch: Launch, port: int) -> Keepers:
    if not launch.store_bytes:
        return Keepers()
    return Keepers([f"{_KEEPER_IP}:{port}"], "" if launch.predates_keepers else launch.token())


@contextmanager
def evaluator(
    launch: Launch, address: str, store: Path, keepers: Keepers, *, durable: bool = True
) -> Iterator[Command]:
    """The operator's own SGXLKL_* settings take precedence over those made here."""
    given = {name: value for name, value in os.environ.items() if name.startswith("SGXLKL_")}
    host, _, port = address.rpartition(":")
    network = _network(given.get("SGXLKL_IP4", host), given)
    if any(separator in str(store) for separator in ":,"):
        raise HushgateError(f"SGX-LKL cannot take a path with a colon or a comma, as {store} has")
    if "SGXLKL_HD_KEY" not in given and keepers != own_keepers(launch, address):
        raise HushgateError(
            "the provider's request starts this evaluator, and names the keeper on its TAP device; "
            "leave out `keepers=`, or give the disk key in SGXLKL_HD_KEY"
        )

    gateway = given.get("SGXLKL_GW4", str(network.network[-2]))
    settings = {
        "SGXLKL_TAP": tap_name(),
        "SGXLKL_IP4": str(network.ip),
        "SGXLKL_GW4": gateway,
        "SGXLKL_HD_RO": "1",
        "SGXLKL_HDS": f"{store}:{_STORE_MOUNT}:0",
        "SGXLKL_HEAP": str(_heap_bytes(launch.memory_bytes)),
        "SGXLKL_CMDLINE": f"mem={_KERNEL_MIB}M",
        # With more enclave threads, or with the host's vDSO, waits can hang.
        "SGXLKL_ETHREADS": "1",
        "SGXLKL_GETTIME_VDSO": "0",
        **_settings(launch),
    }
    image = str(launch.image.absolute())
    arguments = [launcher() or "sgx-lkl-run", image]
    if "SGXLKL_HD_KEY" in given:
        settings["SGXLKL_HD_VERITY"] = f"{image}.roothash"
        settings["SGXLKL_HD_VERITY_OFFSET"] = f"{image}.hashoffset"
        arguments += [_EVALUATOR, *_arguments(launch, int(port), keepers)]
        notice = f"Listening on {network.ip}:{port}."
    else:
        # A peer must have an address; WireGuard replaces it by the one that the peer dials from.
        peer = f"{launch.provider}:{_CONTROL_CLIENT}/32:{gateway}:{_CONTROL_PORT}"
        settings |= {"SGXLKL_REMOTE_CONFIG": "1", "SGXLKL_WG_PEERS": peer, "SGXLKL_VERBOSE": "1"}
        control = f"{network.ip}:{given.get('SGXLKL_WG_PORT', _CONTROL_PORT)}"
        notice = (
            f"Waiting for the disk key. The provider adds to `provision`: --endpoint "
            f"{network.ip}:{port} --control {control} --control-key KEY, with wg0's key from below."
        )
    set_up = [
        ["ip", "tuntap", "add", "dev", tap_name(), "mode", "tap", "user", getpass.getuser()],
        ["ip", "address", "add", f"{gateway}/{network.network.prefixlen}", "dev", tap_name()],
        *[["ip", "address", "add", _KEEPER_IP, "dev", tap_name()]] * (gateway != _KEEPER_IP),
        ["ip", "link", "set", "dev", tap_name(), "up"],
    ]
    notice += f" {_SIMULATION}"
    with store_file.disk(store, launch, durable=durable) as lock:
        yield Command(arguments, settings | given, notice, _obstacle(), set_up, lock=lock)


def deliver_disk_key(
    layout: Layout,
    manifest: Manifest,
    key: _native.SecretKey,
    *,
    control: tuple[str, str],
    endpoint: str,
    timeout: float,
    allow_simulated: bool,
) -> None:
    """Has a waiting SGX-LKL open the image and start the evaluator on the port of `endpoint`.

    A second Run request would hang the evaluator for good, so at most one is sent to each boot.
    Calling this again only waits for the evaluator.
    """
    if not allow_simulated:
        raise AttestationError(
            "SGX-LKL cannot attest, so the disk key would go to whoever holds the control key; "
            "for a rehearsal with no real secrets, pass `allow_simulated=True`"
        )
    # Each boot has a key of its own. The mark covers the time until its evaluator answers.
    boot = hashlib.sha256(control[1].strip().encode()).hexdigest()[:16]
    mark = layout.provider / f"sgx-lkl-{boot}.starting"

    def is_first() -> bool:
        if probing.answers(endpoint, _PROBE_SECONDS):
            return False
        with suppress(FileExistsError):
            mark.touch(exist_ok=False)
            return True
        return False

    application = _application(layout, manifest, int(resolve(endpoint).rpartition(":")[2]))
    # Once the disks are open, the provider's inner address passes to a key that nobody holds. So
    # no other tool or machine can send a second request either.
    nobody = _native.SecretKey.generate().public
    peer = {"key": nobody, "allowedips": f"{_CONTROL_CLIENT}/32", "endpoint": "127.0.0.1:9"}
    request = json.dumps(application | {"network_config": {"peers": [peer]}})
    route = (resolve(control[0]), control[1], _CONTROL_CLIENT, _CONTROL_SERVER)
    _native.start_under_sgx_lkl(key, route, request, timeout, is_first)
    if not probing.answers(endpoint, timeout):
        raise Unavailable(
            f"SGX-LKL has been sent a disk key, and no evaluator answers at {endpoint}. If its "
            f"launcher has exited, the image is not that of {layout.root}: the host must run this "
            "build's host folder. If it is still opening the image, repeat this command. Otherwise "
            f"check the endpoint, or restart the launcher and delete {mark}"
        )
    mark.unlink(missing_ok=True)


def write_launch_files(layout: Layout, manifest: Manifest) -> None:
    """For SGX-LKL's own tools. The files that hold the disk key are the provider's."""
    launch = Launch.read(layout.host)
    enclave = {
        "format_version": 1,
        "mode": "sw_debug",
        "args": [_EVALUATOR, *_arguments(launch, _DEFAULT_PORT)],
        "env": [f"{name}={value}" for name, value in _settings(launch).items()],
        "root": _root_disk(layout, manifest),
        "mounts": [{"destination": _STORE_MOUNT, "readonly": False}],
        "ethreads": 1,
        "kernel_cmd": f"mem={_KERNEL_MIB}M",
        "image_sizes": {"num_heap_pages": _heap_bytes(launch.memory_bytes) // _PAGE_BYTES},
    }
    host = {
        "root": {"image_path": layout.image.name, "readonly": True},
        "mounts": [{"image_path": "store.img", "destination": _STORE_MOUNT, "readonly": False}],
        "tap_device": _TAP,
    }
    for folder, name, content in (
        (layout.provider, "sgx-lkl-app.json", _application(layout, manifest, _DEFAULT_PORT)),
        (layout.provider, "sgx-lkl-oe-enclave.json", enclave),
        (layout.host, "sgx-lkl-oe-host.json", host),
    ):
        update(folder / name, json.dumps(content, indent=2) + "\n", private=folder != layout.host)


def _application(layout: Layout, manifest: Manifest, port: int) -> dict[str, Any]:
    launch = Launch.read(layout.host)
    return {
        "run": _EVALUATOR,
        "args": _arguments(launch, port),
        "environment": _settings(launch),
        "disk_config": [
            {"disk": "/", **_root_disk(layout, manifest)},
            {"disk": _STORE_MOUNT, "readonly": False},
        ],
    }


def _root_disk(layout: Layout, manifest: Manifest) -> dict[str, Any]:
    return {
        "key": layout.disk_key.read_bytes().hex(),
        "roothash": manifest.image.root_hash,
        "roothash_offset": manifest.image.hash_offset,
        "readonly": True,
    }


def _arguments(launch: Launch, port: int, keepers: Keepers | None = None) -> list[str]:
    store = f"{_STORE_MOUNT}/{store_file.NAME_IN_DISK}"
    arguments = evaluator_arguments(launch.provider, f"0.0.0.0:{port}", "/dev/vda", store)
    # SGX-LKL runs the evaluator in the image, which may be one that takes no such arguments.
    named = Keepers() if launch.predates_keepers else keepers or _keepers_for(launch, port)
    return [*arguments, *named.arguments()]


def _settings(launch: Launch) -> dict[str, str]:
    return {"HUSHGATE_KEEPER": measuring.simulated_keeper(), **launch.memory_setting()}


def _heap_bytes(evaluator_bytes: int) -> int:
    return (-(-evaluator_bytes >> 20) + _KERNEL_MIB) << 20


def _network(host: str, given: dict[str, str]) -> IPv4Interface:
    try:
        address = _ENCLAVE_IP if IPv4Address(host).is_unspecified else host
        network = IPv4Interface(f"{address}/{given.get('SGXLKL_MASK4', 24)}")
        if not network.is_loopback and network.network.num_addresses > 2:
            return network
    except ValueError:
        pass
    raise HushgateError(
        f"SGX-LKL has an IPv4 address of its own, on a TAP device; listen on {ENDPOINT} or the like"
    )


def _obstacle() -> str | None:
    if not launcher():
        return f"{os.environ.get('SGX_LKL_RUN', 'sgx-lkl-run')} is not installed; {REMEDY}"
    if not has_tap():
        return (
            f"there is no TAP device {tap_name()}; `hushgate run --print` shows how root makes it"
        )
    return None
