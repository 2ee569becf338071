"""Keeps processes running: each that dies is started again, and all end with this one."""

import logging
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from hushgate.errors import HushgateError
from hushgate.host.runtimes.command import Command

LOOK_EVERY_SECONDS = 0.02
# A process that ends sooner than this has not got going, and the next one waits.
_SHORT_LIFE_SECONDS = 1.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 30.0
_STARTING_SECONDS = 5.0
_GRACE_SECONDS = 5.0
# A runtime reports the signal that ended its program as this much more.
_BY_SIGNAL = 128

_log = logging.getLogger("hushgate")


class Supervised:
    """One program, through all its lives. `prepare` is called anew for each."""

    def __init__(self, name: str, prepare: Callable[[], AbstractContextManager[Command]]) -> None:
        self.name, self.lives, self._prepare = name, 0, prepare
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._due = self._pause = 0.0

    def __enter__(self) -> "Supervised":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def tend(self) -> int | None:
        """Starts it if that is due. Once it has ended, gives its status, and starts no other."""
        if self._process:
            return self._process.poll()
        if time.monotonic() >= self._due:
            self._start()
        return None

    def restart(self, cause: str, *, is_lasting: bool = False) -> None:
        """`is_lasting` says that a start at once would most likely end the same way."""
        self.end()
        is_hopeless = is_lasting or time.monotonic() < self._started + _SHORT_LIFE_SECONDS
        longer = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._pause = longer if is_hopeless else 0.0
        self._due = time.monotonic() + self._pause
        when = f" in {self._pause:.0f} s" * (self._pause >= 1)
        _log.warning(f"{cause} Starting another{when}.")

    def replace(self, status: int) -> None:
        """After an end that has no meaning of its own. One that never could start is an error."""
        is_early = time.monotonic() < self._started + _STARTING_SECONDS
        if self.lives == 1 and is_early and 0 < status < _BY_SIGNAL:
            raise HushgateError(f"the {self.name} could not start; it has said why above")
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        self.restart(f"The {self.name} has ended {how}.")

    def end(self) -> None:
        if process := self._process:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._process = None

    def _start(self) -> None:
        try:
            with self._prepare() as command:
                command.check()
                if not self.lives and command.notice:
                    _log.info(command.notice)
                self._process = command.start()
        except (HushgateError, OSError) as error:
            # Giving up now would also end a keeper, and so lock all that it holds.
            if not self.lives:
                raise
            self.restart(f"The {self.name} cannot start: {error}.", is_lasting=True)
        else:
            self._started, self.lives = time.monotonic(), self.lives + 1
