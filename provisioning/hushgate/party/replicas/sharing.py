"""Replicas share each job's rows by the public rule, and each grant's budgets in equal parts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hushgate import _native, tables
from hushgate.errors import HushgateError, Refused, ReplicaLost, StillWaiting, Unavailable
from hushgate.party.client import Client
from hushgate.party.evaluators import Columns, Evaluators, Result, Run
from hushgate.party.job import Job, JobStatus, ListedJob
from hushgate.party.replicas.fleet import Fleet
from hushgate.party.replicas.splitting import Slice, marks, split

_SAME_SPLIT = "all parties must give the same endpoints in the same order, and the same `batch=`"
_BUDGETS = ("rows", "rows_per_member", "epsilon_millionths")


class Replicas(Evaluators):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.clients[min(fleet.clients)])
        self._fleet, self._identity = fleet, self.first.identity

    def close(self) -> None:
        self._fleet.close()

    def everywhere(self, action: Callable[[Client], Result]) -> list[Result]:
        """Acts at every replica that is in reach, and then raises the first failure."""
        return self._fleet.results(self._fleet.attempt(lambda _, client: action(client)))

    def at_holders(
        self, job: Job, action: Callable[[Client, Job], Result], *, withdraws: bool = False
    ) -> list[Result]:
        slices = self._slices(job, job.batch)
        outcomes = self._fleet.attempt(lambda i, client: action(client, slices[i].job), slices)
        # The remedy for lost rows is to send them again, which a withdrawal must not be told.
        return self._fleet.results(outcomes) if withdraws else self._whole(slices, outcomes)

    def run(
        self, job: Job, inputs: Columns, action: Run, *, gives: bool = False, again: bool = False
    ) -> Columns:
        """If a replica is lost, `ReplicaLost` has the outputs of the others."""
        if job.is_replacement:
            raise HushgateError("replicas take no replacement; cancel the job, and use a new ID")
        is_table = job.kind.shares_rows and tables.row_count(inputs) != 1
        batch = job.batch_for(tables.row_count(inputs)) if is_table else job.batch
        slices = self._slices(job, batch, announce=gives, again=again)

        def run(index: int, client: Client) -> Columns:
            rows = slices[index].rows
            own = {
                name: it[rows.start : rows.stop] if is_table and len(it) > 1 else it
                for name, it in inputs.items()
            }
            return action(client, slices[index].job, own)

        try:
            parts = self._whole(slices, self._fleet.attempt(run, slices))
        except ReplicaLost as loss:
            loss.outputs = {rows: job.decode(packed) for rows, packed in loss.outputs.items()}
            raise
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def grant(
        self, terms: Mapping[str, Any], send: Callable[[Client, Mapping[str, Any]], None]
    ) -> None:
        """Raises `Refused` only if no replica has taken its part, since that refunds the rows."""
        count = len(self._fleet.endpoints)
        budgets = {it: _native.divide(terms[it], count) for it in _BUDGETS if terms.get(it)}
        if terms["jobs"] is not None:
            raise Refused("a grant on replicas cannot name jobs; use `stored=` instead", "invalid")
        if any(0 in parts for parts in budgets.values()):
            raise Refused(f"each of the {count} replicas needs a row of each budget", "invalid")
        outcomes = self._fleet.attempt(
            lambda i, client: send(client, {**terms, **{k: v[i] for k, v in budgets.items()}})
        )
        for index, failure in ((index, it) for index, it in outcomes.items() if it):
            if all(isinstance(it, Refused) for it in outcomes.values()):
                raise failure
            raise HushgateError(f"{self._fleet.blame(index, failure)}; the grant counts as spent")

    def whole_jobs(self, listed: list[ListedJob]) -> list[ListedJob]:
        """A slice's ID starts with up to 31 characters of its job's."""
        named = [replace(it, id=it.id.rpartition(".")[0] or it.id) for it in listed]
        named.sort(key=lambda it: it.status.progress, reverse=True)
        return [*{(it.function, it.id, it.member): it for it in named}.values()]

    def _slices(
        self, job: Job, batch: int | None, *, announce: bool = False, again: bool = False
    ) -> dict[int, Slice]:
        """By replica, in the order of their rows."""
        records, manifest = self._identity.records, self._identity.manifest
        earlier = records.jobs.batch(str(job))
        batch = (earlier or 1) if batch is None else batch
        if earlier not in (None, batch) and not again:
            raise HushgateError(f"job {job} was sent as a batch of {earlier:,}; a job runs once")
        member = job.member if self._identity.party else self._identity.key.public
        slices = split(job, member, batch, manifest.replicas)
        # Members' single rows are many and small, so they are spared the calls to every replica.
        if batch > 1 or not member:
            self._agree(job, batch, announce=announce)
        if announce:
            records.jobs.record_batch(str(job), batch)
        return {it.replica: it for it in slices}

    def _agree(self, job: Job, batch: int, *, announce: bool) -> None:
        """Parties that split a job differently would wait for each other in vain, so say so now.

        A cancelled ID is a mark that all of a job's parties can read. One says how a party has
        split the job, and a second, which follows it, that some party has.
        """

        def differs(index: int, client: Client) -> bool:
            asking = (it.request("job_status", wait_seconds=0) for it in marks(job, batch, index))
            answers = client.connection.exchange(*reversed([*asking]))
            somehow, alike = (JobStatus.parse(it).state == "cancelled" for it in answers)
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

    def _whole(
        self, slices: Mapping[int, Slice], outcomes: Mapping[int, Result | HushgateError]
    ) -> list[Result]:
        """Each slice's result. Lost rows are reported first, and a timeout last."""
        endpoints = self._fleet.endpoints
        failed = {i: it for i, it in outcomes.items() if isinstance(it, HushgateError)}
        if lost := {i: it for i, it in failed.items() if isinstance(it, Unavailable)}:
            accounts = [
                f"replica {endpoints[i]} is lost, and with it {_span(slices[i].rows)} ({cause})"
                for i, cause in lost.items()
            ]
            raise ReplicaLost(
                f"{'; '.join(accounts)}; once it serves again, every party repeats its submit. "
                "If it has lost its keepers, that needs `again=True`, and runs only the lost rows, "
                "as a second guess at them",
                {endpoints[i]: slices[i].rows for i in lost},
                {slices[i].rows: it for i, it in outcomes.items() if i not in failed},
            )
        self._fleet.results({i: it for i, it in failed.items() if not isinstance(it, StillWaiting)})
        for waiting in failed.values():
            waiting.args = (f"{waiting}; {_SAME_SPLIT}",)
        return self._fleet.results(outcomes)


def _span(rows: range) -> str:
    """Counted from one, as a table's reader would."""
    return f"rows {rows.start + 1:,} to {rows.stop:,}" if len(rows) > 1 else f"row {rows.stop:,}"
