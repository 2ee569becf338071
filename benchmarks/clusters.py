"""A build with keys, for the sections that run several evaluators."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import hushgate

from benchmarks.run import Run


def built(run: Run, parties: Sequence[str], source: str, tables: str, top: str = "") -> Path:
    """A new folder with `source.py`, the keys and `out`."""
    logging.getLogger("hushgate").setLevel(logging.ERROR)
    folder = Path(tempfile.mkdtemp(dir=run.scratch))
    provider, *keys = (
        f'{name} = "{hushgate.keygen(folder / f"{name}.key")}"' for name in ["provider", *parties]
    )
    store = '[store]\nsize = "2 MiB"\ntick_ms = 10\njournal = "96 MiB"'
    (folder / "source.py").write_text(f"from hushgate.authoring import *\n{source}")
    (folder / "deployment.toml").write_text(
        "\n".join([top, provider, "[parties]", *keys, store, tables])
    )
    hushgate.build(folder / "deployment.toml", folder / "out")
    return folder
