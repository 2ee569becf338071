"""A party's commands for jobs."""

import json
from dataclasses import asdict

import click

from hushgate import contributions
from hushgate.cli.access import Access, json_option, party_options
from hushgate.cli.values import Command, Inputs, Results, input_options, result_options
from hushgate.errors import HushgateError
from hushgate.manifest import Function
from hushgate.party import Job

program_option = click.option("--program", metavar="SOURCE", help="Your private function.")


def _job_options(command: Command) -> Command:
    command = click.option(
        "--batch",
        type=click.IntRange(1),
        metavar="ROWS",
        help="On replicas, without a table: the job's rows.",
    )(command)
    command = click.option(
        "--member", metavar="KEY", help="Whose job, in a function with a group."
    )(command)
    command = click.option(
        "--job", "id", required=True, metavar="ID", help="The same for all parties."
    )(command)
    return click.argument("function")(command)


def refuse_others_inputs(function: Function, role: str, inputs: Inputs) -> None:
    owners = function.roles("inputs")
    for name in inputs.names():
        if role not in owners.get(name, [role]):
            raise HushgateError(f"input {name} belongs to {', '.join(owners[name])}, not to {role}")


@click.command()
@_job_options
@input_options
@click.option("--stored", multiple=True, metavar="NAME", help="Use one of your stored inputs.")
@program_option
@click.option("--no-wait", is_flag=True, help="Leave the input in place, and return.")
@click.option("--again", is_flag=True, help="Send a job that another evaluator has had.")
@result_options
@party_options
def submit(
    function: str,
    id: str,
    member: str | None,
    inputs: Inputs,
    stored: tuple[str, ...],
    program: str | None,
    no_wait: bool,
    again: bool,
    results: Results,
    access: Access,
) -> None:
    """Give your inputs to a job, wait for the others, and print your outputs."""
    job = Job.named(access.identity, function, id, member)
    refuse_others_inputs(job.function, job.role, inputs)
    packed = inputs.pack(access.identity.ports_to_give(job.function, stored))
    contributions.checked_rows(job.function, job.role, packed)
    with access.party_or_replicas() as party:
        outputs = party._submit(job, packed, stored, program, wait=not no_wait, again=again)
    if outputs:
        results.show(
            job.outputs, outputs, as_table=bool(inputs.table) and not job.function.capacities
        )
        return
    news = (
        f"Submitted to job {id}."
        if no_wait
        else f"Job {id} is done; it has no output for {job.role}."
    )
    click.echo(news, err=True)
    if results.as_json:
        click.echo("{}")


@click.group("job")
def job_group() -> None:
    """Follow up a job."""


@job_group.command()
@_job_options
@json_option
@party_options
def status(function: str, id: str, member: str | None, as_json: bool, access: Access) -> None:
    """Say how far a job is, and who is missing."""
    with access.party_or_replicas() as party:
        found = party.status(function, id, member=member)
    words = found.state + (f" for {', '.join(found.missing)}" if found.missing else "")
    click.echo(
        json.dumps(asdict(found)) if as_json else f"{words}: {found.detail}".removesuffix(": ")
    )


@job_group.command()
@_job_options
@result_options
@party_options
def result(function: str, id: str, member: str | None, results: Results, access: Access) -> None:
    """Wait for a job, and print your outputs."""
    job = Job.named(access.identity, function, id, member)
    with access.party_or_replicas() as party:
        outputs = party._result(job)
    results.show(job.outputs, outputs)


@job_group.command()
@_job_options
@party_options
def cancel(function: str, id: str, member: str | None, access: Access) -> None:
    """Withdraw the inputs of a job that has not started. This uses up its ID."""
    with access.party_or_replicas() as party:
        party.cancel(function, id, member=member)
    click.echo(f"Job {id} is cancelled.", err=True)


COMMANDS = [submit, job_group]
