"""Runs an author's code: a failure names their line, and neither an exit nor a loop escapes."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from types import FrameType
from typing import Any, NoReturn

from hushgate.errors import HushgateError
from hushgate.gates.trace import AuthoringError

DEFAULT_SECONDS = 60.0
SECONDS_VARIABLE = "HUSHGATE_SOURCE_SECONDS"
MODULE = "__hushgate_source__"
_MOST_SECONDS = 1e7
_REPEAT_SECONDS = 0.2
_SEE_MANUAL = "docs/guide/authoring.md lists what a secret can do"

_seconds: ContextVar[float | None] = ContextVar("seconds", default=None)
_is_timed: ContextVar[bool] = ContextVar("is_timed", default=False)
_may_end_process: ContextVar[bool] = ContextVar("may_end_process", default=False)


class _Overdue(BaseException):
    """Not an Exception, so that a source's `except Exception` does not swallow it."""


@contextmanager
def source_deadline(seconds: float | None, *, may_end_process: bool = False) -> Iterator[None]:
    """Within this block, each Python or Verilog source may take `seconds` to compile.

    Python cannot interrupt a source that is stuck inside one call of C code. With
    `may_end_process`, the whole process then ends, at twice the deadline.
    """
    tokens = _seconds.set(seconds), _may_end_process.set(may_end_process)
    try:
        yield
    finally:
        _seconds.reset(tokens[0])
        _may_end_process.reset(tokens[1])


def allowed_seconds() -> float:
    given = _seconds.get()
    try:
        seconds = float(os.getenv(SECONDS_VARIABLE) or DEFAULT_SECONDS) if given is None else given
    except ValueError:
        seconds = 0
    if not seconds > 0:
        raise HushgateError(f"a source's deadline ({SECONDS_VARIABLE}) is a number of seconds")
    return min(seconds, _MOST_SECONDS)


def overdue() -> str:
    return (
        f"the source did not finish in {allowed_seconds():g} s; if it only needs longer, "
        f"raise the deadline by setting {SECONDS_VARIABLE} to a number of seconds"
    )


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """A `print` in the source goes to standard error, where it cannot spoil our output."""
    try:
        with redirect_stdout(sys.stderr), _no_sudden_exit(), _deadline():
            yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, SystemExit) and error.code == 128 + signal.SIGTERM:
            raise  # The command line's answer to being terminated.
        own = [frame for frame in frames if frame.filename == file]
        place = f"{file}:{own[-1].lineno}: {own[-1].line}\n" if own else f"{file}: "
        is_ours = bool(own) and any("hushgate" in it.filename for it in _after(frames, own[-1]))
        raise AuthoringError(place + _cause(error, is_ours)) from error


def _after(
    frames: traceback.StackSummary, frame: traceback.FrameSummary
) -> list[traceback.FrameSummary]:
    return frames[max(index for index, it in enumerate(frames) if it is frame) + 1 :]


def _cause(error: BaseException, is_ours: bool) -> str:
    if isinstance(error, HushgateError):
        return f"{error}"
    if isinstance(error, _Overdue):
        return overdue()
    if isinstance(error, SystemExit):
        return "the source exits the program; remove that call, so that it can be compiled"
    if isinstance(error, TypeError | AttributeError) and (is_ours or "Secret" in f"{error}"):
        return f"this has no circuit as it is written ({error}); {_SEE_MANUAL}"
    return f"{type(error).__name__}: {error}"


@contextmanager
def _no_sudden_exit() -> Iterator[None]:
    """`os._exit(0)` would make a check look passed."""
    original, process, thread = os._exit, os.getpid(), threading.get_ident()

    def exit_by_raising(status: int) -> NoReturn:
        if (os.getpid(), threading.get_ident()) == (process, thread):
            raise SystemExit(status)
        original(status)

    os._exit = exit_by_raising
    try:
        yield
    finally:
        os._exit = original


@contextmanager
def _deadline() -> Iterator[None]:
    """A source that loads another shares its deadline with it."""
    if _is_timed.get():
        yield
        return
    has_alarm = threading.current_thread() is threading.main_thread() and sys.platform != "win32"
    seconds, token = allowed_seconds(), _is_timed.set(True)
    if _may_end_process.get():
        faulthandler.dump_traceback_later(2 * seconds + 0.5, exit=True, file=2)
    try:
        with _alarm(seconds) if has_alarm else _watchdog(seconds):
            yield
    finally:
        _is_timed.reset(token)
        if _may_end_process.get():
            faulthandler.cancel_dump_traceback_later()


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """A signal also ends a `sleep` or a wait for input."""
    tracer, start = sys.gettrace(), time.monotonic()

    def stop_again(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            raise _Overdue
        return stop_again

    def stop(_: int, frame: FrameType | None) -> None:
        # A bare `except:` swallows this exception, so its next line raises another.
        while frame:
            if frame.f_globals.get("__name__") == MODULE:
                frame.f_trace = stop_again
                sys.settrace(lambda *_: None)
            frame = frame.f_back
        raise _Overdue

    handler = signal.signal(signal.SIGALRM, stop)
    delay, interval = signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
    try:
        yield
    finally:
        left = delay and max(delay - (time.monotonic() - start), 1e-3)
        signal.setitimer(signal.ITIMER_REAL, left, interval)
        signal.signal(signal.SIGALRM, handler)
        sys.settrace(tracer)


@contextmanager
def _watchdog(seconds: float) -> Iterator[None]:
    """Only the main thread gets signals, and Windows has no alarm."""
    stopping = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_Overdue)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, stopping)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
