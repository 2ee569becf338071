"""A UDP relay that stands where the host's network does, and notes what passes."""

import selectors
import socket
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple, Self


class Sighting(NamedTuple):
    time: float
    peer: int
    """The port of the peer whose link it is on."""
    inbound: bool
    datagram: bytes


class Relay:
    def __init__(self, evaluator: str) -> None:
        host, _, port = evaluator.rpartition(":")
        self._evaluator = (host, int(port))
        self._selector = selectors.DefaultSelector()
        self._front = self._socket(None)
        self._behind: dict[Any, socket.socket] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.endpoint = f"127.0.0.1:{self._front.getsockname()[1]}"
        self.seen: list[Sighting] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.data[0].close()
        self._selector.close()

    def passing(self, sighting: Sighting) -> list[bytes]:
        """What to send on in a datagram's place."""
        self.seen.append(sighting)
        return [sighting.datagram]

    def move_peers(self) -> None:
        """From now on each peer reaches the evaluator from a new address, as behind a NAT."""
        self._behind = {}

    def _socket(self, peer: Any) -> socket.socket:
        opened = socket.socket(type=socket.SOCK_DGRAM)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        opened.bind(("127.0.0.1", 0))
        self._selector.register(opened, selectors.EVENT_READ, (opened, peer))
        return opened

    def _run(self) -> None:
        while not self._stopping.is_set():
            for key, _ in self._selector.select(0.05):
                with suppress(OSError):
                    self._pass_on(*key.data)

    def _pass_on(self, source: socket.socket, peer: Any) -> None:
        datagram, sender = source.recvfrom(2048)
        inbound, behind = peer is None, self._behind
        if inbound:
            peer = sender
            behind[peer] = behind.get(peer) or self._socket(peer)
        elif source is not behind.get(peer):
            return
        out, target = (behind[peer], self._evaluator) if inbound else (self._front, peer)
        for sent in self.passing(Sighting(time.monotonic(), peer[1], inbound, datagram)):
            out.sendto(sent, target)
