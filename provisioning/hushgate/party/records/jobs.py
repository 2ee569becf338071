"""Which evaluator got each job, so that no other runs one a second time unnoticed."""

import secrets
import time
from pathlib import Path

from hushgate.errors import Restarted
from hushgate.party.records.database import Database

UNKNOWN = ""
"""Stands for an evaluator that has a job, and whose key is not known."""


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def evaluator(self, job: str) -> str | None:
        """The last that was given this party's input."""
        return self._text("SELECT evaluator FROM jobs WHERE job = ?", job)

    def record(self, job: str, evaluator: str, *, again: bool, batch: int | None = None) -> None:
        with self._database.transaction() as database:
            others = "SELECT 1 FROM jobs WHERE job = ? AND evaluator != ?"
            if database.execute(others, [job, evaluator]).fetchone() and not again:
                raise Restarted(
                    f"job {job} was sent to another evaluator: this one has lost its keepers, or "
                    "is a clone. `hushgate job result` fetches what has run, and `hushgate resume` "
                    "unlocks an input that waits. Any second run on the same input, under whatever "
                    "ID, gives the other parties a second guess at it; to send it anew all the "
                    "same, pass `again=True`"
                )
            # So that an attempt which is refused cannot take back what a later one relies on.
            attempt = secrets.token_hex(8)
            self._database.put("jobs", {"job": job}, evaluator=evaluator, attempt=attempt)
            self.add_holder(job, evaluator)
            if batch:
                self.record_batch(job, batch)

    def add_holder(self, job: str, evaluator: str) -> None:
        self._database.put("job_holders", {"job": job, "evaluator": evaluator})

    def has_moved(self, job: str, evaluator: str) -> None:
        """The job goes on there, with the input that was sent before."""
        self._database.change("UPDATE jobs SET evaluator = ? WHERE job = ?", evaluator, job)

    def holders(self, job: str) -> list[str]:
        """The evaluators that got an input for the job, and have not confirmed a cancellation."""
        return self._database.column("SELECT evaluator FROM job_holders WHERE job = ?", job)

    def set_holder(self, job: str, evaluator: str) -> None:
        """For a job that another party has opened, or that these records have lost."""
        with self._database.transaction() as database:
            database.execute("DELETE FROM job_holders WHERE job = ?", [job])
            database.execute("INSERT INTO job_holders VALUES (?, ?)", [job, evaluator])
            database.execute("REPLACE INTO jobs VALUES (?, ?, NULL)", [job, evaluator])

    def cancelled(self, job: str, evaluator: str, *, assume_gone: bool) -> list[str]:
        """Notes that `evaluator` has confirmed, and returns the holders that have not."""
        with self._database.transaction() as database:
            confirmed = "DELETE FROM job_holders WHERE job = ? AND (evaluator = ? OR ?)"
            database.execute(confirmed, [job, evaluator, assume_gone])
            if assume_gone:
                self.has_moved(job, evaluator)
        return self.holders(job)

    def unwritten_program(self, path: Path) -> str | None:
        """The job that has the tokens of a one-time program whose file was never written."""
        return self._text(
            "SELECT job FROM unwritten_programs WHERE path = ?", bytes(path.resolve())
        )

    def set_unwritten_program(self, path: Path, job: str | None) -> None:
        if job:
            self._database.put("unwritten_programs", {"path": bytes(path.resolve())}, job=job)
        else:
            written = "DELETE FROM unwritten_programs WHERE path = ?"
            self._database.change(written, bytes(path.resolve()))

    def awaited_at(self, job: str) -> str | None:
        """Where this party, without giving an input, last saw the job under way."""
        return self._text("SELECT evaluator FROM awaited WHERE job = ?", job)

    def seen_at(self, job: str) -> list[str]:
        """Every evaluator at which it did."""
        return self._database.column("SELECT evaluator FROM sightings WHERE job = ?", job)

    def record_awaited(self, job: str, evaluator: str) -> None:
        with self._database.transaction() as database:
            for table in ("awaited", "sightings"):
                database.execute(f"REPLACE INTO {table} VALUES (?, ?)", [job, evaluator])

    def batch(self, job: str) -> int | None:
        """The number of rows with which the job was sent."""
        found = self._database.value("SELECT rows FROM batches WHERE job = ?", job)
        return int(found) if found else None

    def record_batch(self, job: str, rows: int) -> None:
        self._database.put("batches", {"job": job}, rows=rows)

    def next_turn(self) -> int:
        """For a replacement. It follows the clock, so it also rises across machines."""
        with self._database.transaction() as database:
            (last,) = database.execute("SELECT max(turn) FROM turns").fetchone()
            turn = max((last or 0) + 1, time.time_ns() // 1000)
            database.execute("INSERT INTO turns VALUES (?)", [turn])
        return int(turn)

    def has_joined(self, evaluator: str) -> bool:
        """Whether it is the one with which this key last joined a manifest's ring."""
        return bool(self._text("SELECT 1 FROM rings WHERE evaluator = ?", evaluator))

    def record_own_enclave(self, manifest: str, evaluator: str) -> None:
        self._database.change("REPLACE INTO rings VALUES (?, ?)", manifest, evaluator)

    def _text(self, query: str, key: str | bytes) -> str | None:
        found = self._database.value(query, key)
        return None if found is None else str(found)
