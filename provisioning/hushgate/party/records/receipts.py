"""A receipt is what an owner needs, beside its key, to use a stored input or find it stale."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.party.records.database import Database

Receipt = dict[str, Any]


class Receipts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        return self._database.column("SELECT DISTINCT name FROM receipts ORDER BY name")

    def get(self, name: str, *, pending: bool = False) -> Receipt | None:
        """A pending receipt is that of a version whose arrival was never acknowledged."""
        _native.check_name("a stored input", name)
        query = "SELECT receipt FROM receipts WHERE name = ? AND is_pending = ?"
        found = self._database.value(query, name, pending)
        return dict(json.loads(found)) if found else None

    def current(self, name: str, entries: Callable[[], Mapping[str, Any]]) -> Receipt:
        """The store's `entries` are asked for only if a put was cut short."""
        if self.get(name, pending=True):
            self.settle(entries())
        if receipt := self.get(name):
            return receipt
        raise self.missing(name)

    def settle(self, held: Mapping[str, Any]) -> None:
        """Ends each put or deletion that was cut short, if the store's entries show it done."""
        deleting = self._database.column("SELECT name FROM deletions")
        for name in self.names():
            pending = self.get(name, pending=True)
            if name in deleting and name not in held:
                self.discard(name)
            elif pending and pending["version"] == held.get(name, {}).get("version"):
                self.confirm(pending)

    def missing(self, name: str) -> HushgateError:
        known = ", ".join(self.names()) or "none"
        return HushgateError(
            f"there is no receipt for {name} in {self._database.folder}, which has {known}; "
            "restore that folder, or store the input first"
        )

    def propose(self, receipt: Receipt) -> None:
        with self._database.transaction() as database:
            database.execute("DELETE FROM deletions WHERE name = ?", [receipt["name"]])
            entry = [receipt["name"], json.dumps(receipt)]
            database.execute("REPLACE INTO receipts VALUES (?, TRUE, ?)", entry)

    def confirm(self, receipt: Receipt) -> None:
        """Does nothing if another command has seen this version arrive, or proposed the next."""
        self._database.change(
            "UPDATE OR REPLACE receipts SET is_pending = FALSE WHERE name = ? AND receipt = ?",
            *(receipt["name"], json.dumps(receipt)),
        )

    def begin_deletion(self, name: str) -> None:
        """From now on it is no sign of a rollback if the store lacks the input."""
        self._database.change("REPLACE INTO deletions VALUES (?)", name)

    def discard(self, name: str) -> None:
        with self._database.transaction() as database:
            for table in ("receipts", "deletions"):
                database.execute(f"DELETE FROM {table} WHERE name = ?", [name])
