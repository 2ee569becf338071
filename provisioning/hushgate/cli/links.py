"""A party's commands for its key and its link."""

import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hushgate.attestation import collateral
from hushgate.attestation.trust import accepted_platforms, quote_of
from hushgate.cli.access import Access, party_options, refuse_unused
from hushgate.cli.values import FILE, json_option
from hushgate.link import keys, system
from hushgate.manifest import Manifest
from hushgate.party import served
from hushgate.saving import replacing, update


@click.command()
@click.argument("file", type=FILE)
def keygen(file: Path) -> None:
    """Write a new private key to FILE, and print its public key."""
    click.echo(keys.keygen(file))


@click.command()
@click.argument("file", type=FILE)
def pubkey(file: Path) -> None:
    """Print the public key of the private key in FILE."""
    click.echo(keys.public_key(file))


@click.command()
@click.option("--quote", type=FILE, help="Check this saved quote, not a live evaluator.")
@click.option(
    "--at", type=click.IntRange(0, 1 << 40), metavar="UNIX", help="The time to check it at."
)
@click.option(
    "--accept",
    multiple=True,
    metavar="NAME",
    help="A platform status beside UpToDate, a flag or an advisory.",
)
@click.option("--accept-table", type=FILE, help="Go by the [attestation] table of this TOML file.")
@click.option("--save-collateral", type=FILE, help="Add this machine's collateral to a file.")
@click.option("--save-quote", type=FILE, help="Keep the live evaluator's quote.")
@json_option
@party_options
def attest(
    quote: Path | None,
    at: int | None,
    accept: tuple[str, ...],
    accept_table: Path | None,
    save_collateral: Path | None,
    save_quote: Path | None,
    as_json: bool,
    access: Access,
) -> None:
    """Check an evaluator, or a saved quote. Nothing is sent."""
    report: dict[str, Any]
    if quote:
        live_only = ("key", "endpoints", "state", "tunnel", "save_quote")
        refuse_unused("--quote checks a file, not a live evaluator", *live_only)
        if accept_table:
            refuse_unused("--accept-table gives the terms", "manifest")
        # A quote from elsewhere is not held to the manifest that the environment names.
        source = click.get_current_context().get_parameter_source("manifest")
        is_named = source == ParameterSource.COMMANDLINE
        manifest = Manifest.load(access.manifest) if access.manifest and is_named else None
        content, terms = quote.read_bytes(), manifest.attestation if manifest else None
        platforms = accepted_platforms(terms, accept_table, accept)
        report = access.trust.verify(content, platforms, at, manifest)
    elif accept or accept_table or at is not None:
        raise click.UsageError(
            "--at, --accept and --accept-table go with --quote; "
            "the manifest says what a live evaluator needs."
        )
    else:
        with access.connection() as live:
            manifest = served.in_force(live)
            report = live.report | {"evaluator": live.evaluator, "manifest": manifest.hash}
        for function in access.identity.functions():
            served.require_terms(manifest, function)
        content, platforms = quote_of(live.evidence), manifest.attestation
        if save_quote:
            with replacing(save_quote, private=False) as file:
                file.write(content)
    if save_collateral:
        if not (text := access.trust.collateral_for(content, platforms)):
            raise click.UsageError("--save-collateral: a runtime without SGX has no collateral.")
        collateral.save(text, save_collateral)
    if as_json:
        click.echo(json.dumps(report))
        return
    click.echo(
        "Simulated evidence verified; it proves nothing."
        if report.pop("simulated")
        else "The quote verifies under Intel's root."
    )
    lists = {name: ", ".join(report[name]) or "none" for name in ("advisories", "flags")}
    for name, value in (report | lists).items():
        click.echo(f"  {name.replace('_', ' '):12} {value}")


@click.command()
@party_options
def connect(access: Access) -> None:
    """Hold your link open, so that the host cannot tell when you run jobs."""
    refuse_unused("a system tunnel is open all the time", "tunnel")
    access.identity.hold(access.address, access.trust, access.timeout)


@click.command("wg-config")
@click.option("-o", "--output", type=FILE, default="hushgate.conf", show_default=True)
@party_options
def wg_config(output: Path, access: Access) -> None:
    """Attest the evaluator, then write a wg-quick file for a stock WireGuard peer."""
    refuse_unused("this attests over a link of its own", "tunnel")
    system.interface_of(output)
    with access.identity.connect(access.address, None, access.trust, access.timeout) as live:
        text = system.configuration(access.identity.key, live.evaluator, access.address)
    update(output, text, private=True)
    click.echo(f"Wrote {output}, which holds your private key. {system.UNSHAPED}", err=True)
