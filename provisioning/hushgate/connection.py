"""An attested evaluator, and the requests made of it. Routes are those of the Rust protocol."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from hushgate import _native
from hushgate.errors import Unavailable
from hushgate.links import Link
from hushgate.manifest import Manifest
from hushgate.progress import progress
from hushgate.trust import Trust

DIAL_SECONDS = 15.0
"""How long an evaluator has to answer a new link, unless a timeout is given."""
SILENCE_SECONDS = 120.0
"""How long a request may make no headway, unless a timeout is given."""
_LEAST_SILENCE_SECONDS = 5.0
_WORTH_A_BAR_BYTES = 1 << 18


@dataclass(frozen=True)
class Request:
    route: str
    fields: Mapping[str, Any]
    body: bytes = b""


class Connection:
    """Made only by attesting. It owns `link`, even if the attestation fails."""

    def __init__(
        self,
        link: Link,
        manifest: Manifest,
        trust: Trust,
        timeout: float | None,
        *,
        provisioned: bool = True,
    ) -> None:
        self.link = link
        self._patience = (
            SILENCE_SECONDS if timeout is None else max(timeout, _LEAST_SILENCE_SECONDS)
        )
        try:
            with self._explaining():
                self.session = _native.Session(link.stream(), link.evaluator)
                watchdog = _Watchdog(self._patience)
                self.evidence = link.evidence or self.session.ask_for_evidence(
                    link.own_key, watchdog
                )
            self._proof = trust.attest(self.evidence, manifest, provisioned=provisioned)
            self.session.trust(self._proof)
        except BaseException:
            link.close()
            raise
        self.evaluator = self._proof.evaluator
        self.report: dict[str, Any] = json.loads(self._proof.report)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.link.close()

    def ask(self, route: str, body: bytes = b"", /, **fields: Any) -> Any:
        """One request whose answer is JSON."""
        return json.loads(self.exchange(Request(route, fields, body))[0])

    def exchange(self, *requests: Request, expected_bytes: int = 0, slow: float = 0) -> list[bytes]:
        """The bodies of the answers. The evaluator is allowed to think for `slow` seconds."""
        encoded = [(json.dumps({"route": it.route, **it.fields}), it.body) for it in requests]
        total = expected_bytes + sum(len(it.body) for it in requests)
        watchdog = _Watchdog(self._patience + slow)
        with self._explaining():
            if not self.session.is_usable:
                self.session = _native.Session(self.link.stream(), self.link.evaluator)
                self.session.trust(self._proof)
            if total < _WORTH_A_BAR_BYTES:
                return self.session.exchange(encoded, watchdog)
            with progress("Transferring", total, "B") as bar:

                def watch(moved: int) -> None:
                    bar.update(moved)
                    watchdog(moved)

                return self.session.exchange(encoded, watch)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A broken stream says little; its link usually knows the cause."""
        try:
            yield
        except OSError as error:
            self.link.check()
            raise Unavailable(f"the connection to the evaluator has ended: {error}") from None


class _Watchdog:
    def __init__(self, patience: float) -> None:
        self._patience, self._last_headway = patience, time.monotonic()

    def __call__(self, moved: int) -> None:
        if moved:
            self._last_headway = time.monotonic()
        elif time.monotonic() > self._last_headway + self._patience:
            raise Unavailable(f"the evaluator has not answered for {self._patience:g} s")
