"""Files that would take any amount of time or memory, and how soon each is refused."""

import gzip
import resource
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
import xlsxwriter

from benchmarks.run import Run, duration, table

ORDER = 47

SOURCE = "from hushgate.authoring import *\n@function\ndef f(x: Text(8)):\n    return x\n"
CAP_BYTES = 10**9
# Far above the time that a refusal takes, and far below what these files would.
CAP_SECONDS = 20


def _array_claiming(path: Path, shape: tuple[int, ...], dtype: str = "<i8") -> None:
    with path.open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(16))


def _expanding_workbook(path: Path) -> None:
    openpyxl.Workbook().save(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (40 << 20))


def _sparse_workbook(path: Path) -> None:
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet["A1"] = sheet["XFD1048576"] = "x"
    book.save(path)


def _repetitive_workbook(path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["x"] + ["long" * 8000] * 10_000)


def _sparse_file(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(1 << 33)


def _expanding_line(path: Path) -> None:
    path.write_bytes(gzip.compress(b"x" * (16 << 20)) * 512)


def _written(text: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(text)


def _zeros(path: Path) -> None:
    path.symlink_to("/dev/zero")


TABLE, BUILD = "circuit eval f.py --table {}", "build {}"
# By file name: how to make it, the command that is given it, and what the refusal says.
CASES: dict[str, tuple[Callable[[Path], object], str, str]] = {
    "nested.toml": (_written("a = " + "[" * 5000), BUILD, "nests up to 32 deep"),
    "dotted.toml": (_written("a." * 200_000 + "b = 1"), BUILD, "nests up to 32 deep"),
    "huge.toml": (_sparse_file, BUILD, "up to 1 MiB"),
    "long.npy": (lambda path: _array_claiming(path, (10**12,)), TABLE, "header does not fit"),
    "short.npy": (lambda path: _array_claiming(path, (1,)), TABLE, "header does not fit"),
    "void.npy": (
        lambda path: _array_claiming(path, (10**12,), "<U0"),
        TABLE,
        "header does not fit",
    ),
    "expanding.xlsx": (_expanding_workbook, TABLE, "may expand to 100 times"),
    "repetitive.xlsx": (_repetitive_workbook, TABLE, "may expand to 100 times"),
    "sparse.xlsx": (_sparse_workbook, TABLE, "nearly all empty"),
    "zeros": (_zeros, TABLE, "up to 256 MiB"),
    "one-line.csv": (_sparse_file, TABLE, "a line has up to 4 MiB"),
    "one-line.csv.gz": (_expanding_line, TABLE, "a line has up to 4 MiB"),
    "wide.csv": (_written("," * 200_000), TABLE, "up to 100,000 columns"),
    "value": (_zeros, "circuit eval f.py --input x=@{}", "up to 16 MiB"),
    "manifest.json": (_sparse_file, "manifest show {}", "a manifest has up to 4 MiB"),
    "source.py": (_sparse_file, "circuit info {}", "a source has up to"),
}


def _capped() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))


def attempt(name: str, folder: Path) -> subprocess.CompletedProcess[str]:
    make, line, _ = CASES[name]
    make(folder / name)
    (folder / "f.py").write_text(SOURCE)
    command = [sys.executable, "-m", "hushgate", *line.format(name).split()]
    return subprocess.run(command, cwd=folder, preexec_fn=_capped, capture_output=True, text=True)


def measure(run: Run) -> str:
    rows = []
    for name, (_, _, cause) in CASES.items():
        start = _time_of_children()
        refusal = attempt(name, run.scratch).stderr
        seconds = _time_of_children() - start
        rows.append([f"`{name}`", cause if cause in refusal else "NOT REFUSED", duration(seconds)])
    return f"""
## Oversized files

The whole command, from its start to its refusal, with its address space capped at 1 GB.

{table(["File", "The refusal says", "Processor time"], rows)}
"""


def _time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
