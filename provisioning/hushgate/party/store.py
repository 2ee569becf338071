"""A party's part of each evaluator's store, kept in step with the receipts on its own disk."""

import json
import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from msgspec import to_builtins

from hushgate import _native
from hushgate.errors import Refused, out_of_reach
from hushgate.kinds.part import Part
from hushgate.link.connection import Request
from hushgate.manifest import Function
from hushgate.manifest.terms import PortTerms
from hushgate.party import accounting
from hushgate.party.client import Client
from hushgate.party.evaluators import Evaluators
from hushgate.party.records.accounts import Form
from hushgate.party.records.receipts import Receipt
from hushgate.saving import locked


class Store:
    def __init__(self, evaluators: Evaluators) -> None:
        self.identity = identity = evaluators.first.identity
        self._evaluators = evaluators
        self._receipts, self._grants = identity.records.receipts, identity.records.grants

    def put(
        self,
        name: str,
        part: Part,
        *,
        is_table: bool = False,
        dataset: str | None = None,
        assume_gone: bool = False,
    ) -> None:
        def upload(client: Client) -> None:
            if not (is_repeat and client.entries().get(name, {}).get("version") == version):
                self._change(client, "put_input", name, sealed, version=version)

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
            self._evaluators.everywhere(upload)
            self._receipts.confirm(receipt)
            if self._grants.holders(name):
                self.revoke(name)

    def delete(self, name: str) -> bool:
        """Says whether there was anything to delete."""

        def delete(client: Client) -> bool:
            try:
                self._change(client, "delete_input", name)
            except Refused as refusal:
                if refusal.code != "not_found":
                    raise
                return refusal.follows_crash
            return True

        with self._changing(name):
            was_known = name in self._receipts.names() or bool(self._grants.holders(name))
            self.revoke(name)
            self._receipts.begin_deletion(name)
            was_stored = any(self._evaluators.everywhere(delete))
            self._receipts.discard(name)
        return was_known or was_stored

    def revoke(self, name: str) -> None:
        """Names each grant that was sent, in case the host is holding one back."""

        def revoke(client: Client) -> None:
            here = client.connection.evaluator
            held = self._grants.held_by(name, here)
            for ids in _in_pages(self._grants.in_doubt(name, here, with_jobs=True)) or [[]]:
                self._revoke(client, name, ids)
            self._grants.revoked(here, held)

        self.identity.records.live.withdraw_grants(name)
        self._grants.answered(name)
        self._evaluators.everywhere(revoke)

    def void_unanswered(self, name: str, but: str) -> None:
        """Or the host could let an earlier grant arrive late, and take the place of this one."""

        def void(client: Client) -> None:
            earlier = self._grants.in_doubt(name, client.connection.evaluator, with_jobs=False)
            for ids in _in_pages([it for it in earlier if it != but]):
                try:
                    self._revoke(client, name, ids)
                except Refused as refusal:
                    # The grants are void, though a job still has the input.
                    if refusal.code != "conflict":
                        raise
                self._grants.revoked(client.connection.evaluator, ids)

        self._evaluators.everywhere(void)

    def send_grant(self, name: str, terms: Mapping[str, Any]) -> None:
        def send(client: Client, share: Mapping[str, Any]) -> None:
            self._change(client, "grant", name, self.identity.key.grant(json.dumps(share)))

        self._evaluators.grant(terms, send)

    def receipt(self, name: str) -> Receipt:
        return self._receipts.current(name, self._entries)

    def held(self) -> dict[str, Any]:
        """The store's entries. A put or a deletion that was cut short is settled by them."""
        self._receipts.settle(held := self._entries())
        return held

    def require_terms(self, function: Function) -> None:
        self._evaluators.everywhere(lambda client: client.require_terms(function))

    def evaluators(self) -> list[str]:
        return self._evaluators.everywhere(lambda client: client.connection.evaluator)

    def _entries(self) -> dict[str, Any]:
        """An input counts as held where every replica holds it alike."""
        copies = self._evaluators.everywhere(Client.entries)
        common = [name for name in copies[0] if all(name in it for it in copies)]
        return {name: _merged([it[name] for it in copies]) for name in common}

    def _revoke(self, client: Client, name: str, ids: list[str]) -> None:
        self._change(client, "revoke", name, bytes.fromhex("".join(ids)))

    def _change(
        self,
        client: Client,
        route: str,
        name: str,
        body: bytes | _native.Padded = b"",
        **fields: Any,
    ) -> None:
        _native.check_name("a stored input", name)
        request = Request(route, {"input": name, **fields}, body)
        client.connection.exchange(request, slow=client.store_seconds)

    def _changing(self, name: str) -> AbstractContextManager[None]:
        """An input has one pending receipt, so its changes take turns."""
        _native.check_name("a stored input", name)
        return locked(self.identity.records.create() / f".input-{name}.lock")

    def _propose(self, name: str, part: Part, form: Form) -> tuple[Receipt, bool]:
        """A repeat of a cut put goes on with the same version, which may have arrived."""
        any_order, in_order = part.digests(self.identity.key)
        layout = {
            "ports": to_builtins([PortTerms.of(it, []) for it in part.ports]),
            "rows": part.rows,
        }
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


def _merged(copies: list[dict[str, Any]]) -> dict[str, Any]:
    """What is left of a grant that some replica has lost still shows, but under no ID."""
    grants = [copy["grant"] for copy in copies if copy["grant"]]
    summary = {"id": _common([copy["grant"] and copy["grant"]["id"] for copy in copies])}
    summary["is_locked"] = any(it["is_locked"] for it in grants)
    for budget in ("rows_left", "epsilon_millionths_left"):
        if left := [it[budget] for it in grants if it.get(budget) is not None]:
            summary[budget] = sum(left)
    return copies[0] | {
        "version": _common([copy["version"] for copy in copies]),
        "is_damaged": any(copy["is_damaged"] for copy in copies),
        "grant": grants[0] | summary if grants else None,
    }


def _common(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else ""
