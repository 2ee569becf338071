"""The software runtime: an ordinary process, which protects nothing from the host."""

import os
from pathlib import Path

from hushgate import installation
from hushgate.host.runtimes import store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Launch, evaluator_arguments


def prepare(launch: Launch, address: str, store: Path) -> Command:
    """Starts the loader, which becomes the image's evaluator."""
    store_file.claim_plain(store, launch.store_bytes)
    arguments = evaluator_arguments(launch.provider, address, str(launch.image), str(store))
    return Command(
        [str(installation.MUSL), str(installation.LOADER), *arguments],
        {"HUSHGATE_SECCOMP": "1", "HUSHGATE_WORKERS": workers(), **launch.memory_setting()},
        f"Listening on {address}, for the provider. "
        "SIMULATION: the software runtime protects nothing from the host.",
    )


def workers(at_most: int = 64) -> str:
    """How many threads evaluate. One core is left for the ticks, or their gaps would show work."""
    cores = len(os.sched_getaffinity(0))
    return os.environ.get("HUSHGATE_WORKERS", str(min(cores - 1, at_most)))
