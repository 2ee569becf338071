"""An attested evaluator, and the requests made of it. Routes are those of the Rust protocol."""

import json
import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from hushgate import _native
from hushgate.errors import AttestationError, Refused, Unavailable
from hushgate.link import LEAST_SECONDS, Link
from hushgate.progress import progress

_SILENCE_SECONDS = 120.0
"""How long a request may make no headway, unless a timeout is given."""
_WORTH_A_BAR_BYTES = 1 << 18

_log = logging.getLogger("hushgate")


@dataclass(frozen=True)
class Request:
    route: str
    fields: Mapping[str, Any]
    body: bytes | _native.Padded = b""


class Connection:
    """Made only by `attest`, which checks evidence. It owns `link`, even if that fails.

    Threads can share it: each request under way has a stream of its own. With `any_release`, it
    only says so if the evaluator is of another release, so that a provider can still stop one.
    """

    def __init__(
        self,
        link: Link,
        attest: Callable[[str], _native.Attested],
        timeout: float | None,
        *,
        any_release: bool = True,
    ) -> None:
        self.link, self._timeout = link, timeout
        try:
            with self._explaining():
                session = _native.Session(link.stream(), link.evaluator)
                self.evidence = link.evidence or self._ask_for_evidence(session)
            if advice := _upgrade_advice(json.loads(self.evidence).get("release")):
                if not any_release:
                    raise AttestationError(advice)
                _log.warning("Note that %s.", advice)
            self._proof = attest(self.evidence)
            session.trust(self._proof)
        except BaseException:
            link.close()
            raise
        # A link has few streams, so only one is kept while idle.
        self.idle_sessions = deque([session], maxlen=1)
        self.evaluator = self._proof.evaluator
        self.report: dict[str, Any] = json.loads(self._proof.report)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.idle_sessions.clear()
        self.link.close()

    def ask(self, route: str, body: bytes = b"", /, **fields: Any) -> Any:
        """One request whose answer is JSON."""
        return json.loads(self.exchange(Request(route, fields, body))[0])

    def exchange(
        self,
        *requests: Request,
        expected_bytes: int = 0,
        slow: float = 0,
        window: int | None = None,
    ) -> list[bytes]:
        """The bodies of the answers. `slow` is how long the evaluator's disk or work may need.

        With a `window`, so many bytes of later requests are sent while an answer is read.
        """
        encoded = [(json.dumps({"route": it.route, **it.fields}), it.body) for it in requests]
        total = expected_bytes + sum(len(it.body) for it in requests)
        asked_to_wait = sum(it.fields.get("wait_seconds", 0) for it in requests[-1:])
        watchdog = _Watchdog(self.link, self._patience(slow, asked_to_wait))
        with self._explaining(), _naming_refused(requests), self._session() as session:
            if total < _WORTH_A_BAR_BYTES:
                return session.exchange(encoded, watchdog, window)
            with progress("Transferring", total, "B") as bar:

                def watch(moved: int) -> None:
                    bar.update(moved)
                    watchdog(moved)

                return session.exchange(encoded, watch, window)

    def _ask_for_evidence(self, session: _native.Session) -> str:
        watchdog = _Watchdog(self.link, self._patience(0))
        evidence = json.loads(session.ask_for_evidence(self.link.own_key, watchdog))
        return json.dumps(evidence | {"release": session.release})

    def _patience(self, slow: float, asked_to_wait: float = 0) -> float:
        if self._timeout is None:
            return _SILENCE_SECONDS + slow + asked_to_wait
        return max(self._timeout, asked_to_wait + LEAST_SECONDS)

    @contextmanager
    def _session(self) -> Iterator[_native.Session]:
        """One that fails is dropped, which closes its stream."""
        session = None
        with suppress(IndexError):
            session = self.idle_sessions.pop()
        if session is None:
            session = _native.Session(self.link.stream(), self.link.evaluator)
            session.trust(self._proof)
        yield session
        self.idle_sessions.append(session)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A broken stream says little; its link usually knows the cause."""
        try:
            yield
        except OSError as error:
            self.link.check()
            raise Unavailable(f"the connection to the evaluator has ended: {error}") from None


def _upgrade_advice(release: str | None) -> str | None:
    """Evaluators have named their release since 0.3.0."""
    if release == _native.VERSION:
        return None
    theirs, own = ([*map(int, re.findall(r"\d+", it or ""))] for it in (release, _native.VERSION))
    named = f"release {'.'.join(map(str, theirs))}" if theirs else "a release before 0.3.0"
    remedy = "upgrade this client" if theirs > own else "its provider must upgrade the evaluator"
    return f"the evaluator runs {named}, and this client is release {_native.VERSION}; {remedy}"


@contextmanager
def _naming_refused(requests: Sequence[Request]) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        refusal.request = None if refusal.index is None else requests[refusal.index]
        raise


class _Watchdog:
    def __init__(self, link: Link, patience: float) -> None:
        self._link, self._patience, self._last_headway = link, patience, time.monotonic()

    def __call__(self, moved: int) -> None:
        self._link.warn_if_overloaded()
        if moved:
            self._last_headway = time.monotonic()
        elif time.monotonic() > self._last_headway + self._patience:
            silence = f"the evaluator has not answered for {self._patience:g} s"
            raise Unavailable("; ".join(filter(None, [silence, self._link.explain_silence()])))
