"""Gets one party's input to a job. What a crash may have taken is sent again, at no new charge."""

import logging
import time
from collections.abc import Callable, Sequence

from hushgate.errors import HushgateError, Refused
from hushgate.link.connection import Connection, Request
from hushgate.manifest import Manifest
from hushgate.party.job import Job, JobStatus, split_outputs, staying
from hushgate.party.streaming import stream
from hushgate.party.waiting import Waiting, through_crashes
from hushgate.ports import Packed

# A stream stops with its sender. A caller in a hurry wants the job to go on by itself.
_LEAST_TIMEOUT_TO_STREAM = 30
# The journal keeps outputs of this size after they are fetched, so a repeat finds them.
_SHORT_BYTES = 8 << 10

_log = logging.getLogger("hushgate")


class Sending:
    """If the first of the requests is refused, the evaluator has taken none."""

    def __init__(
        self, connection: Connection, served: Manifest, job: Job, requests: Sequence[Request]
    ) -> None:
        self._connection, self._served, self._job = connection, served, job
        self._requests = requests
        self._slow = served.journal_seconds(sum(len(it.body) for it in requests))

    def is_first(self, request: object) -> bool:
        return request is self._requests[0]

    def leave(self, timeout: float) -> JobStatus:
        """Returns once the input would survive a crash."""

        def attempt() -> list[bytes]:
            return self._connection.exchange(*self._after_first(), slow=self._slow)

        return JobStatus.parse(through_crashes(self._connection, self._job, attempt, timeout)[-1])

    def stay(
        self, rows: int, timeout: float, lasts: Callable[[], None] | None
    ) -> dict[str, Packed]:
        """This party's outputs. They do not wait for the disk, unless others need the job too."""
        job, self._requests = self._job, [*map(staying, self._requests)]
        waiting = Waiting(self._connection, job, timeout, self._slow, lasts)
        is_shared = bool(job.outputs) and job.function.recipients() != [job.role]
        is_short = (
            rows * job.function.row_bytes("outputs") * len(job.function.recipients())
            <= _SHORT_BYTES
        )
        outputs: dict[str, Packed] = {}

        def attempt() -> None:
            rest = self._after_first()
            if outputs:
                self._connection.exchange(*rest)
            elif streamed := self._stream(rest, rows, timeout):
                outputs.update(streamed)
            else:
                outputs.update(fetch(waiting, job, rest, rows, makes_safe=is_shared and is_short))
                if is_short:
                    return
            if is_shared:
                waiting.make_safe()

        try:
            through_crashes(self._connection, job, attempt, timeout)
        except HushgateError as error:
            if not outputs:
                raise
            _log.warning(
                "The other recipients may not get their outputs of job %s: %s.", job.id, error
            )
        return outputs

    def _after_first(self) -> Sequence[Request]:
        """The first goes alone, so that no other is taken if it is refused."""
        if not self._requests[1:]:
            return self._requests
        self._connection.exchange(self._requests[0], slow=self._slow)
        return self._requests[1:]

    def _stream(
        self, requests: Sequence[Request], rows: int, timeout: float
    ) -> dict[str, Packed] | None:
        job = self._job
        if (
            job.is_replacement
            or timeout < _LEAST_TIMEOUT_TO_STREAM
            or not job.kind.streams(job.role)
        ):
            return None
        return stream(self._connection, job, requests, rows, self._served.rate(job.role), timeout)


def fetch(
    waiting: Waiting,
    job: Job,
    first: Sequence[Request] = (),
    likely_rows: int = 1,
    *,
    makes_safe: bool = False,
) -> dict[str, Packed]:
    """Waits for the job's end, and returns this party's outputs if it has any."""
    if not job.outputs:
        status = JobStatus.parse(waiting.answer("job_status", first))
        if not status.has_run:
            raise Refused(f"job {job.id}: {status.state}. {status.detail}".strip(), "gone")
        return {}
    most = job.function.max_rows
    rows = min(likely_rows, most) if job.kind.shares_rows else most
    expected = rows * sum(port.byte_length for port in job.outputs)
    body = waiting.answer("outputs", first, expected_bytes=expected, makes_safe=makes_safe)
    return split_outputs(job, body)


def say_until_when(job: Job, status: JobStatus) -> None:
    if status.seconds_left is not None:
        end = time.localtime(time.time() + min(status.seconds_left, 1 << 32))
        missing = ", ".join(status.missing) or "a budget"
        until = time.strftime("%Y-%m-%d %H:%M %Z", end)
        _log.info("Job %s keeps your input until %s, and waits for %s.", job.id, until, missing)
