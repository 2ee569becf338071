"""A refusal, and its place in the source."""

from typing import TypeAlias

from hushgate.errors import HushgateError

Place: TypeAlias = int | None
"""An offset into the source."""


class QueryError(HushgateError):
    """A query that cannot be compiled. The message names the cause and the way round."""

    def __init__(self, cause: str, place: Place = None) -> None:
        super().__init__(cause)
        self.cause, self.place = cause, place
