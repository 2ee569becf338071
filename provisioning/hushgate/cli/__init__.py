"""The command line. Every command is a thin call into the Python API."""

import importlib
import logging
import pkgutil
import signal
import sys

import click

from hushgate._native import VERSION
from hushgate.errors import HushgateError, StillWaiting

_TRY_LATER = 75


def _program() -> click.Group:
    """Gathers the `COMMANDS` of each module in this package."""
    program = click.Group("hushgate", help="Compute a function of private inputs in an enclave.")
    click.version_option(VERSION, prog_name="hushgate")(program)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for command in getattr(module, "COMMANDS", ()):
            program.add_command(command)
    return program


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hushgate").setLevel(logging.INFO)
    # So that child processes and drafts are cleaned up, as they are after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _program()(prog_name="hushgate")
    except (HushgateError, OSError) as error:
        click.echo(f"hushgate: {error}", err=True)
        sys.exit(_TRY_LATER if isinstance(error, StillWaiting) else 1)
