"""Several evaluators of one build on loopback, each with a store of its own."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from hushgate.errors import Unavailable
from hushgate.party import Party, connect
from hushgate.party.party import client_of
from hushgate.party.ring import Standing, join_ring
from hushgate.provider import provision
from hushgate.trial import local

_SECONDS = 60


class Cluster:
    """`folder` holds `out`, and NAME.key for the provider and each party. Use it in `with`."""

    def __init__(self, folder: Path, hosts: Sequence[str]) -> None:
        self.folder, self.manifest = folder, folder / "out" / "manifest.json"
        self.endpoints: Mapping[str, str] = {host: local.free_endpoint() for host in hosts}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self, *hosts: str) -> None:
        for host in hosts or self.endpoints:
            running = local.running(local.host_folder(self.folder, host), self.endpoints[host])
            self._processes[host] = self._stack.enter_context(running)

    def serve(self, *hosts: str) -> Self:
        """Starts and provisions the named hosts, or all."""

        def serve(host: str) -> None:
            provision(self.folder / "out", endpoint=self.endpoints[host], **self._as("provider"))

        self.start(*hosts)
        with ThreadPoolExecutor(len(self.endpoints)) as pool:
            list(pool.map(serve, hosts or self.endpoints))
        return self

    def kill(self, host: str) -> None:
        self._processes[host].kill()
        self._processes[host].wait()

    def party(self, name: str, host: str | None = None) -> Party:
        """A link to `host`, or to the host that has the party's name."""
        return connect(self.manifest, endpoint=self.endpoints[host or name], **self._as(name))

    def replicas(self, name: str, endpoints: Sequence[str] = ()) -> Party:
        everywhere = endpoints or list(self.endpoints.values())
        return connect(self.manifest, endpoint=everywhere, **self._as(name))

    def join(self, name: str, host: str | None = None) -> Standing:
        """The first host is the finisher's."""
        own, finisher = self.endpoints[host or name], next(iter(self.endpoints.values()))
        return join_ring(self.manifest, endpoint=own, finisher=finisher, **self._as(name))

    def form_ring(self) -> dict[str, Party]:
        """Each party joins with its host. Returns their links, once all know the ring is whole."""
        for name in self.endpoints:
            self.join(name)
        parties = {name: self._stack.enter_context(self.party(name)) for name in self.endpoints}
        deadline = time.monotonic() + _SECONDS
        for party in parties.values():
            while not (standing := Standing.of(client_of(party).connection)).roster:
                if time.monotonic() > deadline:
                    raise Unavailable(str(standing))
        return parties

    def _as(self, name: str) -> dict[str, Any]:
        return {"key": self.folder / f"{name}.key", "allow_simulated": True, "timeout": _SECONDS}
