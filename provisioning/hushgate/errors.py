"""What can go wrong. Each message gives the cause and, where there is one, the remedy.

A message names an option as a program would give it, in backquotes: `again=True`, or `batch=` for
one that takes a value. The command line shows those as --again and --batch.
"""

from typing import Any


class HushgateError(Exception):
    """The base of every error that Hushgate raises on purpose."""


class AttestationError(HushgateError):
    """The evaluator could not be trusted, so nothing was sent."""


class Refused(HushgateError):
    """The evaluator refused a request. `code` says how, for programs."""

    def __init__(self, message: str, code: str, index: int | None = None) -> None:
        super().__init__(message)
        self.code, self.index = code, index
        self.request: object = None
        """The one that was refused. `index` is its place among those that went together."""
        self.follows_crash = False
        """If so, it was a repeat, and the first attempt may have taken effect."""


class NotAdmitted(HushgateError):
    """The evaluator gives this key no link."""


class Unavailable(HushgateError):
    """The evaluator is out of reach, busy or not yet provisioned. Trying later may help."""


class Restarted(Unavailable):
    """This is not the evaluator that had the job or the grant: its keepers were lost, or it is a
    clone."""


class ReplicaLost(Unavailable):
    """`rows` has the lost rows by endpoint, and `outputs` those of the other replicas by rows."""

    def __init__(self, message: str, rows: dict[str, range], outputs: dict[range, Any]) -> None:
        super().__init__(message)
        self.rows, self.outputs = rows, outputs


class StillWaiting(HushgateError):
    """The time ran out. The job and its inputs stay in place; `missing` names who has not come."""

    def __init__(self, message: str, missing: list[str]) -> None:
        super().__init__(message)
        self.missing = missing


def out_of_reach(what: str, evaluators: list[str], remedy: str = "Repeat this") -> Restarted:
    """A withdrawal has not reached all that it must. An empty key is one that is not known."""
    keys = ", ".join(filter(None, evaluators))
    return Restarted(
        f"{what} also went to another evaluator{f' ({keys})' * bool(keys)}, which has not "
        "confirmed and may still use it. A loss of the keepers looks the same as a clone that the "
        f"host runs beside the first. {remedy} at that evaluator or, if you are sure that it has "
        "stopped, pass `assume_gone=True`"
    )


def printable(text: str) -> str:
    """Someone else's text must not be able to rewrite the lines around it on a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
