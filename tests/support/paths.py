"""Where things lie in the checkout."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "circuits/library"
# What earlier releases stored. These files must never be rewritten.
FORMATS = ROOT / "tests/formats"
