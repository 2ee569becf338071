"""`hushgate circuit universal`: compiles a function for a universal circuit."""

import json
from pathlib import Path

import click

from hushgate.authoring import sources
from hushgate.circuits import universal
from hushgate.cli.circuit import circuit, source_options
from hushgate.cli.values import FOLDER, json_option


@circuit.command("universal")
@source_options
@click.option(
    "--gates",
    type=click.IntRange(0, 2**32 - 1),
    metavar="K",
    help="The public size, in gates of fan-out two. The default, just enough, gives away more.",
)
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    required=True,
    help="The folder for circ.txt and prog.txt.",
)
@json_option
def compile_universal(
    source: str,
    format: str | None,
    program: Path | None,
    gates: int | None,
    output: Path,
    as_json: bool,
) -> None:
    """Write a universal circuit and the programming that makes it compute CIRCUIT."""
    function = sources.load_circuit(source, format=format, program=program)
    needed, size = universal.size_class(function), universal.size_class(function, gates)
    public, secret = universal.export(function, size, output)
    if as_json:
        names = ("inputs", "outputs", "gates", "nodes", "switches", "programming_bytes")
        facts = {name: getattr(size, name) for name in names}
        click.echo(json.dumps({**facts, "gates_needed": needed.gates}))
        return
    click.echo(
        f"Class: {size.inputs:,} input bits, {size.gates:,} gates, {size.outputs:,} output bits "
        f"(the function needs {needed.gates:,} gates)\n"
        f"Wrote {public}: {size.switches:,} switches, the same for every function of the class\n"
        f"Wrote {secret}: keep it secret ({size.programming_bytes:,} bytes when packed)\n"
        "Checked: they compute the source on every input"
    )
