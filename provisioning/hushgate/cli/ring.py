"""A party's commands for a function that runs with one enclave for each party."""

import json
from dataclasses import asdict

import click

from hushgate.cli.access import Access, party_options, refuse_unused
from hushgate.cli.values import json_option
from hushgate.party import ring


@click.group("ring")
def ring_group() -> None:
    """Take part in a secure sum with an enclave of your own."""


@ring_group.command()
@click.option(
    "--finisher",
    metavar="HOST:PORT",
    envvar="HUSHGATE_FINISHER",
    show_envvar=True,
    help="The enclave of the party that finishes, who joins first.",
)
@party_options
def join(finisher: str | None, access: Access) -> None:
    """Make the enclave at --endpoint yours while its keepers live, and link it to the others."""
    refuse_unused("joining takes links to two enclaves", "tunnel")
    click.echo(ring.join(access.identity, access.address, finisher, access.trust, access.timeout))


@ring_group.command()
@json_option
@party_options
def status(as_json: bool, access: Access) -> None:
    """Say whose enclave this is, and whose are missing. Fails unless the ring is whole."""
    with access.connection() as enclave:
        standing = ring.Standing.of(enclave)
    click.echo(json.dumps(asdict(standing)) if as_json else standing)
    if not standing.roster:
        raise click.exceptions.Exit(1)
