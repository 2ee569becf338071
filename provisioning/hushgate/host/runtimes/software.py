"""The software runtime: an ordinary process, which protects nothing from the host."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hushgate import installation
from hushgate.attestation.sizes import MOST_WORKERS
from hushgate.host.runtimes import store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Launch, evaluator_arguments


def prepare(launch: Launch, address: str, store: Path) -> Command:
    """Starts the loader, which becomes the image's evaluator."""
    store_file.claim_plain(store, launch.store_bytes)
    arguments = evaluator_arguments(launch.provider, address, str(launch.image), str(store))
    count = workers()
    return Command(
        [str(installation.MUSL), str(installation.LOADER), *arguments],
        {"HUSHGATE_SECCOMP": "1", "HUSHGATE_WORKERS": count, **launch.memory_setting()},
        f"Listening on {address}, for the provider. "
        f"SIMULATION: the software runtime protects nothing from the host.{without_cover(count)}",
    )


def workers() -> str:
    """How many threads evaluate. One core is left for the ticks, or their gaps would show work."""
    cores = min([len(os.sched_getaffinity(0)), *quotas()])
    return os.environ.get("HUSHGATE_WORKERS", str(min(max(cores - 1, 0), MOST_WORKERS)))


def without_cover(count: str) -> str:
    """For the notice at the start."""
    return (
        " WARNING: with no worker there is no cover work, so the gaps between packets show when "
        "jobs run; give the evaluator a second core."
    ) * (count == "0")


def quotas(root: Path = Path("/")) -> Iterator[int]:
    """The cores that each control group allows. Cover work on more would stop the ticks too."""
    own = re.search(r"^0::/(.*)", (root / "proc/self/cgroup").read_text(), re.MULTILINE)
    group = Path(own[1] if own else "")
    for folder in (group, *group.parents):
        with suppress(OSError, ValueError):  # It has no such file, or that says "max".
            quota, period = (root / "sys/fs/cgroup" / folder / "cpu.max").read_text().split()
            yield int(quota) // int(period)
