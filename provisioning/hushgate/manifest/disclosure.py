"""What a result without noise gives away. Queries, joint statistics and fits are judged alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hushgate.manifest.findings import Finding, FindingKind, listed


class Spot(NamedTuple):
    """A place in a source."""

    where: str
    line: int | None = None


class Datum(NamedTuple):
    table: str
    column: str
    spot: Spot


@dataclass(frozen=True)
class Disclosure:
    """What some recipients, who all stand alike, get of the tables that are not wholly theirs."""

    function: str
    learners: Sequence[str]
    givers: dict[str, Sequence[str]]
    """For each of those tables."""
    spot: Spot
    """Where the result's rows are made."""
    weakness: str = ""
    """Why a total can be one person's, unless a threshold rules that out."""
    is_per_person: bool = False
    """Whether the result has rows for people, which tell more than whether a key matched."""
    raw: list[Datum] = field(default_factory=list)
    extremes: list[Datum] = field(default_factory=list)
    matched: list[Datum] = field(default_factory=list)
    """Identifiers that are compared with those which the learners give."""

    def findings(self) -> Iterator[Finding]:
        name, learners = self.function, listed(self.learners)
        for own in _by_table(self.raw):
            shown = f"raw values of {own[0].table}: {_columns(own)}"
            yield self._found("raw_values", f"{name} can show {learners} {shown}.", own)
        for own in _by_table([it for it in self.matched if it not in self.raw]):
            whose = f"{own[0].table} has a given {_columns(own)}"
            text = f"{name} can tell {learners} whether {whose}, by matching it with their own."
            yield self._found("membership", text, own)
        if self.is_per_person:
            yield self._found(
                "one_person",
                f"a row of {name}'s result can be about one person, and then shows {learners} "
                "that person's values, and that they met the conditions.",
            )
        elif self.weakness:
            yield self._found(
                "one_person",
                f"a group of {name}, or the part of it that a total takes, can be one person, "
                f"whose own values then reach {learners}: {self.weakness}.",
            )
        elif self.extremes:
            yield self._found(
                "one_person",
                f"a minimum, a maximum or a quantile of {_columns(self.extremes)} in {name} is one "
                f"person's own value, which reaches {learners} however large the group is.",
                self.extremes,
            )
        yield from self._subtractions()

    def _subtractions(self) -> Iterator[Finding]:
        for table, givers in self.givers.items():
            if self.is_per_person or not {*givers} & {*self.learners}:
                continue
            if len(givers) == 2:
                rest = "is the other party's part alone"
            elif not self.weakness:
                rest = "can be one person's, since its own count towards the threshold"
            else:
                continue
            yield self._found(
                "subtraction",
                f"a recipient of {self.function} that gives rows too can subtract them from a "
                f"total. What is left {rest}.",
                tables=[table],
            )

    def _found(
        self, kind: FindingKind, text: str, data: Sequence[Datum] = (), tables: Sequence[str] = ()
    ) -> Finding:
        tables = tables or [it.table for it in data] or [*self.givers]
        givers = {it for table in tables for it in self.givers[table]}
        owners = sorted(it for it in givers if [it] != [*self.learners])
        where, line = data[0].spot if data else self.spot
        columns = [f"{it.table}.{it.column}" for it in data]
        return Finding(kind, self.function, owners, self.learners, where, text, columns, line)


def _by_table(data: Sequence[Datum]) -> list[list[Datum]]:
    tables = dict.fromkeys(it.table for it in data)
    return [[it for it in data if it.table == table] for table in tables]


def _columns(data: Sequence[Datum]) -> str:
    return ", ".join(it.column for it in data)
