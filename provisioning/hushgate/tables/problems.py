"""All that is wrong with a table, by column and cause. No value is ever repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

from hushgate.errors import HushgateError
from hushgate.ports import Array, BadValue

_ROWS_NAMED = 5


def listed(items: Sequence[object], most: int = _ROWS_NAMED) -> str:
    return ", ".join(map(str, items[:most])) + ", ..." * (len(items) > most)


@dataclass(frozen=True)
class Problem:
    column: str | None
    """None where the cause is in a whole row, or in the header."""
    cause: str
    count: int
    """Of rows; 0 where the cause is in the header."""
    first_rows: tuple[int, ...]

    def __str__(self) -> str:
        if not self.count:
            return self.cause
        first = listed(self.first_rows) + ", ..." * (self.count > _ROWS_NAMED)
        rows = f"row {first}" if self.count == 1 else f"{self.count:,} rows ({first})"
        if self.column is not None:
            return f"{rows}, column {self.column}: {self.cause}"
        return f"{rows}{'' if self.count == 1 else ': each'} {self.cause}"


class TableError(BadValue):
    """A table that cannot be read as it is. `problems` has every reason."""

    def __init__(self, problems: Sequence[Problem], place: str = "") -> None:
        first = problems[0]
        row = first.first_rows[0] - 1 if first.count else None
        super().__init__(f"column {first.column}", first.cause, row)
        listed = "".join(f"\n  {problem}" for problem in problems)
        words = f"{first}" if len(problems) == 1 else f"{len(problems)} problems:{listed}"
        HushgateError.__init__(self, place + words)
        self.problems = list(problems)


class Problems:
    def __init__(self) -> None:
        self._found: dict[tuple[str | None, str], tuple[int, list[int]]] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, column: str | None, cause: str, rows: Array | Sequence[int]) -> None:
        """`rows` are rising row numbers, as the user sees them."""
        if len(rows):
            count, first = self._found.get((column, cause), (0, []))
            first = sorted([*first, *map(int, rows[:_ROWS_NAMED])])[:_ROWS_NAMED]
            self._found[column, cause] = count + len(rows), first

    def add_to_header(self, cause: str) -> None:
        self._found[None, cause] = 0, []

    def listed(self) -> list[Problem]:
        found = [Problem(*key, count, tuple(rows)) for key, (count, rows) in self._found.items()]
        return sorted(found, key=lambda it: (it.column is not None, it.column, it.first_rows))
