"""The software runtime: an ordinary process, which protects nothing from the host."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.sizes import MOST_WORKERS
from hushgate.errors import HushgateError
from hushgate.host.runtimes import store_file
from hushgate.host.runtimes.command import Command
from hushgate.host.runtimes.launch import Keepers, Launch, evaluator_arguments
from hushgate.link.addresses import free_address

_SIMULATION = "SIMULATION: the software runtime protects nothing from the host."


@contextmanager
def evaluator(
    launch: Launch, address: str, store: Path, keepers: Keepers, *, is_restart: bool
) -> Iterator[Command]:
    """A new deployment starts with the loader, which becomes the image's evaluator.

    The loader waits for the provider. So wherever there may be something to take over, the
    installed evaluator starts in its place. It is the same program.
    """
    with store_file.plain(store, launch) as lock:
        is_new = lock is None or store_file.is_blank(lock)
        loads = is_new and not (is_restart or launch.predates_keepers)
        program = installation.LOADER if loads else installation.evaluator(launch.program)
        arguments = evaluator_arguments(launch.provider, address, str(launch.image), str(store))
        count = workers()
        yield Command(
            [str(installation.MUSL), str(program), *arguments, *keepers.arguments()],
            {
                "HUSHGATE_SECCOMP": "1",
                "HUSHGATE_WORKERS": count,
                "HUSHGATE_KEEPER": measuring.simulated_keeper(),
                **launch.memory_setting(),
            },
            f"Listening on {address}. {_SIMULATION}{without_cover(count)}",
            lock=lock,
        )


def keeper(address: str, others: Keepers) -> Command:
    program = [str(installation.MUSL), str(installation.KEEPER)]
    notice = f"A keeper listens on {address}. {_SIMULATION}"
    return Command([*program, "--listen", address, *others.arguments()], {}, notice)


def own_keepers(address: str) -> Keepers:
    """The evaluator calls from the socket that it serves on, so the family must be the same."""
    loopback = "[::1]" if address.startswith("[") else "127.0.0.1"
    try:
        return Keepers([free_address(loopback)], secrets.token_hex(16))
    except OSError as error:
        raise HushgateError(
            f"a keeper cannot listen on {loopback}: {error.strerror}; bring the loopback interface "
            "up, or name other `keepers=`"
        ) from None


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
