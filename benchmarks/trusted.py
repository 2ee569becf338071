"""The size of what is linked into the evaluator."""

import re
import subprocess
from pathlib import Path

from hushgate import installation

from benchmarks.run import ROOT, Run, table

ORDER = 99


def measure(_: Run) -> str:
    (lines, others), (keepers, keeper_others) = map(linked, ("evaluator", "keeper"))
    rows = [[f"`{name}`", f"{count:,}"] for name, count in lines.items()]
    megabytes = installation.EVALUATOR.stat().st_size / 1e6
    unshared = sum(count for name, count in keepers.items() if name not in lines)
    return f"""
## What must be trusted

The evaluator is a file of {megabytes:.1f} MB. It has these lines of Hushgate's own, without blanks,
comments and tests, and depends on {others} other crates, of which the linker keeps only what is
called, beside Rust's standard library and musl.

{table(["Crate", "Lines"], [*rows, ["in all", f"{sum(lines.values()):,}"]])}

A keeper shares some of these, adds {unshared:,} lines, and depends on {keeper_others} others.
"""


def linked(program: str) -> tuple[dict[str, int], int]:
    """The lines of each of our crates, and the number of other crates."""
    command = f"cargo tree --locked --package hushgate-{program} --edges normal,no-proc-macro"
    options = ["--target", "x86_64-unknown-linux-musl", "--prefix", "none", "--no-dedupe"]
    crates = set(
        subprocess.check_output([*command.split(), *options], cwd=ROOT, text=True).splitlines()
    )
    lines = {
        crate.split()[0]: sum(map(code_lines, Path(found[1], "src").rglob("*.rs")))
        for crate in sorted(crates)
        if (found := re.search(r"\((/.*)\)", crate))
    }
    return lines, len(crates) - len(lines)


def code_lines(file: Path) -> int:
    if file.name == "tests.rs":
        return 0
    lines = map(str.strip, file.read_text().partition("#[cfg(test)]\nmod tests")[0].splitlines())
    return sum(bool(line) and not line.startswith("//") for line in lines)
