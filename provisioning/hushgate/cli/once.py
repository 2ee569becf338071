"""The commands for one-time programs."""

from pathlib import Path

import click

from hushgate.cli.access import Access, party_options
from hushgate.cli.jobs import refuse_others_inputs
from hushgate.cli.trusting import trust_option
from hushgate.cli.values import FILE, Inputs, Results, input_options, result_options

_uncommitted_option = click.option(
    "--accept-uncommitted",
    is_flag=True,
    help="Take a program of format 1, whose labels cannot be checked.",
)


@click.group("once")
def once_group() -> None:
    """Give someone a function that they can run only once."""


@once_group.command()
@click.argument("function")
@click.option(
    "--circuit",
    required=True,
    metavar="SOURCE",
    help="The function's source, or the deployment file.",
)
@trust_option
@input_options
@click.option("-o", "--output", "path", type=FILE, required=True, help="The program, to hand over.")
@party_options
def create(function: str, circuit: str, inputs: Inputs, path: Path, access: Access) -> None:
    """Garble FUNCTION with your inputs fixed, and leave its tokens with the evaluator."""
    from hushgate import once

    target = once.as_sender(access.identity, function)
    refuse_others_inputs(target, access.identity.role_in(target), inputs)
    packed = inputs.pack(access.identity.ports_to_give(target))
    with access.party() as party:
        job = once.create(party, function, circuit, packed, path)
    days = access.identity.manifest.limits.keep_seconds / 86_400
    click.echo(
        f"Wrote {path}, with {path.stat().st_size:,} bytes. "
        "Give it to its receiver and to nobody else.\n"
        f"Only this evaluator has its tokens: for {days:.3g} days.\n"
        f"To withdraw it: hushgate job cancel {function} --job {job}",
        err=True,
    )


@once_group.command()
@click.argument("program", type=FILE)
@input_options
@click.option("-o", "--output", "answer", type=FILE, help="[default: PROGRAM.answer]")
@_uncommitted_option
@party_options
def redeem(
    program: Path, inputs: Inputs, answer: Path | None, accept_uncommitted: bool, access: Access
) -> None:
    """Fix your input to PROGRAM for good, and save the answer that running it takes."""
    from hushgate import once

    loaded = once.Program.read(program, accept_uncommitted=accept_uncommitted)
    answer = answer or _beside(program)
    if answer.exists() and answer.samefile(program):
        raise click.UsageError("The answer cannot take the program's place.")
    packed = inputs.pack(loaded.inputs)
    with access.party() as party:
        once.redeem(party, program, packed, answer, accept_uncommitted=accept_uncommitted)
    click.echo(f"Wrote {answer}. `hushgate once run` needs no network.", err=True)


@once_group.command()
@click.argument("program", type=FILE)
@click.option("--answer", type=FILE, help="What `redeem` saved.  [default: PROGRAM.answer]")
@_uncommitted_option
@result_options
def run(program: Path, answer: Path | None, accept_uncommitted: bool, results: Results) -> None:
    """Evaluate a redeemed PROGRAM here, and print its outputs."""
    from hushgate import once

    loaded = once.Program.read(program, accept_uncommitted=accept_uncommitted)
    answer = answer or _beside(program)
    if not answer.exists():
        raise click.UsageError(f"There is no {answer}; `hushgate once redeem` makes it.")
    results.show(loaded.outputs, loaded.run(answer))


def _beside(program: Path) -> Path:
    return program.with_name(f"{program.name}.answer")
