"""What `pip` builds with: maturin, once the evaluator has been staged in the package."""

from typing import Any

import maturin  # type: ignore[import-untyped]
from maturin import build_sdist
from stage import stage

__all__ = ["build_sdist", "build_wheel"]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    stage()
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
