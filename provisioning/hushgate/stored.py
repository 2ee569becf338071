"""Inputs that are stored once, under a key that stays with their owner until it grants it."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hushgate import _native, contributions, tables
from hushgate.connection import Connection, Request
from hushgate.contributions import Source
from hushgate.errors import HushgateError, Refused
from hushgate.identity import Identity
from hushgate.manifest import port_terms
from hushgate.ports import Packed
from hushgate.records import Receipt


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
    def __init__(self, identity: Identity, connection: Connection) -> None:
        self._identity, self._records, self._connection = identity, identity.records, connection
        # A request may have to wait for its blocks to come round, or for room to write.
        self._slow = 10 * identity.manifest.store_geometry().epoch_seconds

    def put(
        self, name: str, function: str, inputs: Any = None, *, program: Source | None = None
    ) -> None:
        """Stores values for some or all of this party's inputs, or a private function.

        It returns once they would survive a crash. An older version and its grant are replaced.
        """
        ports = self._identity.ports_to_give(self._identity.manifest.function(function))
        if isinstance(inputs, Mapping) and inputs.keys() <= {port.name for port in ports}:
            ports = [port for port in ports if port.name in inputs]
        self._put(name, function, {} if inputs is None else tables.pack(ports, inputs), program)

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
        if not all(0 < count < 1 << 63 for count in (rows, rows_per_member or 1)):
            raise HushgateError("a grant is for at least one row")
        for function in functions:
            self._identity.role_in(self._identity.manifest.function(function))
            if self._identity.manifest.function(function).finisher:
                raise HushgateError(f"{function} runs on a ring, which takes no stored inputs")
        receipt, id, evaluator = (
            self._receipt(name),
            secrets.token_hex(32),
            self._evaluator(),
        )
        rows = self._records.record_grant(
            receipt, id, evaluator, rows, again=again, allowance=allowance
        )
        terms = {"id": id, "receipt": receipt, "functions": list(functions), "rows": rows}
        terms |= {"rows_per_member": rows_per_member, "jobs": None if jobs is None else list(jobs)}
        try:
            self._send_grant(name, terms)
        except Refused:
            self._records.forget_grant(id)
            raise
        return rows

    def revoke(self, name: str) -> None:
        self._change("revoke", name)

    def delete(self, name: str) -> None:
        try:
            self._change("delete_input", name)
        except Refused as refusal:
            if refusal.code != "not_found" or name not in self._records.receipt_names():
                raise
        self._records.discard(name)

    def list(self) -> Sequence[StoredInput]:
        """What the store holds of this party's, checked against its receipts."""
        held, found = self._held(), []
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

    def _put(
        self, name: str, function: str, packed: Mapping[str, Packed], program: Source | None
    ) -> None:
        _native.check_name("a stored input", name)
        target = self._identity.manifest.function(function)
        role, key = self._identity.role_in(target), self._identity.key
        parts = contributions.parts(target, role, packed, split=False)
        parts += [] if program is None else [contributions.programming(target, role, key, program)]
        if len(parts) != 1:
            raise HushgateError("a stored input is either values or a private function")
        self._store(name, parts[0])

    def _store(self, name: str, part: contributions.Part) -> None:
        version, key = secrets.token_hex(32), self._identity.key
        ports = [port_terms(port) for port in part.ports]
        receipt = {"format": 1, "name": name, "version": version, "ports": ports, "rows": part.rows}
        self._settle(name)
        self._records.propose(receipt)
        self._change(
            "put_input", name, key.seal(json.dumps(receipt), part.content), version=version
        )
        self._records.confirm(name)

    def _is_granted(self, name: str) -> bool:
        """Whether the evaluator still has the last grant that was sent."""
        grant = self._held().get(name, {}).get("grant")
        return bool(grant and grant["id"] == self._records.last_grant(self._receipt(name)))

    def _receipt(self, name: str) -> Receipt:
        _native.check_name("a stored input", name)
        self._settle(name)
        if receipt := self._records.receipt(name):
            return receipt
        raise self._identity.no_receipt(name)

    def _settle(self, name: str) -> None:
        if self._records.receipt(name, pending=True):
            self._held()

    def _held(self) -> dict[str, Any]:
        """The store's entries. One that was stored without an acknowledgement gets it now."""
        held = self._entries()
        for name in held.keys() & self._records.receipt_names():
            pending = self._records.receipt(name, pending=True)
            if pending and pending["version"] == held[name]["version"]:
                self._records.confirm(name)
        return held

    def _entries(self) -> dict[str, Any]:
        return {entry["name"]: entry for entry in self._connection.ask("list_inputs")}

    def _evaluator(self) -> str:
        return self._connection.evaluator

    def _send_grant(self, name: str, terms: Mapping[str, Any]) -> None:
        self._change("grant", name, self._identity.key.grant(json.dumps(terms)))

    def _change(self, route: str, name: str, body: bytes = b"", **fields: Any) -> None:
        _native.check_name("a stored input", name)
        self._connection.exchange(Request(route, {"input": name, **fields}, body), slow=self._slow)
