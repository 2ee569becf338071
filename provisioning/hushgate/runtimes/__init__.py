"""The ways to start an evaluator from its image."""

import hashlib
import json
from pathlib import Path
from typing import NoReturn

from hushgate import installation
from hushgate.layout import Layout
from hushgate.manifest import Manifest
from hushgate.runtimes import software
from hushgate.saving import update


def write_launch_files(layout: Layout, manifest: Manifest) -> None:
    launch = {
        "version": 1,
        "provider": manifest.provider,
        "store_bytes": manifest.store_geometry().file_bytes,
    }
    update(layout.host / "launch.json", json.dumps(launch, indent=2) + "\n")


def run(host: Path, listen: str, store: Path) -> NoReturn:
    software.run(host, listen, store)


def trusted_measurements(*, with_loader: bool) -> list[str]:
    """What this installation's own evaluator measures as. Only a provider talks to the loader."""
    programs = [installation.EVALUATOR, *([installation.LOADER] if with_loader else [])]
    return [hashlib.sha256(program.read_bytes()).hexdigest() for program in programs]
