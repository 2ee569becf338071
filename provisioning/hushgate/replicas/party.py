"""A party's jobs on replicas: each is split by the public rule, and its outputs are joined."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from hushgate import tables
from hushgate.contributions import Source
from hushgate.errors import HushgateError, ReplicaLost, StillWaiting, Unavailable
from hushgate.identity import Identity
from hushgate.manifest import Manifest
from hushgate.party import Job, JobStatus, Party, _decoded
from hushgate.ports import Packed
from hushgate.replicas.fleet import Fleet
from hushgate.replicas.inputs import ReplicatedInputs
from hushgate.replicas.splitting import Slice, derived, split
from hushgate.trust import Trust

_SAME_SPLIT = "all parties must give the same endpoints in the same order, and the same --batch"
# A job is as far as the slice of it that comes first here.
_STATES = ("failed", "cancelled", "expired", "waiting", "running", "released", "done")

_Result = TypeVar("_Result")


def connect_replicas(
    manifest: Manifest | Path | str,
    *,
    key: Path | str,
    endpoints: Sequence[str],
    timeout: float | None = None,
    measurements: Sequence[str] = (),
    collateral: Path | str | None = None,
    allow_simulated: bool = False,
    state: Path | str | None = None,
) -> "Replicas":
    """Like `connect`, for a manifest with replicas. All parties give `endpoints` in one order."""
    identity = Identity(manifest, key, state)
    trust = Trust(measurements, collateral, allow_simulated)
    return Replicas(identity, Fleet(identity, endpoints, trust, timeout))


class Replicas:
    """Like a `Party`. Whoever has no table for a job says with `batch` how many rows it has."""

    def __init__(self, identity: Identity, fleet: Fleet, batch: int | None = None) -> None:
        self._identity, self._fleet, self._batch = identity, fleet, batch
        self.manifest = identity.manifest
        self.inputs = ReplicatedInputs(identity, fleet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._fleet.close()

    def submit(
        self,
        function: str,
        job: str,
        inputs: Any = None,
        *,
        batch: int | None = None,
        stored: Sequence[str] = (),
        program: Source | None = None,
        wait: bool = True,
        again: bool = False,
        member: str | None = None,
    ) -> dict[str, Any]:
        """As `Party.submit`. If a replica is lost, `ReplicaLost` has the outputs of the others."""
        target = Job.named(self._identity, function, job, member)
        ports = self._identity.ports_to_give(target.function, stored)
        packed = tables.pack(ports, {} if inputs is None else inputs)
        outputs = self._submit(target, packed, stored, program, wait=wait, again=again, batch=batch)
        return _decoded(target, outputs)

    def result(
        self, function: str, job: str, *, batch: int | None = None, member: str | None = None
    ) -> dict[str, Any]:
        target = Job.named(self._identity, function, job, member)
        return _decoded(target, self._result(target, batch))

    def status(
        self, function: str, job: str, *, batch: int | None = None, member: str | None = None
    ) -> JobStatus:
        slices = self._slices(Job.named(self._identity, function, job, member), batch)
        found = self._at_each(
            slices, lambda it, party: party.status(function, it.job.id, member=member)
        )
        least = min(found, key=lambda it: _STATES.index(it.state))
        missing = sorted({name for it in found for name in it.missing})
        return JobStatus(least.state, missing, least.detail)

    def cancel(
        self, function: str, job: str, *, batch: int | None = None, member: str | None = None
    ) -> None:
        slices = self._slices(Job.named(self._identity, function, job, member), batch)
        self._at_each(slices, lambda it, party: party.cancel(function, it.job.id, member=member))

    def _submit(
        self,
        job: Job,
        packed: Mapping[str, Packed],
        stored: Sequence[str],
        program: Source | None,
        *,
        wait: bool,
        again: bool,
        batch: int | None = None,
    ) -> dict[str, Packed]:
        is_table = not job.function.capacities and tables.row_count(packed) != 1
        if is_table:
            given, batch = batch or self._batch, tables.row_count(packed)
            if given not in (None, batch):
                raise HushgateError(f"the batch is to have {given:,} rows, and yours has {batch:,}")
        gives = bool(packed or stored or program)
        slices = self._slices(job, batch, announce=gives, again=again)

        def submit(it: Slice, party: Party) -> dict[str, Packed]:
            own = {
                name: rows[it.rows.start : it.rows.stop] if is_table and len(rows) > 1 else rows
                for name, rows in packed.items()
            }
            return party._submit(it.job, own, stored, program, wait=wait, again=again)

        return self._joined(slices, submit)

    def _result(self, job: Job, batch: int | None = None) -> dict[str, Packed]:
        return self._joined(self._slices(job, batch), lambda it, party: party._result(it.job))

    def _slices(
        self, job: Job, batch: int | None, *, announce: bool = False, again: bool = False
    ) -> list[Slice]:
        records, record = self._identity.records, f"batch of {job}"
        earlier = int(records.evaluator_of_job(record) or 0)
        batch = next(it for it in (batch, self._batch, earlier or 1) if it is not None)
        if earlier not in (0, batch) and not again:
            raise HushgateError(
                f"job {job} was sent as a batch of {earlier:,}; a job runs once, so use a new ID"
            )
        is_members = job.role in self.manifest.groups
        member = self._identity.key.public if is_members else job.member
        slices = split(job, member, batch, self.manifest.replicas)
        # Members' single rows are many and small, so they are spared the calls to every replica.
        if batch > 1 or not member:
            self._agree(job, batch, announce=announce)
        if announce:
            records.record_job(record, str(batch), again=True)
        return slices

    def _agree(self, job: Job, batch: int, *, announce: bool) -> None:
        """Parties that split a job differently would wait for each other in vain, so say so now.

        A cancelled ID is a mark that all of a job's parties can read. One says how a party has
        split the job, and a second, which follows it, that some party has.
        """

        def marks(index: int) -> list[Job]:
            return [derived(job, "split", batch, index), derived(job, "split")]

        def differs(index: int, party: Party) -> bool:
            requests = [it.request("job_status", wait_seconds=0) for it in reversed(marks(index))]
            somehow, alike = (
                json.loads(body)["state"] == "cancelled"
                for body in party._connection.exchange(*requests)
            )
            return somehow and not alike

        def mark(index: int, party: Party) -> None:
            party._connection.exchange(*(it.request("cancel") for it in marks(index)))

        # A replica that fails here fails again, with its rows, if the job needs it.
        if True in self._fleet.attempt(differs).values():
            raise HushgateError(
                f"another party has not split job {job.id} as a batch of {batch:,} over these "
                f"endpoints, so nothing was sent: {_SAME_SPLIT}"
            )
        if announce:
            self._fleet.attempt(mark)

    def _joined(
        self, slices: list[Slice], action: Callable[[Slice, Party], dict[str, Packed]]
    ) -> dict[str, Packed]:
        def checked(it: Slice, party: Party) -> dict[str, Packed]:
            outputs = action(it, party)
            if outputs and (count := tables.row_count(outputs)) != len(it.rows):
                raise HushgateError(
                    f"it gave {count:,} rows for {_span(it.rows)}: no party's table has the "
                    "length that --batch gives"
                )
            return outputs

        try:
            parts = self._at_each(slices, checked)
        except ReplicaLost as loss:
            job = slices[0].job
            loss.outputs = {rows: _decoded(job, packed) for rows, packed in loss.outputs.items()}
            raise
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _at_each(
        self, slices: list[Slice], action: Callable[[Slice, Party], _Result]
    ) -> list[_Result]:
        at = {it.replica: it for it in slices}
        outcomes = self._fleet.attempt(lambda index, party: action(at[index], party), at)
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
                "with --again, which runs only the lost rows",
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
