"""The circuit under construction. Running a function on secrets adds gates to it."""

import linecache
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from traceback import walk_tb
from types import FrameType

from hushgate._native import Builder
from hushgate.errors import HushgateError

# A wire is a number whose lowest bit negates it.
FALSE, TRUE = 0, 1

_GATES_BETWEEN_NOTES = 2000


class AuthoringError(HushgateError):
    """A function that has no faithful circuit. The message shows how to write it instead."""


class Inapplicable(AuthoringError):
    """The source is sound, and does not go with the privacy or the query that it was given."""


class Trace:
    """One run of the function in `file`."""

    def __init__(self, file: str) -> None:
        self.builder, self._file = Builder(), file
        self.has_missing_values = self.is_model = False
        self.is_of_one_row: Callable[[list[int]], bool] = lambda wires: False
        """In joint statistics, whether these wires depend on a row rather than on totals."""
        self._gates_by_line = Counter[int]()
        self._noted = 0

    def note_growth(self) -> None:
        """Charges the latest gates to the author's current line."""
        if (grown := self.builder.size - self._noted) < _GATES_BETWEEN_NOTES:
            return
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != self._file:
            frame = frame.f_back
        self._gates_by_line[frame.f_lineno if frame else 0] += grown
        self._noted += grown

    def too_large(self, error: HushgateError, size: int) -> AuthoringError:
        lines = [n for f, n in walk_tb(error.__traceback__) if f.f_code.co_filename == self._file]
        self._gates_by_line[lines[-1] if lines else 0] += size - self._noted
        ((line, gates),) = self._gates_by_line.most_common(1)
        text = linecache.getline(self._file, line).strip()
        costliest = f"Line {line} costs the most, {gates / size:.0%} of them: {text}\n" * (line > 0)
        advice = (
            "Declare tighter ranges, narrow what is multiplied or divided with round, clip or "
            "wrap, or give long arrays as rows of a table"
        )
        return AuthoringError(f"{error}.\n{costliest}{advice}").with_traceback(error.__traceback__)


_current: ContextVar[Trace] = ContextVar("trace")


def current() -> Trace:
    try:
        return _current.get()
    except LookupError:
        raise AuthoringError(
            "secrets exist only inside a @function or @statistics while it compiles; "
            "to run one on values, use .compile().evaluate(...)"
        ) from None


def builder() -> Builder:
    return current().builder


@contextmanager
def tracing(file: str) -> Iterator[Trace]:
    trace = Trace(file)
    token = _current.set(trace)
    try:
        yield trace
    except HushgateError as error:
        if trace.builder.refused_size:
            raise trace.too_large(error, trace.builder.refused_size) from None
        raise
    finally:
        _current.reset(token)


def all_of(wires: list[int]) -> int:
    open_wires = [wire for wire in wires if wire != TRUE]
    return builder().all(open_wires) if open_wires else TRUE


def any_of(wires: list[int]) -> int:
    return all_of([wire ^ 1 for wire in wires]) ^ 1
