"""An evaluator on loopback, as a child process."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hushgate.errors import HushgateError, Unavailable
from hushgate.link import probing

HUSHGATE = [sys.executable, "-P", "-m", "hushgate"]


def free_endpoint() -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def clean_environment() -> dict[str, str]:
    """A trial must not pick up the key or the endpoint of a real deployment."""
    return {name: value for name, value in os.environ.items() if not name.startswith("HUSHGATE_")}


@contextmanager
def own_records() -> Iterator[None]:
    """Made-up keys leave no note in the user's state folder, from this process or its children."""
    before = os.environ.get("XDG_STATE_HOME", "")
    with tempfile.TemporaryDirectory(prefix="hushgate-state-") as os.environ["XDG_STATE_HOME"]:
        try:
            yield
        finally:
            os.environ["XDG_STATE_HOME"] = before


@contextmanager
def running(
    folder: Path,
    endpoint: str,
    wrapper: Sequence[str] = (),
    settings: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `folder/out/host` on `folder/store.img`. `wrapper` is a program to run it under."""
    command = [*wrapper, *HUSHGATE, "run", "out/host", "--listen", endpoint, *options]
    log, environment = folder / "host.log", clean_environment() | dict(settings or {})
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        ) as process,
    ):
        try:
            yield process
        except Unavailable:
            if process.poll():
                raise HushgateError(f"the evaluator has ended: {log.read_text().strip()}") from None
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def host_folder(folder: Path, name: str) -> Path:
    """For one of several hosts of `folder/out`, each with a store of its own."""
    if not (own := folder / f"host-{name}").exists():
        own.mkdir()
        (own / "out").symlink_to(folder.absolute() / "out")
    return own


def await_evaluator(process: subprocess.Popen[bytes], endpoint: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not probing.answers(endpoint, 0.5):
        if process.poll() is not None or time.monotonic() > deadline:
            raise Unavailable(f"the evaluator has not started to listen on {endpoint}")
