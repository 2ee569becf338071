"""The circuit under construction. Running a function on secrets adds gates to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hushgate._native import Builder
from hushgate.errors import HushgateError

# A wire is a number whose lowest bit negates it.
FALSE, TRUE = 0, 1

_current: ContextVar[Builder] = ContextVar("builder")


class AuthoringError(HushgateError):
    """A function that has no faithful circuit. The message shows how to write it instead."""


def builder() -> Builder:
    try:
        return _current.get()
    except LookupError:
        raise AuthoringError(
            "secrets exist only inside a @function or @statistics while it compiles; "
            "to run one on values, use .compile().evaluate(...)"
        ) from None


@contextmanager
def tracing() -> Iterator[Builder]:
    token = _current.set(Builder())
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def all_of(wires: list[int]) -> int:
    open_wires = [wire for wire in wires if wire != TRUE]
    return builder().all(open_wires) if open_wires else TRUE


def any_of(wires: list[int]) -> int:
    return all_of([wire ^ 1 for wire in wires]) ^ 1
