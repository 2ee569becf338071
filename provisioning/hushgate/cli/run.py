"""The operator's commands."""

import signal
import sys
from pathlib import Path

import click

from hushgate import installation
from hushgate.attestation import gramine_files, measuring
from hushgate.attestation.collateral import Source
from hushgate.attestation.gramine_files import Package
from hushgate.attestation.sizes import GIB, SIZES, SIZES_IN_WORDS
from hushgate.attestation.trust import Trust
from hushgate.cli.access import Access, package_options
from hushgate.cli.values import Command
from hushgate.host import runtimes
from hushgate.host.running import Ended, EvaluatorService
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


def service_options(command: Command) -> Command:
    """Those that an evaluator and a keeper share."""
    for option in reversed(
        [
            click.argument("host", type=click.Path(file_okay=False, exists=True, path_type=Path)),
            click.option(
                "--listen", required=True, metavar="HOST:PORT", help="The UDP address to serve."
            ),
            runtime_option,
            direct_option,
            click.option(
                "--collateral",
                metavar="FILE|URL",
                help="Intel's collateral for this machine.  [default: its quote provider's PCCS]",
            ),
            click.option(
                "--self-signed-pccs", is_flag=True, help="Accept any TLS certificate from the PCCS."
            ),
        ]
    ):
        command = option(command)
    return command


def collateral_source(collateral: str | None, self_signed_pccs: bool) -> Source | None:
    return Trust(collateral=collateral, self_signed_pccs=self_signed_pccs).source


@click.command()
@service_options
@click.option(
    "--keeper",
    "keepers",
    multiple=True,
    metavar="HOST:PORT",
    help="Use this keeper, and start none; once for each.",
)
@click.option(
    "--store",
    type=click.Path(dir_okay=False, path_type=Path),
    default="store.img",
    show_default=True,
    help="Made if it is missing.",
)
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
    collateral: str | None,
    self_signed_pccs: bool,
    keepers: tuple[str, ...],
    enclave_gib: int | None,
    accept_power_cut_loss: bool,
    only_print: bool,
) -> None:
    """Serve the HOST folder of a build, and restart what dies.

    Unless --keeper names others, a keeper runs beside the evaluator and ends with this command.
    SIGUSR1 restarts the evaluator alone, which loses nothing.
    """
    chosen = runtimes.Runtime(runtime, direct, enclave_gib, accept_power_cut_loss)
    source = collateral_source(collateral, self_signed_pccs)
    if only_print and source:
        raise click.UsageError("--collateral would have no effect: --print fetches none.")
    service = EvaluatorService(host, listen, store, chosen, keepers, source)
    if only_print:
        click.echo(service.script())
        return
    signal.signal(signal.SIGUSR1, lambda *_: service.reload())
    try:
        service.run()
    except Ended as error:
        click.echo(f"hushgate: {error}", err=True)
        sys.exit(error.status)


@click.command()
@runtime_option
@click.option("--fhe", is_flag=True, help="That of the opt-in build with homomorphic evaluation.")
@click.option("--ring", is_flag=True, help="That of a deployment with one enclave for each party.")
@click.option("--keeper", is_flag=True, help="That of the keeper, which an evaluator's covers.")
@_size_option
@package_options
def measurement(
    runtime: str, fhe: bool, ring: bool, keeper: bool, enclave_gib: int | None, access: Access
) -> None:
    """Print the measurement of this installation's evaluator; under Gramine, one for each size."""
    program: Program = "fhe" if fhe else "ring" if ring else "default"
    package = Package.of(access.gramine_package, access.gramine_sha256)
    if keeper and (fhe or ring or enclave_gib):
        raise click.UsageError("There is one keeper for all evaluators and sizes.")
    if runtime == "gramine" and keeper:
        files = package.files() if package else gramine_files.read(gramine_files.installed())
        click.echo(measuring.keeper_measurement(files))
    elif runtime == "gramine":
        found = measuring.measurements(installation.evaluator(program), package)
        click.echo(found[enclave_gib * GIB] if enclave_gib else "\n".join(found.values()))
        if not enclave_gib:
            click.echo(f"These are for an enclave of {SIZES_IN_WORDS}, in that order.", err=True)
    elif package or enclave_gib:
        raise click.UsageError("--gramine-package and --enclave-gib are for --runtime gramine.")
    else:
        click.echo(
            measuring.simulated_keeper() if keeper else measuring.simulated_measurement(program)
        )
        click.echo("This is the program's SHA-256, which only simulated evidence shows.", err=True)
