"""The command line. Every command is a thin call into the Python API."""

import importlib
import pkgutil
import sys

import click

from hushgate.errors import HushgateError


def _program() -> click.Group:
    """Gathers the `COMMANDS` of each module in this package."""
    program = click.Group("hushgate", help="Compute a function of private inputs in an enclave.")
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for command in getattr(module, "COMMANDS", ()):
            program.add_command(command)
    return program


def main() -> None:
    try:
        _program()(prog_name="hushgate")
    except (HushgateError, OSError) as error:
        click.echo(f"hushgate: {error}", err=True)
        sys.exit(1)
