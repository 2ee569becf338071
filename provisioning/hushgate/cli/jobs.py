"""A party's commands for jobs."""

import contextlib
import functools
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hushgate.cli.access import Access, party_options, refuse_unused
from hushgate.cli.delivery import Delivery
from hushgate.cli.trusting import trust_option
from hushgate.cli.values import (
    FILE,
    Command,
    Inputs,
    Results,
    at_most_one,
    input_options,
    json_option,
    result_options,
)
from hushgate.cli.wording import for_the_terminal
from hushgate.errors import HushgateError, Refused
from hushgate.manifest import Function
from hushgate.party.job import Job, JobStatus
from hushgate.party.party import Party, relies_on_grant

program_option = click.option(
    "--program",
    metavar="SOURCE",
    multiple=True,
    callback=at_most_one,
    help="Your private function.",
)
assume_gone_option = click.option(
    "--assume-gone",
    is_flag=True,
    help="Assume that other evaluators that got this have stopped, as in a power cut.",
)
epsilon_allowance_option = click.option(
    "--epsilon-allowance",
    metavar="E",
    help="The most for this dataset from now on, or `none`.  [default: its first use]",
)
_certificate_option = click.option(
    "--certificate", type=FILE, help="Save the result, signed, for `hushgate verify`."
)


def _job_options(command: Command) -> Command:
    """Adds what names a job; the command receives `job: Job`. It goes below `party_options`."""

    @click.argument("function")
    @click.option("--job", "id", required=True, metavar="ID", help="The same for all parties.")
    @click.option("--member", metavar="KEY", help="Whose job, in a function with a group.")
    @click.option(
        "--batch",
        type=click.IntRange(1),
        metavar="ROWS",
        help="The job's number of rows. Your single row is used for each.  [default: 1]",
    )
    @functools.wraps(command)
    def bundled(access: Access, **options: Any) -> Any:
        naming = [options.pop(name) for name in ("function", "id", "member", "batch")]
        return command(job=Job.named(access.identity, *naming), access=access, **options)

    return bundled


def _datasets(_: click.Context, __: click.Parameter, given: Sequence[str]) -> Any:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    by_table = {table: name for table, _, name in (it.partition("=") for it in given)}
    if len(by_table) < len(given) or not all(by_table.values()):
        raise click.UsageError("--dataset takes one NAME, or TABLE=NAME once for each table.")
    return by_table or None


def _naming(job: Job) -> dict[str, Any]:
    return {"function": job.function.name, "job": job.id, "member": job.member, "batch": job.batch}


def refuse_others_inputs(function: Function, role: str, inputs: Inputs) -> None:
    owners = function.roles("inputs")
    for name in inputs.names():
        if role not in owners.get(name, [role]):
            raise HushgateError(f"input {name} belongs to {', '.join(owners[name])}, not to {role}")


@click.command()
@input_options
@click.option("--stored", multiple=True, metavar="NAME", help="Use one of your stored inputs.")
@program_option
@trust_option
@click.option("--no-wait", is_flag=True, help="Return once the input is safe on disk.")
@click.option(
    "--again", is_flag=True, help="Resend an input that another evaluator or job already got."
)
@click.option("--replace", is_flag=True, help="Exchange your input, if the job has not started.")
@epsilon_allowance_option
@click.option(
    "--dataset",
    multiple=True,
    metavar="[TABLE=]NAME",
    callback=_datasets,
    help="The dataset, old or new, whose allowances these rows share.",
)
@_certificate_option
@result_options
@party_options
@_job_options
def submit(
    job: Job,
    inputs: Inputs,
    stored: tuple[str, ...],
    program: str | None,
    no_wait: bool,
    again: bool,
    replace: bool,
    epsilon_allowance: str | None,
    dataset: str | dict[str, str] | None,
    certificate: Path | None,
    results: Results,
    access: Access,
) -> None:
    """Give your inputs to a job, wait for the others, and print your outputs."""
    if results.output and (no_wait or not job.outputs):
        cause = "give it to `job result`" if job.outputs else f"{job.role} receives nothing"
        raise click.UsageError(f"There would be nothing for --output to save: {cause}.")
    if certificate and no_wait:
        raise click.UsageError("There would be nothing for --certificate: give it to `job result`.")
    results.check([] if no_wait else job.outputs)
    delivery = Delivery(job, results, certificate, access)
    delivery.check_certificate(inputs.files())
    refuse_others_inputs(job.function, job.role, inputs)
    is_granted = not (inputs or stored or program) and relies_on_grant(access.identity, job)
    packed = inputs.pack([] if is_granted else access.identity.ports_to_give(job.function, stored))
    job.kind.check_inputs(job.role, packed)
    delivery.check_room(packed, stored)
    with access.party() as party:
        if not replace and {*job.function.data_owners()} - {job.role}:
            _mention_waiting_jobs(party, job)
        try:
            outputs = party.submit(
                inputs=packed or None,
                stored=stored,
                program=program,
                # Outputs are signed before they are fetched, if the input can be left to wait.
                wait=not (no_wait or (certificate and party.manifest.has_store)),
                again=again,
                replace=replace,
                epsilon_allowance=epsilon_allowance,
                dataset=dataset,
                **_naming(job),
            ).packed
        except Refused as refusal:
            # The evaluator has taken this for a repeat, and no longer has the outputs.
            if not (kept := refusal.code == "gone" and delivery.unsaved()):
                raise
            outputs = kept
        with delivery.keeping(outputs) if certificate and outputs else contextlib.nullcontext():
            signed = party.certificate(**_naming(job)) if certificate else None
        outputs = signed.outputs.packed if signed else outputs
        if outputs:
            _say_who(party, job)
    if outputs:
        delivery.make(outputs, signed, as_table=bool(inputs.table_files) and job.kind.shares_rows)
        return
    news = f"Job {job.id} is done; it has no output for {job.role}."
    if no_wait:
        has_given = packed or stored or program
        done = "Replaced your input to" if replace else "Submitted to"
        nothing = (
            f"{job.role} has no input to give."
            + f" Job {job.id} runs if grants cover it." * bool(job.outputs)
        )
        news = f"{done} job {job.id}." if has_given else nothing
    click.echo(news, err=True)
    if results.as_json:
        click.echo("{}")


