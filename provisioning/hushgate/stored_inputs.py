"""Inputs that are stored once, under a key that stays with their owner until it grants it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from hushgate import tables
from hushgate.contributions import Source
from hushgate.errors import HushgateError, Refused
from hushgate.store import Store


@dataclass(frozen=True)
class StoredInput:
    name: str
    state: str
    """One of "ok", "damaged", "no receipt" and, against the receipt, "stale" and "missing"."""
    bytes: int = 0
    functions: Sequence[str] = ()
    """What its standing grant allows, if it has one."""
    rows_left: int | None = None


class StoredInputs:
    def __init__(self, store: Store) -> None:
        self._store, self._identity, self._records = store, store.identity, store.identity.records

    def put(
        self, name: str, function: str, inputs: Any = None, *, program: Source | None = None
    ) -> None:
        """Stores values for some or all of this party's inputs, or a private function.

        It returns once they would survive a crash. An older version and its grant are replaced.
        """
        target = self._identity.manifest.function(function)
        ports = self._identity.ports_to_give(target)
        if inputs is not None and not ports and target.private:
            raise HushgateError(f"you give {function} no values; give its source as `program`")
        if isinstance(inputs, Mapping) and inputs.keys() <= {port.name for port in ports}:
            ports = [port for port in ports if port.name in inputs]
        self._store.put(name, target, {} if inputs is None else tables.pack(ports, inputs), program)

    def grant(
        self,
        name: str,
        functions: Sequence[str],
        rows: int,
        *,
        rows_per_member: int | None = None,
        jobs: Sequence[str] | None = None,
        again: bool = False,
        allowance: int | None = None,
    ) -> int:
        """Lets jobs use an input while its owner is offline, until the evaluator restarts.

        It replaces any earlier grant. With an `allowance`, all grants of this version together
        never exceed that many rows. Returns the rows granted.
        """
        if isinstance(functions, str) or isinstance(jobs, str):
            raise HushgateError("functions and jobs are lists of names")
        rows = _count("rows", rows)
        rows_per_member = (
            None if rows_per_member is None else _count("rows_per_member", rows_per_member)
        )
        allowance = None if allowance is None else _count("allowance", allowance)
        for function in functions:
            self._identity.role_in(self._identity.manifest.function(function))
            if self._identity.manifest.function(function).finisher:
                raise HushgateError(f"{function} runs on a ring, which takes no stored inputs")
        receipt, id = self._store.receipt(name), secrets.token_hex(32)
        if rows < receipt["rows"]:
            raise HushgateError(
                f"a job takes all {receipt['rows']:,} rows of {name}, any padding included, "
                f"so a grant of {rows:,} would serve none"
            )
        rows = self._records.record_grant(
            receipt, id, self._store.evaluator(), rows, again=again, allowance=allowance
        )
        terms = {"id": id, "receipt": receipt, "functions": list(functions), "rows": rows}
        terms |= {"rows_per_member": rows_per_member, "jobs": None if jobs is None else list(jobs)}
        try:
            self._store.send_grant(name, terms)
        except Refused:
            self._records.forget_grant(id)
            raise
        return rows

    def revoke(self, name: str) -> None:
        self._store.change("revoke", name)

    def delete(self, name: str) -> None:
        try:
            self._store.change("delete_input", name)
        except Refused as refusal:
            if refusal.code != "not_found" or name not in self._records.receipt_names():
                raise
        self._records.discard(name)

    def list(self) -> Sequence[StoredInput]:
        """What the store holds of this party's, checked against its receipts."""
        held, found = self._store.held(), []
        for name in sorted({*held, *self._records.receipt_names()}):
            receipt, entry = self._records.receipt(name), held.get(name)
            if entry is None:
                found += [StoredInput(name, "missing")] if receipt else []
                continue
            state = "damaged" if entry["is_damaged"] else "ok"
            if receipt is None or receipt["version"] != entry["version"]:
                state = "stale" if receipt else "no receipt"
            grant = entry["grant"] or {"functions": (), "rows_left": None}
            found.append(
                StoredInput(name, state, entry["bytes"], grant["functions"], grant["rows_left"])
            )
        return found


def _count(name: str, value: object) -> int:
    if not (isinstance(value, Integral) and 0 < int(value) < 1 << 63):
        raise HushgateError(f"{name} must be a whole number of at least one row")
    return int(value)
