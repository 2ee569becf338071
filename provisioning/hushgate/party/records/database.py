"""The file `sent.sqlite`. A power cut must not undo an entry, or a job could be sent twice."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushgate.errors import HushgateError
from hushgate.filesystem import rename
from hushgate.party.records import versions
from hushgate.party.records.place import Place
from hushgate.saving import locked

FILE = "sent.sqlite"


@dataclass(frozen=True)
class Written:
    table: str
    key: Mapping[str, object]
    before: tuple[object, ...] | None
    after: tuple[object, ...] | None


class _Current(threading.local):
    connection: sqlite3.Connection | None = None
    journal: list[Written] | None = None


class Database:
    def __init__(self, place: Place) -> None:
        self.folder, self._file, self._place = place.folder, place.folder / FILE, place
        self._current = _Current()
        # SQLite would make threads sleep and try again, for longer each time.
        self._turn = threading.Lock()
        self._kept: dict[tuple[int, ...], sqlite3.Connection] = {}
        weakref.finalize(self, _close, self._kept)

    def close(self) -> None:
        with self._turn:
            _close(self._kept)

    def column(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as database:
            return [row[0] for row in database.execute(query, values)]

    def value(self, query: str, *values: object) -> Any:
        return next(iter(self.column(query, *values)), None)

    def change(self, statement: str, *values: object) -> None:
        with self.transaction() as database:
            database.execute(statement, values)

    def put(self, table: str, key: Mapping[str, object], **values: object) -> None:
        """Writes the row that has `key`, so that `take_back` can undo it."""
        row = {**key, **values}
        with self.transaction() as database:
            before = _row(database, table, key)
            database.execute(f"DELETE {_where(table, key)}", key)
            marks = ", ".join(f":{it}" for it in row)
            database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", row)
            if (journal := self._current.journal) is not None:
                journal.append(Written(table, key, before, _row(database, table, key)))

    @contextmanager
    def reversibly(self) -> Iterator[list[Written]]:
        """One transaction, and a journal of what is `put` in it."""
        with self.transaction() as database:
            self._current.journal = []
            database.execute("SAVEPOINT step")
            try:
                yield self._current.journal
            except HushgateError:
                database.execute("ROLLBACK TO step")
                raise
            finally:
                self._current.journal = None

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """What is written in the block counts in it, and is gone after it."""
        with self.transaction() as database:
            yield
            database.rollback()

    def take_back(self, journal: list[Written]) -> None:
        """Does nothing if another command has changed one of the rows, and so may rely on all."""
        with self.transaction() as database:
            last = {(it.table, *it.key.values()): it for it in journal}
            if any(_row(database, it.table, it.key) != it.after for it in last.values()):
                return
            for it in reversed(journal):
                database.execute(f"DELETE {_where(it.table, it.key)}", it.key)
                if it.before:
                    marks = ", ".join("?" * len(it.before))
                    database.execute(f"INSERT INTO {it.table} VALUES ({marks})", it.before)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """It excludes the other processes and threads that use this key. An inner one joins it."""
        if self._current.connection:
            yield self._current.connection
            return
        try:
            if not self._file.exists():
                self._create()
            with self._turn, self._connected() as database, database:
                database.execute("BEGIN IMMEDIATE")
                versions.upgrade(database, self._file)
                self._current.connection = database
                yield database
        except sqlite3.Error as error:
            raise HushgateError(
                f"the record of what was sent, {self._file}, cannot be used: {error}"
            ) from None
        finally:
            self._current.connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Opening costs more than a job's entry, so it is spared while nobody else has written."""
        database = self._kept.pop(_stamp(self._file), None) or _open(self._file)
        _close(self._kept)
        try:
            yield database
            self._kept[_stamp(self._file)] = database
        finally:
            if not self._kept:
                database.close()

    def _create(self) -> None:
        """Under another name first, so that a file without tables is always a damaged one."""
        draft = self._place.create() / ".sent.draft"
        with locked(self.folder / ".sent.lock"):
            if not self._file.exists():
                draft.unlink(missing_ok=True)
                with closing(_open(draft)) as database, database:
                    database.execute("BEGIN")
                    versions.create(database, self._file)
                rename(draft, self._file)


def _where(table: str, key: Mapping[str, object]) -> str:
    return f"FROM {table} WHERE {' AND '.join(f'{it} = :{it}' for it in key)}"


def _row(
    database: sqlite3.Connection, table: str, key: Mapping[str, object]
) -> tuple[object, ...] | None:
    found = database.execute(f"SELECT * {_where(table, key)}", key).fetchone()
    return tuple(found) if found else None


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return os.getpid(), status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _close(kept: dict[tuple[int, ...], sqlite3.Connection]) -> None:
    while kept:
        kept.popitem()[1].close()


def _open(file: Path) -> sqlite3.Connection:
    database = sqlite3.connect(file, timeout=60, check_same_thread=False)
    # Deleting the journal is the commit, and only this setting waits for that to reach the disk.
    database.execute("PRAGMA synchronous = EXTRA")
    # On macOS, a plain sync stops at the drive's cache.
    database.execute("PRAGMA fullfsync = ON")
    return database
