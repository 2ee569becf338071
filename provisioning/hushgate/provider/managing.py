"""The provider's side: provision an evaluator, and look after it."""

import base64
import hashlib
import itertools
import json
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from hushgate import _native, installation
from hushgate.attestation.trust import Hardware, Trust
from hushgate.deployment.layout import Layout
from hushgate.errors import AttestationError, HushgateError, Refused, Restarted, Unavailable
from hushgate.host.runtimes import sgx_lkl
from hushgate.kinds.placement import program_for
from hushgate.link import dial_seconds
from hushgate.link.connection import Connection, Request
from hushgate.link.keys import read_key
from hushgate.link.line import Scrutiny
from hushgate.link.own import OwnLink
from hushgate.manifest import Manifest
from hushgate.provider import amending
from hushgate.provider.history import History
from hushgate.provider.member_list import MemberList

# Boot reads and writes the whole store a few times; a disk slower than this counts as stuck.
_BOOT_BYTES_PER_SECOND = 1 << 20
_BOOTING_PAUSE_SECONDS = 0.5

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

    def connect(self, attest: Callable[[str], _native.Attested]) -> Connection:
        link = OwnLink(
            self.key, self.endpoint, self.manifest.rate(None), dial_seconds(self._timeout)
        )
        return Connection(link, Scrutiny(attest), self._timeout)

    def attest_serving(self, evidence: str) -> _native.Attested:
        """Accepts the evaluator of this build, or of an earlier one in the same folder."""
        history, trust = History(self.layout), self._trust
        claimed = _native.claimed_manifest(evidence)
        if earlier := claimed and claimed != self.manifest.hash and history.manifest(claimed):
            _log.info("The evaluator serves an earlier build of %s.", self.layout.root)
            trust = replace(trust, measurements=trust.measurements or history.measurements(earlier))
        return trust.attest(evidence, earlier or self.manifest, provisioned=True)

    def provision(
        self, control: tuple[str, str] | None = None, *, amends: bool = True
    ) -> dict[str, Any]:
        """Goes on from wherever an earlier attempt was cut.

        An evaluator that serves an earlier build is left as it is, unless this `amends`.
        """
        if control:
            sgx_lkl.deliver_disk_key(
                self.layout,
                self.manifest,
                self.key,
                control=control,
                endpoint=self.endpoint,
                timeout=dial_seconds(self._timeout),
                allow_simulated=self._trust.allow_simulated,
            )
        member_list = MemberList(self.layout.member_list)
        member_list.read()  # A damaged file should stop this before anything is sent.
        boot_seconds = self.manifest.store_geometry().file_bytes / _BOOT_BYTES_PER_SECOND
        deadline = (
            time.monotonic() + dial_seconds(self._timeout) + boot_seconds * (not self._timeout)
        )
        has_answered = has_announced = False
        for attempt in itertools.count(1):
            try:
                with self.connect(self._attest_for_provisioning) as connection:
                    has_answered = True
                    if earlier := self._earlier(connection.evidence):
                        if not amends:
                            _replay(connection, earlier, member_list)
                            return connection.report
                        if not has_announced:
                            has_announced = True
                            amending.announce(earlier, self.manifest)
                    if self._put_in_force(connection, boot_seconds):
                        History(self.layout).keep_measurement(
                            self.manifest, connection.report["measurement"]
                        )
                        _replay(connection, self.manifest, member_list)
                        return connection.report
            except Restarted:
                pass  # A loader that was unlocked turns into the evaluator at any moment.
            except Unavailable:
                # It is silent while it rewrites the store, which can outlast a link.
                if not has_answered or time.monotonic() > deadline:
                    raise
                _log.info("The evaluator is silent, as while it opens a large store. Waiting.")
                time.sleep(_BOOTING_PAUSE_SECONDS)
            if attempt > 1 and time.monotonic() > deadline:
                break
        raise Unavailable("the evaluator is still starting; provision it again to finish")

    def _earlier(self, evidence: str) -> Manifest | None:
        """The build of this folder that the evaluator says it serves, unless that is the last."""
        claimed = _native.claimed_manifest(evidence)
        if claimed in (None, self.manifest.hash):
            return None
        if earlier := History(self.layout).manifest(claimed or ""):
            return earlier
        raise AttestationError(
            f"the evaluator enforces the manifest {claimed}, which is no build of "
            f"{self.layout.root}, so nothing was amended; check the folder and the endpoint"
        )

    def _attest_for_provisioning(self, evidence: str) -> _native.Attested:
        is_serving, trust = bool(_native.claimed_manifest(evidence)), self._trust
        if trust.measurements and not is_serving:
            # The loader exists only in simulation, and the evaluator that it starts is checked too.
            trust = replace(trust, measurements=[*trust.measurements, _loader_measurement()])
        if not (earlier := self._earlier(evidence)):
            return trust.attest(evidence, self.manifest, provisioned=is_serving)
        try:
            if program_for(earlier) != program_for(self.manifest):
                raise AttestationError("the new manifest needs another evaluator program")
            return trust.attest(evidence, earlier, provisioned=True)
        except AttestationError as error:
            raise AttestationError(
                f"the evaluator serves an earlier build, and was not amended: {error}. If the code "
                "has changed, its operator must start it from the new host folder first"
            ) from None

    def _put_in_force(self, connection: Connection, seconds: float) -> bool:
        """Says whether it serves this manifest. Otherwise another process is about to start."""
        if not (claimed := _native.claimed_manifest(connection.evidence)):
            body = self.key.provisioning(self.layout.disk_key.read_bytes(), self.manifest.content)
        else:
            body = amending.body(self.manifest)
        if claimed == self.manifest.hash:
            _log.info("The evaluator serves this manifest already.")
        request = Request("provision", {}, body)
        try:
            answer = json.loads(connection.exchange(request, slow=seconds)[0])
            if answer["state"] == "lacking":
                seconds += amending.send_files(
                    connection, self.layout, self.manifest, answer["files"]
                )
                answer = json.loads(connection.exchange(request, slow=seconds)[0])
        except Refused as refusal:
            if refusal.code != "conflict":
                raise
            time.sleep(_BOOTING_PAUSE_SECONDS)
            return False
        if claimed and answer["state"] != "serving":
            time.sleep(_BOOTING_PAUSE_SECONDS)
        return bool(answer["state"] == "serving")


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
    **hardware: Unpack[Hardware],
) -> dict[str, Any]:
    """Attests a new evaluator, gives it the keys, the manifest and the members of `out`.

    An evaluator that serves an earlier build of `out` is amended, and what that changes is logged.
    Returns what its quote said, once it serves. It can be repeated at any time.
    `control` is the HOST:PORT and the public key of an SGX-LKL that waits for the disk key.
    """
    trust = Trust(measurements, collateral, allow_simulated, **hardware)
    return Target(out, key, endpoint, trust, timeout).provision(control)


