"""The ledger of grants. It follows a dataset, whatever the order, name or version of its rows.

A grant that was sent counts as spent in full, since its evaluator may still run somewhere.
"""

import json
import secrets
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hushgate.errors import HushgateError, Restarted
from hushgate.party.records import accounts
from hushgate.party.records.accounts import Form, Rows
from hushgate.party.records.database import Database
from hushgate.party.records.receipts import Receipt, Receipts

_EARLIER = """
    SELECT evaluator FROM grants JOIN versions USING (version) WHERE any_order = ?
    ORDER BY grants.rowid
"""
_UNANSWERED = """
    SELECT id, rows FROM grants JOIN unanswered_grants USING (id)
    WHERE version = :version AND evaluator = :evaluator AND terms = :terms
"""
_ROWS_GRANTED = """
    SELECT rows FROM grants JOIN versions USING (version)
    JOIN accounts ON alias = 'rows:' || any_order WHERE account = ?
"""


@dataclass(frozen=True)
class Renewal:
    """On what condition a grant may follow earlier ones of the same rows."""

    again: bool = False
    allowance: int | None = None
    watch: str | None = None
    """The watch that asks for it, which a revocation or another grant ends."""
    epsilon_allowance: int | None = None
    """In millionths."""
    dataset: str | None = None


@dataclass(frozen=True)
class Entry:
    id: str
    rows: int
    terms: Any
    """As they were asked for."""


class Grants:
    def __init__(self, database: Database, receipts: Receipts) -> None:
        self._database, self._receipts = database, receipts

    def record_version(self, receipt: Receipt, digests: tuple[str, str], form: Form) -> None:
        """`digests` are of its rows in any order, and in this one."""
        any_order = receipt["version"] if form == "empty" else digests[0]
        with self._database.transaction() as database:
            earlier = self._receipts.get(receipt["name"])
            # Records of version 1 have no digest of what was stored, which may be these same rows.
            if earlier and not self.digest_in_order(earlier):
                accounts.join(database, [f"rows:{it}" for it in (earlier["version"], any_order)])
            entry = [receipt["version"], any_order, digests[1], form]
            database.execute("INSERT INTO versions VALUES (?, ?, ?, ?)", entry)

    def rows_of(self, receipt: Receipt, dataset: str | None = None) -> Rows:
        query = "SELECT form, any_order FROM versions WHERE version = ?"
        with self._database.transaction() as database:
            form, digest = database.execute(query, [receipt["version"]]).fetchone()
        # Another value under the same name is another secret, unless it is pooled with others.
        name = None if (form, receipt["rows"]) == ("value", 1) else receipt["name"]
        return Rows(form, digest, name, receipt["name"], dataset)

    def has_granted(self, function: str) -> bool:
        """Whether a grant that was not revoked names it."""
        query = "SELECT terms FROM grants JOIN grant_holders USING (id) WHERE terms IS NOT NULL"
        return any(function in json.loads(it)["functions"] for it in self._database.column(query))

    def digest_in_order(self, receipt: Receipt) -> str | None:
        query = "SELECT in_order FROM versions WHERE version = ?"
        return next(iter(self._database.column(query, receipt["version"])), None)

    def record(
        self,
        receipt: Receipt,
        evaluators: Sequence[str],
        terms: Mapping[str, Any],
        renewal: Renewal,
    ) -> Entry:
        """The grant to send: of the rows in `terms`, or of what is left of the allowance.

        The repeat of one that got no answer keeps its ID, and so refills and costs nothing.
        """
        name, evaluator = receipt["name"], " ".join(sorted(evaluators))
        asked = {"version": receipt["version"], "evaluator": evaluator, "terms": json.dumps(terms)}
        with self._database.transaction() as database:
            if renewal.watch:
                _check_watch(database, name, renewal.watch)
            if unanswered := database.execute(_UNANSWERED, asked).fetchone():
                entry = Entry(unanswered[0], unanswered[1], terms)
            else:
                table = self.rows_of(receipt, renewal.dataset)
                rows = _allowed(database, table, evaluator, terms["rows"], renewal)
                entry = Entry(secrets.token_hex(32), rows, terms)
                self._database.put("grants", {"id": entry.id}, rows=rows, **asked)
                database.execute("REPLACE INTO unanswered_grants VALUES (?, ?)", [name, entry.id])
                for key in evaluators:
                    self.record_holder(name, key, entry.id)
            if not renewal.watch:
                database.execute("DELETE FROM watches WHERE name = ?", [name])
            database.execute("DELETE FROM deletions WHERE name = ?", [name])
        return entry

    def terms_of(self, id: str) -> dict[str, Any]:
        """As they were asked for, with the version of the stored input."""
        query = "SELECT version, terms FROM grants WHERE id = ?"
        with self._database.transaction() as database:
            version, terms = database.execute(query, [id]).fetchone()
        return {**json.loads(terms or "{}"), "version": version}

    def record_resumed(
        self, receipt: Receipt, table: Rows, id: str, evaluator: str, rows: int
    ) -> None:
        """What a grant has left counts once more at each evaluator that unlocks it."""
        with self._database.transaction() as database:
            key = {"id": id, "evaluator": evaluator}
            terms = self._database.value("SELECT terms FROM grants WHERE id = ?", id)
            # The evaluator may list the same ID twice, the second time with less.
            charged = "SELECT rows FROM grants WHERE id = ? AND evaluator = ?"
            rows = max([rows, *self._database.column(charged, id, evaluator)])
            self._database.put("grants", key, rows=rows, version=receipt["version"], terms=terms)
            self.record_holder(receipt["name"], evaluator, id)
            allowance, total = _rows_used(database, table)
            if rows and allowance and total > allowance:
                raise HushgateError(
                    f"{rows:,} more rows would pass the allowance of {allowance:,} for "
                    f"{table.label}, of which {total - rows:,} are granted. If you accept that, "
                    "raise it with `allowance=`"
                )

    def record_holder(self, name: str, evaluator: str, id: str, job: str | None = None) -> None:
        """With a `job`, the grant is for that alone, and is no part of the ledger."""
        self._database.put("grant_holders", {"id": id, "evaluator": evaluator}, name=name, job=job)

    def job_has_ended(self, job: str, evaluator: str) -> None:
        ended = "DELETE FROM grant_holders WHERE job = ? AND evaluator = ?"
        self._database.change(ended, job, evaluator)

    def answered(self, name: str) -> None:
        """Also before the grant is removed in any way: sent again, it would then be a new one."""
        self._database.change("DELETE FROM unanswered_grants WHERE name = ?", name)

    def arrived(self, id: str) -> None:
        self._database.change("REPLACE INTO arrived_grants VALUES (?)", id)

    def in_doubt(self, name: str, evaluator: str, *, with_jobs: bool) -> list[str]:
        """The IDs of the grants that went there, and that the host may still be holding back."""
        query = """SELECT id FROM grant_holders WHERE name = ? AND evaluator = ?
                   AND (job IS NULL OR ?) AND id NOT IN (SELECT id FROM arrived_grants)"""
        return self._database.column(query, name, evaluator, with_jobs)

    def last(self, receipt: Receipt) -> Entry | None:
        query = "SELECT id, rows, terms FROM grants WHERE version = ? ORDER BY rowid DESC"
        with self._database.transaction() as database:
            found = database.execute(query, [receipt["version"]]).fetchone()
        return Entry(found[0], found[1], json.loads(found[2] or "null")) if found else None

    def held_by(self, name: str, evaluator: str) -> list[str]:
        """The IDs of the grants that went there, and whose revocation it has not confirmed."""
        query = "SELECT id FROM grant_holders WHERE name = ? AND evaluator = ?"
        return self._database.column(query, name, evaluator)

    def revoked(self, evaluator: str, ids: Sequence[str]) -> None:
        with self._database.transaction() as database:
            confirmed = "DELETE FROM grant_holders WHERE evaluator = ? AND id = ?"
            database.executemany(confirmed, [(evaluator, id) for id in ids])

    def holders(self, name: str) -> list[str]:
        query = "SELECT DISTINCT evaluator FROM grant_holders WHERE name = ?"
        return self._database.column(query, name)

    def assume_gone(self, name: str, evaluators: Sequence[str]) -> None:
        for evaluator in evaluators:
            self.revoked(evaluator, self.held_by(name, evaluator))

    def begin_watch(self, name: str) -> str:
        watch = secrets.token_hex(16)
        self._database.change("REPLACE INTO watches VALUES (?, ?)", name, watch)
        return watch

    def check_watch(self, name: str, watch: str) -> None:
        with self._database.transaction() as database:
            _check_watch(database, name, watch)

    def end_watch(self, name: str) -> None:
        self._database.change("DELETE FROM watches WHERE name = ?", name)


