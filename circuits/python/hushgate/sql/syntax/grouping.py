"""GROUP BY, and what may follow it."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from hushgate.sql.logical.errors import Place, QueryError
from hushgate.sql.logical.expressions import Substitution, children
from hushgate.sql.logical.nodes import filtered
from hushgate.sql.logical.plan import (
    Aggregate,
    Call,
    Column,
    Expression,
    Group,
    Node,
    Project,
    Subquery,
    columns_of,
    has_subquery,
)
from hushgate.sql.syntax.expressions import bind
from hushgate.sql.syntax.names import Names
from hushgate.sql.syntax.parsing import only, place_of, refusal, unsupported, whole_number


def grouped(
    node: exp.Select,
    rows: Node,
    keys: Sequence[Expression],
    aggregates: Mapping[Aggregate, Column],
    having: Sequence[Expression],
    items: Mapping[Column, Expression],
) -> Project:
    """HAVING and the items then read only the keys and the aggregates."""
    for used in (columns_of(*it.operands) for it in aggregates):
        if used and used.isdisjoint(rows.columns):
            raise unsupported(node, "move it out of the subquery", "an aggregate of outer columns")
    columns = {it: it if isinstance(it, Column) else Column("a key") for it in keys}
    totals = {column: it for it, column in aggregates.items()}
    group = Group(rows, {own: it for it, own in columns.items()}, totals, place_of(node))
    of_group = Substitution(
        {it: own for it, own in columns.items() if columns_of(it) or has_subquery(it)}
    )
    lost = {*rows.columns} - {*group.columns}
    for part in of_group.each(having):
        _require_kept(part, lost, place_of(node.args["having"]))
    for column, part in items.items():
        _require_kept(of_group(part), lost, column.place)
    items = {column: of_group(it) for column, it in items.items()}
    return Project(filtered(group, of_group.each(having)), items)


def _require_kept(part: Expression, lost: set[Column], place: Place) -> None:
    if lost.isdisjoint(columns_of(part)):
        return
    if isinstance(part, Column):
        cause = f"{part.name} must be in GROUP BY, or inside an aggregate such as min()"
        raise QueryError(cause, place)
    place = part.place if isinstance(part, Call | Subquery) and part.place is not None else place
    for child in children(part):
        _require_kept(child, lost, place)
    raise QueryError("this subquery refers to a column that is not in GROUP BY", place)


def group_keys(
    node: exp.Select, items: Sequence[Expression], names: Names
) -> tuple[Expression, ...] | None:
    if not (clause := node.args.get("group")):
        return None
    if any(clause.args.get(it) for it in ("rollup", "cube", "grouping_sets")) or any(
        isinstance(it, exp.Rollup | exp.Cube | exp.GroupingSets) for it in clause.expressions
    ):
        raise unsupported(
            clause, "write a UNION ALL of the groupings", "ROLLUP, CUBE or GROUPING SETS"
        )
    only(clause, "expressions", "all")
    found = [
        it
        for it in items
        if clause.args.get("all") and columns_of(it) and not names.has_aggregate(it)
    ]
    for entry in clause.expressions:
        for term in entry.expressions if isinstance(entry, exp.Tuple) else [entry]:
            position = position_in(term, len(items))
            found.append(bind(term, names) if position is None else items[position])
            if names.has_aggregate(found[-1]):
                raise refusal(term, "an aggregate cannot stand in GROUP BY")
    if clause.args.get("all") and not found and not names.aggregates:
        raise refusal(clause, "GROUP BY ALL finds no column to group by")
    return tuple(dict.fromkeys(found))


def position_in(term: exp.Expr, count: int) -> int | None:
    term = term.unnest() if isinstance(term, exp.Paren) else term
    if not (term.is_number or term.is_string) or isinstance(term.this, exp.Neg):
        return None
    if term.is_string or not 1 <= (number := whole_number(term, "a column's position")) <= count:
        raise refusal(term, f"expected a column, or its position from 1 to {count}")
    return number - 1
