"""An attested evaluator, and the requests made of it. Routes are those of the Rust protocol."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from hushgate import _native
from hushgate.errors import HushgateError, Refused, Restarted, Unavailable
from hushgate.link import LEAST_SECONDS, Link
from hushgate.link.line import Line, Lost, Scrutiny, Watchdog
from hushgate.progress import progress

_SILENCE_SECONDS = 120.0
"""How long a request may make no headway, unless a timeout is given."""
_REDIAL_SECONDS = 0.2
_WORTH_A_BAR_BYTES = 1 << 18

_log = logging.getLogger("hushgate")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Request:
    route: str
    fields: Mapping[str, Any]
    body: bytes | _native.Padded = b""


class _Pinned(threading.local):
    line: Line | None = None


class Connection:
    """It owns `link`, even if the evaluator does not pass.

    Threads can share it: each request under way has a stream of its own. One that `reconnects`
    goes on with the process that takes over after a crash, which has the same key.
    """

    def __init__(
        self, link: Link, scrutiny: Scrutiny, timeout: float | None, *, reconnects: bool = False
    ) -> None:
        self._scrutiny, self._timeout, self._reconnects = scrutiny, timeout, reconnects
        self.line = Line(link, scrutiny, self._patience())
        self._pinned, self._mending = _Pinned(), threading.Lock()
        self.evaluator = self.line.proof.evaluator
        self.report: dict[str, Any] = json.loads(self.line.proof.report)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def link(self) -> Link:
        return self.line.link

    @property
    def evidence(self) -> str:
        return self.line.evidence

    @property
    def idle_sessions(self) -> deque[_native.Session]:
        return self.line.idle_sessions

    def close(self) -> None:
        self._reconnects = False
        self.line.close()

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
        return self.persisting(lambda: self._exchange(requests, expected_bytes, slow, window))

    def persisting(self, action: Callable[[], _Result], seconds: float = 0) -> _Result:
        """All requests of `action` reach one process. If that dies, the next gets them all again.

        The evaluator may be away for `seconds` in all, if that is longer than it may be silent.
        """
        if self._pinned.line:
            return action()
        patience, is_repeat = max(seconds, self._patience()), False
        while True:
            line, was_used = self.line, False
            try:
                self._pinned.line = line
                if self._reconnects and line.link.has_ended():
                    raise Lost(Unavailable("the link was lost"))
                was_used = True
                return action()
            except Lost as loss:
                cause = loss.cause
            except Refused as refusal:
                refusal.follows_crash = is_repeat
                raise
            except HushgateError as error:
                # Another thread has closed this line, to put the next in its place.
                if line is self.line:
                    raise
                cause = Unavailable(str(error))
            finally:
                self._pinned.line = None
            began, is_repeat = time.monotonic(), is_repeat or was_used
            if not self._reconnects or patience <= 0:
                raise cause
            self._reconnect(line, began + patience)
            patience -= max(time.monotonic() - began, LEAST_SECONDS)

    def _exchange(
        self, requests: Sequence[Request], expected_bytes: int, slow: float, window: int | None
    ) -> list[bytes]:
        line = self._pinned.line or self.line
        encoded = [(json.dumps({"route": it.route, **it.fields}), it.body) for it in requests]
        total = expected_bytes + sum(len(it.body) for it in requests)
        asked_to_wait = max((it.fields.get("wait_seconds", 0) for it in requests), default=0)
        watchdog = Watchdog(line.link, self._patience(slow, asked_to_wait))
        try:
            with line.session() as session:
                if total < _WORTH_A_BAR_BYTES:
                    return session.exchange(encoded, watchdog, window)
                with progress("Transferring", total, "B") as bar:

                    def watch(moved: int) -> None:
                        bar.update(moved)
                        watchdog(moved)

                    return session.exchange(encoded, watch, window)
        except Refused as refusal:
            refusal.request = None if refusal.index is None else requests[refusal.index]
            raise

    def _reconnect(self, lost: Line, deadline: float) -> None:
        with self._mending:
            if self.line is not lost:
                return
            _log.warning("The link to the evaluator was lost. Reconnecting.")
            line = self._next_line(lost, deadline)
            if line.proof.evaluator != self.evaluator:
                line.close()
                raise Restarted(
                    "the evaluator has restarted without its keepers, or is a clone. What the "
                    "earlier one had accepted is locked: run `hushgate resume`, and repeat this"
                )
            self.line = line
            lost.close()
            if not self._reconnects:
                line.close()

    def _next_line(self, lost: Line, deadline: float) -> Line:
        while True:
            try:
                return Line(lost.link.reopen(), self._scrutiny, self._patience())
            except Unavailable as error:
                if time.monotonic() > deadline or not self._reconnects:
                    raise Unavailable(
                        f"the link was lost, and no evaluator has taken over in time ({error}); "
                        "repeat this once it serves again"
                    ) from None
            time.sleep(_REDIAL_SECONDS)

    def _patience(self, slow: float = 0, asked_to_wait: float = 0) -> float:
        if self._timeout is None:
            return _SILENCE_SECONDS + slow + asked_to_wait
        return max(self._timeout, asked_to_wait + LEAST_SECONDS)
