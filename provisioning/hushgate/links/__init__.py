"""The ways to an evaluator: a link of one's own, one that is held open, or a system tunnel."""

from typing import Protocol


class Link(Protocol):
    own_key: str
    evaluator: str
    """The WireGuard key at the other end."""
    evidence: str | None
    """Evidence that came over this link earlier, if there is any."""

    def stream(self) -> int:
        """The descriptor of a new connection to the evaluator."""

    def check(self) -> None:
        """Raises the reason why the link has ended, if that is known."""

    def close(self) -> None: ...
