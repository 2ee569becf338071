"""The ways to an evaluator: a link of one's own, one that is held open, or a system tunnel."""

from abc import abstractmethod
from typing import Protocol

from hushgate.errors import Unavailable

_DIAL_SECONDS = 15.0
LEAST_SECONDS = 5.0
"""What a link gets under a timeout of zero, which asks only not to wait for other parties."""


def dial_seconds(timeout: float | None) -> float:
    """How long an evaluator has to answer a new link."""
    return _DIAL_SECONDS if timeout is None else timeout or LEAST_SECONDS


class Link(Protocol):
    """Only `stream` must be overridden: a system tunnel tells nothing, and is not ours to close."""

    own_key: str
    evaluator: str
    """The WireGuard key at the other end."""
    evidence: str | None = None
    """Evidence that came over this link earlier, if there is any."""

    @abstractmethod
    def stream(self) -> int:
        """The descriptor of a new connection to the evaluator."""

    def check(self) -> None:
        """Raises the reason why the link has ended, if that is known."""
        return None

    def has_ended(self) -> bool:
        """Whether that is known without asking anyone."""
        return False

    def reopen(self) -> "Link":
        """A new link by the same way, once `check` has said that this one has ended."""
        raise Unavailable("the link was lost; repeat this")

    def warn_if_overloaded(self) -> None:
        """Says once that the path cannot carry the link's rate, if so."""
        return None

    def explain_silence(self) -> str | None:
        """Why nothing comes through a link that has not ended, if that is known."""
        return None

    def close(self) -> None:
        return None
