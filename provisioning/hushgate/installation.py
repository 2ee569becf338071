"""Where this installation keeps its programs and data."""

from pathlib import Path

_STAGED = Path(__file__).parent / "_staged"

EVALUATOR = _STAGED / "evaluator"
LOADER = _STAGED / "loader"
MUSL = _STAGED / "libc.so"
LIBRARY = _STAGED / "library"
TEMPLATES = _STAGED / "templates"
