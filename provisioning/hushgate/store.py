"""A party's part of an evaluator's store, kept in step with the receipts on its own disk."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from hushgate import _native, contributions
from hushgate.connection import Connection, Request
from hushgate.contributions import Part, Source
from hushgate.errors import HushgateError
from hushgate.identity import Identity
from hushgate.manifest import Function, port_terms
from hushgate.ports import Packed
from hushgate.records import Receipt


class Store:
    def __init__(self, identity: Identity, connection: Connection) -> None:
        self.identity, self._records, self._connection = identity, identity.records, connection
        # A request may have to wait for its blocks to come round, or for room to write.
        self._slow = 10 * identity.manifest.store_geometry().epoch_seconds

    def put(
        self,
        name: str,
        function: Function,
        packed: Mapping[str, Packed],
        program: Source | None = None,
    ) -> None:
        role, key = self.identity.role_in(function), self.identity.key
        parts = contributions.parts(function, role, packed, split=False)
        if program is not None:
            parts.append(contributions.programming(function, role, key, program))
        if len(parts) != 1:
            raise HushgateError("a stored input is either values or a private function")
        self.put_part(name, parts[0])

    def put_part(self, name: str, part: Part) -> None:
        version, ports = secrets.token_hex(32), [port_terms(port) for port in part.ports]
        receipt = {"format": 1, "name": name, "version": version, "ports": ports, "rows": part.rows}
        self._settle(name)
        self._records.propose(receipt)
        sealed = self.identity.key.seal(json.dumps(receipt), part.content)
        self.change("put_input", name, sealed, version=version)
        self._records.confirm(name)

    def receipt(self, name: str) -> Receipt:
        self._settle(name)
        if receipt := self._records.receipt(name):
            return receipt
        raise self.identity.no_receipt(name)

    def held(self) -> dict[str, Any]:
        """The store's entries. One that was stored without an acknowledgement gets it now."""
        held = self.entries()
        for name in held.keys() & self._records.receipt_names():
            pending = self._records.receipt(name, pending=True)
            if pending and pending["version"] == held[name]["version"]:
                self._records.confirm(name)
        return held

    def is_granted(self, name: str) -> bool:
        """Whether the evaluator still has the last grant that was sent."""
        grant = self.held().get(name, {}).get("grant")
        return bool(grant and grant["id"] == self._records.last_grant(self.receipt(name)))

    def evaluator(self) -> str:
        """What the records name as the holder of a grant."""
        return self._connection.evaluator

    def entries(self) -> dict[str, Any]:
        return {entry["name"]: entry for entry in self._connection.ask("list_inputs")}

    def send_grant(self, name: str, terms: Mapping[str, Any]) -> None:
        self.change("grant", name, self.identity.key.grant(json.dumps(terms)))

    def change(self, route: str, name: str, body: bytes = b"", **fields: Any) -> None:
        _native.check_name("a stored input", name)
        self._connection.exchange(Request(route, {"input": name, **fields}, body), slow=self._slow)

    def _settle(self, name: str) -> None:
        if self._records.receipt(name, pending=True):
            self.held()
