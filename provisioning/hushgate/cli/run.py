"""The operator's commands."""

from pathlib import Path

import click

from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.gramine_files import Package
from hushgate.attestation.sizes import GIB, SIZES, SIZES_IN_WORDS
from hushgate.cli.access import Access, package_options
from hushgate.host import runtimes
from hushgate.installation import Program

runtime_option = click.option(
    "--runtime",
    type=click.Choice(runtimes.NAMES),
    default="software",
    show_default=True,
    help="Only gramine, on SGX hardware, protects anything from the host.",
)
direct_option = click.option(
    "--direct", is_flag=True, help="Run Gramine without SGX, as a rehearsal."
)
_size_option = click.option(
    "--enclave-gib",
    type=click.Choice([size // GIB for size in SIZES]),
    help="This size of Gramine's enclave, whatever the build chose.",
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
@runtime_option
@direct_option
@_size_option
@click.option(
    "--accept-power-cut-loss",
    is_flag=True,
    help="Let SGX-LKL acknowledge inputs that a power cut can lose, with the whole store.",
)
@click.option("--print", "only_print", is_flag=True, help="Prepare, then show the commands.")
def run(
    host: Path,
    listen: str,
    store: Path,
    runtime: str,
    direct: bool,
    enclave_gib: int | None,
    accept_power_cut_loss: bool,
    only_print: bool,
) -> None:
    """Start an evaluator from the HOST folder of a build."""
    command = runtimes.prepare(
        host,
        listen,
        store,
        runtime,
        direct=direct,
        enclave_gib=enclave_gib,
        accept_power_cut_loss=accept_power_cut_loss,
    )
    if only_print:
        click.echo(command.script())
        return
    command.check()
    click.echo(command.notice, err=True)
    command.execute()


@click.command()
@runtime_option
@click.option("--fhe", is_flag=True, help="That of the opt-in build with homomorphic evaluation.")
@click.option("--ring", is_flag=True, help="That of a deployment with one enclave for each party.")
@_size_option
@package_options
def measurement(
    runtime: str, fhe: bool, ring: bool, enclave_gib: int | None, access: Access
) -> None:
    """Print the measurement of this installation's evaluator; under Gramine, one for each size."""
    program: Program = "fhe" if fhe else "ring" if ring else "default"
    package = Package.of(access.gramine_package, access.gramine_sha256)
    if runtime == "gramine":
        found = measuring.measurements(installation.evaluator(program), package)
        click.echo(found[enclave_gib * GIB] if enclave_gib else "\n".join(found.values()))
        if not enclave_gib:
            click.echo(f"These are for an enclave of {SIZES_IN_WORDS}, in that order.", err=True)
    elif package or enclave_gib:
        raise click.UsageError("--gramine-package and --enclave-gib are for --runtime gramine.")
    else:
        click.echo(measuring.simulated_measurement(program))
        click.echo("This is the program's SHA-256, which only simulated evidence shows.", err=True)
