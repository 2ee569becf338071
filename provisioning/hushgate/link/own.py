"""A constant-rate link in this process. It needs no root and no WireGuard install."""

import logging
import time

from hushgate import _native
from hushgate.errors import NotAdmitted, Unavailable
from hushgate.link import LEAST_SECONDS, Link
from hushgate.link.addresses import resolve

_log = logging.getLogger("hushgate")


class OwnLink(Link):
    def __init__(self, key: _native.SecretKey, endpoint: str, rate: int, timeout: float) -> None:
        self.tunnel = _native.Tunnel(key, resolve(endpoint), rate)
        self.own_key, self._has_warned = key.public, False
        self._way = (key, endpoint, rate, min(timeout, LEAST_SECONDS))
        deadline = time.monotonic() + timeout
        try:
            while not (peer := self._peer()):
                if time.monotonic() > deadline:
                    raise Unavailable(
                        self.explain_silence()
                        or f"no evaluator answered at {endpoint} within {timeout:g} s; "
                        "check that it runs, and that UDP gets through"
                    )
                time.sleep(0.002)
        except BaseException:
            self.close()
            raise
        self.evaluator = peer

    def stream(self) -> int:
        return self.tunnel.stream()

    def check(self) -> None:
        self._peer()
        self.warn_if_overloaded()

    def has_ended(self) -> bool:
        try:
            self._peer()
        except Unavailable:
            return True
        return False

    def reopen(self) -> "OwnLink":
        return OwnLink(*self._way)

    def warn_if_overloaded(self) -> None:
        if not self._has_warned and (overload := self._overload()):
            self._has_warned = True
            _log.warning(overload)

    def explain_silence(self) -> str | None:
        if not self.tunnel.has_handshake_but_no_frame:
            return self._overload()
        return (
            f"the evaluator answers small datagrams, but none of {_native.DATAGRAM_BYTES:,} bytes "
            "gets through: the path's MTU is too small. It must be at least 1,260 bytes, or 1,280 "
            "for IPv6; a VPN or another tunnel on the way is the usual cause"
        )

    def close(self) -> None:
        self.tunnel.close()

    def _overload(self) -> str | None:
        if not (shortfall := self.tunnel.shortfall):
            return None
        carried, rate = shortfall
        return (
            f"the path to the evaluator carries about {round(carried, -1):,} of this link's "
            f"{rate:,} packets a second, and loses the rest. Lost packets are sent again, but a "
            "full path slows all else on it; ask the provider for a lower rate in [network.rates]"
        )

    def _peer(self) -> str | None:
        try:
            return self.tunnel.peer()
        except NotAdmitted as error:
            raise NotAdmitted(f"{error} (your public key is {self.own_key})") from None
