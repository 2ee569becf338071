"""The options that say how to reach and trust an evaluator."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hushgate.attestation.trust import HARDWARE_SETTINGS, Trust
from hushgate.cli.values import FILE, FOLDER, Command
from hushgate.errors import HushgateError
from hushgate.link.connection import Connection
from hushgate.party.identity import Identity
from hushgate.party.party import Party, open_party


@dataclass(frozen=True)
class Access:
    key: Path | None = None
    endpoints: tuple[str, ...] = ()
    timeout: float | None = None
    measurements: tuple[str, ...] = ()
    collateral: str | None = None
    allow_simulated: bool = False
    self_signed_pccs: bool = False
    min_evaluation: int | None = None
    gramine_package: Path | None = None
    gramine_sha256: str | None = None
    manifest: Path | None = None
    state: Path | None = None
    tunnel: Path | None = None

    @property
    def endpoint(self) -> str | None:
        if len(self.endpoints) > 1:
            raise click.UsageError("Give one --endpoint: this goes to a single evaluator.")
        return next(iter(self.endpoints), None)

    @property
    def trust(self) -> Trust:
        return Trust(**{it.name: getattr(self, it.name) for it in fields(Trust)})

    @property
    def address(self) -> str:
        return str(self.required("endpoint"))

    @functools.cached_property
    def identity(self) -> Identity:
        return Identity(self.required("manifest"), self.required("key"), self.state)

    def connection(self) -> Connection:
        return self.identity.connect(self.endpoint, self.tunnel, self.trust, self.timeout)

    def party(self) -> Party:
        return open_party(self.identity, self.endpoints, self.tunnel, self.trust, self.timeout)

    def required(self, name: str) -> Any:
        if getattr(self, name) is None:
            raise click.UsageError(f"Give --{name}, or set HUSHGATE_{name.upper()}.")
        return getattr(self, name)


def _option(name: str, *aliases: str, **settings: Any) -> Callable[[Command], Command]:
    variable = f"HUSHGATE_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", *aliases, envvar=variable, show_envvar=True, **settings)


_GRAMINE_PACKAGE = [
    _option("gramine-package", type=FILE, help="The host's Gramine, as a .deb file."),
    _option("gramine-sha256", metavar="HEX", help="That file's hash, as Gramine publishes it."),
]
_COLLATERAL = [
    _option("collateral", metavar="FILE|URL", help="Intel's collateral, its service or a PCCS."),
    _option("self-signed-pccs", is_flag=True, help="Accept any TLS certificate from the PCCS."),
    _option(
        "min-evaluation",
        type=click.IntRange(1, (1 << 32) - 1),
        metavar="N",
        help="Refuse collateral of an older TCB evaluation.",
    ),
]
_TRUST = [
    _option(
        "measurement",
        "measurements",
        multiple=True,
        metavar="HEX",
        help="Trust this code, instead of this installation's.",
    ),
    *_GRAMINE_PACKAGE,
    *_COLLATERAL,
    _option(
        "allow-simulated", is_flag=True, help="Accept simulated evidence, which protects nothing."
    ),
]
_MANIFEST = _option("manifest", type=FILE, help="The manifest that you have reviewed.")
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
    *_TRUST,
]
_PARTY = [
    _MANIFEST,
    _option(
        "state",
        type=FOLDER,
        help="Your records and receipts.  [default: where they are, or KEY.state]",
    ),
    _option(
        "tunnel",
        type=FILE,
        help="Use the system tunnel of this file from `wg-config`; its packets are not shaped.",
    ),
]


def _refuse_leftover_simulation(given: dict[str, Any]) -> None:
    """A variable from a rehearsal would let the host of a real deployment pass for an enclave."""
    source = click.get_current_context().get_parameter_source("allow_simulated")
    hardware = [name for name in HARDWARE_SETTINGS if given.get(name)]
    if hardware and given.get("allow_simulated") and source == ParameterSource.ENVIRONMENT:
        raise HushgateError(
            f"HUSHGATE_ALLOW_SIMULATED is set beside --{hardware[0].replace('_', '-')} or its "
            "variable, which is for real hardware, so a host with no enclave would be accepted "
            "too; run `unset HUSHGATE_ALLOW_SIMULATED`"
        )


def _bundling(options: list[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*arguments: Any, **values: Any) -> Any:
            given = {it.name: values.pop(it.name) for it in fields(Access) if it.name in values}
            _refuse_leftover_simulation(given)
            return command(*arguments, access=Access(**given), **values)

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


collateral_options = _bundling(_COLLATERAL)
package_options = _bundling(_GRAMINE_PACKAGE)
provider_options = _bundling(_CONNECT)
outsider_options = _bundling([_MANIFEST, *_TRUST])
party_options = _bundling(_CONNECT + _PARTY)


def refuse_unused(reason: str, *names: str) -> None:
    """For options that would have no effect. The environment only supplies defaults."""
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[-1]} would have no effect: {reason}.")
