"""Runs `hushgate` in a process of its own, forked from one that has done the imports.

Importing takes most of a short command's time. A test of what a command imports, or of how it
starts, needs `subprocess`.
"""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hushgate import cli

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(it.name for it in pkgutil.iter_modules(cli.__path__, "hushgate.cli.")),
        *("hushgate.once", "hushgate.provider.building", "pandas"),
        # Each child loads the main script again, and then this module.
        *("pytest", __name__),
    ]
)


def run(arguments, folder=".", environment=None, prepare=None, timeout=120):
    """As `subprocess.run`, with the output as text. The child first calls `prepare`."""
    arguments, environment = [*map(str, arguments)], dict(environment or os.environ)
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        given = (arguments, Path(folder).absolute(), environment, streams, prepare)
        process = _PROCESSES.Process(target=_become, args=given)
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        printed = (it.read_text() for it in streams)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _become(arguments, folder, environment, streams, prepare):
    for descriptor, path in enumerate(streams, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (open(it, "w", closefd=False) for it in (1, 2))  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["hushgate", *arguments]
    if prepare:
        prepare()
    cli.main()
