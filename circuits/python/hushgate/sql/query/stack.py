"""Room for deep recursion. The parser and the compiler follow a query's nesting."""

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_FRAMES = 50_000
_STACK_BYTES = 128 << 20
_one_at_a_time = threading.Lock()
"""These settings belong to the whole process."""


def with_deep_stack(work: Callable[[], T]) -> T:
    """On a thread of its own, since the caller's stack cannot grow."""
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    with _one_at_a_time:
        frames, stack_bytes = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(frames, _FRAMES))
        # A plan's wires are millions of small objects, and collecting visits them all.
        collects = gc.isenabled()
        gc.disable()
        try:
            threading.Thread(target=run, daemon=True).start()
            threading.stack_size(stack_bytes)
            return outcome.result()
        finally:
            sys.setrecursionlimit(frames)
            if collects:
                gc.enable()
