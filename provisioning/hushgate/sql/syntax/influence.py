"""How many rows of a query can change when one row is added to a table, or removed from it.

The bounds follow from the declared keys alone. A row that changes counts twice: as one that goes,
and one that comes. Whatever has no bound is refused.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hushgate.ports.types import Boolean, Category, Date, Number
from hushgate.sql.syntax import tree
from hushgate.sql.syntax.tree import (
    Call,
    Column,
    Combination,
    Constant,
    Declared,
    Expression,
    Join,
    Place,
    Query,
    QueryError,
    Select,
    Source,
    Subquery,
    Table,
)

_MOST_VALUES = 4096
"""A column of a key bounds the rows if it has no more values than this."""
_MOST_PLACES = 9

Bound = float
"""A whole number, or infinite."""
Changes = Counter[Table]
"""By the table that gains or loses a row."""
Rows = Source | Join | None
Sent = set[Declared]
"""The columns that travel. The evaluator can check a key only if all of its columns do."""


class NeedsKey(QueryError):
    """No key that travels bounds a join."""


def influence(select: Select, sent: Sent) -> int:
    """On the rows that `select` aggregates, of a person who has a row in every table."""
    aggregates = tree.aggregates_of(*select.having, *(it for _, it in select.items))
    return _before_grouping(sent, select, [*(select.groups or ()), *aggregates]).total() or 1


def most_rows(
    source: Rows, conditions: Sequence[Expression], given: Iterable[Column], sent: Sent
) -> Bound:
    """Of those that meet the conditions, and agree on the `given` columns."""
    return _Block(sent, source, conditions).most_rows(given)


def completing_keys(tables: Iterable[Table], sent: Sent) -> Sent:
    """Columns of few values that a query does not read, and that would let a key bound its rows."""
    rests = ({*key} - sent for table in tables for key in table.unique if sent & {*key})
    return {it for rest in rests if all(_values(it) < math.inf for it in rest) for it in rest}


def _of_query(query: Query, sent: Sent) -> Changes:
    if query.limit is not None or query.offset:
        raise _unbounded("LIMIT in a subquery", "leave it out", query.place)
    if isinstance(body := query.body, Combination):
        return sum((_of_query(it, sent) for it in body.parts), Changes())
    shown = [*body.having, *(it for _, it in body.items)]
    if body.groups is None:
        return _before_grouping(sent, body, shown)
    refuse_subqueries(body)
    return _times(_before_grouping(sent, body, [*body.groups, *tree.aggregates_of(*shown)]), 2)


def refuse_subqueries(grouped: Select) -> None:
    """Those that look at rows after they are grouped."""

    def is_of_group(part: Expression) -> bool:
        return not isinstance(part, tree.Aggregate) and part not in (grouped.groups or ())

    for part in tree.walk(*grouped.having, *(it for _, it in grouped.items), enters=is_of_group):
        if isinstance(part, Subquery) and is_of_group(part):
            raise _unbounded("a subquery beside aggregates", "move it to WHERE", part.place)


def _before_grouping(sent: Sent, select: Select, values: Sequence[Expression]) -> Changes:
    """`values` are what each row gives."""
    block = _Block(sent, select.source, select.where)
    changes = block.changes()
    for subquery in _subqueries(values):
        changes += _times(block.through(subquery, is_filter=False), 2)
    return changes


class _Block:
    """Tables under inner joins, and the conditions on them."""

    def __init__(self, sent: Sent, source: Rows, conditions: Sequence[Expression] = ()) -> None:
        self._sent = sent
        self._leaves = [*tree.inner_leaves(source)]
        self._conditions = [*tree.inner_conditions(source), *conditions]
        self._columns = {it for leaf in self._leaves for it in leaf.columns}

    def changes(self) -> Changes:
        found = Changes()
        for leaf in self._leaves:
            met = self.most_rows(leaf.columns, [it for it in self._leaves if it is not leaf])
            name = leaf.name if isinstance(leaf, Source) else "this join"
            found += _times(
                _of_leaf(leaf, self._sent), _finite(met, f"a row of {name}", leaf.place)
            )
        for subquery in _subqueries(self._conditions):
            found += self.through(subquery, is_filter=subquery in self._conditions)
        return found

    def most_rows(
        self, given: Iterable[Column], leaves: Sequence[Source | Join] | None = None
    ) -> Bound:
        """Of those that have the same values, other than NULL, in the `given` columns."""
        rest, most, fixed = [*(self._leaves if leaves is None else leaves)], 1.0, {*given}
        # A column of a row that is fixed may be NULL, but an equality never matches that.
        while rest:
            fixed = with_equals(fixed, self._conditions)
            options = [_most_of_leaf(it, fixed & {*it.columns}, self._sent) for it in rest]
            most *= min(options)
            fixed |= {*rest.pop(options.index(min(options))).columns}
        return most

    def through(self, subquery: Subquery, *, is_filter: bool) -> Changes:
        """How many of these rows a change within `subquery` can reach."""
        query, body = subquery.query, subquery.query.body
        linked: list[Expression] = []
        if not query.outer_columns:
            inner = _of_query(query, self._sent)
            # Under NOT, or as a value, one NULL on the inside changes IN for every row.
            linked += subquery.operands if is_filter and subquery.name == "in" else ()
        elif isinstance(body, Select) and not any(
            isinstance(it.of, Query) and it.of.outer_columns for it in tree.sources(body.source)
        ):
            own = {*(body.source.columns if body.source else ())}
            linked += (b for a, b in _equalities(body.where) if a in own)
            given = [*(body.groups or ()), *body.having, *(it for _, it in body.items)]
            if body.groups is not None:
                refuse_subqueries(body)
            inner = _before_grouping(self._sent, body, given)
        else:
            raise _unbounded("this subquery", "write it as a join", subquery.place)
        met = self.most_rows(it for it in self._columns if it in linked)
        return _times(inner, _finite(met, "a row of this subquery", subquery.place))


def _of_leaf(leaf: Source | Join, sent: Sent) -> Changes:
    if isinstance(leaf, Source):
        return Changes([leaf.of]) if isinstance(leaf.of, Table) else _of_query(leaf.of, sent)
    if leaf.name == "full" or _subqueries(leaf.on):
        raise _unbounded("this join", "use an inner or a LEFT JOIN on columns", leaf.place)
    left, right = _Block(sent, leaf.left), _Block(sent, leaf.right)
    lefts = _finite(left.most_rows(_linked(leaf, leaf.left)), "a row on the right", leaf.place)
    if leaf.name != "left":
        return left.changes() + _times(right.changes(), lefts)
    rights = _finite(right.most_rows(_linked(leaf, leaf.right)), "a row on the left", leaf.place)
    return _times(left.changes(), rights) + _times(right.changes(), 2 * lefts)


def _most_of_leaf(leaf: Source | Join, fixed: set[Column], sent: Sent) -> Bound:
    if isinstance(leaf, Join):
        lefts = _Block(sent, leaf.left).most_rows(fixed & {*leaf.left.columns})
        rights = _Block(sent, leaf.right).most_rows(_linked(leaf, leaf.right))
        return {"full": math.inf, "left": lefts * rights}.get(leaf.name, lefts)
    inner = {it.made_from[0] for it in fixed if _is_matched_exactly(it)}
    if isinstance(leaf.of, Table):
        free = (
            [_values(it) for it in key if it not in inner]
            for key in leaf.of.unique
            if sent >= {*key}
        )
        return min(map(math.prod, free), default=math.inf)
    body = leaf.of.body
    if body.is_distinct and inner >= {*leaf.of.outputs}:
        return 1
    if isinstance(body, Combination):
        return math.inf
    known = [it for column, it in body.items if column in inner]
    if body.groups is not None:
        return 1 if all(it in known for it in body.groups) else math.inf
    return _Block(sent, body.source, body.where).most_rows(
        it for it in known if isinstance(it, Column)
    )


def _linked(join: Join, side: Source | Join) -> set[Column]:
    """The columns of one side that a row of the other side fixes."""
    own = {*side.columns}
    return with_equals({*join.columns} - own, join.on) & own


def with_equals(fixed: set[Column], conditions: Sequence[Expression]) -> set[Column]:
    """Also the columns that the conditions set to one of these, or to a constant."""
    pairs = [*_equalities(conditions)]
    while (
        more := {
            a for a, b in pairs if isinstance(a, Column) and (b in fixed or isinstance(b, Constant))
        }
        - fixed
    ):
        fixed = fixed | more
    return fixed


def _equalities(conditions: Sequence[Expression]) -> Iterator[tuple[Expression, Expression]]:
    """Each in both directions."""
    for it in conditions:
        if isinstance(it, Call) and it.name == "=":
            yield from ((it.operands[0], it.operands[1]), (it.operands[1], it.operands[0]))


def _is_matched_exactly(column: Column) -> bool:
    """A comparison with a DOUBLE rounds, so one value could match many of a finer column's."""
    found = tree.declared_behind(column)
    return bool(found) and all(
        not isinstance(it.type, Number) or it.type.places <= _MOST_PLACES for it in found
    )


def _values(column: Declared) -> Bound:
    """UNIQUE lets any number of rows have NULL."""
    kind = column.type.days if isinstance(column.type, Date) else column.type
    count = 2 if isinstance(kind, Boolean) else math.inf
    if isinstance(kind, Number | Category):
        count = kind.high - kind.low + 1 if isinstance(kind, Number) else len(kind.labels)
    return count if column.type and not column.type.maybe and count <= _MOST_VALUES else math.inf


def _subqueries(expressions: Sequence[Expression]) -> list[Subquery]:
    return [it for it in tree.walk(*expressions) if isinstance(it, Subquery)]


def _times(changes: Changes, factor: int) -> Changes:
    return Changes({table: count * factor for table, count in changes.items()})


def _finite(rows: Bound, whose: str, place: Place) -> int:
    if rows >= 1 << 53:
        raise NeedsKey(
            f"with privacy, the rows that {whose} meets need a bound, and no key gives one; join "
            "on keys that are unique on both sides, GROUP BY the key in a subquery first, or use "
            "EXISTS",
            place,
        )
    return int(rows)


def _unbounded(what: str, remedy: str, place: Place) -> QueryError:
    return QueryError(f"with privacy, {what} has no bound on one row's influence; {remedy}", place)
