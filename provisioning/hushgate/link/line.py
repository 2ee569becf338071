"""One link with the proof of who is at its other end. It ends with that process."""

import json
import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from hushgate import _native
from hushgate.errors import AttestationError, Unavailable
from hushgate.link import Link

_log = logging.getLogger("hushgate")


@dataclass(frozen=True)
class Scrutiny:
    """What an evaluator must pass before anything is sent to it."""

    attest: Callable[[str], _native.Attested]
    any_release: bool = True
    """Another release gets only a warning, so that a provider can still stop one."""
    manifest: str | None = None
    """The hash of the caller's. If the quote names another, the evidence comes with its text."""


class Lost(Exception):
    """The link has ended. Another to the same evaluator may do."""

    def __init__(self, cause: Unavailable) -> None:
        self.cause = cause


class Line:
    """It owns `link`, even if the evaluator does not pass."""

    def __init__(self, link: Link, scrutiny: Scrutiny, patience: float) -> None:
        self.link = link
        try:
            with self._explaining():
                session = _native.Session(link.stream(), link.evaluator)
                self.evidence = link.evidence or self._ask(session, scrutiny.manifest, patience)
            if advice := _upgrade_advice(json.loads(self.evidence).get("release")):
                if not scrutiny.any_release:
                    raise AttestationError(advice)
                _log.warning("Note that %s.", advice)
            self.proof = scrutiny.attest(self.evidence)
            session.trust(self.proof)
        except BaseException as error:
            link.close()
            if isinstance(error, Lost):
                raise error.cause from None
            raise
        # A link has few streams, so only one is kept while idle.
        self.idle_sessions = deque([session], maxlen=1)

    def close(self) -> None:
        self.idle_sessions.clear()
        self.link.close()

    @contextmanager
    def session(self) -> Iterator[_native.Session]:
        """One that fails is dropped, which closes its stream."""
        session = None
        with suppress(IndexError):
            session = self.idle_sessions.pop()
        with self._explaining():
            if session is None:
                session = _native.Session(self._stream(), self.link.evaluator)
                session.trust(self.proof)
            yield session
        self.idle_sessions.append(session)

    def _ask(self, session: _native.Session, known: str | None, patience: float) -> str:
        watchdog = Watchdog(self.link, patience)
        text = session.ask_for_evidence(self.link.own_key, watchdog)
        evidence = json.loads(text) | {"release": session.release}
        is_other = known and _native.claimed_manifest(text) not in (None, known)
        if is_other and session.release == _native.VERSION:
            evidence["manifest"] = session.ask_for_manifest(watchdog).decode(errors="replace")
        return json.dumps(evidence)

    def _stream(self) -> int:
        try:
            return self.link.stream()
        except Unavailable:
            self._check()
            raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A broken stream says little; its link usually knows the cause."""
        try:
            yield
        except OSError as error:
            self._check()
            raise Unavailable(f"the connection to the evaluator has ended: {error}") from None

    def _check(self) -> None:
        try:
            self.link.check()
        except Unavailable as cause:
            raise Lost(cause) from None


class Watchdog:
    def __init__(self, link: Link, patience: float) -> None:
        self._link, self._patience, self._last_headway = link, patience, time.monotonic()

    def __call__(self, moved: int) -> None:
        self._link.warn_if_overloaded()
        if moved:
            self._last_headway = time.monotonic()
        elif time.monotonic() > self._last_headway + self._patience:
            silence = f"the evaluator has not answered for {self._patience:g} s"
            raise Unavailable("; ".join(filter(None, [silence, self._link.explain_silence()])))


def _upgrade_advice(release: str | None) -> str | None:
    """Evaluators have named their release since 0.3.0."""
    if release == _native.VERSION:
        return None
    theirs, own = ([*map(int, re.findall(r"\d+", it or ""))] for it in (release, _native.VERSION))
    named = f"release {'.'.join(map(str, theirs))}" if theirs else "a release before 0.3.0"
    remedy = "upgrade this client" if theirs > own else "its provider must upgrade the evaluator"
    return f"the evaluator runs {named}, and this client is release {_native.VERSION}; {remedy}"
