"""Lifts a join out of a plain subquery, so that it can be fused with the aggregation around it."""

from dataclasses import replace

from hushgate.sql.syntax import tree
from hushgate.sql.syntax.tree import Aggregate, Call, Expression, Query, Select, Source


def inlined(select: Select) -> Select:
    source = select.source
    if not (isinstance(source, Source) and isinstance(source.of, Query)):
        return select
    query, inner = source.of, source.of.body
    if not isinstance(inner, Select) or inner.groups is not None or inner.is_distinct:
        return select
    expressions = [*tree.conditions(select), *(it for _, it in select.items)]
    subqueries = (it.query for it in tree.walk(*expressions) if isinstance(it, tree.Subquery))
    is_limited = query.limit is not None or query.offset
    if is_limited or query.outer_columns or any(it.outer_columns for it in subqueries):
        return select
    inner = inlined(inner)
    defined: dict[object, Expression] = dict(inner.items)
    meanings: dict[Expression, Expression] = {it: defined[it.made_from[0]] for it in source.columns}

    def each(parts: tuple[Expression, ...]) -> tuple[Expression, ...]:
        return tuple(meanings.get(it, it) for it in parts)

    for part in tree.walk(*expressions):
        if isinstance(part, Aggregate):
            meanings[part] = replace(part, factors=each(part.factors), distinct=each(part.distinct))
        elif isinstance(part, Call | tree.Subquery) and part.operands:
            meanings[part] = replace(part, operands=each(part.operands))

    groups = select.groups and each(select.groups)
    items = tuple((column, meanings.get(it, it)) for column, it in select.items)
    where = inner.where + each(select.where)
    return Select(inner.source, where, groups, each(select.having), items, select.is_distinct)
