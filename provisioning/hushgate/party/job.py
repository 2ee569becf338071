"""One job, as one party names and sees it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from hushgate import _native, kinds
from hushgate.errors import HushgateError, printable
from hushgate.kinds.kind import Kind
from hushgate.link.connection import Request
from hushgate.manifest import Function
from hushgate.party.identity import Identity
from hushgate.ports import Packed, Port
from hushgate.tables import Outputs

_STATES = ("failed", "cancelled", "expired", "waiting", "running", "released", "done")


@dataclass(frozen=True)
class JobStatus:
    state: str
    """One of waiting, running, done, cancelled, failed, expired and released."""
    missing: list[str]
    detail: str
    took_part: list[str] = field(default_factory=list)
    """For a recipient of a function with a quorum, once the job has started."""
    locked: list[str] = field(default_factory=list)
    """The missing parties whose inputs or grants are there, and wait for them to resume."""
    seconds_left: int | None = field(default=None, compare=False)
    """How much longer a waiting job waits. Time in which no evaluator runs does not count."""

    @property
    def progress(self) -> int:
        """A job that replicas share is as far as its slice with the least."""
        return _STATES.index(self.state)

    @property
    def has_run(self) -> bool:
        return self.state in ("done", "released")

    @property
    def is_pending(self) -> bool:
        return self.state in ("waiting", "running")

    def is_unopened(self, job: "Job") -> bool:
        """Whether the evaluator still waits for everyone who gives an input."""
        return (
            self.state == "waiting"
            and not self.locked
            and self.missing == job.function.data_owners()
        )

    def about_locks(self, own: str | None) -> str:
        """Whose inputs are locked, and what to do. `own` is the reader's role."""
        if not self.locked:
            return ""
        names = ", ".join(f"{it}{' (you)' * (it == own)}" for it in self.locked)
        return f"locked until its owner runs `hushgate resume`: the input of {names}"

    @staticmethod
    def parse(body: bytes) -> "JobStatus":
        return JobStatus.of(json.loads(body))

    @staticmethod
    def of(fields: Mapping[str, Any]) -> "JobStatus":
        return JobStatus(
            *(fields["state"], fields["missing"], printable(fields["detail"])),
            *(fields.get("took_part", []), fields.get("locked", []), fields.get("seconds_left")),
        )


@dataclass(frozen=True)
class ListedJob:
    function: str
    id: str
    member: str | None
    status: JobStatus


@dataclass(frozen=True)
class Job:
    function: Function
    role: str
    id: str
    member: str | None = None
    """Whose job a named party means, in a function with a group."""
    batch: int | None = None
    """The number of rows that the job must have, if this party states it. By default, its own."""
    is_replacement: bool = False
    gives_tables: bool = False
    """Whether its rows came from files or data frames, and not as single values."""
    file_names: Mapping[str, str] = field(default_factory=dict)
    """By input, the name of the file that its rows came from."""
    datasets: Mapping[str, str] = field(default_factory=dict)
    """By input, the dataset that this party says its rows belong to."""
    epsilon_allowance: int | None = None
    """In millionths."""

    @staticmethod
    def named(
        identity: Identity,
        function: str,
        id: str,
        member: str | None = None,
        batch: int | None = None,
    ) -> "Job":
        _native.check_name("a job", id)
        if member:
            _native.public_key_bytes(member)
        found = identity.manifest.function(function)
        if batch is not None:
            batch = checked_batch(found, batch)
        return Job(found, identity.role_in(found), id, member, batch)

    @property
    def kind(self) -> Kind:
        return kinds.of(self.function)

    @property
    def outputs(self) -> list[Port]:
        return self.function.outputs(self.role)

    def batch_for(self, rows: int) -> int:
        if self.batch not in (None, rows):
            raise HushgateError(f"the batch is to have {self.batch:,} rows, and yours has {rows:,}")
        return rows

    def request(self, route: str, body: bytes | _native.Padded = b"", **fields: Any) -> Request:
        name = {"function": self.function.name, "id": self.id, "member": self.member}
        name["terms"] = self.function.terms_hash
        return Request(route, {"job": name, **fields}, body)

    def decode(self, packed: Mapping[str, Packed]) -> Outputs:
        return Outputs(self.outputs, packed)

    def __str__(self) -> str:
        return f"{self.function.name}/{self.id}" + (f" of {self.member}" if self.member else "")


def staying(request: Request) -> Request:
    """Its answer promises nothing, and so comes at once. The sender repeats it after a crash."""
    return replace(
        request, fields={**request.fields, "job": {**request.fields["job"], "stays": True}}
    )


def checked_batch(function: Function, batch: int) -> int:
    kinds.of(function).check_batch()
    if not (isinstance(batch, Integral) and 0 < batch <= function.max_rows):
        raise HushgateError(
            f"a batch of {function.name} has from 1 to {function.max_rows:,} rows "
            f"(its max_rows), not {batch!r}"
        )
    return int(batch)


def split_outputs(job: Job, body: bytes) -> dict[str, Packed]:
    """The body has all rows of the first port, then of the second, and so on."""
    ports = job.outputs
    widths = [port.byte_length for port in ports]
    rows = len(body) // sum(widths)
    if job.batch not in (None, rows):
        raise HushgateError(
            f"job {job.id} has {rows:,} rows: no party's table has the length that `batch=` gives"
        )
    columns = np.split(np.frombuffer(body, np.uint8), rows * np.cumsum(widths[:-1], dtype=int))
    return {
        port.name: column.reshape(rows, -1) for port, column in zip(ports, columns, strict=True)
    }
