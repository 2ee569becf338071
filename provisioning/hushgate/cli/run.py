"""The operator's commands."""

from pathlib import Path

import click

from hushgate import runtimes

_runtime_option = click.option(
    "--runtime",
    type=click.Choice(runtimes.NAMES),
    default="software",
    show_default=True,
    help="Only gramine, on SGX hardware, protects anything from the host.",
)


@click.command()
@click.argument("host", type=click.Path(file_okay=False, exists=True, path_type=Path))
@click.option("--listen", required=True, metavar="HOST:PORT", help="The UDP address to serve.")
@click.option(
    "--store",
    type=click.Path(dir_okay=False, path_type=Path),
    default="store.img",
    show_default=True,
    help="Made if it is missing.",
)
@_runtime_option
@click.option("--direct", is_flag=True, help="Run Gramine without SGX, as a rehearsal.")
@click.option("--print", "only_print", is_flag=True, help="Prepare, then show the commands.")
def run(host: Path, listen: str, store: Path, runtime: str, direct: bool, only_print: bool) -> None:
    """Start an evaluator from the HOST folder of a build."""
    command = runtimes.prepare(host, listen, store, runtime, direct=direct)
    if only_print:
        click.echo(command.script())
        return
    command.check()
    click.echo(command.notice, err=True)
    command.execute()


@click.command()
@_runtime_option
@click.option("--fhe", is_flag=True, help="That of the opt-in build with homomorphic evaluation.")
def measurement(runtime: str, fhe: bool) -> None:
    """Print the measurement of this installation's evaluator."""
    click.echo(runtimes.measurement(runtime, with_fhe=fhe))
    if runtime != "gramine":
        click.echo("This is the program's SHA-256, which only simulated evidence shows.", err=True)


COMMANDS = [run, measurement]