def _loader_measurement() -> str:
    return hashlib.sha256(installation.LOADER.read_bytes()).hexdigest()


def _replay(connection: Connection, manifest: Manifest, member_list: MemberList) -> None:
    """An evaluator that has not taken over from another starts with no members."""
    for group, members in member_list.read().enrolled.items():
        keys = members.keys() - manifest.parties.values() if group in manifest.groups else set()
        if len(keys) < len(members):
            _log.warning(
                "%d of the %s are left out: the manifest has changed.",
                len(members) - len(keys),
                group,
            )
        _change_members(connection, "add_members", group, keys)
    # Read anew, so that a removal that ran meanwhile is not undone.
    for group, members in member_list.read().removed.items():
        if group in manifest.groups:
            _change_members(connection, "remove_members", group, members)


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
    **hardware: Unpack[Hardware],
) -> "Provider":
    """Attests an evaluator that was provisioned from `out`."""
    trust = Trust(measurements, collateral, allow_simulated, **hardware)
    return Provider(Target(out, key, endpoint, trust, timeout))


class Provider:
    """An attested link of the provider's. Use it in a `with` block."""

    def __init__(self, target: Target) -> None:
        self.manifest, self._member_list = target.manifest, MemberList(target.layout.member_list)
        self._connection = target.connect(target.attest_serving)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def status(self) -> dict[str, Any]:
        """Release, uptime, links, members, keepers and the store's health. Nothing about jobs."""
        return dict(self._connection.ask("status"))

    def stop(self) -> None:
        """Ends the evaluator. Jobs and grants stay, and are locked if its keepers end too."""
        self._connection.ask("stop")

    def add_members(self, group: str, members: Iterable[str] | dict[str, str]) -> None:
        """Enrols public keys, now and at each later provisioning. A dict maps them to names."""
        names = members if isinstance(members, dict) else dict.fromkeys(members, "")
        self._check_group(group)
        with self._member_list.editing() as lists:
            taken = {
                key: f"one of the {other}"
                for other, keys in lists.enrolled.items()
                if other != group
                for key in keys
            }
            taken |= {key: f"the party {name}" for name, key in self.manifest.parties.items()}
            for key in names.keys() & taken.keys():
                raise HushgateError(f"the key {key} is already {taken[key]}")
            _change_members(self._connection, "add_members", group, names)
            enrolled = lists.enrolled.setdefault(group, {})
            enrolled |= {key: name or enrolled.get(key, "") for key, name in names.items()}
            for key in names:
                lists.removed.get(group, {}).pop(key, None)

    def remove_members(self, group: str, members: Iterable[str]) -> set[str]:
        """Takes public keys or names, and returns the keys. Their links end at once."""
        admitted, wanted = self.members(group), set(members)
        # The list on disk goes first, so that a failure cannot bring a member back at a restart.
        with self._member_list.editing() as lists:
            enrolled = lists.enrolled.setdefault(group, {})
            removed = lists.removed.setdefault(group, {})
            known = admitted | removed | enrolled
            if unknown := wanted - known.keys() - set(filter(None, known.values())):
                raise HushgateError(f"{min(unknown)} is not one of the {group}")
            keys = {
                key for key, name in known.items() if key in wanted or (name and name in wanted)
            }
            for key in keys:
                enrolled.pop(key, None)
                removed[key] = known[key]
        _change_members(self._connection, "remove_members", group, keys)
        return keys

    def members(self, group: str) -> dict[str, str]:
        """The keys that the evaluator admits, with the names that they were added under."""
        self._check_group(group)
        (packed,) = self._connection.exchange(Request("list_members", {"group": group}))
        keys = (base64.b64encode(packed[at : at + 32]).decode() for at in range(0, len(packed), 32))
        names = self._member_list.read().enrolled.get(group, {})
        return {key: names.get(key, "") for key in keys}

    def _check_group(self, group: str) -> None:
        if group not in self.manifest.groups:
            known = ", ".join(self.manifest.groups) or "none"
            raise HushgateError(f"the manifest has no group {group}; it has {known}")
