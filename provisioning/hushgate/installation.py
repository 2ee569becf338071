"""Where this installation keeps its programs and data."""

import platform
import sys
from pathlib import Path
from typing import Literal

from hushgate.errors import HushgateError

_STAGED = Path(__file__).parent / "_staged"

EVALUATOR = _STAGED / "evaluator"
RING_EVALUATOR = _STAGED / "ring-evaluator"
KEEPER = _STAGED / "keeper"
LOADER = _STAGED / "loader"
MUSL = _STAGED / "libc.so"
LIBRARY = _STAGED / "library"
TEMPLATES = _STAGED / "templates"
FHE_EVALUATOR = _STAGED / "fhe-evaluator"
FHE_OWNER = _STAGED / "fhe-owner"

Program = Literal["default", "ring", "fhe"]
PROGRAMS: tuple[Program, ...] = ("default", "ring", "fhe")
"""The evaluators. Each can do all that the one before it can, and has more code to trust."""


def evaluator(program: Program = "default") -> Path:
    if program == "fhe":
        return opted_in(FHE_EVALUATOR)
    return RING_EVALUATOR if program == "ring" else EVALUATOR


def is_server() -> bool:
    return (sys.platform, platform.machine()) == ("linux", "x86_64")


def require_server(task: str) -> None:
    """A party's wheel has the programs only in order to measure them."""
    if not is_server():
        raise HushgateError(
            f"{task} needs Linux on x86-64; on this system Hushgate can act as a party, "
            "and can write and try out functions"
        )


def for_gramine(program: Path) -> Path:
    """The same program linked against glibc, the only C library in Gramine's packages."""
    linked = program.parent / "glibc" / program.name
    if not linked.is_file():
        target = "fhe FOR_GRAMINE=1" if program == FHE_EVALUATOR else "all"
        raise HushgateError(
            f"Gramine needs {linked}; run `make {target}` in a checkout of Hushgate"
        )
    return linked


def opted_in(program: Path) -> Path:
    if not program.is_file():
        raise HushgateError(
            "homomorphic evaluation is an opt-in build, since its library needs a patent licence "
            "for commercial use; run `make fhe` in a checkout of Hushgate"
        )
    return program
