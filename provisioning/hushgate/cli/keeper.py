"""A keeper by itself."""

from pathlib import Path

import click

from hushgate.cli.run import collateral_source, service_options
from hushgate.host.running import run_keeper
from hushgate.host.runtimes import Runtime


@click.command()
@service_options
@click.option(
    "--join",
    multiple=True,
    metavar="HOST:PORT",
    help="Any keeper that is running; may be given more than once.",
)
def keeper(
    host: Path,
    listen: str,
    runtime: str,
    direct: bool,
    collateral: str | None,
    self_signed_pccs: bool,
    join: tuple[str, ...],
) -> None:
    """Run a keeper for the evaluators of the HOST folder of a build, and restart it if it dies.

    While a majority of its keepers lives, an evaluator can crash or move and lose nothing.
    """
    source = collateral_source(collateral, self_signed_pccs)
    run_keeper(host, listen, Runtime(runtime, direct), join, source)
