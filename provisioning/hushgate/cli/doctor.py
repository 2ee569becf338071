"""The command that checks a machine."""

import json

import click

from hushgate.cli.values import json_option
from hushgate.doctor import PURPOSES, lacks


@click.command()
@click.argument("roles", nargs=-1, type=click.Choice(list(PURPOSES)), metavar="[ROLE]...")
@json_option
def doctor(roles: tuple[str, ...], as_json: bool) -> None:
    """Say what this machine lacks for each role and runtime. Fails if a named ROLE is unready."""
    found = {role: lacks(role) for role in roles or PURPOSES}
    if as_json:
        click.echo(json.dumps(found))
    else:
        for role, missing in found.items():
            click.echo(f"{role:10} {'not ready' if missing else 'ready'} to {PURPOSES[role]}")
            for line in missing:
                click.echo(f"{'':12} needs {line}")
    if roles and any(found.values()):
        raise click.exceptions.Exit(1)


COMMANDS = [doctor]
