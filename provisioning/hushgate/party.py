"""A party's side: attest the evaluator, give it inputs, and fetch outputs."""

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hushgate import _native, contributions, protection, ring, tables
from hushgate.connection import Connection, Request
from hushgate.contributions import Source
from hushgate.errors import HushgateError, Refused, Restarted, StillWaiting
from hushgate.identity import Identity
from hushgate.manifest import Function, Manifest
from hushgate.ports import Packed, Port
from hushgate.stored import StoredInputs
from hushgate.trust import Trust

WAIT_SECONDS = 600.0
"""How long to wait for a job, unless a timeout is given."""


def connect(
    manifest: Manifest | Path | str,
    *,
    key: Path | str,
    endpoint: str | None = None,
    timeout: float | None = None,
    measurements: Sequence[str] = (),
    collateral: Path | str | None = None,
    allow_simulated: bool = False,
    state: Path | str | None = None,
    tunnel: Path | str | None = None,
) -> "Party":
    """Opens a link and attests the evaluator against `manifest`. Nothing is sent if that fails.

    `state` is the folder for this key's records and receipts; by default it is beside the key.
    `tunnel` is a file from `hushgate wg-config`, whose interface is used instead of `endpoint`.
    """
    trust = Trust(measurements, collateral, allow_simulated)
    identity = Identity(manifest, key, state)
    return Party(identity, identity.connect(endpoint, tunnel, trust, timeout), timeout)


@dataclass(frozen=True)
class JobStatus:
    state: str
    """One of waiting, running, done, cancelled, failed, expired and released."""
    missing: list[str]
    detail: str


@dataclass(frozen=True)
class Job:
    """One job, as one party sees it. A named party says which `member`'s job it means."""

    function: Function
    role: str
    id: str
    member: str | None

    @staticmethod
    def named(identity: Identity, function: str, id: str, member: str | None) -> "Job":
        _native.check_name("a job", id)
        if member:
            _native.public_key_bytes(member)
        found = identity.manifest.function(function)
        return Job(found, identity.role_in(found), id, member)

    @property
    def outputs(self) -> list[Port]:
        return self.function.outputs(self.role)

    def request(self, route: str, body: bytes = b"", **fields: Any) -> Request:
        name = {"function": self.function.name, "id": self.id, "member": self.member}
        return Request(route, {"job": name, **fields}, body)

    def __str__(self) -> str:
        return f"{self.function.name}/{self.id}" + (f" of {self.member}" if self.member else "")


