"""A key, its place in a manifest, and its records. None of it needs the network."""

import functools
import json
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from hushgate.attestation.trust import Trust
from hushgate.errors import HushgateError, NotAdmitted, Unavailable
from hushgate.link import Link, dial_seconds, held
from hushgate.link.connection import Connection
from hushgate.link.keys import own_key
from hushgate.link.line import Scrutiny
from hushgate.link.own import OwnLink
from hushgate.link.system import SystemLink
from hushgate.manifest import Function, Manifest
from hushgate.party import served
from hushgate.party.records import Records
from hushgate.ports import Port

_RETRY_SECONDS = 1.0

_log = logging.getLogger("hushgate")


class Identity:
    def __init__(
        self, manifest: Manifest | Path | str, key: Path | str, state: Path | str | None
    ) -> None:
        self.manifest, self.key = Manifest.load(manifest), own_key(key)
        self.records = Records(Path(key), self.key.public, Path(state) if state else None)
        self.party = self.manifest.party_of(self.key.public)
        if not (self.party or self.manifest.groups or self.key.public == self.manifest.provider):
            raise NotAdmitted(
                f"the key in {key} (public key {self.key.public}) is not in the manifest, "
                f"whose parties are {', '.join(self.manifest.parties)}"
            )

    def functions(self) -> list[Function]:
        """Those that this key can take part in."""
        roles = [self.party] if self.party else self.manifest.groups
        return [it for it in self.manifest.functions.values() if any(map(it.involves, roles))]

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
            receipts = self.records.receipts
            if not (receipt := receipts.get(name) or receipts.get(name, pending=True)):
                raise receipts.missing(name)
            covered |= {port["name"] for port in receipt["ports"]}
        return [
            port for port in function.inputs(self.role_in(function)) if port.name not in covered
        ]

    def connect(
        self, endpoint: str | None, tunnel: Path | str | None, trust: Trust, timeout: float | None
    ) -> Connection:
        link = self.link_to(endpoint, tunnel, timeout)
        return self.attest(link, trust, timeout, reconnects=True)

    def link_to(
        self, endpoint: str | None, tunnel: Path | str | None, timeout: float | None
    ) -> Link:
        """A system tunnel, a link that is held open, or else a new link."""
        key, seconds = self.key.public, dial_seconds(timeout)
        if tunnel:
            return SystemLink(Path(tunnel), key, endpoint, seconds)
        if not endpoint:
            raise HushgateError("say where the evaluator is: `endpoint=` takes its HOST:PORT")
        found = held.HeldLink.find(self.records.folder, key, endpoint, seconds)
        return found or self.dial(endpoint, timeout)

    def attest(
        self, link: Link, trust: Trust, timeout: float | None, *, reconnects: bool = False
    ) -> Connection:
        attest = functools.partial(served.attest, own=self.manifest, trust=trust)
        scrutiny = Scrutiny(attest, any_release=False, manifest=self.manifest.hash)
        return Connection(link, scrutiny, timeout, reconnects=reconnects)

    def dial(self, endpoint: str, timeout: float | None) -> OwnLink:
        # A member learns its rate from the evaluator's first datagram.
        roles = [self.party] if self.party else self.manifest.groups
        rate = min(map(self.manifest.rate, roles), default=self.manifest.rate(None))
        return OwnLink(self.key, endpoint, rate, dial_seconds(timeout))

    def hold(self, endpoint: str, trust: Trust, timeout: float | None) -> NoReturn:
        """Keeps a link open for this user's other commands, through restarts of the evaluator."""

        has_held = False

        def serve() -> None:
            nonlocal has_held
            try:
                link = self.dial(endpoint, timeout)
                with self.attest(link, trust, timeout) as connection:
                    has_held = True
                    _log.info("Holding a link to %s. Commands with this key will use it.", endpoint)
                    manifest = served.named_by(connection.evidence, self.manifest)
                    renew = functools.partial(trust.renewed, connection.evidence, manifest)
                    text = {"manifest": manifest.content.decode()}
                    held.serve(
                        server, link, json.dumps(json.loads(connection.evidence) | text), renew
                    )
            except Exception as error:
                # The host can cause any failure. Were the holder to end, commands would dial
                # by themselves, and the host would see when they run.
                if has_held:
                    raise Unavailable(str(error)) from None
                raise

        with held.listening(self.records.create(), self.key.public, endpoint) as server:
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
