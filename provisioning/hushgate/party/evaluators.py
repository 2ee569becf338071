"""Where a party's calls go. Here that is one evaluator; replicas and FHE override what differs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hushgate.party.client import Client
from hushgate.party.job import Job, ListedJob
from hushgate.ports import Packed

Result = TypeVar("Result")
Columns = Mapping[str, Packed]
Run = Callable[[Client, Job, Columns], Columns]
"""Gives one evaluator its part of a job's inputs, if any, and returns that part's outputs."""


class Evaluators:
    def __init__(self, first: Client) -> None:
        self.first = first

    def close(self) -> None:
        self.first.connection.close()

    def everywhere(self, action: Callable[[Client], Result]) -> list[Result]:
        return [action(self.first)]

    def at_holders(
        self, job: Job, action: Callable[[Client, Job], Result], *, withdraws: bool = False
    ) -> list[Result]:
        """Acts at each evaluator that has rows of `job`, on the job as it is known there."""
        return [action(self.first, job)]

    def run(
        self, job: Job, inputs: Columns, action: Run, *, gives: bool = False, again: bool = False
    ) -> Columns:
        """The job's outputs. `gives` says that `action` sends an input, stored or not."""
        return action(self.first, job, inputs)

    def result(self, job: Job) -> Columns:
        return self.run(job, {}, lambda client, part, _: client.result(part))

    def grant(
        self, terms: Mapping[str, Any], send: Callable[[Client, Mapping[str, Any]], None]
    ) -> None:
        """Sends each evaluator its share of the budgets in `terms`."""
        send(self.first, terms)

    def whole_jobs(self, listed: list[ListedJob]) -> list[ListedJob]:
        """Of all that the evaluators list, one entry for each job."""
        return listed