def _mention_waiting_jobs(party: Party, job: Job) -> None:
    """A mistyped ID opens a second job, and both then wait for good."""
    with contextlib.suppress(HushgateError):  # Whatever is wrong, the submission will say it.
        listed = [it for it in party.jobs(job.function.name) if job.member in (None, it.member)]
        waiting = [it.id for it in listed if job.role in it.status.missing]
        if waiting and all(it.id != job.id for it in listed):
            click.echo(
                f"Job {job.id} is not among those that wait for you: {', '.join(waiting[:10])}. If "
                "this opens a new one by mistake, withdraw it with `hushgate job cancel`.",
                err=True,
            )


def _say_who(party: Party, job: Job) -> None:
    with contextlib.suppress(HushgateError):  # The outputs are here, and must not be lost.
        if job.function.quorum:
            click.echo(_who(job, party.status(**_naming(job))), err=True)


def _who(job: Job, status: JobStatus) -> str:
    owners = job.function.data_owners()
    absent = [it for it in owners if it not in status.took_part]
    count = f"{len(status.took_part)} of {len(owners)} parties took part"
    return f"{count}; absent: {', '.join(absent) or 'none'}." if status.took_part else ""


def _in_words(status: JobStatus, own: str | None) -> str:
    words = status.state + (f" for {', '.join(status.missing)}" if status.missing else "")
    words = f"{words}: {status.detail}".removesuffix(": ")
    return for_the_terminal(f"{words}; {status.about_locks(own)}".removesuffix("; "))


def _as_json(status: JobStatus) -> dict[str, Any]:
    optional = ("took_part", "locked", "seconds_left")
    return {name: it for name, it in asdict(status).items() if it or name not in optional}


@click.group("job")
def job_group() -> None:
    """Follow up a job."""


@job_group.command()
@json_option
@party_options
@_job_options
def status(job: Job, as_json: bool, access: Access) -> None:
    """Say how far a job is, who is missing, and whose inputs are locked."""
    with access.party() as party:
        found = party.status(**_naming(job))
    words = f"{_in_words(found, job.role)}\n{_who(job, found)}".strip()
    click.echo(json.dumps(_as_json(found)) if as_json else words)


@job_group.command("list")
@click.argument("function", required=False)
@json_option
@party_options
def list_jobs(function: str | None, as_json: bool, access: Access) -> None:
    """List the jobs that wait for inputs or hold your results, and who is missing."""
    with access.party() as party:
        found = party.jobs(function)
    if as_json:
        entries = [
            {"function": it.function, "job": it.id, "member": it.member, **_as_json(it.status)}
            for it in found
        ]
        click.echo(json.dumps({"jobs": entries}))
    elif not found:
        click.echo("No job waits for you.", err=True)
    for it in () if as_json else found:
        whose = f" --member {it.member}" if it.member and access.identity.party else ""
        click.echo(
            f"{it.function} --job {it.id}{whose}: {_in_words(it.status, access.identity.party)}"
        )


@job_group.command()
@click.option("--without-locked", is_flag=True, help="Leave out the inputs that are locked.")
@json_option
@party_options
@_job_options
def close(job: Job, without_locked: bool, as_json: bool, access: Access) -> None:
    """As a recipient, run a job on those who have given, if they make its quorum."""
    refuse_unused("a job with a quorum has no members and no batch", "member", "batch")
    with access.party() as party:
        found = party.close_job(job.function.name, job.id, without_locked=without_locked)
    words = f"Job {job.id} is closed. {_who(job, found)}".strip()
    click.echo(json.dumps(_as_json(found)) if as_json else words)


@job_group.command()
@_certificate_option
@result_options
@party_options
@_job_options
def result(job: Job, certificate: Path | None, results: Results, access: Access) -> None:
    """Wait for a job, and print your outputs."""
    results.check(job.outputs)
    delivery, signed = Delivery(job, results, certificate, access), None
    delivery.check_certificate()
    delivery.check_room({})
    if not (outputs := delivery.unsaved()):
        with access.party() as party:
            signed = party.certificate(**_naming(job)) if certificate else None
            outputs = (signed.outputs if signed else party.result(**_naming(job))).packed
            _say_who(party, job)
    delivery.make(outputs, signed)


@job_group.command()
@assume_gone_option
@party_options
@_job_options
def cancel(job: Job, assume_gone: bool, access: Access) -> None:
    """Withdraw the inputs of a job that has not started. This uses up its ID.

    A job with a quorum loses only your input, if the others can still close it.
    """
    with access.party() as party:
        party.cancel(**_naming(job), assume_gone=assume_gone)
        goes_on = job.function.quorum and party.status(**_naming(job)).state != "cancelled"
    click.echo(f"Job {job.id} {'goes on without you' if goes_on else 'is cancelled'}.", err=True)
