"""A party's commands for stored inputs."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hushgate.circuits.privacy import MILLION
from hushgate.cli.access import Access, party_options
from hushgate.cli.jobs import (
    assume_gone_option,
    epsilon_allowance_option,
    program_option,
    refuse_others_inputs,
)
from hushgate.cli.trusting import trust_option
from hushgate.cli.values import FILE, Inputs, input_options, json_option
from hushgate.errors import HushgateError
from hushgate.kinds.secret import commitment_to
from hushgate.link.keys import read_key
from hushgate.party.renewing import Watch
from hushgate.party.stored_inputs import StoredInput, budget_in_words, grant_terms, renewal_of
from hushgate.tables import records

_COUNT = click.IntRange(1, 1 << 62)
allowance_option = click.option(
    "--allowance", type=_COUNT, help="The most rows for all grants of this dataset, ever."
)
_dataset_option = click.option(
    "--dataset", metavar="NAME", help="The dataset, old or new, whose allowances these rows share."
)


@click.group("inputs")
def inputs_group() -> None:
    """Store an input once, and say what it may be used for."""


@inputs_group.command()
@click.argument("name")
@click.option("--function", required=True, help="The function whose ports it is for.")
@input_options
@program_option
@_dataset_option
@assume_gone_option
@trust_option
@party_options
def put(
    name: str,
    function: str,
    inputs: Inputs,
    program: str | None,
    dataset: str | None,
    assume_gone: bool,
    access: Access,
) -> None:
    """Store values or a private function, encrypted under a key that derives from yours."""
    target = access.identity.manifest.function(function)
    refuse_others_inputs(target, access.identity.role_in(target), inputs)
    ports = access.identity.ports_to_give(target)
    given: Mapping[str, Any]
    if records.record_of(ports) and inputs:
        given = inputs.one_each(ports)
    else:
        if not inputs.table_files and (inputs or program):
            known = set(inputs.names()) <= {port.name for port in ports}
            ports = [port for port in ports if port.name in inputs.names() or not known]
        given = inputs.pack(ports)
    with access.party() as party:
        party.inputs.put(
            name,
            function,
            given or None,
            program=program,
            dataset=dataset,
            assume_gone=assume_gone,
        )
    click.echo(
        f"Stored {name}. Keep your records, with its receipt, in {access.identity.records.folder}.",
        err=True,
    )


@inputs_group.command()
@click.argument("name")
@click.option(
    "--function", "functions", multiple=True, required=True, help="A function that may use it."
)
@click.option("--rows", type=_COUNT, help="The rows of all jobs together.")
@click.option("--epsilon", metavar="E", help="The privacy loss of all jobs; needed with noise.")
@click.option("--rows-per-member", type=_COUNT, help="The rows of each member; needed for a group.")
@click.option("--job", "jobs", multiple=True, metavar="ID", help="Only these jobs.")
@click.option(
    "--again", is_flag=True, help="Grant anew at another evaluator, or for other parties."
)
@click.option("--watch", is_flag=True, help="Stay, and grant anew whenever the keepers are lost.")
@allowance_option
@epsilon_allowance_option
@_dataset_option
@party_options
def grant(
    name: str,
    functions: tuple[str, ...],
    rows: int | None,
    epsilon: str | None,
    rows_per_member: int | None,
    jobs: tuple[str, ...],
    again: bool,
    watch: bool,
    allowance: int | None,
    epsilon_allowance: str | None,
    dataset: str | None,
    access: Access,
) -> None:
    """Let jobs use a stored input while you are offline."""
    if watch and allowance is None and epsilon_allowance in (None, "none"):
        raise click.UsageError(
            "--watch needs --allowance or --epsilon-allowance: "
            "the host can lose the keepers at will."
        )
    terms = grant_terms(access.identity, functions, rows, rows_per_member, jobs or None, epsilon)
    if watch:
        renewal = renewal_of(again, allowance, epsilon_allowance, dataset)
        Watch(access.identity, name, terms, renewal).run(access.party)
    with access.party() as party:
        granted = party.inputs.grant(
            name,
            functions,
            rows,
            rows_per_member=rows_per_member,
            jobs=jobs or None,
            again=again,
            allowance=allowance,
            epsilon=epsilon,
            epsilon_allowance=epsilon_allowance,
            dataset=dataset,
        )
    click.echo(f"Granted {budget_in_words(granted, terms)} of {name}.", err=True)


@inputs_group.command("list")
@json_option
@party_options
def list_inputs(as_json: bool, access: Access) -> None:
    """List your stored inputs and what is left of their grants. Fails if one is stale or lost."""
    with access.party() as party:
        found = party.inputs.list()
    if as_json:
        click.echo(json.dumps({"inputs": [*map(_as_json, found)]}))
    for entry in () if as_json else found:
        click.echo(f"{entry.name}: {entry.state}, {entry.bytes:,} bytes, {_left(entry)}")
    if lost := [
        f"{it.name} is {it.state}" for it in found if it.state in ("stale", "missing", "damaged")
    ]:
        raise HushgateError(
            f"{', '.join(lost)}: the disk was rolled back, replaced or changed. Putting the same "
            "rows restores the input, and refills no allowance"
        )


def _left(entry: StoredInput) -> str:
    if entry.rows_left is None:
        return "no grant"
    epsilon = None if entry.epsilon_left is None else int(entry.epsilon_left * MILLION)
    budget = budget_in_words(entry.rows_left, {"epsilon_millionths": epsilon})
    locked = ", locked until you run `hushgate resume`" * entry.is_locked
    return f"{budget} left for {', '.join(entry.functions)}{locked}"


def _as_json(entry: StoredInput) -> dict[str, Any]:
    fields = asdict(entry)
    left = fields.pop("epsilon_left")
    return fields | ({} if left is None else {"epsilon_left": f"{left:f}"})


@inputs_group.command()
@click.argument("name")
@assume_gone_option
@party_options
def revoke(name: str, assume_gone: bool, access: Access) -> None:
    """Withdraw a grant, and keep the input."""
    access.identity.records.grants.end_watch(name)  # Also if the evaluator is out of reach.
    with access.party() as party:
        party.inputs.revoke(name, assume_gone=assume_gone)
    click.echo(f"{name} has no grant now.", err=True)


@inputs_group.command()
@click.argument("name")
@assume_gone_option
@party_options
def delete(name: str, assume_gone: bool, access: Access) -> None:
    """Delete a stored input, its grant and its receipt."""
    access.identity.records.grants.end_watch(name)  # Also if the evaluator is out of reach.
    with access.party() as party:
        party.inputs.delete(name, assume_gone=assume_gone)
    click.echo(f"Deleted {name}.", err=True)


@click.command()
@click.argument("source")
@trust_option
@click.option("--gates", type=click.IntRange(1, 1 << 31), required=True, help="The size class.")
@click.option(
    "--key", type=FILE, required=True, envvar="HUSHGATE_KEY", help="The owner's private key."
)
def commitment(source: str, gates: int, key: Path) -> None:
    """Print the salted commitment to a private function, for deployment.toml."""
    click.echo(commitment_to(source, gates, read_key(key)))
