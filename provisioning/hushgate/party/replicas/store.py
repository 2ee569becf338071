"""Stored inputs on replicas: a copy on each, and a grant that is divided among them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hushgate._native import divide
from hushgate.errors import HushgateError, Refused
from hushgate.link.connection import Connection
from hushgate.party.client import Client
from hushgate.party.identity import Identity
from hushgate.party.replicas.fleet import Fleet
from hushgate.party.store import Store

_INVALID = "invalid"
_BUDGETS = ("rows", "rows_per_member", "epsilon_millionths")
_Result = TypeVar("_Result")


class ReplicatedStore(Store):
    def __init__(self, identity: Identity, fleet: Fleet) -> None:
        super().__init__(identity, next(iter(fleet.clients.values())).connection)
        self._fleet = fleet

    def at_each(self, action: Callable[[Connection], _Result]) -> list[_Result]:
        return self._fleet.everywhere(lambda _, client: action(client.connection))

    def send_grant(self, name: str, terms: Mapping[str, Any]) -> None:
        """Raises `Refused` only if no replica has taken its part, since that refunds the rows."""
        count = len(self._fleet.endpoints)
        budgets = {it: divide(terms[it], count) for it in _BUDGETS if terms.get(it)}
        if terms["jobs"] is not None:
            raise Refused("a grant on replicas cannot name jobs; use `stored=` instead", _INVALID)
        if any(0 in parts for parts in budgets.values()):
            raise Refused(f"each of the {count} replicas needs a row of each budget", _INVALID)

        def send(index: int, client: Client) -> None:
            client.store.send_grant(name, {**terms, **{k: v[index] for k, v in budgets.items()}})

        failures = {index: it for index, it in self._fleet.attempt(send).items() if it}
        for index, failure in failures.items():
            if len(failures) == count and all(isinstance(it, Refused) for it in failures.values()):
                raise failure
            raise HushgateError(f"{self._fleet.blame(index, failure)}; the grant counts as spent")

    def entries(self) -> dict[str, Any]:
        """An input counts as held where every replica holds it alike."""
        first, *others = self._fleet.everywhere(lambda _, client: client.store.entries())
        common = [name for name in first if all(name in other for other in others)]
        return {name: _merged([it[name] for it in (first, *others)]) for name in common}


def _merged(copies: list[dict[str, Any]]) -> dict[str, Any]:
    """What is left of a grant that some replica has lost still shows, but under no ID."""
    grants = [copy["grant"] for copy in copies if copy["grant"]]
    summary = {
        "id": _common([copy["grant"] and copy["grant"]["id"] for copy in copies]),
        "rows_left": sum(grant["rows_left"] for grant in grants),
    }
    if any("epsilon_millionths_left" in grant for grant in grants):
        summary["epsilon_millionths_left"] = sum(
            it.get("epsilon_millionths_left", 0) for it in grants
        )
    return copies[0] | {
        "version": _common([copy["version"] for copy in copies]),
        "is_damaged": any(copy["is_damaged"] for copy in copies),
        "grant": grants[0] | summary if grants else None,
    }


def _common(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else ""
