"""The operator's commands."""

from pathlib import Path

import click


@click.command()
@click.argument("host", type=click.Path(file_okay=False, exists=True, path_type=Path))
@click.option("--listen", required=True, metavar="HOST:PORT", help="The UDP address to serve.")
@click.option("--store", type=click.Path(dir_okay=False, path_type=Path), default="store.img")
def run(host: Path, listen: str, store: Path) -> None:
    """Start an evaluator from the HOST folder of a build."""
    from hushgate import runtimes

    click.echo(
        f"Listening on {listen}, for the provider. "
        "SIMULATION: the software runtime protects nothing from the host.",
        err=True,
    )
    runtimes.run(host, listen, store)


COMMANDS = [run]
