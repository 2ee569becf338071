"""A party's jobs on replicas: each is split by the public rule, and its outputs are joined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Self, TypeVar

import numpy as np

from hushgate import tables
from hushgate.circuits.circuit import Source
from hushgate.errors import HushgateError, ReplicaLost, StillWaiting, Unavailable
from hushgate.manifest import Function
from hushgate.party.client import Client
from hushgate.party.identity import Identity
from hushgate.party.job import Job, JobStatus, ListedJob
from hushgate.party.replicas.fleet import Fleet
from hushgate.party.replicas.splitting import Slice, marks, split
from hushgate.party.replicas.store import ReplicatedStore
from hushgate.ports import Packed

_SAME_SPLIT = "all parties must give the same endpoints in the same order, and the same `batch=`"
# A job is as far as the slice of it that comes first here.
_STATES = ("failed", "cancelled", "expired", "waiting", "running", "released", "done")

_Result = TypeVar("_Result")


class ReplicatedClient:
    """Has the methods of a `Client`."""

    def __init__(self, identity: Identity, fleet: Fleet) -> None:
        self.identity, self._fleet = identity, fleet
        self.report = fleet.clients[min(fleet.clients)].report
        self.store = ReplicatedStore(identity, fleet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._fleet.close()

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
        """If a replica is lost, `ReplicaLost` has the outputs of the others."""
        if job.is_replacement:
            raise HushgateError("replicas take no replacement; cancel the job, and use a new ID")
        is_table = job.kind.shares_rows and tables.row_count(packed) != 1
        batch = tables.row_count(packed) if is_table else job.batch
        if job.batch not in (None, batch):
            raise HushgateError(f"the batch is to have {job.batch:,} rows, and yours has {batch:,}")
        slices = self._slices(job, batch, announce=bool(packed or stored or program), again=again)

        def submit(it: Slice, client: Client) -> dict[str, Packed]:
            own = {
                name: rows[it.rows.start : it.rows.stop] if is_table and len(rows) > 1 else rows
                for name, rows in packed.items()
            }
            return client.submit(it.job, own, stored, program, wait=wait, again=again)

        return self._joined(slices, submit)

    def result(self, job: Job) -> dict[str, Packed]:
        return self._joined(self._slices(job, job.batch), lambda it, client: client.result(it.job))

    def status(self, job: Job) -> JobStatus:
        found = self._at_each(self._slices(job, job.batch), lambda it, own: own.status(it.job))
        least = min(found, key=lambda it: _STATES.index(it.state))
        missing = sorted({name for it in found for name in it.missing})
        return JobStatus(least.state, missing, least.detail, least.took_part)

    def cancel(self, job: Job, *, assume_gone: bool = False) -> None:
        at = {it.replica: it.job for it in self._slices(job, job.batch)}
        self._fleet.everywhere(lambda i, own: own.cancel(at[i], assume_gone=assume_gone), at)

    def close_job(self, job: Job) -> JobStatus:
        return self._at_each(self._slices(job, job.batch), lambda it, own: own.close_job(it.job))[0]

    def jobs(self, function: Function) -> list[ListedJob]:
        """A slice's ID starts with up to 31 characters of its job's."""
        slices = (
            it for own in self._fleet.everywhere(lambda _, it: it.jobs(function)) for it in own
        )
        named = [replace(it, id=it.id.rpartition(".")[0] or it.id) for it in slices]
        named.sort(key=lambda it: _STATES.index(it.status.state), reverse=True)
        return [*{(it.id, it.member): it for it in named}.values()]

    def holder_of(self, job: Job) -> tuple[Client, Job]:
        slices = self._slices(job, job.batch)
        if slices[1:]:
            raise HushgateError(
                "a certificate is from one evaluator, and replicas share this batch"
            )
        return self._at_each(slices, lambda it, client: (client, it.job))[0]

    def _slices(
        self, job: Job, batch: int | None, *, announce: bool = False, again: bool = False
    ) -> list[Slice]:
        records, manifest = self.identity.records, self.identity.manifest
        earlier = records.jobs.batch(str(job))
        batch = (earlier or 1) if batch is None else batch
        if earlier not in (None, batch) and not again:
            raise HushgateError(f"job {job} was sent as a batch of {earlier:,}; a job runs once")
        member = job.member if self.identity.party else self.identity.key.public
        slices = split(job, member, batch, manifest.replicas)
        # Members' single rows are many and small, so they are spared the calls to every replica.
        if batch > 1 or not member:
            self._agree(job, batch, announce=announce)
        if announce:
            records.jobs.record_batch(str(job), batch)
        return slices

    def _agree(self, job: Job, batch: int, *, announce: bool) -> None:
        """Parties that split a job differently would wait for each other in vain, so say so now.

        A cancelled ID is a mark that all of a job's parties can read. One says how a party has
        split the job, and a second, which follows it, that some party has.
        """

        def differs(index: int, client: Client) -> bool:
            requests = [
                it.request("job_status", wait_seconds=0)
                for it in reversed(marks(job, batch, index))
            ]
            somehow, alike = (
                JobStatus.parse(body).state == "cancelled"
                for body in client.connection.exchange(*requests)
            )
            return somehow and not alike

        def mark(index: int, client: Client) -> None:
            client.connection.exchange(*(it.request("cancel") for it in marks(job, batch, index)))

        # A replica that fails here fails again, with its rows, if the job needs it.
        if True in self._fleet.attempt(differs).values():
            raise HushgateError(
                f"another party has not split job {job.id} as a batch of {batch:,} over these "
                f"endpoints, so nothing was sent: {_SAME_SPLIT}"
            )
        if announce:
            self._fleet.attempt(mark)

    def _joined(
        self, slices: list[Slice], action: Callable[[Slice, Client], dict[str, Packed]]
    ) -> dict[str, Packed]:
        try:
            parts = self._at_each(slices, action)
        except ReplicaLost as loss:
            job = slices[0].job
            loss.outputs = {rows: job.decode(packed) for rows, packed in loss.outputs.items()}
            raise
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _at_each(
        self, slices: list[Slice], action: Callable[[Slice, Client], _Result]
    ) -> list[_Result]:
        at = {it.replica: it for it in slices}
        outcomes = self._fleet.attempt(lambda index, client: action(at[index], client), at)
        failed = {i: it for i, it in outcomes.items() if isinstance(it, HushgateError)}
        done = {at[i].rows: it for i, it in outcomes.items() if not isinstance(it, HushgateError)}
        endpoints = self._fleet.endpoints
        if lost := {i: it for i, it in failed.items() if isinstance(it, Unavailable)}:
            accounts = [
                f"replica {endpoints[i]} is lost, and with it {_span(at[i].rows)} ({cause})"
                for i, cause in lost.items()
            ]
            raise ReplicaLost(
                f"{'; '.join(accounts)}; once it serves again, every party repeats its submit "
                "with `again=True`, which runs only the lost rows, as a second guess at them",
                {endpoints[i]: at[i].rows for i in lost},
                done,
            )
        for index, failure in sorted(
            failed.items(), key=lambda it: isinstance(it[1], StillWaiting)
        ):
            if isinstance(failure, StillWaiting):
                failure.args = (f"{failure}; {_SAME_SPLIT}",)
            raise self._fleet.blame(index, failure)
        return list(done.values())


def _span(rows: range) -> str:
    """Counted from one, as a table's reader would."""
    return f"rows {rows.start + 1:,} to {rows.stop:,}" if len(rows) > 1 else f"row {rows.stop:,}"
