"""Other people's programs: finding them, and running them."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hushgate.errors import HushgateError

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Command:
    """What starts an evaluator or a keeper."""

    arguments: Sequence[str]
    settings: Mapping[str, str]
    notice: str
    """What the operator should know, above all whether anything is protected."""
    obstacle: str | None = None
    """Why it cannot be run on this machine as things are."""
    set_up: Sequence[Sequence[str]] = ()
    """Commands that root runs once, beforehand."""
    folder: Path | None = None
    lock: int | None = None
    """The descriptor that locks the store. The process holds it for as long as it lives."""

    def script(self, beside: "Command | None" = None) -> str:
        """The same as lines for a shell, which first start `beside` in the background."""
        lines = ["# Once, as root:", *map(shlex.join, self.set_up), ""] if self.set_up else []
        lines += [f"{beside.script()} &"] if beside else []
        lines += [shlex.join(["cd", str(self.folder)])] if self.folder else []
        settings = (f"{name}={shlex.quote(value)}" for name, value in self.settings.items())
        return "\n".join([*lines, " ".join([*settings, shlex.join(self.arguments)])])

    def check(self) -> None:
        if self.obstacle:
            raise HushgateError(self.obstacle)

    def start(self) -> subprocess.Popen[bytes]:
        """The kernel kills the process when the calling thread ends, however that does."""
        parent, prctl = os.getpid(), ctypes.CDLL(None).prctl

        def bind_to_parent() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)

        # A party's HUSHGATE_* settings are none of the evaluator's business.
        kept = {name: it for name, it in os.environ.items() if not name.startswith("HUSHGATE_")}
        return subprocess.Popen(
            self.arguments,
            cwd=self.folder,
            env=kept | dict(self.settings),
            pass_fds=[] if self.lock is None else [self.lock],
            preexec_fn=bind_to_parent,
        )


def find(program: str) -> str | None:
    """An ordinary user's PATH often lacks the folders of the disk and network tools."""
    found = shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    return found and str(Path(found).absolute())


def output(
    program: str,
    *arguments: str | Path,
    remedy: str,
    folder: Path | None = None,
    accepted: Sequence[int] = (0,),
) -> str:
    """Runs a tool to its end. `remedy` says how to get it."""
    if not (found := find(program)):
        raise HushgateError(f"{program} is not installed; {remedy}")
    done = subprocess.run([found, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode not in accepted:
        raise HushgateError(f"{program} failed: {done.stderr.strip()}")
    return done.stdout
