"""Lifts the joins out of a plain subquery, so that the grouping around it can fuse them."""

from dataclasses import replace
from typing import TypeVar, cast

from hushgate.sql.logical.expressions import Substitution, subqueries_of
from hushgate.sql.logical.nodes import Rewrite, filtered, unfiltered, with_expressions
from hushgate.sql.logical.plan import Alias, Distinct, Group, Node, Project, Query, Source

Reader = TypeVar("Reader", bound=Group | Project)


def inline_subqueries(query: Query) -> Query:
    return Rewrite(_in_node).query(query)


def _in_node(node: Node) -> Node:
    if isinstance(node, Distinct) and isinstance(node.input, Project):
        return Distinct(inlined(node.input))
    return inlined(node) if isinstance(node, Group) else node


def inlined(reader: Reader) -> Reader:
    source, conditions = unfiltered(reader.input)
    if not isinstance(source, Alias) or not isinstance(inner := source.query.root, Project):
        return reader
    roots = [inner, *(it.query.root for it in subqueries_of(*conditions, *reader.expressions))]
    if any(it.outer_columns for it in roots) or not isinstance(unfiltered(inner.input)[0], Source):
        return reader
    inner = inlined(inner)
    meaning = Substitution({own: inner.items[it] for own, it in source.copies.items()})
    rows, where = unfiltered(inner.input)
    changed = with_expressions(reader, meaning)
    assert isinstance(changed, Group | Project)
    return cast(Reader, replace(changed, input=filtered(rows, [*where, *meaning.each(conditions)])))
