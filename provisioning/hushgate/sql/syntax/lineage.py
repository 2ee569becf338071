"""Which declared columns a query's result depends on, and how."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from hushgate.sql.syntax import tree
from hushgate.sql.syntax.tree import (
    Aggregate,
    Call,
    Column,
    Combination,
    Declared,
    Expression,
    Query,
    Source,
    Subquery,
    Table,
)


class Reach(IntEnum):
    """How much of a column an output can show, from least to most."""

    CHOICE = 0
    """It only decides which rows count."""
    SUMMARY = 1
    EXTREME = 2
    """A minimum, a maximum or a quantile, which is some row's own value or close to it."""
    RAW = 3


Reaches = dict[Declared, Reach]

_MATCHES = ("=", "<>", "same", "in", "nullif")
_COMPARISONS = ("<", "<=", ">", ">=", "between")


@dataclass
class Lineage:
    is_known: Callable[[Expression], bool] = lambda part: False
    """Whether the recipient has that value anyway, which then shows only that a row counted."""
    outputs: dict[Column, Reaches] = field(default_factory=dict)
    tables: dict[Table, None] = field(default_factory=dict)
    """Those that are read, if only to count their rows."""
    used: set[Declared] = field(default_factory=set)
    comparisons: list[set[Declared]] = field(default_factory=list)
    """The columns that meet in each comparison of order."""
    matches: list[set[Declared]] = field(default_factory=list)
    """The same for equality."""
    origins: dict[Expression, Source] = field(default_factory=dict)
    """For each column of a table, its entry in FROM."""
    ordering: set[Declared] = field(default_factory=set)
    """Those that the result is sorted by."""
    _known: dict[int, Reaches] = field(default_factory=dict)
    _equalities: list[tuple[Expression, Expression]] = field(default_factory=list)
    _visited: set[Query] = field(default_factory=set)

    @staticmethod
    def of(query: Query, is_known: Callable[[Expression], bool] | None = None) -> "Lineage":
        lineage = Lineage(is_known) if is_known else Lineage()
        lineage._visit(query)
        lineage.outputs = {it: {**lineage.reaches(it)} for it in query.outputs}
        lineage._follow_equalities()
        lineage.ordering = {it for key in query.order for it in lineage.reaches(key.column)}
        return lineage

    def is_read(self, column: Column) -> bool:
        """Whether the result depends on it."""
        return id(column) in self._known

    def reaches(self, part: Expression | Declared) -> Reaches:
        if id(part) not in self._known:
            found: Reaches = {}
            for declared, reach in self._paths(part):
                found[declared] = max(reach, found.get(declared, reach))
            self._known[id(part)] = found
        return self._known[id(part)]

    def _follow_equalities(self) -> None:
        """Whoever sees a key that a join has matched sees the other table's key too."""
        classes: list[set[Declared]] = []
        for pair in [*self._equalities]:
            own = {
                it
                for side in pair
                for it, reach in self.reaches(side).items()
                if reach >= Reach.EXTREME
            }
            own = own.union(*(it for it in classes if it & own))
            classes = [*(it for it in classes if not it & own), own]
        for found in self.outputs.values():
            for own in (it for it in classes if it & found.keys()):
                found |= dict.fromkeys(own, max(found[it] for it in own & found.keys()))

    def _paths(self, part: Expression | Declared) -> Iterator[tuple[Declared, Reach]]:
        if isinstance(part, Declared):
            self.used.add(part)
            yield part, Reach.RAW
            return
        most, inner = Reach.RAW, part.made_from if isinstance(part, Column) else tree.children(part)
        if isinstance(part, Aggregate):
            most = Reach.SUMMARY if part.name in ("tally", "sum") else Reach.EXTREME
        elif isinstance(part, Subquery):
            self._visit(part.query)
            inner += part.query.outputs if part.name != "exists" else ()
            self._equalities += zip(part.operands, part.query.outputs, strict=False)
        elif isinstance(part, Call) and part.name in ("=", "same"):
            self._equalities.append((part.operands[0], part.operands[1]))
        if isinstance(part, Call | Subquery) and part.name in (*_MATCHES, *_COMPARISONS):
            met = {it for child in inner for it in self.reaches(child)}
            (self.matches if part.name in _MATCHES else self.comparisons).append(met)
        most = Reach.CHOICE if self.is_known(part) else most
        for child in inner:
            yield from ((it, min(reach, most)) for it, reach in self.reaches(child).items())

    def _visit(self, query: Query) -> None:
        """Notes all that decides which rows the query has."""
        if query in self._visited:
            return
        self._visited.add(query)
        body, deciding = query.body, list[Expression](it.column for it in query.order)
        if isinstance(body, Combination):
            inner = list(body.parts)
            is_compared = body.is_distinct or body.name != "union"
            self.matches += ({*self.reaches(it)} for it in query.outputs if is_compared)
        else:
            found = [it.of for it in tree.sources(body.source)]
            for source in (it for it in tree.sources(body.source) if isinstance(it.of, Table)):
                self.origins |= dict.fromkeys(source.columns, source)
            self.tables |= dict.fromkeys(it for it in found if isinstance(it, Table))
            inner, is_compared = [it for it in found if isinstance(it, Query)], body.is_distinct
            deciding += tree.conditions(body)
        for expression in (*deciding, *(query.outputs if is_compared else ())):
            self.reaches(expression)
        for part in inner:
            self._visit(part)
