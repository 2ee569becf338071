"""Runs `hushgate` in a process of its own, forked from one that has done the imports.

Importing takes most of a short command's time. A test of what a command imports, or of how it
starts, needs `subprocess`.
"""

import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hushgate import cli
from hushgate.trial import local
from hushgate.trial.local import clean_environment

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(it.name for it in pkgutil.iter_modules(cli.__path__, "hushgate.cli.")),
        *("hushgate.once", "hushgate.provider.building", "pandas"),
        # Each child loads the main script again, and then this module.
        *("pytest", __name__),
    ]
)


class Command:
    """One that has started, with as much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, folder, environment, streams, prepare=None):
        """`streams` are the files for its output and its errors. It first calls `prepare`."""
        self.args = [*map(str, arguments)]
        for path in streams:
            path.write_bytes(b"")
        given = (self.args, Path(folder).absolute(), dict(environment), streams, prepare)
        self._process = _PROCESSES.Process(target=_become, args=given, daemon=True)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.wait()

    def send_signal(self, number):
        if self._process.is_alive():
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self._process.exitcode


def run(arguments, folder, environment, prepare=None):
    """As `subprocess.run`, with the output as text."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        with Command(arguments, folder, environment, streams, prepare) as command:
            status = command.wait(120)
        return subprocess.CompletedProcess(arguments, status, *(it.read_text() for it in streams))


class Service:
    """`hushgate run` or `hushgate keeper`. Signals and `pid` are for the program that it runs."""

    def __init__(self, arguments, folder, log, settings, prepare=None):
        environment = clean_environment() | settings
        self.command = Command(arguments, folder, environment, [log, log], prepare)
        self.wait, self.terminate, self.log = self.command.wait, self.command.terminate, log
        self._find = local.evaluator_of if arguments[0] == "run" else local.keeper_of

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._find(self.command.pid)

    def send_signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        """All its processes at once, as a power cut would. Their ports and locks are then free."""
        self.command.send_signal(signal.SIGSTOP)
        children = local.descendants(self.command.pid)
        self.command.kill()
        self.command.wait()
        while any(map(is_running, children)):
            time.sleep(0.005)


def is_running(process):
    """A process keeps its files until its last thread has ended."""
    try:
        states = [it.read_bytes() for it in Path(f"/proc/{process}/task").glob("*/stat")]
    except OSError:
        return Path(f"/proc/{process}").exists()
    return any(it.rpartition(b")")[2].split()[0] not in b"ZX" for it in states)


def evaluator(folder, endpoint, keepers=(), **settings):
    """Runs `folder/out/host` on `folder/store.img`, and logs to `folder/host.log`."""
    arguments = ["run", "out/host", "--listen", endpoint, *(f"--keeper={it}" for it in keepers)]
    return Service(arguments, folder, folder / "host.log", settings)


def keeper(folder, address, join=()):
    arguments = ["keeper", "out/host", "--listen", address, *(f"--join={it}" for it in join)]
    return Service(arguments, folder, folder / f"keeper-{address.rpartition(':')[2]}.log", {})


def _become(arguments, folder, environment, streams, prepare):
    for descriptor, path in enumerate(streams, 1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (open(it, "w", closefd=False) for it in (1, 2))  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["hushgate", *arguments]
    if prepare:
        prepare()
    cli.main()