class Party:
    """An attested link. Use it in a `with` block, from one thread at a time."""

    def __init__(self, identity: Identity, connection: Connection, timeout: float | None) -> None:
        self._identity, self._connection = identity, connection
        self._timeout = WAIT_SECONDS if timeout is None else timeout
        self.manifest = identity.manifest
        self.report = connection.report
        """What the quote said: "simulated", "measurement", "status" and "advisories"."""
        self.inputs = StoredInputs(identity, connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.link.close()

    def submit(
        self,
        function: str,
        job: str,
        inputs: Any = None,
        *,
        stored: Sequence[str] = (),
        program: Source | None = None,
        wait: bool = True,
        again: bool = False,
        member: str | None = None,
    ) -> dict[str, Any]:
        """Gives this party's inputs to a job, waits for the others, and returns its own outputs.

        `inputs` is a data frame, or a mapping from port to a value or a column. `stored` names
        stored inputs to use, and `program` is the source of a private function. Each output is an
        array with an entry for each row. Without `wait`, the result is empty.
        """
        target = Job.named(self._identity, function, job, member)
        ports = self._identity.ports_to_give(target.function, stored)
        packed = tables.pack(ports, {} if inputs is None else inputs)
        return _decoded(
            target, self._submit(target, packed, stored, program, wait=wait, again=again)
        )

    def result(self, function: str, job: str, *, member: str | None = None) -> dict[str, Any]:
        """Waits for a job and returns this party's outputs. A recipient need not have submitted."""
        target = Job.named(self._identity, function, job, member)
        return _decoded(target, self._result(target))

    def status(self, function: str, job: str, *, member: str | None = None) -> JobStatus:
        target = Job.named(self._identity, function, job, member)
        self._check_not_forgotten(target)
        return self._status(target.request("job_status", wait_seconds=0))

    def cancel(self, function: str, job: str, *, member: str | None = None) -> None:
        """Withdraws the inputs of a job that has not started, and uses up its ID."""
        target = Job.named(self._identity, function, job, member)
        self._check_not_forgotten(target)
        self._status(target.request("cancel"))

    def _submit(
        self,
        job: Job,
        packed: Mapping[str, Packed],
        stored: Sequence[str],
        program: Source | None,
        *,
        wait: bool,
        again: bool,
    ) -> dict[str, Packed]:
        if job.function.protection and not stored and program is None:
            return protection.owner(self, job).submit(packed, wait=wait, again=again)
        ring.check_own_enclave(self._identity, job.function, self._connection.evaluator)
        # A member's input goes in one piece, so that a budget refuses all of it or none.
        parts = contributions.parts(
            job.function, job.role, packed, split=job.role in self.manifest.parties
        )
        if program is not None:
            parts.append(
                contributions.programming(job.function, job.role, self._identity.key, program)
            )
        requests = [self._use_stored(job, name) for name in stored]
        requests += [
            job.request("submit", it.content, ports=[p.name for p in it.ports]) for it in parts
        ]
        if not requests and job.function.programming(job.role):
            raise HushgateError(
                "give the private function with --program, or name it with --stored"
            )
        if not requests:
            return self._result(job) if wait else {}
        self._identity.records.record_job(str(job), self._connection.evaluator, again=again)
        if wait:
            return self._await(job, requests, max([1, *(part.rows for part in parts)]))
        self._connection.exchange(*requests)
        return {}

    def _use_stored(self, job: Job, name: str) -> Request:
        receipt = self.inputs._receipt(name)
        terms = {
            "id": secrets.token_hex(32),
            "receipt": receipt,
            "functions": [job.function.name],
            "rows": max(job.function.max_rows, receipt["rows"]),
            "jobs": [job.id],
        }
        return job.request("submit_stored", self._identity.key.grant(json.dumps(terms)), input=name)

    def _result(self, job: Job) -> dict[str, Packed]:
        if job.function.protection:
            return protection.owner(self, job).result()
        if not job.outputs:
            raise HushgateError(
                f"{job.role} is not a recipient of any output of {job.function.name}"
            )
        self._check_not_forgotten(job)
        return self._await(job, [], 1)

    def _await(self, job: Job, first: list[Request], likely_rows: int) -> dict[str, Packed]:
        """The inputs and the wait go together, so a small job takes one round trip."""
        widths = [(port.bits + 7) // 8 for port in job.outputs]
        expected = sum(widths) * min(likely_rows, job.function.max_rows)
        remaining, route = self._timeout, "outputs" if widths else "job_status"
        while True:
            seconds = min(math.ceil(remaining), _native.MAX_WAIT_SECONDS)
            waiting = job.request(route, wait_seconds=seconds)
            try:
                *_, body = self._connection.exchange(
                    *first, waiting, expected_bytes=expected, slow=seconds
                )
                if widths:
                    return _split(job.outputs, widths, body)
                status = JobStatus(**json.loads(body))
                if status.state in ("done", "released"):
                    return {}
                if status.state not in ("waiting", "running"):
                    raise Refused(f"job {job.id}: {status.state}. {status.detail}".strip(), "gone")
            except Refused as refusal:
                if refusal.code != "pending":
                    raise
            first, remaining = [], remaining - seconds
            if remaining <= 0:
                raise self._still_waiting(job)

    def _still_waiting(self, job: Job) -> StillWaiting:
        status = self._status(job.request("job_status", wait_seconds=0))
        what = (
            f"is waiting for {', '.join(status.missing)}" if status.missing else "is still running"
        )
        why = f" ({status.detail})" if status.detail else ""
        return StillWaiting(
            f"timed out after {self._timeout:g} s: job {job.id} {what}{why}; "
            "what was submitted stays in place, so ask again with `hushgate job result`",
            status.missing,
        )

    def _status(self, request: Request) -> JobStatus:
        return JobStatus(**json.loads(self._connection.exchange(request)[0]))

    def _check_not_forgotten(self, job: Job) -> None:
        if self._identity.records.evaluator_of_job(str(job)) not in (
            None,
            self._connection.evaluator,
        ):
            raise Restarted(
                f"job {job} was sent to another evaluator: this one is a restart or a clone, "
                "and does not know it; submit it under a new job ID, or with --again"
            )


def _split(ports: list[Port], widths: list[int], body: bytes) -> dict[str, Packed]:
    rows = len(body) // sum(widths)
    columns = np.split(np.frombuffer(body, np.uint8), rows * np.cumsum(widths[:-1], dtype=int))
    return {
        port.name: column.reshape(rows, -1) for port, column in zip(ports, columns, strict=True)
    }


def _decoded(job: Job, packed: Mapping[str, Packed]) -> dict[str, Any]:
    return {port.name: port.decode(packed[port.name]) for port in job.outputs if packed}
