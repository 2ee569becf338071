"""One command's wait for one job. Its time runs on when a crash makes it begin again."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from hushgate import _native
from hushgate.errors import Refused, StillWaiting
from hushgate.kinds import placement
from hushgate.link.connection import Connection, Request
from hushgate.party.job import Job, JobStatus, staying

_SHORT_SECONDS = 1
# The others give an enclave up after some ten seconds of silence, and only then dial it again.
_MENDING_SECONDS = 30
_RETRY_SECONDS = 0.25

_log = logging.getLogger("hushgate")
_Result = TypeVar("_Result")


def through_crashes(
    connection: Connection, job: Job, action: Callable[[], _Result], timeout: float
) -> _Result:
    """Repeats `action` if the evaluator crashes, or another enclave of the job's ring does."""
    patience = min(timeout, _MENDING_SECONDS) if placement.passes_rows_on(job.function) else 0
    for attempt in range(int(patience / _RETRY_SECONDS)):
        try:
            return connection.persisting(action, timeout)
        except Refused as refusal:
            if refusal.code != "busy":
                raise
            if not attempt:
                _log.info("Waiting for up to %g s: %s.", patience, refusal)
        time.sleep(_RETRY_SECONDS)
    return connection.persisting(action, timeout)


class Waiting:
    """`slow` is how long the journal may need for the input.

    `lasts` is called once the job turns out not to be a short one.
    """

    def __init__(
        self,
        connection: Connection,
        job: Job,
        timeout: float,
        slow: float = 0,
        lasts: Callable[[], None] | None = None,
    ) -> None:
        self._connection, self._job, self._slow, self._lasts = connection, job, slow, lasts
        self.timeout, self._left, self._said = timeout, timeout, ""

    def answer(
        self,
        route: str,
        first: Sequence[Request] = (),
        *,
        expected_bytes: int = 0,
        makes_safe: bool = False,
        **fields: Any,
    ) -> bytes:
        """The `first` requests and the wait go together, so a small job takes one round trip."""
        last = [self._job.request("job_status", wait_seconds=0)] * makes_safe
        while True:
            most = _SHORT_SECONDS if self._lasts else _native.MAX_WAIT_SECONDS
            seconds, began = min(math.ceil(max(self._left, 0)), most), time.monotonic()
            requests = (*first, self._job.request(route, wait_seconds=seconds, **fields), *last)
            try:
                answers = self._connection.exchange(
                    *requests, expected_bytes=expected_bytes, slow=self._slow
                )
                body = answers[len(first)]
                if route != "job_status" or not JobStatus.parse(body).is_pending:
                    return body
            except Refused as refusal:
                if refusal.code != "pending":
                    raise
            except BaseException:
                self._left -= min(time.monotonic() - began, seconds)
                self._is_long()
                raise
            first, self._left = (), self._left - seconds
            self._is_long()
            if self._left <= 0:
                raise self._timed_out()
            self._report()

    def make_safe(self) -> JobStatus:
        """Returns once this party's input, or what came of it, would survive a crash."""
        asking = self._job.request("job_status", wait_seconds=0)
        return JobStatus.parse(*self._connection.exchange(asking, slow=self._slow))

    def _is_long(self) -> None:
        lasts, self._lasts = self._lasts, None
        if lasts:
            lasts()

    def _report(self) -> None:
        asking = staying(self._job.request("job_status", wait_seconds=0))
        why = self._why(JobStatus.parse(*self._connection.exchange(asking)))
        if why not in ("", self._said):
            _log.info("Job %s is still waiting: %s.", self._job.id, why)
            self._said = why

    def _timed_out(self) -> StillWaiting:
        status = self.make_safe()
        what = (
            f"is waiting for {', '.join(status.missing)}" if status.missing else "is still running"
        )
        what += f" ({why})" if (why := self._why(status)) else ""
        return StillWaiting(
            f"timed out after {self.timeout:g} s: job {self._job.id} {what}; "
            "what was submitted stays in place, so ask for the job's result later",
            status.missing,
        )

    def _why(self, status: JobStatus) -> str:
        return "; ".join(filter(None, [status.detail, status.about_locks(self._job.role)]))
