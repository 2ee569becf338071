"""Which values a recipient has already, so that seeing one says only that it found a match."""

from collections.abc import Collection, Sequence

from hushgate.sql.review.identifiers import copies_identifier
from hushgate.sql.syntax import tree
from hushgate.sql.syntax.tree import (
    Aggregate,
    Call,
    Column,
    Combination,
    Declared,
    Expression,
    Join,
    Query,
    Select,
    Source,
    Subquery,
)

Pair = tuple[Expression, Expression]


class Known:
    """For a recipient that alone gives the tables `own`."""

    def __init__(self, query: Query, own: Collection[str]) -> None:
        self._own = own
        self._matched: set[Column] = set()
        """Other parties' identifiers that equal a known value in every row that is left."""
        self._visited: set[Query] = set()
        self._answers: dict[Expression | Declared, bool] = {}
        self._visit(query)

    def __call__(self, part: Expression | Declared) -> bool:
        if part not in self._answers:
            self._answers[part] = self._is_known(part)
        return self._answers[part]

    def _is_known(self, part: Expression | Declared) -> bool:
        if isinstance(part, Declared):
            return part.table in self._own
        if isinstance(part, Column):
            return part in self._matched or all(map(self, part.made_from))
        if pairs := _equated(part):
            return all(self._is_match(a, b) or self._is_match(b, a) for a, b in pairs)
        return not isinstance(part, Aggregate | Subquery) and all(map(self, tree.children(part)))

    def _is_match(self, known: Expression, other: Expression) -> bool:
        is_own = self(known) and bool(tree.columns_of(known))
        return (is_own and copies_identifier(other)) or (self(known) and self(other))

    def _visit(self, query: Query) -> None:
        if query in self._visited:
            return
        self._visited.add(query)
        if isinstance(body := query.body, Combination):
            self._visit_combination(query, body)
            return
        expressions = [*tree.conditions(body), *(it for _, it in body.items)]
        for source in tree.sources(body.source):
            if isinstance(source.of, Query):
                self._visit(source.of)
        for part in tree.walk(*expressions):
            if isinstance(part, Subquery):
                self._visit(part.query)
        filters = [*_filters(body.source), (body.where, body.source)]
        pairs = [
            (a, b)
            for conditions, side in filters
            for pair in _enforced(conditions)
            for a, b in (pair, pair[::-1])
            if side and b in side.columns and isinstance(b, Column)
        ]
        while more := {b for a, b in pairs if not self(b) and self._is_match(a, b)}:
            self._add(more)

    def _visit_combination(self, query: Query, body: Combination) -> None:
        for part in body.parts:
            self._visit(part)
        sides = {"intersect": body.parts, "except": body.parts[:1]}.get(body.name, ())
        for side in sides:
            pairs = zip(query.outputs, side.outputs, strict=True)
            self._add({it for it, own in pairs if self(own) and copies_identifier(it)})

    def _add(self, columns: set[Column]) -> None:
        self._matched |= columns
        self._answers = {part: True for part, is_known in self._answers.items() if is_known}


def _filters(source: Source | Join | None) -> list[tuple[Sequence[Expression], Source | Join]]:
    """Each join's conditions, and the part of it whose rows are all sure to meet them."""
    if not isinstance(source, Join):
        return []
    side = {"inner": source, "semi": source, "left": source.right}.get(source.name)
    return [*_filters(source.left), *_filters(source.right), *([(source.on, side)] if side else [])]


def _enforced(conditions: Sequence[Expression]) -> list[Pair]:
    """What is equal in every row that meets them."""
    found: list[Pair] = []
    for condition in conditions:
        found += _equated(condition)
        body = condition.query.body if isinstance(condition, Subquery) else None
        is_test = isinstance(condition, Subquery) and condition.name != "scalar"
        if is_test and isinstance(body, Select) and body.groups is None:
            found += _enforced(body.where)
    return found


def _equated(part: Expression) -> list[Pair]:
    if isinstance(part, Subquery) and part.name == "in":
        return [*zip(part.operands, part.query.outputs, strict=True)]
    is_equality = isinstance(part, Call) and part.name == "="
    return [(tree.children(part)[0], tree.children(part)[1])] if is_equality else []
