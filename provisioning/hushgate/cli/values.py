"""The options that give inputs and show results, shared by every command that has them."""

import functools
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from hushgate import tables
from hushgate.errors import HushgateError
from hushgate.ports import Packed, Port, display
from hushgate.tables.numbers import MARKS, DecimalMark
from hushgate.tables.reading import read_array
from hushgate.tables.writing import check_destination

Command = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@dataclass(frozen=True)
class Inputs:
    """What `--input` and `--table` gave."""

    assignments: Sequence[str] = ()
    table: Path | None = None
    decimal_mark: DecimalMark | None = None
    sheet: str | None = None

    def __bool__(self) -> bool:
        return bool(self.assignments or self.table)

    def names(self) -> list[str]:
        """The ports that `--input` names."""
        if not all("=" in assignment for assignment in self.assignments):
            raise HushgateError("--input takes NAME=VALUE, NAME=@FILE or NAME=@-")
        return [assignment.partition("=")[0] for assignment in self.assignments]

    def files(self) -> list[Path]:
        texts = (assignment.partition("=")[2] for assignment in self.assignments)
        named = [Path(text[1:]) for text in texts if text.startswith("@")]
        return [*named, self.table] if self.table else named

    def pack(self, ports: Sequence[Port]) -> dict[str, Packed]:
        """Rows for every one of `ports`. The table fills those that `--input` does not name."""
        by_name, names = {port.name: port for port in ports}, self.names()
        texts = [assignment.partition("=")[2] for assignment in self.assignments]
        for name in names:
            if name not in by_name:
                expected = ", ".join(by_name) or "none"
                raise HushgateError(f"{name} is not an input to give here; those are: {expected}")
            if names.count(name) > 1:
                raise HushgateError(f"--input gives {name} more than once")
        if texts.count("@-") > 1:
            raise HushgateError("only one input can come from standard input")
        rest = [port for port in ports if port.name not in names]
        if rest and not self.table:
            wanted = "; ".join(f"{port.name} ({port.describe()})" for port in rest)
            raise HushgateError(f"no value for {wanted}: use --input NAME=VALUE or --table FILE")
        packed = {n: by_name[n].encode(_value(text)) for n, text in zip(names, texts, strict=True)}
        if self.table:
            packed |= tables.read_table(
                self.table, rest, decimal_mark=self.decimal_mark, sheet=self.sheet, given=names
            )
        tables.row_count(packed)
        return {port.name: packed[port.name] for port in ports}


@dataclass(frozen=True)
class Results:
    """What `--output` and `--json` asked for."""

    output: Path | None = None
    as_json: bool = False

    def show(
        self, ports: Sequence[Port], packed: Mapping[str, Packed], *, as_table: bool = False
    ) -> None:
        """Prints or saves the rows of `ports`. Several rows are always a table."""
        as_table = as_table or any(len(packed[port.name]) != 1 for port in ports)
        if self.output:
            tables.write_table(self.output, ports, packed)
            click.echo(f"Saved {self.output}", err=True)
        if self.as_json:
            columns = {
                p.name: display.portable(p, p.decode(packed[p.name])).tolist() for p in ports
            }
            click.echo(json.dumps({n: v if as_table else v[0] for n, v in columns.items()}))
        elif self.output:
            return
        elif as_table:
            tables.write_csv(sys.stdout, ports, packed)
        else:
            for port in ports:
                click.echo("\n".join(display.lines(port, port.decode(packed[port.name]))))


def at_most_one(_: click.Context, option: click.Parameter, values: Sequence[Any]) -> Any:
    """For an option that brings data: Click would quietly drop all but the last."""
    if len(values) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one file; combine them into one.")
    return next(iter(values), None)


def input_options(command: Command) -> Command:
    """Adds `--input`, `--table` and their companions; the command receives `inputs: Inputs`."""

    @click.option(
        "--input",
        "assignments",
        multiple=True,
        metavar="NAME=VALUE",
        help="One input. NAME=@FILE and NAME=@- keep the value out of shell history.",
    )
    @click.option(
        "--table",
        type=FILE,
        multiple=True,
        callback=at_most_one,
        help="CSV, .xlsx, .parquet or .npy: a column per input.",
    )
    @click.option("--decimal-mark", type=click.Choice(MARKS), help="If the table cannot tell.")
    @click.option("--sheet", metavar="NAME", help="If several sheets have the columns.")
    @functools.wraps(command)
    def bundled(*arguments: Any, **options: Any) -> Any:
        given = [options.pop(name) for name in ("assignments", "table", "decimal_mark", "sheet")]
        return command(*arguments, inputs=Inputs(*given), **options)

    return bundled


def result_options(command: Command) -> Command:
    """Adds `--output` and `--json`; the command receives `results: Results`."""

    @click.option("--output", type=FILE, help="Save as .csv, .xlsx, .parquet or .npy.")
    @json_option
    @functools.wraps(command)
    def bundled(*arguments: Any, output: Path | None, as_json: bool, **options: Any) -> Any:
        if output:
            check_destination(output)
            given = options.get("inputs", Inputs()).files()
            if output.exists() and any(it.exists() and output.samefile(it) for it in given):
                raise HushgateError(f"{output} holds your input; choose another name for --output")
        return command(*arguments, results=Results(output, as_json), **options)

    return bundled


def _value(text: str) -> object:
    if not text.startswith("@"):
        return text
    path = Path(text[1:])
    try:
        if path.suffix.lower() == ".npy":
            return read_array(path)
        data = sys.stdin.buffer.read() if text == "@-" else path.read_bytes()
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise HushgateError(f"{path} is not UTF-8 text; write bytes in hexadecimal") from None
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None
