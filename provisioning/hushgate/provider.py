"""The provider's side: provision an evaluator, and look after it."""

import base64
import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from hushgate import _native
from hushgate.connection import DIAL_SECONDS, Connection, Request
from hushgate.errors import HushgateError
from hushgate.keys import read_key
from hushgate.layout import Layout
from hushgate.links.own import OwnLink
from hushgate.manifest import Manifest
from hushgate.roster import Roster
from hushgate.runtimes import sgx_lkl
from hushgate.trust import Trust

# Boot reads and writes the whole store a few times; a disk slower than this counts as stuck.
_BOOT_BYTES_PER_SECOND = 1 << 20

_log = logging.getLogger("hushgate")


class Target:
    """One deployment's evaluator, as its provider reaches it."""

    def __init__(
        self, out: Path | str, key: Path | str, endpoint: str, trust: Trust, timeout: float | None
    ) -> None:
        self.layout, self._key_file, self.key = Layout(Path(out)), key, read_key(key)
        if not self.layout.manifest.exists():
            raise HushgateError(
                f"{out} has no manifest.json; give the folder that `hushgate build` wrote"
            )
        self.manifest = Manifest.load(self.layout.manifest)
        if self.key.public != self.manifest.provider:
            raise HushgateError(
                f"{key} is not the provider's key: its public key is {self.key.public}, "
                f"and the manifest names {self.manifest.provider}"
            )
        self.endpoint, self._trust, self._timeout = endpoint, trust, timeout

    def reread(self) -> "Target":
        return Target(self.layout.root, self._key_file, self.endpoint, self._trust, self._timeout)

    def connect(self, *, provisioned: bool) -> Connection:
        link = OwnLink(
            self.key, self.endpoint, self.manifest.rate(None), self._timeout or DIAL_SECONDS
        )
        return Connection(link, self.manifest, self._trust, self._timeout, provisioned=provisioned)

    def provision(self, control: tuple[str, str] | None = None) -> dict[str, Any]:
        if control:
            sgx_lkl.deliver_disk_key(
                self.layout,
                self.manifest,
                self.key,
                control=control,
                endpoint=self.endpoint,
                timeout=self._timeout or DIAL_SECONDS,
                allow_simulated=self._trust.allow_simulated,
            )
        body = self.key.provisioning(self.layout.disk_key.read_bytes(), self.manifest.content)
        slow = self.manifest.store_geometry().file_bytes / _BOOT_BYTES_PER_SECOND
        roster = Roster(self.layout.roster).read()
        # The software runtime's loader takes the disk key first, and then starts the evaluator.
        for _ in ("loader", "evaluator"):
            with self.connect(provisioned=False) as connection:
                (answer,) = connection.exchange(Request("provision", {}, body), slow=slow)
                if json.loads(answer)["state"] == "serving":
                    _replay(connection, self.manifest, roster)
                    return connection.report
        raise HushgateError("the loader started another loader, not an evaluator")


def provision(
    out: Path | str,
    *,
    key: Path | str,
    endpoint: str,
    timeout: float | None = None,
    measurements: Sequence[str] = (),
    collateral: Path | str | None = None,
    allow_simulated: bool = False,
    control: tuple[str, str] | None = None,
) -> dict[str, Any]:
    """Attests a new evaluator, gives it the keys, the manifest and the members of `out`.

    Returns what its quote said, once it serves. After a failure it can be called again.
    `control` is the HOST:PORT and the public key of an SGX-LKL that waits for the disk key.
    """
    trust = Trust(measurements, collateral, allow_simulated)
    return Target(out, key, endpoint, trust, timeout).provision(control)


def _replay(connection: Connection, manifest: Manifest, roster: dict[str, dict[str, str]]) -> None:
    for group, members in roster.items():
        keys = members.keys() - manifest.parties.values() if group in manifest.groups else set()
        if len(keys) < len(members):
            _log.warning(
                "%d of the %s are left out: the manifest has changed.",
                len(members) - len(keys),
                group,
            )
        _change_members(connection, "add_members", group, keys)


def _change_members(connection: Connection, route: str, group: str, keys: Iterable[str]) -> None:
    packed, batch = b"".join(map(_native.public_key_bytes, keys)), 32 * _native.MEMBERS_PER_REQUEST
    starts = range(0, len(packed), batch)
    connection.exchange(
        *(Request(route, {"group": group}, packed[at : at + batch]) for at in starts)
    )


def manage(
    out: Path | str,
    *,
    key: Path | str,
    endpoint: str,
    timeout: float | None = None,
    measurements: Sequence[str] = (),
    collateral: Path | str | None = None,
    allow_simulated: bool = False,
) -> "Provider":
    """Attests an evaluator that was provisioned from `out`."""
    trust = Trust(measurements, collateral, allow_simulated)
    return Provider(Target(out, key, endpoint, trust, timeout))


class Provider:
    """An attested link of the provider's. Use it in a `with` block."""

    def __init__(self, target: Target) -> None:
        self.manifest, self._roster = target.manifest, Roster(target.layout.roster)
        self._connection = target.connect(provisioned=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.link.close()

    def status(self) -> dict[str, Any]:
        """Release, uptime, links, members and the store's health. Nothing about jobs."""
        return dict(self._connection.ask("status"))

    def stop(self) -> None:
        """Ends the evaluator. Stored inputs stay; open jobs and grants are forgotten."""
        self._connection.ask("stop")

    def add_members(self, group: str, members: Iterable[str] | dict[str, str]) -> None:
        """Enrols public keys, now and at each later provisioning. A dict maps them to names."""
        names = members if isinstance(members, dict) else dict.fromkeys(members, "")
        self._check_group(group)
        with self._roster.editing() as roster:
            taken = {
                key: f"one of the {other}"
                for other, keys in roster.items()
                if other != group
                for key in keys
            }
            taken |= {key: f"the party {name}" for name, key in self.manifest.parties.items()}
            for key in names.keys() & taken.keys():
                raise HushgateError(f"the key {key} is already {taken[key]}")
            _change_members(self._connection, "add_members", group, names)
            enrolled = roster.setdefault(group, {})
            enrolled |= {key: name or enrolled.get(key, "") for key, name in names.items()}

    def remove_members(self, group: str, members: Iterable[str]) -> set[str]:
        """Takes public keys or names, and returns the keys. Their links end at once."""
        enrolled = self._roster.read().get(group, {}) | self.members(group)
        wanted = set(members)
        if unknown := wanted - enrolled.keys() - set(enrolled.values()):
            raise HushgateError(f"{min(unknown)} is not one of the {group}")
        keys = {key for key, name in enrolled.items() if key in wanted or (name and name in wanted)}
        # The roster goes first, so that a failure cannot bring a member back at the next start.
        with self._roster.editing() as roster:
            roster[group] = {
                key: name for key, name in roster.get(group, {}).items() if key not in keys
            }
        _change_members(self._connection, "remove_members", group, keys)
        return keys

    def members(self, group: str) -> dict[str, str]:
        """The keys that the evaluator admits, with the names that they were added under."""
        self._check_group(group)
        (packed,) = self._connection.exchange(Request("list_members", {"group": group}))
        keys = (base64.b64encode(packed[at : at + 32]).decode() for at in range(0, len(packed), 32))
        names = self._roster.read().get(group, {})
        return {key: names.get(key, "") for key in keys}

    def _check_group(self, group: str) -> None:
        if group not in self.manifest.groups:
            known = ", ".join(self.manifest.groups) or "none"
            raise HushgateError(f"the manifest has no group {group}; it has {known}")
