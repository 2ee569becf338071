"""Which rows of its group a total really takes."""

from dataclasses import dataclass, field, replace

from hushgate.sql.scalars.comparing import RELATIONS
from hushgate.sql.syntax import tree
from hushgate.sql.syntax.lineage import Lineage
from hushgate.sql.syntax.tree import (
    NULL,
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

# Each is NULL just where an operand is. With anything else, a total can pick out one row.
_ON_EVERY_ROW = ("add", "subtract", "multiply", "negate", "number", "counted", "beside", "cast")


@dataclass
class Taken:
    """The rows that meet the conditions, and have a value in each of the columns."""

    conditions: list[Expression] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    value: Expression | None = None
    """What is distinct, without its FILTER."""


def taken_by(total: Aggregate, lineage: Lineage) -> Taken | None:
    """None if some of those rows may add nothing."""
    taken = Taken()
    for part in tree.walk(*tree.children(total), enters=_passes_values):
        if _is_filter(part):
            test, value, _ = tree.children(part)
            if not (inner := taken_by(Aggregate("sum", (value,)), lineage)):
                return None
            taken.conditions += [*tree.conjuncts(test), *inner.conditions]
            taken.columns += inner.columns
        elif isinstance(part, Column):
            taken.columns.append(part)
    for value in total.distinct:
        taken.value = tree.children(value)[1] if _is_filter(value) else value
    values = [_unfiltered(it) for it in tree.children(total)]
    is_even = _is_even(values, lineage) and _has_one_origin(values[: len(total.factors)], lineage)
    return taken if is_even else None


class Rows:
    """Those of a SELECT that a count takes."""

    def __init__(self, select: Select, counted: Taken) -> None:
        self.source, self.conditions = select.source, [*select.where, *counted.conditions]
        self._filled = {*counted.columns}
        while True:
            stated = [*self.conditions, *tree.inner_conditions(self.source)]
            self._filled |= {it for condition in stated for it in _required(condition)}
            if (narrowed := self._as_inner(self.source)) is self.source:
                break
            self.source = narrowed
        self.conditions = stated
        self.sources = _giving_rows(self.source)

    def may_lack(self, part: Expression | Declared) -> bool:
        """Whether it can be NULL."""
        if isinstance(part, Declared):
            return not part.type or part.type.maybe
        if isinstance(part, Aggregate) and part.name == "tally":
            return False
        if not isinstance(part, Column):
            is_strict = isinstance(part, Aggregate) or _passes_values(part)
            return part == NULL or not is_strict or any(map(self.may_lack, tree.children(part)))
        if part in self._filled:
            return False
        source = next((it for it in _preserved(self.source) if part in it.columns), None)
        (inner,) = part.made_from
        if source and isinstance(source.of, Query) and isinstance(inner, Column):
            return _may_lack_output(source.of, inner)
        return not source or self.may_lack(inner)

    def _as_inner(self, source: Source | Join | None) -> Source | Join | None:
        """A left join whose right side must have a value has only the rows of an inner one."""
        if not isinstance(source, Join) or source.name not in ("inner", "left"):
            return source
        if source.name == "left" and self._filled & {*source.right.columns}:
            return replace(source, name="inner")
        left, right = self._as_inner(source.left), self._as_inner(source.right)
        assert left and right
        is_same = left is source.left and right is source.right
        return source if is_same else replace(source, left=left, right=right)


def _may_lack_output(query: Query, column: Column) -> bool:
    if isinstance(body := query.body, Combination):
        pairs = zip(body.parts, column.made_from, strict=True)
        return any(not isinstance(it, Column) or _may_lack_output(part, it) for part, it in pairs)
    return body.groups == () or Rows(body, Taken()).may_lack(dict(body.items)[column])


def _giving_rows(source: Source | Join | None) -> list[Source]:
    if not isinstance(source, Join):
        return [source] if source else []
    is_test = source.name in ("semi", "anti")
    return _giving_rows(source.left) + _giving_rows(None if is_test else source.right)


def _preserved(source: Source | Join | None) -> list[Source]:
    """The sources that no outer join fills with NULL."""
    if not isinstance(source, Join):
        return [source] if source else []
    sides = {"inner": (source.left, source.right), "full": ()}.get(source.name, (source.left,))
    return [it for side in sides for it in _preserved(side)]


def _required(condition: Expression) -> list[Column]:
    """Columns that are not NULL where it holds."""
    operands: tuple[Expression, ...] = (condition,)
    if isinstance(condition, Call | Subquery) and condition.name in ("in", "like"):
        operands = condition.operands[:1]
    elif isinstance(condition, Call) and condition.name in (*RELATIONS, "between"):
        operands = condition.operands
    elif isinstance(condition, Call) and condition.name == "not":
        (inner,) = condition.operands
        operands = inner.operands if isinstance(inner, Call) and inner.name == "is_null" else ()
    return [it for it in tree.walk(*operands, enters=_passes_values) if isinstance(it, Column)]


def _passes_values(part: Expression) -> bool:
    if not isinstance(part, Call):
        return not isinstance(part, Aggregate | Subquery)
    by_constant = part.name == "divide" and not tree.columns_of(part.operands[1])
    return by_constant or part.name in _ON_EVERY_ROW


def _is_filter(part: Expression) -> bool:
    return isinstance(part, Call) and part.name == "case" and part.operands[2:] == (NULL,)


def _unfiltered(part: Expression) -> Expression:
    if _is_filter(part):
        return _unfiltered(tree.children(part)[1])
    if isinstance(part, Call) and part.name in ("number", "counted"):
        return replace(part, operands=(_unfiltered(part.operands[0]),))
    return part


def _behind(values: list[Expression]) -> list[Expression]:
    """All their parts, down to the columns of tables, and past the totals of subqueries."""
    found, waiting = dict[Expression, None](), [*values]
    while waiting:
        if (part := _unfiltered(waiting.pop())) not in found:
            found[part] = None
            inner = part.made_from if isinstance(part, Column) else tree.children(part)
            waiting += (it for it in inner if not isinstance(it, Declared))
    return [*found]


def _is_even(values: list[Expression], lineage: Lineage) -> bool:
    """Whether nothing can weigh one row alone."""
    return all(
        _has_one_origin([*part.operands], lineage)
        if isinstance(part, Call) and part.name == "multiply"
        else _has_one_origin([*part.factors], lineage)
        if isinstance(part, Aggregate)
        else _passes_values(part)
        for part in _behind(values)
    )


def _has_one_origin(factors: list[Expression], lineage: Lineage) -> bool:
    """Or another table's column is a weight, and can be zero for all rows but one."""
    varying = [it for it in factors if tree.columns_of(it) and not _only_counts(it)]
    origins = {lineage.origins.get(it) for it in _behind(varying)} - {None}
    return len(varying) < 2 or len(origins) < 2


def _only_counts(factor: Expression) -> bool:
    return isinstance(factor, Call) and factor.name == "counted"
