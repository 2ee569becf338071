"""`(a AND b) OR (a AND c)` becomes `a AND (b OR c)`, since `a` may be what joins two tables."""

from collections.abc import Sequence
from dataclasses import replace

from hushgate.sql.logical.expressions import chain, terms_of
from hushgate.sql.logical.nodes import Rewrite
from hushgate.sql.logical.plan import TRUE, Expression, Filter, Join, Node, Query


def lift_common_conditions(query: Query) -> Query:
    return Rewrite(_in_node).query(query)


def _in_node(node: Node) -> Node:
    if isinstance(node, Filter):
        return replace(node, conditions=_lifted(node.conditions))
    return replace(node, on=_lifted(node.on)) if isinstance(node, Join) else node


def _lifted(conditions: Sequence[Expression]) -> tuple[Expression, ...]:
    found: list[Expression] = []
    for part in conditions:
        sides = [terms_of("and", it) for it in terms_of("or", part)]
        common = [it for it in sides[0] if all(it in side for side in sides[1:])]
        rests = [chain("and", (it for it in side if it not in common), TRUE) for side in sides]
        found += [*common, *[chain("or", rests, TRUE)] * (TRUE not in rests)]
    return tuple(dict.fromkeys(found))
