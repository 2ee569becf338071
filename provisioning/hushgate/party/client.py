"""A party's requests to one attested evaluator, in packed rows, and its records of them."""

import json
import logging
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hushgate import _native
from hushgate.circuits.circuit import Source
from hushgate.errors import HushgateError, Refused, Restarted, StillWaiting, out_of_reach
from hushgate.kinds import placement, secret
from hushgate.kinds.part import Part
from hushgate.link.connection import Connection, Request
from hushgate.manifest import Function
from hushgate.party import accounting, stored_tables
from hushgate.party.identity import Identity
from hushgate.party.job import Job, JobStatus, ListedJob, split_outputs
from hushgate.party.records.jobs import UNKNOWN
from hushgate.party.records.receipts import Receipt
from hushgate.party.streaming import stream
from hushgate.ports import Packed

WAIT_SECONDS = 600.0
"""How long to wait for a job, unless a timeout is given."""


_log = logging.getLogger("hushgate")

# A stream stops with its sender. A caller in a hurry wants the job to go on by itself.
_LEAST_TIMEOUT_TO_STREAM = 30


class Client:
    def __init__(self, identity: Identity, connection: Connection, timeout: float | None) -> None:
        self.identity, self.connection = identity, connection
        self._timeout = WAIT_SECONDS if timeout is None else timeout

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
        identity = self.identity
        placement.check_evaluator(job.function, identity.party, self._is_own_enclave)
        if not identity.party:
            secret.check_group(job.function, job.role)
        # A member's input goes in one piece, so that a budget refuses all of it or none.
        parts = job.kind.parts(
            job.role, packed, split=bool(identity.party) and not job.is_replacement
        )
        if program is not None:
            parts.append(secret.programming(job.function, job.role, identity.key, program))
        # The table goes last, since it may be streamed.
        parts.sort(key=lambda it: it.rows)
        receipts = [identity.records.receipts.current(name, self.entries) for name in stored]
        rows = max([*(part.rows for part in parts), *(it["rows"] for it in receipts)], default=0)
        if not rows:
            return self._only_receive(job, wait=wait, again=again)
        batch, loans = self._batch(job, rows), {secrets.token_hex(32): it for it in receipts}
        requests = [self._use_stored(job, id, receipt) for id, receipt in loans.items()]
        requests += [
            job.request("submit", it.body, ports=[p.name for p in it.ports]) for it in parts
        ]
        requests = _with(requests, batch=batch)
        if job.is_replacement:
            requests = _with(requests, turn=identity.records.jobs.next_turn())
        booked = self._book(job, parts, loans, again=again)
        try:
            outputs = self._send(job, requests, batch or rows, wait=wait)
        except Refused as refusal:
            if refusal.request is requests[0] and not placement.passes_rows_on(job.function):
                booked.take_back()
            raise
        finally:
            booked.announce()
        if wait and loans:
            self._has_ended(job)
        for id in () if wait else loans:
            identity.records.grants.arrived(id)
        return outputs

    def _batch(self, job: Job, rows: int) -> int | None:
        """What to tell the evaluator. If that is nothing, a single row meets one of the others'."""
        if not job.kind.shares_rows:
            return None
        if rows == 1:
            earlier = job.is_replacement and self.identity.records.jobs.batch(str(job))
            return job.batch or earlier or None
        return job.batch_for(rows)

    def _book(
        self, job: Job, parts: Sequence[Part], loans: Mapping[str, Receipt], *, again: bool
    ) -> accounting.Booking:
        """`loans` are the stored inputs that the job is to get, by the IDs of their grants."""
        identity, here = self.identity, self.connection.evaluator
        own = accounting.tables_of(identity, job, parts, [*loans.values()])
        accounting.allow(identity, [job.function], [*own.values()], job.epsilon_allowance)
        with accounting.booking(identity) as booked:
            identity.records.jobs.record(str(job), here, again=again, batch=job.batch)
            booked.news = accounting.for_job(identity, job, here, own, again=again)
            for id, receipt in loans.items():
                identity.records.grants.record_holder(receipt["name"], here, id, str(job))
        return booked

    def close_job(self, job: Job) -> JobStatus:
        self.status(job)  # It refuses a restart or a clone.
        return JobStatus.parse(*self.connection.exchange(job.request("close")))

    def jobs(self, functions: Sequence[Function]) -> list[ListedJob]:
        found: list[ListedJob] = []
        for name in (it.name for it in functions):
            after = "00" * 32
            while after:
                page = self.connection.ask("list_jobs", function=name, after=after)
                found += (
                    ListedJob(name, it["id"], it["member"], JobStatus.of(it["status"]))
                    for it in page["jobs"]
                )
                after = page["next"]
        return found

    def entries(self) -> dict[str, Any]:
        """What the store holds of this party's, by name."""
        return {entry["name"]: entry for entry in self.connection.ask("list_inputs")}

    def signed(self, job: Job, note: str) -> bytes:
        """Waits for a job without fetching its outputs, after which they might not be kept."""
        self._was_sent_here(job)
        return self._await(job, "certificate", note=note)

    def result(self, job: Job) -> dict[str, Packed]:
        placement.check_plain(job.function)
        if not job.outputs:
            raise HushgateError(
                f"{job.role} is not a recipient of any output of {job.function.name}"
            )
        if not self._was_sent_here(job) and (status := self.status(job)).is_unopened(job):
            _log.info("Waiting for job %s: %s.", job.id, status.detail or "nobody has opened it")
        outputs = self.wait(job)
        self._has_ended(job)
        return outputs

    def status(self, job: Job) -> JobStatus:
        was_sent_here, status = self._was_sent_here(job), self._status(job)
        jobs, here = self.identity.records.jobs, self.connection.evaluator
        if was_sent_here and not status.is_pending:
            self._has_ended(job)
        if not was_sent_here and (seen_at := jobs.awaited_at(str(job))) != here:
            if not status.is_unopened(job):
                jobs.record_awaited(str(job), here)
            elif seen_at:
                raise Restarted(
                    f"job {job} was under way at another evaluator: this one is a restart or a "
                    "clone, and does not have it. Its parties may choose to send it again; to "
                    "wait for that, submit to it with `again=True`"
                )
        return status

    def cancel(self, job: Job, *, assume_gone: bool = False) -> None:
        self._check_batch(job)
        jobs, here = self.identity.records.jobs, self.connection.evaluator
        if (opener := placement.opener(job.function)) and not jobs.evaluator(str(job)):
            # The job exists. At a clone another party can cancel or join it, but not as its opener.
            status = self._status(job)
            is_here = status.state not in ("cancelled", "expired") and opener not in status.missing
            jobs.set_holder(str(job), here if is_here else UNKNOWN)
        status = JobStatus.parse(*self.connection.exchange(job.request("cancel")))
        if status.state == "failed":
            _log.warning("Job %s has failed: %s.", job.id, status.detail)
        elif not placement.passes_rows_on(job.function):
            accounting.for_cancelled(self.identity, job, here)
        self._has_ended(job)
        if holders := jobs.cancelled(str(job), here, assume_gone=assume_gone):
            raise out_of_reach(f"job {job} is cancelled here, but it", holders)

    def wait(
        self, job: Job, first: Sequence[Request] = (), likely_rows: int = 1
    ) -> dict[str, Packed]:
        """The `first` requests and the wait go together, so a small job takes one round trip."""
        row_bytes = sum(port.byte_length for port in job.outputs)
        most = job.function.max_rows
        expected = row_bytes * (min(likely_rows, most) if job.kind.shares_rows else most)
        if job.outputs:
            return split_outputs(job, self._await(job, "outputs", first, expected))
        status = JobStatus.parse(self._await(job, "job_status", first))
        if status.state not in ("done", "released"):
            raise Refused(f"job {job.id}: {status.state}. {status.detail}".strip(), "gone")
        return {}

    def _await(
        self,
        job: Job,
        route: str,
        first: Sequence[Request] = (),
        expected_bytes: int = 0,
        **fields: Any,
    ) -> bytes:
        remaining, said = self._timeout, ""
        while True:
            seconds = min(math.ceil(remaining), _native.MAX_WAIT_SECONDS)
            waiting = job.request(route, wait_seconds=seconds, **fields)
            try:
                *_, body = self.connection.exchange(*first, waiting, expected_bytes=expected_bytes)
                if route != "job_status" or not JobStatus.parse(body).is_pending:
                    return body
            except Refused as refusal:
                if refusal.code != "pending":
                    raise
            first, remaining = (), remaining - seconds
            if remaining <= 0:
                raise self._still_waiting(job)
            if (detail := self._status(job).detail) not in ("", said):
                _log.info("Job %s is still waiting: %s.", job.id, said := detail)

    def _send(
        self, job: Job, requests: Sequence[Request], rows: int, *, wait: bool
    ) -> dict[str, Packed]:
        """If the first request is refused, the evaluator has taken none."""
        may_stream = wait and not job.is_replacement and self._timeout >= _LEAST_TIMEOUT_TO_STREAM
        if requests[1:]:
            self.connection.exchange(requests[0])
            requests = requests[1:]
        if may_stream and job.kind.streams(job.role):
            rate = self.identity.manifest.rate(job.role)
            if outputs := stream(self.connection, job, requests, rows, rate, self._timeout):
                return outputs
        if wait:
            return self.wait(job, requests, rows)
        self.connection.exchange(*requests)
        return {}

    def _only_receive(self, job: Job, *, wait: bool, again: bool) -> dict[str, Packed]:
        has_granted = self.identity.records.grants.has_granted(job.function.name)
        if job.is_replacement:
            raise HushgateError(
                "`replace=True` needs the input that is to take the old one's place"
            )
        if job.function.programming(job.role) and not has_granted:
            raise HushgateError(
                "give the private function with `program=`, or name it with `stored=`"
            )
        if again:
            self.identity.records.jobs.record_awaited(str(job), self.connection.evaluator)
        if job.outputs and self.status(job).is_unopened(job):
            self.connection.exchange(job.request("open"))
        return self.result(job) if wait else {}

    def _has_ended(self, job: Job) -> None:
        self.identity.records.grants.job_has_ended(str(job), self.connection.evaluator)

    def _is_own_enclave(self) -> bool:
        joined = self.identity.records.jobs.own_enclave(self.identity.manifest.hash)
        return joined == self.connection.evaluator

    def _status(self, job: Job) -> JobStatus:
        (body,) = self.connection.exchange(job.request("job_status", wait_seconds=0))
        return JobStatus.parse(body)

    def _use_stored(self, job: Job, id: str, receipt: Receipt) -> Request:
        terms = {
            "id": id,
            "receipt": receipt,
            "functions": [job.function.name],
            "rows": max(job.function.max_rows, receipt["rows"]),
            "jobs": [job.id],
            "views": stored_tables.views(self.identity, receipt, [job.function]),
        }
        grant = self.identity.key.grant(json.dumps(terms))
        return job.request("submit_stored", grant, input=receipt["name"])

    def _still_waiting(self, job: Job) -> StillWaiting:
        status = self.status(job)
        what = (
            f"is waiting for {', '.join(status.missing)}" if status.missing else "is still running"
        )
        why = f" ({status.detail})" if status.detail else ""
        return StillWaiting(
            f"timed out after {self._timeout:g} s: job {job.id} {what}{why}; "
            "what was submitted stays in place, so ask for the job's result later",
            status.missing,
        )

    def _was_sent_here(self, job: Job) -> bool:
        """Refuses a job that went elsewhere, which this evaluator would take for a new one."""
        self._check_batch(job)
        recipient = self.identity.records.jobs.evaluator(str(job))
        if recipient not in (None, self.connection.evaluator):
            raise Restarted(
                f"job {job} was sent to another evaluator: this one is a restart or a clone, and "
                "does not have it. To run it a second time, which gives the other parties a "
                "second guess at your input, submit it with `again=True`"
            )
        return recipient is not None

    def _check_batch(self, job: Job) -> None:
        sent = job.batch and self.identity.records.jobs.batch(str(job))
        if sent and sent != job.batch:
            raise HushgateError(f"job {job} was sent as a batch of {sent:,}, not {job.batch:,}")


def _with(requests: Sequence[Request], **fields: Any) -> list[Request]:
    return [replace(it, fields={**it.fields, **fields}) for it in requests]
