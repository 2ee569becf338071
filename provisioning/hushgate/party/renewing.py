"""Grants anew when keepers are lost, within an allowance, until its owner withdraws it."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from hushgate.party.identity import Identity, persistently
from hushgate.party.party import Party, store_of
from hushgate.party.records.grants import Renewal, watch_has_ended
from hushgate.party.store import Store
from hushgate.party.stored_inputs import budget_in_words, send_grant

_LOOK_EVERY_SECONDS = 1.0

_log = logging.getLogger("hushgate")


class Watch:
    """Only a new evaluator gets a new grant. One that is gone for any other reason stays gone."""

    def __init__(
        self, identity: Identity, name: str, terms: Mapping[str, Any], renewal: Renewal
    ) -> None:
        self._ledger, self._name, self._terms = identity.records.grants, name, terms
        self._id = self._ledger.begin_watch(name)
        self._renewal = replace(renewal, watch=self._id)
        self._version: str | None = None
        self._granted_to: list[str] = []

    def run(self, connect: Callable[[], Party]) -> NoReturn:
        def keep() -> None:
            self._ledger.check_watch(self._name, self._id)
            with connect() as party:
                while True:
                    self.look(store_of(party))
                    time.sleep(_LOOK_EVERY_SECONDS)

        persistently(keep)

    def look(self, store: Store) -> None:
        self._ledger.check_watch(self._name, self._id)
        receipt, evaluators = store.receipt(self._name), store.evaluators()
        self._version = self._version or receipt["version"]
        last, standing = self._ledger.last(receipt), store.held().get(self._name, {}).get("grant")
        is_in_force = last and standing and (standing["id"], self._terms) == (last.id, last.terms)
        is_in_force = is_in_force and not standing["is_locked"]
        if receipt["version"] != self._version or (
            evaluators == self._granted_to and not is_in_force
        ):
            raise watch_has_ended(self._name)
        if not is_in_force:
            rows = send_grant(store, receipt, self._terms, self._renewal)
            _log.info("Granted %s of %s.", budget_in_words(rows, self._terms), self._name)
        self._granted_to = evaluators
