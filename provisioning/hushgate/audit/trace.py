"""The evaluator's system calls after boot, from strace's output."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from hushgate._native import DATAGRAM_BYTES

STRACE_OPTIONS = [
    "--follow-forks",
    "-ttt",
    "-xx",
    "--string-limit=24",
    "--quiet=all",
    "--signal=none",
]

_LINE = re.compile(r"(\d+) +([\d.]+) (?:<\.\.\. \w+ resumed>(.*)|(.*))")
_CALL = re.compile(r"(\w+)\((.*)\) += (\S+).*")
# Bursts take the first two, and Gramine makes all of these for the evaluator's calls.
_SAME = {
    "sendmsg": "sendto",
    "recvmsg": "recvfrom",
    "fsync": "fdatasync",
    "gettimeofday": "clock_gettime",
}
_UNFINISHED = " <unfinished ...>"


@dataclass(frozen=True)
class Call:
    time: float
    name: str
    descriptor: int | None = None
    size: int = -1
    """The bytes that moved."""
    offset: int | None = None
    peer: int | None = None
    """The UDP port at the other end."""
    start: str = ""
    """The first bytes that moved."""
    datagrams: int = 1
    """A call that moved a burst stands for so many, each of `size` bytes."""


def of_threads(lines: Iterable[str], threads: Container[str]) -> Iterator[str]:
    """strace follows all that `hushgate run` starts."""
    return (it for it in lines if it.partition(" ")[0] in threads)


def rounds(calls: Iterable[Call]) -> list[list[Call]]:
    """A round is all between two waits. The first and the last may be cut."""
    found: list[list[Call]] = [[]]
    for call in calls:
        if call.name == "ppoll":
            found.append([])
        else:
            found[-1].append(call)
    return found


def after_boot(lines: Iterable[str]) -> list[Call]:
    """Boot ends when the evaluator confines itself."""
    calls: list[Call] | None = None
    for time, text in _whole_calls(lines):
        if not (match := _CALL.fullmatch(text)):
            continue
        if calls is not None:
            calls.append(_call(time, *match.groups()))
        elif match[1] == "seccomp" and match[3] == "0":
            calls = []
    return calls or []


def since(lines: Iterable[str], start: float) -> list[Call]:
    """For the runtimes in which nothing marks the end of boot."""
    matches = ((time, _CALL.fullmatch(text)) for time, text in _whole_calls(lines) if time >= start)
    return [_call(time, *match.groups()) for time, match in matches if match]


def _whole_calls(lines: Iterable[str]) -> Iterator[tuple[float, str]]:
    """Joins the halves of a call that another thread's interrupted."""
    begun: dict[str, tuple[float, str]] = {}
    for match in filter(None, map(_LINE.match, lines)):
        thread, time, ending, text = match.groups()
        if ending is not None:
            start, beginning = begun.pop(thread, (0.0, ""))
            yield start, beginning + ending
        elif text.endswith(_UNFINISHED):
            begun[thread] = (float(time), text.removesuffix(_UNFINISHED))
        else:
            yield float(time), text


def _call(time: float, name: str, arguments: str, result: str) -> Call:
    def number(pattern: str) -> int | None:
        found = re.search(pattern, arguments)
        return int(found[1]) if found else None

    name = _SAME.get(name, name)
    if name not in ("pread64", "pwrite64", "fdatasync", "sendto", "recvfrom", "writev"):
        return Call(time, name)
    content = re.search(r'^\d+, (?:\[\{iov_base=)?"([^"]*)"', arguments)
    size, datagrams = int(result) if result.isdigit() else -1, 1
    if "cmsg_level=SOL_UDP" in arguments and size > 0 and size % DATAGRAM_BYTES == 0:
        size, datagrams = DATAGRAM_BYTES, size // DATAGRAM_BYTES
    return Call(
        time,
        name,
        descriptor=number(r"^(\d+)"),
        size=size,
        offset=number(r", (\d+)$") if name.startswith("p") else None,
        peer=number(r"htons\((\d+)\)"),
        start=content[1] if content else "",
        datagrams=datagrams,
    )
