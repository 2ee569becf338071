"""The command that checks a machine."""

import json
from pathlib import Path

import click

from hushgate.attestation.trust import Trust
from hushgate.cli.access import Access, collateral_options, refuse_unused
from hushgate.cli.values import json_option
from hushgate.errors import HushgateError
from hushgate.host.doctor import PURPOSES, lacks


@click.command()
@click.argument("roles", nargs=-1, type=click.Choice(list(PURPOSES)), metavar="[ROLE]...")
@click.option(
    "--host",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    help="Check that there is room for the enclave of this host folder.",
)
@json_option
@collateral_options
def doctor(roles: tuple[str, ...], host: Path | None, as_json: bool, access: Access) -> None:
    """Say what this machine lacks for each role and runtime. Fails if a named ROLE is unready.

    `doctor gramine` on a ready machine also takes a quote, and prints the [attestation] table
    that accepts it.
    """
    if roles and "gramine" not in roles:
        refuse_unused("it is for the role gramine", "host", "collateral", "self_signed_pccs")
    if "gramine" not in roles:
        refuse_unused("only `doctor gramine` takes a quote", "min_evaluation")
    trust = access.trust
    found = {role: lacks(role, host, trust.source) for role in roles or PURPOSES}
    table = _survey(trust, found["gramine"]) if "gramine" in roles and not found["gramine"] else ""
    if as_json:
        click.echo(json.dumps(found | ({"attestation": table.splitlines()} if table else {})))
    else:
        for role, missing in found.items():
            click.echo(f"{role:10} {'not ready' if missing else 'ready'} to {PURPOSES[role]}")
            for line in missing:
                click.echo(f"{'':12} needs {line}")
        if table:
            click.echo(f"\nGive the provider this table, which accepts this machine.\n\n{table}")
    if roles and any(found.values()):
        raise click.exceptions.Exit(1)


def _survey(trust: Trust, missing: list[str]) -> str:
    """The machine's table. What stands in the way is added to `missing`."""
    from hushgate.trial import hosting

    try:
        found = hosting.survey(hosting.with_own_pccs(trust))
    except HushgateError as error:
        missing.append(f"a quote that verifies: {error}")
        return ""
    if found.report["simulated"]:
        missing.append("a quote under Intel's root: this one is simulated, and proves nothing")
    return found.table
