"""The options that say how to reach and trust an evaluator."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click

from hushgate.cli.values import FILE, Command
from hushgate.identity import Identity
from hushgate.party import Party
from hushgate.replicas.fleet import Fleet
from hushgate.replicas.party import Replicas
from hushgate.trust import Trust


@dataclass(frozen=True)
class Access:
    key: Path | None = None
    endpoints: tuple[str, ...] = ()
    timeout: float | None = None
    measurements: tuple[str, ...] = ()
    collateral: str | None = None
    allow_simulated: bool = False
    manifest: Path | None = None
    state: Path | None = None
    tunnel: Path | None = None
    batch: int | None = None

    @property
    def endpoint(self) -> str | None:
        if len(self.endpoints) > 1:
            raise click.UsageError("Give one --endpoint: this goes to a single evaluator.")
        return next(iter(self.endpoints), None)

    def each(self) -> list["Access"]:
        """One for each endpoint."""
        return [replace(self, endpoints=(it,)) for it in self.endpoints] or [self]

    @property
    def trust(self) -> Trust:
        return Trust(self.measurements, self.collateral, self.allow_simulated)

    @property
    def address(self) -> str:
        return str(self._required("endpoint"))

    @functools.cached_property
    def identity(self) -> Identity:
        return Identity(self._required("manifest"), self._required("key"), self.state)

    def party(self) -> Party:
        connection = self.identity.connect(self.endpoint, self.tunnel, self.trust, self.timeout)
        return Party(self.identity, connection, self.timeout)

    def party_or_replicas(self) -> Party | Replicas:
        if self.identity.manifest.replicas == 1:
            return self.party()
        fleet = Fleet(self.identity, self.endpoints, self.trust, self.timeout)
        return Replicas(self.identity, fleet, self.batch)

    def as_provider(self) -> dict[str, Any]:
        """The keyword arguments of `provision` and `manage`."""
        optional = ("timeout", "measurements", "collateral", "allow_simulated")
        given = {name: getattr(self, name) for name in optional}
        return {"key": self._required("key"), "endpoint": self.address, **given}

    def _required(self, name: str) -> Any:
        if getattr(self, name) is None:
            raise click.UsageError(f"Give --{name}, or set HUSHGATE_{name.upper()}.")
        return getattr(self, name)


def _option(name: str, *aliases: str, **settings: Any) -> Callable[[Command], Command]:
    variable = f"HUSHGATE_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", *aliases, envvar=variable, show_envvar=True, **settings)


_CONNECT = [
    _option("key", type=FILE, help="Your private key."),
    _option(
        "endpoint",
        "endpoints",
        multiple=True,
        metavar="HOST:PORT",
        help="The evaluator's UDP address; once for each replica.",
    ),
    _option("timeout", type=click.FloatRange(0, 1e9), metavar="SECONDS", help="How long to wait."),
    _option(
        "measurement",
        "measurements",
        multiple=True,
        metavar="HEX",
        help="Trust this code, instead of this installation's.",
    ),
    _option("collateral", metavar="FILE|URL", help="Intel's collateral, or a PCCS."),
    _option(
        "allow-simulated", is_flag=True, help="Accept simulated evidence, which protects nothing."
    ),
]
_PARTY = [
    _option("manifest", type=FILE, help="The manifest that you have reviewed."),
    _option(
        "state",
        type=click.Path(file_okay=False, path_type=Path),
        help="Your records and receipts.  [default: KEY.state]",
    ),
    _option(
        "tunnel",
        type=FILE,
        help="Use the system tunnel of this file from `wg-config`; its packets are not shaped.",
    ),
]


def _bundling(options: list[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*arguments: Any, **values: Any) -> Any:
            given = {it.name: values.pop(it.name) for it in fields(Access) if it.name in values}
            return command(*arguments, access=Access(**given), **values)

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


provider_options = _bundling(_CONNECT)
party_options = _bundling(_CONNECT + _PARTY)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
