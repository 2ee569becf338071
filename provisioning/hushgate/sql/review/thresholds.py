"""Whether `HAVING count(...) >= N` puts N people behind every total.

It does only if it counts distinct keys, among the rows that each total really takes.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hushgate.ports.types import Varchar
from hushgate.sql.planning.inlining import inlined
from hushgate.sql.review.identifiers import copies_identifier, is_identifier
from hushgate.sql.review.taking import Rows, Taken, taken_by
from hushgate.sql.syntax import influence, tree
from hushgate.sql.syntax.lineage import Lineage
from hushgate.sql.syntax.tree import (
    Aggregate,
    Call,
    Column,
    Constant,
    Expression,
    Place,
    Query,
    Select,
    Source,
    Subquery,
    Table,
    declared_behind,
)

_REMEDY = "write HAVING count(DISTINCT person) >= N, or add privacy"


class Threshold(NamedTuple):
    least: int = 1
    counted: str = ""
    """The key of which a group has that many values."""
    weakness: str = ""
    """Why a total can be one person's."""
    place: Place = None


def grouping_of(query: Query) -> Query | None:
    """The query that groups the result's rows, past those that only pick from its rows."""
    if not isinstance(body := query.body, Select):
        return None
    if body.groups is not None:
        return query
    inner = body.source.of if isinstance(body.source, Source) else None
    is_plain = not any(map(tree.has_subquery, (*body.where, *(it for _, it in body.items))))
    return grouping_of(inner) if is_plain and isinstance(inner, Query) else None


def threshold_of(grouping: Query, lineage: Lineage, foreign: Collection[str]) -> Threshold:
    """`foreign` names the tables with rows that the recipient does not have."""
    assert isinstance(grouping.body, Select)
    select = inlined(grouping.body)
    shown = [*(it for _, it in select.items), *select.having]
    if found := next((it for it in tree.walk(*shown) if isinstance(it, Subquery)), None):
        return _weak("no threshold covers a subquery beside the totals", found.place)
    if not (counts := sorted(_counts(select.having), key=lambda it: -it[1])):
        return _weak(f"it has no threshold; {_REMEDY}", grouping.place)
    groups, verdicts = _Groups(select, lineage, foreign), []
    for total in tree.aggregates_of(*shown):
        own = [groups.judge(total, count, least) for count, least in counts]
        verdicts.append(max(own, key=lambda it: it.least))
    return min(verdicts, key=lambda it: it.least)


def _counts(having: Sequence[Expression]) -> Iterator[tuple[Aggregate, int]]:
    """Each count that has a lower bound above 1, with that bound."""
    for condition in having:
        if isinstance(condition, Call) and condition.name in (">", ">=", "<", "<=", "between"):
            count, bound = condition.operands[:2][:: -1 if "<" in condition.name else 1]
            is_count = isinstance(count, Aggregate) and count.name == "tally"
            if is_count and isinstance(bound, Constant) and bound.kind == "integer":
                assert isinstance(count, Aggregate)
                if (least := int(bound.text) + (condition.name in "<>")) > 1:
                    yield count, least


class _Groups:
    def __init__(self, select: Select, lineage: Lineage, foreign: Collection[str]) -> None:
        self._select, self._lineage, self._foreign = select, lineage, foreign
        self._declared = {it for table in lineage.tables for it in table.columns}

    def judge(self, total: Aggregate, count: Aggregate, least: int) -> Threshold:
        counted, taken = taken_by(count, self._lineage), taken_by(total, self._lineage)
        if not (counted and taken):
            return _weak(
                "a condition, or a weight from another table, can pick one row out of a total",
                (total if counted else count).place,
            )
        rows = Rows(self._select, counted)
        if not {*taken.conditions} <= {*rows.conditions}:
            return _weak(
                "a total takes only some of the rows that the threshold counts; give both the same "
                "FILTER",
                total.place,
            )
        if missing := [it.name for it in taken.columns if rows.may_lack(it)]:
            return _weak(
                f"the threshold also counts rows in which {missing[0]} is NULL; add WHERE "
                f"{missing[0]} IS NOT NULL",
                total.place,
            )
        sources = [it for it in rows.sources if any(map(self._is_foreign, _own(it, taken)))]
        keys = [self._key(count, counted, rows, it) for it in sources or rows.sources]
        if not (all(keys) if sources else any(keys)):
            return _weak(
                f"the threshold counts rows, of which one person can have many; {_REMEDY}",
                count.place,
            )
        return Threshold(least, f"{declared_behind(next(filter(None, keys)))[0]}", "", count.place)

    def _is_foreign(self, column: Column) -> bool:
        return any(it.table in self._foreign for it in self._lineage.reaches(column))

    def _key(self, count: Aggregate, counted: Taken, rows: Rows, source: Source) -> Column | None:
        """The column that tells the people of `source` apart, if the count is of its values."""
        named = counted.value if len(count.distinct) == 1 else None
        is_one_to_one = all(self._most(rows, it.columns) == 1 for it in rows.sources)
        if isinstance(named, Column):
            equal = influence.with_equals({named}, [it for it in rows.conditions if _joins(it)])
            keys = [it for own in rows.sources for it in self._keys(own) if it in equal]
            own = [it for it in source.columns if it in equal]
            if keys and (own or is_one_to_one):
                return keys[0]
            is_name = bool(own) and _could_be_a_name(own[0], source)
            return own[0] if is_name and not self._singles_out(rows, source) else None
        if count.distinct or not is_one_to_one or self._singles_out(rows, source):
            return None
        return next(iter(self._keys(source)), None)

    def _keys(self, source: Source) -> list[Column]:
        """Each is unique by itself. A key of several columns gives one person several rows."""
        return [
            it
            for it in source.columns
            if (isinstance(source.of, Table) or copies_identifier(it))
            and influence.most_rows(source, (), [it], self._declared) == 1
        ]

    def _most(self, rows: Rows, given: Sequence[Column]) -> float:
        return influence.most_rows(rows.source, rows.conditions, given, self._declared)

    def _singles_out(self, rows: Rows, source: Source) -> bool:
        """Whether a group's rows agree on an identifier, such as the name on twelve payslips."""
        grouped = {*tree.columns_of(*self._select.groups or ())}
        fixed = influence.with_equals(grouped, rows.conditions) & {*source.columns}
        return any(is_identifier(it) for column in fixed for it in self._lineage.reaches(column))


def _own(source: Source, taken: Taken) -> list[Column]:
    return [it for it in taken.columns if it in source.columns]


def _joins(condition: Expression) -> bool:
    return all(isinstance(it, Column) for it in tree.children(condition))


def _could_be_a_name(column: Column, source: Source) -> bool:
    """For a column that is no key by itself, where the query says that it counts people."""
    keys = source.of.unique if isinstance(source.of, Table) else ()
    return copies_identifier(column) and all(
        isinstance(it.type, Varchar) or any(it in key for key in keys)
        for it in declared_behind(column)
    )


def _weak(weakness: str, place: Place) -> Threshold:
    return Threshold(weakness=weakness, place=place)
