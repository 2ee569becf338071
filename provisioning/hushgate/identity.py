"""A key, its place in a manifest, and its records. None of it needs the network."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from hushgate.connection import DIAL_SECONDS, Connection
from hushgate.errors import HushgateError, NotAdmitted, Unavailable
from hushgate.keys import read_key
from hushgate.links import Link, held
from hushgate.links.own import OwnLink
from hushgate.links.system import SystemLink
from hushgate.manifest import Function, Manifest
from hushgate.ports import Port
from hushgate.records import Records
from hushgate.trust import Trust

_RETRY_SECONDS = 1.0

_log = logging.getLogger("hushgate")


class Identity:
    def __init__(
        self, manifest: Manifest | Path | str, key: Path | str, state: Path | str | None
    ) -> None:
        self.manifest, self.key = Manifest.load(manifest), read_key(key)
        self.records = Records(Path(state or f"{key}.state"))
        self.party = self.manifest.party_of(self.key.public)
        if not (self.party or self.manifest.groups or self.key.public == self.manifest.provider):
            raise NotAdmitted(
                f"the key in {key} (public key {self.key.public}) is not in the manifest, "
                f"whose parties are {', '.join(self.manifest.parties)}"
            )

    def role_in(self, function: Function) -> str:
        """A key that the manifest does not name can only be a member of the function's group."""
        role = self.party or self.manifest.group_of(function)
        if role is None or not function.involves(role):
            raise HushgateError(f"{self.party or 'this key'} takes no part in {function.name}")
        return role

    def ports_to_give(self, function: Function, stored: Sequence[str] = ()) -> list[Port]:
        """This key's inputs, but for those that the named stored inputs cover."""
        covered = set()
        for name in stored:
            receipt = self.records.receipt(name) or self.records.receipt(name, pending=True)
            if receipt is None:
                raise self.no_receipt(name)
            covered |= {port["name"] for port in receipt["ports"]}
        return [
            port for port in function.inputs(self.role_in(function)) if port.name not in covered
        ]

    def no_receipt(self, name: str) -> HushgateError:
        known = ", ".join(self.records.receipt_names()) or "none"
        return HushgateError(
            f"there is no receipt for {name} in {self.records.folder}, which has {known}; "
            "restore that folder, or store the input with `hushgate inputs put`"
        )

    def connect(
        self, endpoint: str | None, tunnel: Path | str | None, trust: Trust, timeout: float | None
    ) -> Connection:
        """Attests over a system tunnel, a link that is held open, or else a new link."""
        link: Link
        if tunnel:
            link = SystemLink(Path(tunnel), self.key.public, timeout or DIAL_SECONDS)
        elif endpoint:
            found = held.HeldLink.find(self.records.folder, self.key.public, endpoint)
            link = found or self.dial(endpoint, timeout)
        else:
            raise HushgateError("say where the evaluator is, with --endpoint HOST:PORT")
        return Connection(link, self.manifest, trust, timeout)

    def dial(self, endpoint: str, timeout: float | None) -> OwnLink:
        # A member learns its rate from the evaluator's first datagram.
        roles = [self.party] if self.party else self.manifest.groups
        rate = min(map(self.manifest.rate, roles), default=self.manifest.rate(None))
        return OwnLink(self.key, endpoint, rate, timeout or DIAL_SECONDS)

    def hold(self, endpoint: str, trust: Trust, timeout: float | None) -> NoReturn:
        """Keeps a link open for this user's other commands, through restarts of the evaluator."""

        def serve() -> None:
            link = self.dial(endpoint, timeout)
            with Connection(link, self.manifest, trust, timeout) as connection:
                _log.info("Holding a link to %s. Commands with this key will use it.", endpoint)
                held.serve(server, link, connection.evidence)

        with held.listening(self.records.create(), endpoint) as server:
            persistently(serve)


def persistently(action: Callable[[], None]) -> NoReturn:
    """Repeats `action` for as long as it fails only because the evaluator is away."""
    last = ""
    while True:
        try:
            action()
        except Unavailable as error:
            if str(error) != last:
                _log.warning("Trying again: %s", last := str(error))
        time.sleep(_RETRY_SECONDS)
