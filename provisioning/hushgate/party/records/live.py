"""What may still wait at an evaluator, and so may be unlocked once its keepers are lost.

The host can put an older store in place, and only these records can tell. An end is noted before
it is sent, and is never deleted, so that merging an older copy of the records revives nothing.
"""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from hushgate.party.records.accounts import Rows
from hushgate.party.records.database import Database

_IS_LIVE = "id NOT IN (SELECT id FROM ended)"


@dataclass(frozen=True)
class Given:
    """This party's input to one job."""

    job: str
    evaluator: str
    """The one that it was sent to, and that has sealed it."""
    turn: int | None
    """That of its replacement."""
    terms: str
    rows: int
    tables: Mapping[str, Rows]
    """By first port, those that a use is charged to."""


@dataclass(frozen=True)
class Granted:
    id: str
    name: str
    """That of the stored input."""
    job: str | None
    """The one that it was given to, unless it is a standing grant."""
    holders: list[str]


class Live:
    def __init__(self, database: Database, public_key: str) -> None:
        self._database, self._own_suffix = database, f" of {public_key}"

    def give(self, given: Given) -> None:
        tables = json.dumps({port: asdict(it) for port, it in given.tables.items()})
        fields = asdict(given) | {"job": self.job_name(given.job), "tables": tables}
        self._database.put(
            "given", {"id": self._id(given.job, given.evaluator, given.turn)}, **fields
        )

    def inputs(self) -> list[Given]:
        query = f"SELECT job, evaluator, turn, terms, rows, tables FROM given WHERE {_IS_LIVE}"
        with self._database.transaction() as database:
            found = database.execute(f"{query} ORDER BY job").fetchall()
        return [
            Given(job, key, turn, terms, rows, _tables(it))
            for job, key, turn, terms, rows, it in found
        ]

    def grants(self) -> list[Granted]:
        query = f"""SELECT id, name, job, group_concat(evaluator, ' ') FROM grant_holders
                    WHERE {_IS_LIVE} GROUP BY id ORDER BY name"""
        with self._database.transaction() as database:
            return [
                Granted(id, name, job, it.split()) for id, name, job, it in database.execute(query)
            ]

    def has_ended(self, id: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM ended WHERE id = ?", id))

    def has_ended_input(self, job: str, evaluator: str, turn: int | None) -> bool:
        return self.has_ended(self._id(job, evaluator, turn))

    def end_job(self, job: str) -> None:
        """It writes nothing for a job that was never noted here, as a short one is not."""
        query = f"SELECT id FROM given WHERE job = ? AND {_IS_LIVE}"
        with self._database.transaction():
            self._end(self._database.column(query, self.job_name(job)))

    def withdraw_input(self, job: str, evaluator: str) -> None:
        """Also the input that a waiting command has sent there, and has yet to note."""
        with self._database.transaction():
            self.end_job(job)
            self._end([self._id(job, evaluator, None)])

    def withdraw_grants(self, name: str, *, but: str | None = None) -> None:
        """With `but`, only the standing grants that this one replaces."""
        query = """SELECT DISTINCT id FROM grant_holders
                   WHERE name = ?1 AND (?2 IS NULL OR job IS NULL AND id != ?2)"""
        with self._database.transaction():
            self._end(self._database.column(query, name, but))

    def job_name(self, job: str) -> str:
        """A member may name itself in its own job, or not."""
        return job.removesuffix(self._own_suffix)

    def _id(self, job: str, evaluator: str, turn: int | None) -> str:
        return f"{self.job_name(job)} at {evaluator} turn {turn or 0}"

    def _end(self, ids: Iterable[str]) -> None:
        for id in ids:
            # So that a command which is refused cannot take back an end that another relies on.
            self._database.put("ended", {"id": id}, attempt=secrets.token_hex(8))


def _tables(text: str) -> dict[str, Rows]:
    return {port: Rows(**fields) for port, fields in json.loads(text).items()}
