"""Whole queries: SELECT, the set operations, and their ORDER BY and LIMIT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from hushgate.authoring.words import ZERO
from hushgate.circuits.privacy import Privacy
from hushgate.sql.operators import arranging, ranking, result
from hushgate.sql.operators.arranging import SortKey
from hushgate.sql.operators.relation import Name, Relation
from hushgate.sql.planning import subqueries
from hushgate.sql.planning.aggregating import aggregate
from hushgate.sql.planning.context import Context, value_of
from hushgate.sql.planning.fusing import Needs
from hushgate.sql.planning.inlining import inlined
from hushgate.sql.planning.joins import Block
from hushgate.sql.planning.noising import NEEDS_AGGREGATES, Noising
from hushgate.sql.planning.pairing import by_columns, distinct
from hushgate.sql.scalars.casting import compatible, select
from hushgate.sql.scalars.comparing import as_key
from hushgate.sql.scalars.value import TEXTS, Value, integer
from hushgate.sql.syntax import tree
from hushgate.sql.syntax.lineage import Lineage
from hushgate.sql.syntax.sources import distinct_titles
from hushgate.sql.syntax.tree import (
    Column,
    Combination,
    Expression,
    Query,
    QueryError,
    Select,
    Subquery,
    Table,
)

_UNORDERED = "LIMIT and OFFSET need an ORDER BY, or any rows could be the answer"


@dataclass(kw_only=True)
class Planner(Context):
    load: Callable[[Table], Relation]
    lineage: Lineage
    privacy: Privacy | None = None
    errors: list[str] = field(default_factory=list)
    """With privacy, how far noise moves each output."""
    _planned: dict[Table | Query, Relation] = field(default_factory=dict)

    def answer(self, query: Query, max_rows: int | None) -> result.Result:
        relation = self._noised(query, self.privacy) if self.privacy else self.query(query)
        for table in self.lineage.tables:
            self.table(table)
        titles = distinct_titles([it.name for it in query.outputs])
        with self.doing("the result"):
            relation, order = _sort_keys(relation, query)
            return result.finish(
                relation, [*zip(titles, query.outputs, strict=True)], order, max_rows
            )

    def table(self, table: Table) -> Relation:
        if table not in self._planned:
            with self.doing(f"take in and check {table.name}"):
                self._planned[table] = self.load(table)
        return self._planned[table]

    def with_subquery(
        self, relation: Relation, subquery: Subquery, *, only_truth: bool
    ) -> Relation:
        return subqueries.with_subquery(self, relation, subquery, only_truth=only_truth)

    def query(self, query: Query, outer: Relation | None = None) -> Relation:
        if outer or query not in self._planned:
            with self.doing(self.steps.purpose, query.place):
                body = query.body
                relation = (
                    self._select(body, outer)
                    if isinstance(body, Select)
                    else self._combination(query, body, outer)
                )
                relation = self._limited(relation, query, outer)
            if outer:
                return relation
            self._planned[query] = relation
        return self._planned[query]

    def _noised(self, query: Query, privacy: Privacy) -> Relation:
        """HAVING, ORDER BY and all else come after the noise."""
        if not isinstance(query.body, Select) or query.body.groups is None:
            raise QueryError(NEEDS_AGGREGATES, query.place)
        select = inlined(query.body)
        items = dict(select.items)
        with self.doing(self.steps.purpose, query.place):
            noising = Noising(
                privacy,
                select,
                tree.aggregates_of(*select.having, *items.values()),
                self.lineage.used,
            )
            relation = noising.aggregate(self, Block(self, select.source, select.where).joined())
            relation = self.filtered(relation, select.having)
            relation = replace(relation, values=self._items(relation, items))
            self.errors = [noising.errors(it, items[it]) for it in query.outputs]
            with self.doing("DISTINCT"):
                relation = distinct(relation, [*items]) if select.is_distinct else relation
            return self._limited(relation, query, None)

    def _items(self, relation: Relation, items: Mapping[Column, Expression]) -> dict[Column, Value]:
        values = {}
        for column, expression in items.items():
            with self.doing("", column.place):
                values[column] = value_of(relation, expression)
        return values

    def _select(self, select: Select, outer: Relation | None) -> Relation:
        select = inlined(select) if select.groups is not None or select.is_distinct else select
        context = tuple(it for it in (outer.values if outer else ()) if isinstance(it, Column))
        items = {column: it for column, it in select.items if self.lineage.is_read(column)}
        aggregates = {it: it for it in tree.aggregates_of(*select.having, *items.values())}
        needs = None
        if select.groups is not None or select.is_distinct:
            groups = (*items.values(),) if select.groups is None else select.groups
            needs = Needs((*context, *groups), aggregates)
        block = Block(self, select.source, select.where, needs)
        if outer:
            block.add(outer)
        relation = block.joined()
        if block.needs and select.groups is not None:
            keeps_empty = not block.needs.groups
            relation = aggregate(
                self,
                relation,
                block.needs.groups,
                block.needs.aggregates,
                keeps_empty=keeps_empty,
            )
            if outer and not select.groups:
                relation = _with_empty_groups(outer, relation, [*aggregates])
            relation = self.filtered(relation, select.having)
        relation = self.prepared(relation, *items.values())
        values = {it: relation.values[it] for it in context} | self._items(relation, items)
        relation = replace(relation, values=values)
        with self.doing("DISTINCT"):
            return distinct(relation, [*values]) if select.is_distinct else relation

    def _combination(self, query: Query, body: Combination, outer: Relation | None) -> Relation:
        context = [*outer.values] if outer else []
        names: list[Name] = [*context, *(it for it in query.outputs if self.lineage.is_read(it))]
        parts = []
        for part in body.parts:
            relation = self.query(part, outer)
            inner = dict(zip(query.outputs, part.outputs, strict=True))
            parts.append(
                replace(relation, values={it: relation.values[inner.get(it, it)] for it in names})
            )
        with self.doing(body.name.upper(), body.place):
            columns = {name: _one_column([it.values[name] for it in parts]) for name in names}
            parts = [
                it.having({name: own[at] for name, own in columns.items()})
                for at, it in enumerate(parts)
            ]
            if body.name == "union":
                relation = reduce(arranging.union, parts)
                return distinct(relation, names) if body.is_distinct else relation
            left, right = parts
            if body.is_distinct:
                left = distinct(left, names)
            else:
                # With ALL, the second copy of a row is matched with the other side's second copy.
                left, right = (_with_copies(it, names) for it in parts)
                names.append("copy")
            relation, is_matched, _ = by_columns(left, right, names)
            most = min(left.most, right.most) if body.name == "intersect" else left.most
            return replace(relation.where(is_matched ^ (body.name == "except")), most=most)

    def _limited(self, relation: Relation, query: Query, outer: Relation | None) -> Relation:
        if not query.offset and (query.limit is None or query.limit >= relation.most):
            return relation
        if query.limit == 0:
            return replace(relation.where(0), most=1)
        if not query.order:
            raise QueryError(_UNORDERED, query.place)
        with self.doing("ORDER BY and LIMIT"):
            relation, keys = _sort_keys(relation, query)
            ties = {
                object(): as_key(relation.values[it])
                for it in query.outputs
                if it in relation.values
            }
            parts = [*outer.values] if outer else []
            return ranking.limited(
                relation.having(ties),
                parts,
                [*keys, *map(SortKey, ties)],
                query.offset,
                query.limit,
            )


def _one_column(values: list[Value]) -> list[Value]:
    """Here a text in quotes stays text, and DuckDB would turn the other side into text too."""
    if len({it.kind in TEXTS for it in values if it.kind != "null"}) > 1:
        raise QueryError("one side has text where another has not; CAST one of them")
    return compatible(values)


def _sort_keys(relation: Relation, query: Query) -> tuple[Relation, list[SortKey]]:
    keys = [SortKey(object(), it.descending, it.nulls_first) for it in query.order]
    values = (as_key(relation.values[it.column].require_text()) for it in query.order)
    return relation.having({key.name: it for key, it in zip(keys, values, strict=True)}), keys


def _with_copies(relation: Relation, names: list[Name]) -> Relation:
    keys: dict[Name, Value] = {object(): as_key(it) for it in relation.named(names)}
    return ranking.numbered(relation.having(keys), [*keys], "copy")


def _with_empty_groups(
    outer: Relation, groups: Relation, aggregates: list[tree.Aggregate]
) -> Relation:
    """An aggregate without GROUP BY has a row even for an outer row that has no rows."""
    relation, is_matched, _ = by_columns(outer, groups, [*outer.values])
    found = {it: relation.values[it] for it in aggregates}
    return relation.having(
        {
            name: select(is_matched, it, integer(ZERO))
            if name.name == "tally"
            else it.only_if(is_matched)
            for name, it in found.items()
        }
    )
