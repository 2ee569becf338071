"""A link that one process holds open for the same user's others, so no job shows its time.

Each local connection starts with one line: the evidence that the holder got over the link. The
caller checks it against its own manifest and trust. A new quote would show the host a job's start.
"""

import fcntl
import hashlib
import json
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from hushgate.addresses import resolve
from hushgate.errors import HushgateError, Restarted, Unavailable
from hushgate.links.own import OwnLink

_LOOK_EVERY_SECONDS = 0.2
_GREETING_SECONDS = 20


@contextmanager
def _address(folder: Path, endpoint: str) -> Iterator[Path]:
    """Goes through a descriptor, since a socket's path has at most 107 bytes."""
    name = hashlib.sha256(resolve(endpoint).encode()).hexdigest()[:16]
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield Path(f"/proc/self/fd/{descriptor}/link-{name}.socket")
    finally:
        os.close(descriptor)


def _is_same_user(local: socket.socket) -> bool:
    credentials = local.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


class HeldLink:
    def __init__(self, folder: Path, own_key: str, endpoint: str) -> None:
        self._folder, self.own_key, self._endpoint = folder, own_key, endpoint
        local, evidence = self._dial()
        local.close()
        self.evidence: str | None = evidence
        self.evaluator: str = json.loads(evidence)["evaluator"]

    @staticmethod
    def find(folder: Path, own_key: str, endpoint: str) -> "HeldLink | None":
        try:
            return HeldLink(folder, own_key, endpoint)
        except (FileNotFoundError, ConnectionRefusedError):
            return None

    def stream(self) -> int:
        local, evidence = self._dial()
        with local:
            if json.loads(evidence)["evaluator"] != self.evaluator:
                raise Restarted(
                    "the evaluator has restarted, and has forgotten its open jobs and grants"
                )
            return local.detach()

    def check(self) -> None:
        with suppress(OSError):
            os.close(self.stream())

    def close(self) -> None:
        """The link is its holder's to close."""

    def _dial(self) -> tuple[socket.socket, str]:
        with socket.socket(socket.AF_UNIX) as local, _address(self._folder, self._endpoint) as path:
            local.settimeout(_GREETING_SECONDS)
            local.connect(str(path))
            if not _is_same_user(local):
                raise HushgateError(f"another user holds the link in {self._folder}")
            # Nothing follows the line until a request is sent, so the buffer takes no more.
            with suppress(TimeoutError), local.makefile() as lines:
                if evidence := lines.readline():
                    return local.dup(), evidence
            raise Unavailable("`hushgate connect` is running, but has no link to the evaluator now")


@contextmanager
def listening(folder: Path, endpoint: str) -> Iterator[socket.socket]:
    with _address(folder, endpoint) as path, path.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HushgateError(
                f"a link to {endpoint} is held open already with this key"
            ) from None
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as server:
            try:
                server.bind(str(path))
                path.chmod(0o600)
                server.listen()
                server.settimeout(_LOOK_EVERY_SECONDS)
                yield server
            finally:
                path.unlink(missing_ok=True)


def serve(server: socket.socket, link: OwnLink, evidence: str) -> NoReturn:
    """Carries local connections until the link ends, which raises."""
    greeting = json.dumps(json.loads(evidence)).encode() + b"\n"
    while True:
        link.check()
        with suppress(TimeoutError, ConnectionError), server.accept()[0] as local:
            if _is_same_user(local):
                local.sendall(greeting)
                link.tunnel.forward(local.detach())
