"""What a party keeps on disk: which evaluator got each job and grant, and its receipts."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from hushgate import _native
from hushgate.errors import HushgateError, Restarted
from hushgate.saving import rename, update

_VERSION = 1
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS jobs (job TEXT PRIMARY KEY, evaluator TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS grants (
        version TEXT NOT NULL, id TEXT NOT NULL, evaluator TEXT NOT NULL, rows INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS batches (job TEXT PRIMARY KEY, rows INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS rings (manifest TEXT PRIMARY KEY, evaluator TEXT NOT NULL);
    PRAGMA user_version = {_VERSION};
"""
# Not a draft, nor a copy that an editor or a file manager has left.
_RECEIPT_FILE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}\.(json|pending)")

Receipt = dict[str, Any]


class Records:
    """Each entry is on disk before what it records is sent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> Path:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise HushgateError(
                f"{error}; pass --state with a folder for this key's records"
            ) from None
        return self.folder

    def evaluator_of_job(self, job: str) -> str | None:
        return self._find("SELECT evaluator FROM jobs WHERE job = ?", job)

    def record_job(self, job: str, evaluator: str, *, again: bool) -> None:
        with self._database() as database:
            others = "SELECT 1 FROM jobs WHERE job = ? AND evaluator != ?"
            if database.execute(others, [job, evaluator]).fetchone() and not again:
                raise Restarted(
                    f"job {job} was sent to another evaluator: this one is a restart or a clone, "
                    "and a second run would give the other parties a second guess at your input; "
                    "use a new job ID, or pass --again"
                )
            database.execute("REPLACE INTO jobs VALUES (?, ?)", [job, evaluator])

    def batch_of_job(self, job: str) -> int | None:
        """The rows that were split among replicas."""
        found = self._find("SELECT rows FROM batches WHERE job = ?", job)
        return int(found) if found else None

    def record_batch(self, job: str, rows: int) -> None:
        with self._database() as database:
            database.execute("REPLACE INTO batches VALUES (?, ?)", [job, rows])

    def own_enclave(self, manifest: str) -> str | None:
        """The evaluator with which this key last joined a manifest's ring."""
        return self._find("SELECT evaluator FROM rings WHERE manifest = ?", manifest)

    def record_own_enclave(self, manifest: str, evaluator: str) -> None:
        with self._database() as database:
            database.execute("REPLACE INTO rings VALUES (?, ?)", [manifest, evaluator])

    def last_grant(self, receipt: Receipt) -> str | None:
        """The ID of the newest grant of this version."""
        newest = "SELECT id FROM grants WHERE version = ? ORDER BY rowid DESC"
        return self._find(newest, receipt["version"])

    def record_grant(
        self,
        receipt: Receipt,
        id: str,
        evaluator: str,
        rows: int,
        *,
        again: bool,
        allowance: int | None,
    ) -> int:
        """Returns the rows to grant. All earlier grants count as spent, since nobody can tell."""
        name, version = receipt["name"], receipt["version"]
        with self._database() as database:
            query = "SELECT evaluator, rows FROM grants WHERE version = ? ORDER BY rowid"
            earlier = database.execute(query, [version]).fetchall()
            if allowance is not None:
                rows = min(rows, allowance - sum(granted for _, granted in earlier))
                if rows <= 0:
                    raise HushgateError(
                        f"the allowance of {allowance:,} rows for {name} is used up"
                    )
            elif earlier and earlier[-1][0] != evaluator and not again:
                raise Restarted(
                    f"{name} was granted to another evaluator: this one is a restart or a clone, "
                    "and that grant counts as spent; pass --again to grant more"
                )
            database.execute(
                "INSERT INTO grants VALUES (?, ?, ?, ?)", [version, id, evaluator, rows]
            )
        return rows

    def forget_grant(self, id: str) -> None:
        """For a grant that the attested evaluator has refused."""
        with self._database() as database:
            database.execute("DELETE FROM grants WHERE id = ?", [id])

    def receipt_names(self) -> list[str]:
        files = (self.folder / "receipts").glob("*")
        return sorted({file.stem for file in files if _RECEIPT_FILE.fullmatch(file.name)})

    def receipt(self, name: str, *, pending: bool = False) -> Receipt | None:
        """A pending receipt is that of a version whose arrival was never acknowledged."""
        file = self._receipt_file(name, pending)
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else None
        except (ValueError, TypeError):
            raise HushgateError(
                f"{file} is not a receipt; restore it, or put {name} again"
            ) from None

    def propose(self, receipt: Receipt) -> None:
        (self.create() / "receipts").mkdir(exist_ok=True)
        update(self._receipt_file(receipt["name"], True), json.dumps(receipt, indent=2) + "\n")

    def confirm(self, name: str) -> None:
        rename(self._receipt_file(name, True), self._receipt_file(name, False))

    def discard(self, name: str) -> None:
        for pending in (False, True):
            self._receipt_file(name, pending).unlink(missing_ok=True)

    def _receipt_file(self, name: str, pending: bool) -> Path:
        _native.check_name("a stored input", name)
        return self.folder / "receipts" / f"{name}.{'pending' if pending else 'json'}"

    def _find(self, query: str, key: str) -> str | None:
        with self._database() as database:
            found = database.execute(query, [key]).fetchone()
        return str(found[0]) if found else None

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which excludes the other processes that use this key."""
        file = self.create() / "sent.sqlite"
        try:
            with closing(sqlite3.connect(file, timeout=60)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > _VERSION:
                    raise HushgateError(f"{file} was written by a newer release of Hushgate")
                if version == 0:
                    database.executescript(_SCHEMA)
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.Error as error:
            raise HushgateError(
                f"the record of what was sent, {file}, cannot be used: {error}"
            ) from None
