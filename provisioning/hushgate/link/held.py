"""A link that one process holds open for the same user's others, so no job shows its time.

Each local connection starts with one line: the holder's key, the evidence that it got over the
link, the manifest that this names, and Intel's collateral. The caller checks those against its own
manifest and trust. A new quote or a download would show the host a job's start.
"""

import hashlib
import json
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from hushgate import filesystem
from hushgate.errors import AttestationError, HushgateError, Unavailable
from hushgate.link import LEAST_SECONDS, Link
from hushgate.link.addresses import resolve
from hushgate.link.local import Listener, Transport
from hushgate.link.local.loopback import Loopback
from hushgate.link.local.unix import Unix
from hushgate.link.own import OwnLink

_LOCAL: Transport = Unix() if sys.platform == "linux" else Loopback()
_RENEW_COLLATERAL_SECONDS = 3600.0


def _name(key: str, address: str) -> str:
    return f"link-{hashlib.sha256(f'{key} {address}'.encode()).hexdigest()[:16]}"


class _NoHolder(Unavailable):
    pass


class HeldLink(Link):
    def __init__(self, path: Path, own_key: str, timeout: float) -> None:
        self._path, self.own_key, self._timeout = path, own_key, timeout
        first, self.evidence = self._dial(timeout)
        greeting = json.loads(self.evidence)
        self._unused, self.evaluator, self._nonce = (
            [first],
            greeting["evaluator"],
            greeting["nonce"],
        )

    @staticmethod
    def find(folder: Path, own_key: str, endpoint: str, timeout: float) -> "HeldLink | None":
        """None only if no link is meant to be held: a link of one's own would show the host work.

        The host may answer for the endpoint's name, so that is looked for as it was written.
        """
        path = _LOCAL.follow(folder / f"{_name(own_key, endpoint)}.alias")
        if not path or not path.exists():
            path = folder / f"{_name(own_key, resolve(endpoint))}.socket"
        return HeldLink(path.resolve(), own_key, timeout) if path.exists() else None

    def stream(self) -> int:
        with suppress(IndexError):
            return self._unused.pop().detach()
        return self._same_link(self._timeout).detach()

    def check(self) -> None:
        with suppress(OSError):
            self._same_link(min(self._timeout, LEAST_SECONDS)).close()

    def reopen(self) -> "HeldLink":
        try:
            return HeldLink(self._path, self.own_key, min(self._timeout, LEAST_SECONDS))
        except _NoHolder:
            raise HushgateError(
                "`hushgate connect` held this key's link, and has ended under this command; start "
                "it again, and repeat this"
            ) from None

    def explain_silence(self) -> str:
        return "the link that `hushgate connect` holds is silent, or all its connections are taken"

    def close(self) -> None:
        """The link is its holder's to close."""
        while self._unused:
            self._unused.pop().close()

    def _same_link(self, timeout: float) -> socket.socket:
        local, evidence = self._dial(timeout)
        if json.loads(evidence)["nonce"] != self._nonce:
            local.close()
            raise Unavailable("the link that `hushgate connect` held was lost")
        return local

    def _dial(self, timeout: float) -> tuple[socket.socket, str]:
        try:
            local = _LOCAL.connect(self._path, timeout)
        except (FileNotFoundError, ConnectionError):
            raise _NoHolder(
                "`hushgate connect` held this key's link and has ended, so nothing was sent: "
                "a link of this command's own would show the host when you work. Start it "
                f"again or, to do without it, delete {self._path}"
            ) from None
        except TimeoutError:
            raise _no_link(timeout) from None
        with local:
            # Nothing follows the line until a request is sent, so the buffer takes no more.
            with suppress(TimeoutError, ConnectionError), local.makefile() as lines:
                if greeting := lines.readline():
                    if json.loads(greeting).get("key") != self.own_key:
                        raise HushgateError(f"the link of {self._path} is another key's")
                    return local.dup(), greeting
            raise _no_link(timeout)


def _no_link(seconds: float) -> Unavailable:
    return Unavailable(f"`hushgate connect` is running, but has had no link for {seconds:g} s")


@contextmanager
def listening(folder: Path, own_key: str, endpoint: str) -> Iterator[Listener]:
    """A holder that is killed leaves its socket, which tells commands not to dial by themselves.

    The next holder takes it away only when its user stops it: the host can make a start fail.
    """
    path = folder / f"{_name(own_key, resolve(endpoint))}.socket"
    alias = folder / f"{_name(own_key, endpoint)}.alias"
    with path.with_suffix(".lock").open("w") as lock:
        try:
            filesystem.lock(lock.fileno(), wait=False)
        except BlockingIOError:
            raise HushgateError(
                f"a link to {endpoint} is held open already with this key"
            ) from None
        earlier = _LOCAL.follow(alias)
        stays = path.exists() or earlier is not None
        try:
            for stale in (earlier or path, path, alias):
                stale.unlink(missing_ok=True)
            with _LOCAL.listen(path) as server:
                _LOCAL.point(alias, path)
                yield server
        except (KeyboardInterrupt, SystemExit):
            stays = False
            raise
        finally:
            for own in () if stays else (alias, path):
                own.unlink(missing_ok=True)


def serve(
    server: Listener, link: OwnLink, evidence: str, collateral: Callable[[], str | None]
) -> NoReturn:
    """Carries local connections until the link ends, which raises."""
    greeting, renew_at = json.loads(evidence) | {"key": link.own_key}, 0.0
    while True:
        link.check()
        if time.monotonic() >= renew_at:
            renew_at = time.monotonic() + _RENEW_COLLATERAL_SECONDS
            with suppress(AttestationError):
                greeting["collateral"] = collateral()
        if local := server.accept():
            with suppress(TimeoutError, ConnectionError), local:
                # It may have ended during the wait, and a greeting says that it has not.
                link.check()
                local.sendall(json.dumps(greeting).encode() + b"\n")
                link.tunnel.forward(local.detach())
