"""What a party's tables have been exposed to: epsilon, and pooling with other parties' rows."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from hushgate.circuits.privacy import millionths, spelled
from hushgate.errors import HushgateError
from hushgate.party.records import accounts
from hushgate.party.records.accounts import LIFTED, Rows
from hushgate.party.records.database import Database

_STANDING_GRANTS = """
    SELECT name, terms FROM grant_holders JOIN grants USING (id) JOIN versions USING (version)
    JOIN accounts ON alias = 'rows:' || any_order WHERE account = ?
"""
_PAID = "SELECT millionths FROM epsilon WHERE account = ? AND use = ?"
_DIFFERING_POOLS = """
    SELECT use FROM pools
    WHERE rows IN (SELECT ? UNION SELECT substr(alias, 6) FROM accounts WHERE account = ?)
    AND use != ? AND (parties != ? OR may_lack_some OR ?)
"""


@dataclass(frozen=True)
class Charge:
    rows: Rows
    use: str
    """The same for a repeat, which then costs nothing more."""
    millionths: int


class Exposure:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has_allowances(self) -> bool:
        with self._database.transaction() as database:
            return accounts.has_allowances(database)

    def allow(self, tables: Iterable[Rows], epsilon: int | None, rows: int | None) -> None:
        """What is stated holds from now on, even if the use that it came with is refused."""
        with self._database.transaction() as database:
            for account in [accounts.account_of(database, it) for it in tables]:
                accounts.allow(database, account, epsilon, rows)
                _check_no_exact_grant(database, account)

    def charge(self, charges: Sequence[Charge]) -> list[str]:
        """Takes all or none, and says where each dataset that has paid now stands."""
        with self._database.transaction() as database:
            # Twice, since one table can join the accounts of two others.
            for _ in range(2):
                own = [accounts.account_of(database, it.rows) for it in charges]
            by_account: dict[str, list[Charge]] = {}
            for account, it in zip(own, charges, strict=True):
                by_account.setdefault(account, []).append(it)
            news = [self._charge(database, *it) for it in by_account.items()]
        return [it for it in news if it]

    def check_exact(self, tables: Iterable[Rows], function: str) -> None:
        """A result without noise is a loss beyond any epsilon."""
        with self._database.transaction() as database:
            for rows in tables:
                account = accounts.account_of(database, rows)
                if limit := accounts.epsilon_limit(database, account):
                    raise HushgateError(
                        f"{_called(database, account, rows)} has an epsilon allowance of "
                        f"{spelled(limit)}, and {function} adds no noise, so nothing was sent; to "
                        "lift the allowance, give `epsilon_allowance=` as none"
                    )

    def pool(
        self,
        rows: Rows,
        use: tuple[str, str],
        keys: Sequence[str],
        *,
        may_lack_some: bool,
        again: bool,
    ) -> None:
        """Refuses rows that have gone before to a job whose parties can differ from this one's.

        `use` is the job in words, and the evaluator that runs it.
        """
        entry = {"rows": rows.digest, "parties": " ".join(sorted(keys)), "use": "\n".join(use)}
        is_repeat = "SELECT 1 FROM pools WHERE rows = ? AND parties = ? AND use = ?"
        if rows.form == "empty" or self._database.value(is_repeat, *entry.values()):
            return
        with self._database.transaction() as database:
            account = accounts.account_of(database, rows)
        own = (rows.digest, account, entry["use"], entry["parties"], may_lack_some)
        earlier = self._database.value(_DIFFERING_POOLS, *own)
        if earlier and not again:
            first = earlier.partition("\n")[0]
            raise HushgateError(
                f"the same rows, or others of their dataset, went to {first}, whose parties can "
                f"differ from those of {use[0]}, "
                "so nothing was sent. Whoever gets both results can subtract them, and learn the "
                "part of any party that is in only one; if they all accept that, pass `again=True`"
            )
        self._database.put("pools", entry, may_lack_some=may_lack_some)

    def refund(self, uses: Iterable[str], pooled: tuple[str, str]) -> None:
        """For a job that the attested evaluator will never run on this party's rows."""
        with self._database.transaction() as database:
            database.executemany("DELETE FROM epsilon WHERE use = ?", [(it,) for it in uses])
            database.execute("DELETE FROM pools WHERE use = ?", ["\n".join(pooled)])

    def _charge(self, database: Connection, account: str, charges: list[Charge]) -> str | None:
        before = accounts.epsilon_spent(database, account)
        limit = accounts.epsilon_limit(database, account)
        for it in charges:
            key = {"account": account, "use": it.use}
            # An amendment can lower the cost of a job that has run at the old one.
            paid = self._database.value(_PAID, account, it.use) or 0
            self._database.put("epsilon", key, millionths=max(it.millionths, paid))
        _check_no_exact_grant(database, account)
        total = accounts.epsilon_spent(database, account)
        if total == before:
            return None
        name = _called(database, account, charges[0].rows)
        if limit and total > limit:
            raise HushgateError(
                f"an epsilon of {spelled(total - before)} would pass the allowance of "
                f"{spelled(limit)} for {name}, of which {spelled(before)} is spent, so nothing was "
                "sent. Repeats average the noise away; if you accept that, raise it with "
                "`epsilon_allowance=`"
            )
        spent = f"The epsilon spent on {name} is now {spelled(total)}"
        if accounts.is_lifted(database, account):
            return f"{spent}."
        if limit:
            return f"{spent} of {spelled(limit)}."
        return f"{spent}, which is all its allowance; `epsilon_allowance=` sets another."


def allowance_of(given: float | str | None) -> int | None:
    if given is None:
        return None
    return LIFTED if given == "none" else millionths("`epsilon_allowance=`", given)


def _check_no_exact_grant(database: Connection, account: str) -> None:
    """It would go on answering, whatever the allowance."""
    if not accounts.epsilon_limit(database, account):
        return
    for name, text in database.execute(_STANDING_GRANTS, [account]).fetchall():
        if "epsilon_millionths" not in json.loads(text or "{}"):
            raise HushgateError(
                f"your grant of {name} has no budget of epsilon, and is of the same dataset, so no "
                f"allowance could limit it; nothing was sent. Revoke {name} first, or give "
                "`epsilon_allowance=` as none"
            )


def _called(database: Connection, account: str, rows: Rows) -> str:
    return rows.dataset or accounts.dataset_of(database, account) or rows.label
