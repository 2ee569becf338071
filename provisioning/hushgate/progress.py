"""Progress bars, on standard error, only on a terminal and only once work has proved long."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

PATIENCE_SECONDS = 0.5


def progress(what: str, total: int | None, unit: str) -> tqdm[NoReturn]:
    """Use as `with progress("Reading", rows, "rows") as bar: bar.update(done)`."""
    from tqdm import tqdm

    return tqdm(
        desc=what,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=PATIENCE_SECONDS,
        leave=False,
        disable=None,
    )
