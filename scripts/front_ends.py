"""Adds the front ends to a wheel. maturin packs one folder of Python, and a checkout has two."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FRONT_ENDS = Path(__file__).resolve().parent.parent / "circuits/python"


def complete(wheel: Path, destination: Path) -> Path:
    """Returns the new wheel, which is in `destination`."""
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*tool, "unpack", f"--dest={scratch}", wheel], check=True)
        (files,) = Path(scratch).iterdir()
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(FRONT_ENDS, files, ignore=caches, dirs_exist_ok=True)
        subprocess.run([*tool, "pack", f"--dest-dir={scratch}", files], check=True)
        (packed,) = Path(scratch).glob("*.whl")
        destination.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(packed, destination))
