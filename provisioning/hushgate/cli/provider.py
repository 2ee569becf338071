"""The provider's commands."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from hushgate.cli.access import Access, provider_options
from hushgate.cli.circuit import deadline_option
from hushgate.cli.trusting import trust_option
from hushgate.cli.values import FILE, FOLDER, Command, json_option
from hushgate.provider import Provider, member_list, watching
from hushgate.provider.managing import Target

_out_argument = click.argument("out", type=FOLDER)


def _target(access: Access, out: Path, endpoint: str | None = None) -> Target:
    key = access.required("key")
    return Target(out, key, endpoint or access.address, access.trust, access.timeout)


def _targets(access: Access, out: Path) -> list[Target]:
    """One for each endpoint."""
    return [_target(access, out, it) for it in access.endpoints or [access.address]]


@click.command()
@click.argument("deployment", type=FILE)
@click.option("-o", "--out", type=FOLDER, default="out", show_default=True)
@click.option(
    "--recompile",
    is_flag=True,
    help="Keep no program of an earlier release, even if that changes a function's terms.",
)
@deadline_option
@trust_option
def build(deployment: Path, out: Path, recompile: bool) -> None:
    """Make the encrypted image and the manifest of a DEPLOYMENT file."""
    from hushgate.provider import building
    from hushgate.provider.costs import costs

    click.echo("\n".join(costs(building.build(deployment, out, recompile=recompile), out)))


@click.command()
@_out_argument
@click.option("--control", metavar="HOST:PORT", help="First give the disk key to this SGX-LKL.")
@click.option("--control-key", metavar="KEY", help="The public key that it printed.")
@click.option(
    "--watch", is_flag=True, help="Stay, and provision each one that has lost its keepers."
)
@provider_options
def provision(
    out: Path, control: str | None, control_key: str | None, watch: bool, access: Access
) -> None:
    """Attest an evaluator, and give it the manifest of OUT. One that serves is amended."""
    remote = (control, control_key) if control and control_key else None
    if not remote and (control or control_key):
        raise click.UsageError("--control and --control-key go together.")
    if remote and (watch or len(access.endpoints) > 1):
        raise click.UsageError("--control is for one start of one evaluator.")
    if watch:
        watching.watch(_targets(access, out))
    for target in _targets(access, out):
        report = target.provision(remote)
        click.echo(f"Provisioned. The evaluator's measurement is {report['measurement']}.")


@click.command()
@_out_argument
@json_option
@provider_options
def status(out: Path, as_json: bool, access: Access) -> None:
    """Say how the evaluator of OUT is doing. Fails if its store has stopped."""
    with Provider(_target(access, out)) as evaluator:
        found = evaluator.status()
    click.echo(json.dumps(found) if as_json else "\n".join(_status_lines(found)))
    if found["store_fault"]:
        raise click.exceptions.Exit(1)


def _status_lines(found: Mapping[str, Any]) -> Iterator[str]:
    shown = dict(found)
    # An evaluator of an earlier release has neither.
    if (live := shown.pop("live_keepers", None)) is not None:
        shown["keepers"] = (
            f"{found['keepers']}, of which {live} can be reached" if found["keepers"] else None
        )
    if shown.pop("is_journal_crowded", False):
        shown["journal"] = "crowded: raise store.journal, build and provision"
    for name, value in shown.items():
        yield f"{name.replace('_', ' '):15} {'none' if value is None else value}"


@click.command()
@_out_argument
@provider_options
def stop(out: Path, access: Access) -> None:
    """End the evaluator of OUT. If its keepers end too, jobs and grants are locked."""
    for target in _targets(access, out):
        with Provider(target) as evaluator:
            evaluator.stop()
    click.echo("Stopped.", err=True)


@click.group()
def members() -> None:
    """Enrol and remove the members of a group, while the evaluator runs."""


def _member_options(command: Command) -> Command:
    command = click.option(
        "--file", type=FILE, help="A public key on each line, perhaps with a name."
    )(command)
    return _out_argument(click.argument("group")(click.argument("keys", nargs=-1)(command)))


def _named(keys: tuple[str, ...], file: Path | None) -> dict[str, str]:
    if not keys and not file:
        raise click.UsageError("Give public keys, or --file.")
    for name in (it for it in keys if it.endswith(".key")):
        raise click.UsageError(
            f"Give the public key itself, as `hushgate pubkey {name}` prints it."
        )
    return dict.fromkeys(map(str.strip, keys), "") | (
        member_list.read_members(file) if file else {}
    )


@members.command()
@_member_options
@provider_options
def add(out: Path, group: str, keys: tuple[str, ...], file: Path | None, access: Access) -> None:
    """Enrol public KEYS in GROUP, now and at each later provisioning."""
    named = _named(keys, file)
    for target in _targets(access, out):
        with Provider(target) as evaluator:
            evaluator.add_members(group, named)
    click.echo(f"Enrolled {len(named):,} in {group}.", err=True)


@members.command()
@_member_options
@provider_options
def remove(out: Path, group: str, keys: tuple[str, ...], file: Path | None, access: Access) -> None:
    """Remove members from GROUP, by public key or by name."""
    named = _named(keys, file)
    for target in _targets(access, out):
        with Provider(target) as evaluator:
            named = dict.fromkeys(evaluator.remove_members(group, named), "")
    click.echo(f"Removed {len(named):,} from {group}.", err=True)


@members.command("list")
@_out_argument
@click.argument("group")
@json_option
@provider_options
def list_members(out: Path, group: str, as_json: bool, access: Access) -> None:
    """List the members of GROUP that the evaluator admits."""
    with Provider(_target(access, out)) as evaluator:
        found = evaluator.members(group)
    for line in (
        [json.dumps(found)]
        if as_json
        else (f"{key} {name}".rstrip() for key, name in found.items())
    ):
        click.echo(line)