def watch_has_ended(name: str) -> HushgateError:
    return HushgateError(f"the grant of {name} was revoked, replaced or dropped, so the watch ends")


def _check_watch(database: sqlite3.Connection, name: str, watch: str) -> None:
    query = "SELECT 1 FROM watches WHERE name = ? AND watch = ?"
    if not database.execute(query, [name, watch]).fetchone():
        raise watch_has_ended(name)


def _rows_used(database: sqlite3.Connection, table: Rows) -> tuple[int | None, int]:
    """The dataset's allowance, and the rows of all its grants."""
    account = accounts.account_of(database, table)
    granted = sum(it for (it,) in database.execute(_ROWS_GRANTED, [account]))
    return accounts.row_limit(database, account), granted


def _allowed(
    database: sqlite3.Connection, table: Rows, evaluator: str, rows: int, renewal: Renewal
) -> int:
    allowance, granted = _rows_used(database, table)
    if allowance:
        left = allowance - granted
        if left <= 0:
            raise HushgateError(
                f"the allowance of {allowance:,} rows for {table.label} is used up; it counts "
                "every grant of the same dataset, under any name"
            )
        rows = min(rows, left)
    earlier = database.execute(_EARLIER, [table.digest]).fetchall()
    is_meant = renewal.again or renewal.allowance or (renewal.epsilon_allowance or 0) > 0
    if earlier and earlier[-1][0] != evaluator and not is_meant:
        raise Restarted(
            f"the rows of {table.label} were granted to another evaluator: this one has lost its "
            "keepers, or is a clone, and that grant counts as spent. `hushgate resume` unlocks "
            "what it has left; to grant more rows, pass `again=True`"
        )
    return rows
