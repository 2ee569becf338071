"""What `pip` builds with: maturin, once the evaluator has been staged in the package."""

import tempfile
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]
from front_ends import complete
from maturin import build_sdist
from stage import stage

__all__ = ["build_sdist", "build_wheel"]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    stage()
    with tempfile.TemporaryDirectory() as scratch:
        name = maturin.build_wheel(scratch, config_settings, metadata_directory)
        return complete(Path(scratch, name), Path(wheel_directory)).name
