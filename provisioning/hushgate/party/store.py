"""A party's part of an evaluator's store, kept in step with the receipts on its own disk."""

import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from hushgate import _native
from hushgate.errors import Refused, out_of_reach
from hushgate.kinds.part import Part
from hushgate.link.connection import Connection, Request
from hushgate.manifest import port_terms
from hushgate.party import accounting
from hushgate.party.identity import Identity
from hushgate.party.records.accounts import Form
from hushgate.party.records.receipts import Receipt
from hushgate.saving import locked

_Result = TypeVar("_Result")


class Store:
    def __init__(self, identity: Identity, connection: Connection) -> None:
        self.identity, self._connection = identity, connection
        self._receipts, self._grants = identity.records.receipts, identity.records.grants
        # A request may have to wait for its blocks to come round, or for room to write.
        self._slow = 10 * identity.manifest.store_geometry().epoch_seconds

    def put(
        self,
        name: str,
        part: Part,
        *,
        is_table: bool = False,
        dataset: str | None = None,
        assume_gone: bool = False,
    ) -> None:
        def upload(connection: Connection) -> None:
            if not (is_repeat and _entries(connection).get(name, {}).get("version") == version):
                self._change(connection, "put_input", name, sealed, version=version)

        with self._changing(name):
            if holders := self._grants.holders(name):
                elsewhere = sorted({*holders} - {*self.evaluators()})
                if elsewhere and not assume_gone:
                    raise out_of_reach(
                        f"nothing was stored: a grant of {name}", elsewhere, "Revoke it"
                    )
                self._grants.assume_gone(name, elsewhere)
            form = accounting.form_of(part, is_table=is_table)
            receipt, is_repeat = self._propose(name, part, form)
            if dataset:
                accounting.assign(self.identity, self._grants.rows_of(receipt, dataset))
            version = receipt["version"]
            sealed = self.identity.key.seal(json.dumps(receipt), part.content)
            self._grants.answered(name)
            self.at_each(upload)
            self._receipts.confirm(receipt)
            if self._grants.holders(name):
                self.revoke(name)

    def delete(self, name: str) -> bool:
        """Says whether there was anything to delete."""

        def delete(connection: Connection) -> bool:
            try:
                self._change(connection, "delete_input", name)
            except Refused as refusal:
                if refusal.code != "not_found":
                    raise
                return False
            return True

        with self._changing(name):
            was_known = name in self._receipts.names() or bool(self._grants.holders(name))
            self.revoke(name)
            self._receipts.begin_deletion(name)
            was_stored = any(self.at_each(delete))
            self._receipts.discard(name)
        return was_known or was_stored

    def revoke(self, name: str) -> None:
        """Names each grant that was sent, in case the host is holding one back."""

        def revoke(connection: Connection) -> None:
            here = connection.evaluator
            held = self._grants.held_by(name, here)
            for ids in _in_pages(self._grants.in_doubt(name, here, with_jobs=True)) or [[]]:
                self._revoke(connection, name, ids)
            self._grants.revoked(here, held)

        self._grants.answered(name)
        self.at_each(revoke)

    def void_unanswered(self, name: str, but: str) -> None:
        """Or the host could let an earlier grant arrive late, and take the place of this one."""

        def void(connection: Connection) -> None:
            earlier = self._grants.in_doubt(name, connection.evaluator, with_jobs=False)
            for ids in _in_pages([it for it in earlier if it != but]):
                try:
                    self._revoke(connection, name, ids)
                except Refused as refusal:
                    # The grants are void, though a job still has the input.
                    if refusal.code != "conflict":
                        raise
                self._grants.revoked(connection.evaluator, ids)

        self.at_each(void)

    def send_grant(self, name: str, terms: Mapping[str, Any]) -> None:
        self.change("grant", name, self.identity.key.grant(json.dumps(terms)))

    def receipt(self, name: str) -> Receipt:
        if self._receipts.get(name, pending=True):
            self.held()
        if receipt := self._receipts.get(name):
            return receipt
        raise self._receipts.missing(name)

    def held(self) -> dict[str, Any]:
        """The store's entries. A put or a deletion that was cut short is settled by them."""
        held, deleting = self.entries(), self._receipts.being_deleted()
        for name in self._receipts.names():
            pending = self._receipts.get(name, pending=True)
            if name in deleting and name not in held:
                self._receipts.discard(name)
            elif pending and pending["version"] == held.get(name, {}).get("version"):
                self._receipts.confirm(pending)
        return held

    def evaluators(self) -> list[str]:
        return self.at_each(lambda connection: connection.evaluator)

    def entries(self) -> dict[str, Any]:
        return _entries(self._connection)

    def change(self, route: str, name: str, body: bytes = b"", **fields: Any) -> None:
        self.at_each(lambda connection: self._change(connection, route, name, body, **fields))

    def at_each(self, action: Callable[[Connection], _Result]) -> list[_Result]:
        """Acts at every evaluator that keeps a copy."""
        return [action(self._connection)]

    def _revoke(self, connection: Connection, name: str, ids: list[str]) -> None:
        self._change(connection, "revoke", name, bytes.fromhex("".join(ids)))

    def _change(
        self,
        connection: Connection,
        route: str,
        name: str,
        body: bytes | _native.Padded = b"",
        **fields: Any,
    ) -> None:
        _native.check_name("a stored input", name)
        connection.exchange(Request(route, {"input": name, **fields}, body), slow=self._slow)

    def _changing(self, name: str) -> AbstractContextManager[None]:
        """An input has one pending receipt, so its changes take turns."""
        _native.check_name("a stored input", name)
        return locked(self.identity.records.create() / f".input-{name}.lock")

    def _propose(self, name: str, part: Part, form: Form) -> tuple[Receipt, bool]:
        """A repeat of a cut put goes on with the same version, which may have arrived."""
        any_order, in_order = part.digests(self.identity.key)
        layout = {"ports": [port_terms(port) for port in part.ports], "rows": part.rows}
        if pending := self._receipts.get(name, pending=True):
            # A version has one key, so it must never seal other bytes.
            if pending | layout == pending and self._grants.digest_in_order(pending) == in_order:
                return pending, True
            self.held()
        receipt = {"format": 1, "name": name, "version": secrets.token_hex(32), **layout}
        self._grants.record_version(receipt, (any_order, in_order), form)
        self._receipts.propose(receipt)
        return receipt, False


def _in_pages(ids: list[str]) -> list[list[str]]:
    most = _native.GRANTS_PER_REVOCATION
    return [ids[start : start + most] for start in range(0, len(ids), most)]


def _entries(connection: Connection) -> dict[str, Any]:
    return {entry["name"]: entry for entry in connection.ask("list_inputs")}
