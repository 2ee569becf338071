"""The public rule that says which of a job's rows meet at which replica."""

import hashlib
import json
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from hushgate.errors import HushgateError
from hushgate.job import Job


@dataclass(frozen=True)
class Slice:
    replica: int
    rows: range
    job: Job
    """Its ID at that replica commits to the batch's size and to these rows."""


def divide(total: int, ways: int) -> list[int]:
    """Parts that differ by one at most, the larger first."""
    return [total // ways + (index < total % ways) for index in range(ways)]


def split(job: Job, member: str | None, batch: int, replicas: int) -> list[Slice]:
    """Consecutive ranges, dealt from a replica that the job's name picks, to spread small jobs.

    A function that is not row-wise has a `max_rows` of 1, so it is never split.
    """
    function = job.function
    if not 0 < batch <= function.max_rows:
        raise HushgateError(
            f"a batch of {function.name} has from 1 to {function.max_rows:,} rows "
            f"(its max_rows), not {batch:,}"
        )
    first = int(_digest(function.name, job.id, member), 16)
    edges = accumulate(divide(batch, min(replicas, batch)), initial=0)
    return [
        Slice((first + index) % replicas, range(*ends), derived(job, "rows", batch, *ends))
        for index, ends in enumerate(pairwise(edges))
    ]


def derived(job: Job, *purpose: str | int) -> Job:
    return replace(job, id=f"{job.id[:31]}.{_digest(job.id, *purpose)[:32]}")


def _digest(*fields: str | int | None) -> str:
    text = json.dumps(["hushgate split 1", *fields], separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
