"""A party's jobs on one attested evaluator, in packed rows. `Party` is its public face."""

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from hushgate import _native, contributions, protection, ring
from hushgate.connection import Connection, Request
from hushgate.contributions import Source
from hushgate.errors import HushgateError, Refused, Restarted, StillWaiting
from hushgate.identity import Identity
from hushgate.job import Job, JobStatus
from hushgate.ports import Packed, Port
from hushgate.store import Store

WAIT_SECONDS = 600.0
"""How long to wait for a job, unless a timeout is given."""


class Client:
    def __init__(self, identity: Identity, connection: Connection, timeout: float | None) -> None:
        self.identity, self.connection, self.report = identity, connection, connection.report
        self.store = Store(identity, connection)
        self._timeout = WAIT_SECONDS if timeout is None else timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.link.close()

    def submit(
        self,
        job: Job,
        packed: Mapping[str, Packed],
        stored: Sequence[str] = (),
        program: Source | None = None,
        *,
        wait: bool = True,
        again: bool = False,
    ) -> dict[str, Packed]:
        identity, function = self.identity, job.function
        ring.check_own_enclave(identity, function, self.connection.evaluator)
        # A member's input goes in one piece, so that a budget refuses all of it or none.
        parts = contributions.parts(function, job.role, packed, split=bool(identity.party))
        if program is not None:
            parts.append(contributions.programming(function, job.role, identity.key, program))
        requests = [self._use_stored(job, name) for name in stored]
        requests += [
            job.request("submit", it.content, ports=[p.name for p in it.ports]) for it in parts
        ]
        if not requests and function.programming(job.role):
            raise HushgateError(
                "give the private function with --program, or name it with --stored"
            )
        if not requests:
            return self.result(job) if wait else {}
        identity.records.record_job(str(job), self.connection.evaluator, again=again)
        if wait:
            return self.wait(job, requests, max([1, *(part.rows for part in parts)]))
        self.connection.exchange(*requests)
        return {}

    def result(self, job: Job) -> dict[str, Packed]:
        protection.refuse_plain(job.function)
        if not job.outputs:
            raise HushgateError(
                f"{job.role} is not a recipient of any output of {job.function.name}"
            )
        self._check_not_forgotten(job)
        return self.wait(job)

    def status(self, job: Job, wait_seconds: int = 0) -> JobStatus:
        self._check_not_forgotten(job)
        request = job.request("job_status", wait_seconds=wait_seconds)
        return JobStatus.parse(self.connection.exchange(request, slow=wait_seconds)[0])

    def cancel(self, job: Job) -> None:
        self._check_not_forgotten(job)
        self.connection.exchange(job.request("cancel"))

    def wait(
        self, job: Job, first: Sequence[Request] = (), likely_rows: int = 1
    ) -> dict[str, Packed]:
        """The `first` requests and the wait go together, so a small job takes one round trip."""
        row_bytes = sum(port.byte_length for port in job.outputs)
        expected = row_bytes * min(likely_rows, job.function.max_rows)
        remaining, route = self._timeout, "outputs" if job.outputs else "job_status"
        while True:
            seconds = min(math.ceil(remaining), _native.MAX_WAIT_SECONDS)
            waiting = job.request(route, wait_seconds=seconds)
            try:
                *_, body = self.connection.exchange(
                    *first, waiting, expected_bytes=expected, slow=seconds
                )
                if job.outputs:
                    return _split(job.outputs, body)
                status = JobStatus.parse(body)
                if status.state in ("done", "released"):
                    return {}
                if status.state not in ("waiting", "running"):
                    raise Refused(f"job {job.id}: {status.state}. {status.detail}".strip(), "gone")
            except Refused as refusal:
                if refusal.code != "pending":
                    raise
            first, remaining = (), remaining - seconds
            if remaining <= 0:
                raise self._still_waiting(job)

    def _use_stored(self, job: Job, name: str) -> Request:
        receipt = self.store.receipt(name)
        terms = {
            "id": secrets.token_hex(32),
            "receipt": receipt,
            "functions": [job.function.name],
            "rows": max(job.function.max_rows, receipt["rows"]),
            "jobs": [job.id],
        }
        return job.request("submit_stored", self.identity.key.grant(json.dumps(terms)), input=name)

    def _still_waiting(self, job: Job) -> StillWaiting:
        status = self.status(job)
        what = (
            f"is waiting for {', '.join(status.missing)}" if status.missing else "is still running"
        )
        why = f" ({status.detail})" if status.detail else ""
        return StillWaiting(
            f"timed out after {self._timeout:g} s: job {job.id} {what}{why}; "
            "what was submitted stays in place, so ask again with `hushgate job result`",
            status.missing,
        )

    def _check_not_forgotten(self, job: Job) -> None:
        recipient = self.identity.records.evaluator_of_job(str(job))
        if recipient not in (None, self.connection.evaluator):
            raise Restarted(
                f"job {job} was sent to another evaluator: this one is a restart or a clone, "
                "and does not know it; submit it under a new job ID, or with --again"
            )


def _split(ports: list[Port], body: bytes) -> dict[str, Packed]:
    """The body has all rows of the first port, then of the second, and so on."""
    widths = [port.byte_length for port in ports]
    rows = len(body) // sum(widths)
    columns = np.split(np.frombuffer(body, np.uint8), rows * np.cumsum(widths[:-1], dtype=int))
    return {
        port.name: column.reshape(rows, -1) for port, column in zip(ports, columns, strict=True)
    }
