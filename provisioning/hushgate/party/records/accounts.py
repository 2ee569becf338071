"""Which dataset a table belongs to. A dataset has one account, for its epsilon and its rows.

An account has aliases: the dataset's names, the names of files and stored inputs, and the digests
of rows, some of which their owner has `stated` to belong there. Two accounts become one as soon as
they share an alias.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, Literal

from hushgate.errors import HushgateError

LIFTED = -1
"""In place of an epsilon allowance: there is to be none."""
BUDGETS = ("epsilon", "allowances", "row_allowances")
"""The tables whose first column is an account."""

Form = Literal["table", "value", "empty"]

_ANY_ALLOWANCE = f"""
    SELECT 1 FROM allowances WHERE millionths != {LIFTED} UNION ALL SELECT 1 FROM row_allowances
    UNION ALL SELECT 1 FROM epsilon WHERE account NOT IN (SELECT account FROM allowances)
"""
_DATASETS = "SELECT min(substr(alias, 9)) FROM accounts WHERE alias LIKE 'dataset:%'"
_DATASETS_SHOWN = 20


@dataclass(frozen=True)
class Rows:
    """An input, as far as the records can recognise it."""

    form: Form
    digest: str | None
    """Keyed, and the same for any order of the rows."""
    name: str | None
    """That of its file or stored input."""
    label: str
    """What to call it, and its dataset if nothing else does."""
    dataset: str | None = None
    """As its owner has stated it."""
    is_resumed: bool = False
    """If so, it stays in the dataset that it was charged to before."""


def account_of(database: Connection, rows: Rows) -> str:
    """Refuses a table that could be a way round an allowance."""
    digest = [f"rows:{rows.digest}"] if rows.digest else []
    name = [f"name:{rows.name.casefold()}"] if rows.name else []
    stated = [f"stated:{rows.digest}"] if rows.digest else []
    if rows.dataset:
        account = join(database, [f"dataset:{rows.dataset.casefold()}", *digest, *stated])
        database.executemany("REPLACE INTO accounts VALUES (?, ?)", [(it, account) for it in name])
        return account
    by_rows, by_name = (next(iter(_found(database, it)), None) for it in (digest, name))
    if by_rows and (rows.is_resumed or (_is_limited(database, by_rows) and by_name)):
        return by_rows
    # Having seen a name, or rows, can bring a table under an allowance but not past one.
    is_limited = any(_is_limited(database, it) for it in (by_rows, by_name) if it)
    is_known = is_limited or _found(database, stated) or (by_rows and is_lifted(database, by_rows))
    if rows.form == "table" and not is_known and has_allowances(database):
        raise _unrecognised(database, rows)
    default = f"dataset:{rows.label.casefold()}"
    account = join(database, [*name, *digest] or [default])
    if rows.form != "value" and not dataset_of(database, account):
        return join(database, [default, *name, *digest])
    return account


def join(database: Connection, aliases: Sequence[str]) -> str:
    """The one account that has all of these from now on, with the strictest of their allowances."""
    account, *others = _found(database, aliases) or [secrets.token_hex(16)]
    for other in others:
        limits = [it for own in (account, other) if (it := epsilon_limit(database, own))]
        stated = [it for own in (account, other) if (it := _stated(database, own) or 0) > 0]
        rows = [it for own in (account, other) if (it := row_limit(database, own))]
        for table in ("accounts", *BUDGETS):
            merging = f"UPDATE OR REPLACE {table} SET account = ? WHERE account = ?"
            database.execute(merging, [account, other])
        if limits:
            database.execute("DELETE FROM allowances WHERE account = ?", [account])
        allow(database, account, min(stated, default=None), min(rows, default=None))
    database.executemany("REPLACE INTO accounts VALUES (?, ?)", [(it, account) for it in aliases])
    return account


def allow(database: Connection, account: str, epsilon: int | None, rows: int | None) -> None:
    for table, most in (("allowances", epsilon), ("row_allowances", rows)):
        if most:
            database.execute(f"REPLACE INTO {table} VALUES (?, ?)", [account, most])


def has_allowances(database: Connection) -> bool:
    return bool(_value(database, _ANY_ALLOWANCE))


def dataset_of(database: Connection, account: str) -> str | None:
    found: str | None = _value(database, f"{_DATASETS} AND account = ?", account)
    return found


def epsilon_spent(database: Connection, account: str) -> int:
    uses = database.execute("SELECT millionths FROM epsilon WHERE account = ?", [account])
    return sum(it for (it,) in uses)


def epsilon_limit(database: Connection, account: str) -> int | None:
    """Unless its owner has stated one, it is what the first use with noise has cost."""
    stated = _stated(database, account)
    return None if stated == LIFTED else stated or epsilon_spent(database, account) or None


def is_lifted(database: Connection, account: str) -> bool:
    return _stated(database, account) == LIFTED


def row_limit(database: Connection, account: str) -> int | None:
    return _number(database, "SELECT rows FROM row_allowances WHERE account = ?", account)


def _stated(database: Connection, account: str) -> int | None:
    return _number(database, "SELECT millionths FROM allowances WHERE account = ?", account)


def _is_limited(database: Connection, account: str) -> bool:
    return bool(epsilon_limit(database, account) or row_limit(database, account))


def _found(database: Connection, aliases: Sequence[str]) -> list[str]:
    query = "SELECT account FROM accounts WHERE alias = ?"
    return [*dict.fromkeys(it for alias in aliases if (it := _value(database, query, alias)))]


def _value(database: Connection, query: str, *values: object) -> Any:
    return (database.execute(query, values).fetchone() or [None])[0]


def _number(database: Connection, query: str, account: str) -> int | None:
    return int(found) if (found := _value(database, query, account)) else None


def _unrecognised(database: Connection, rows: Rows) -> HushgateError:
    query = f"{_DATASETS} GROUP BY account ORDER BY 1 LIMIT {_DATASETS_SHOWN}"
    known = ", ".join(it for (it,) in database.execute(query))
    return HushgateError(
        f"you have an allowance, and your records do not recognise the rows of {rows.label}, so "
        "nothing was sent. Say with `dataset=` whose they are: the name of the dataset that has "
        f"any of the same people{f' (you have {known})' * bool(known)}, or else a new name"
    )
