"""A query once its names are resolved. Equal expressions compare equal, wherever they stand."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias
from weakref import WeakValueDictionary

from hushgate.errors import HushgateError
from hushgate.ports.types import PortType

Place: TypeAlias = int | None
"""An offset into the source."""


class QueryError(HushgateError):
    """A query that cannot be compiled. The message names the cause and the way round."""

    def __init__(self, cause: str, place: Place = None) -> None:
        super().__init__(cause)
        self.cause, self.place = cause, place


@dataclass(frozen=True)
class Declared:
    """A column of a CREATE TABLE."""

    table: str
    name: str
    type: PortType | None
    """None if a query cannot use it; `obstacle` then says why."""
    obstacle: str = ""
    is_decimal: bool = False
    place: Place = None

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Declared, ...]
    unique: tuple[tuple[Declared, ...], ...]


@dataclass(frozen=True, eq=False)
class Column:
    """One column at one place in the query. A table that is named twice has two sets of them."""

    name: str
    made_from: tuple["Expression | Declared", ...] = ()
    place: Place = None


@dataclass(frozen=True)
class Constant:
    kind: Literal["null", "boolean", "integer", "decimal", "double", "text"]
    text: str = ""


class _Form:
    """One for all equal expressions."""

    def __init__(self, parts: tuple["Expression", ...]) -> None:
        self.columns, self.has_subquery = columns_of(*parts), any(map(has_subquery, parts))
        self.has_aggregate = any(map(_has_aggregate, parts))


class _Compound:
    """Compared and hashed in one step. Parts are shared, so that following each path through a
    chain of WITH steps or of aliases would take exponential time."""

    form: _Form
    _forms: ClassVar["WeakValueDictionary[Hashable, _Form]"] = WeakValueDictionary()

    def _find_form(self, *facts: Hashable, parts: tuple["Expression", ...]) -> None:
        key = (*facts, *(it.form if isinstance(it, _Compound) else it for it in parts))
        object.__setattr__(self, "form", self._forms.setdefault(key, _Form(parts)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Compound) and self.form is other.form

    def __hash__(self) -> int:
        return id(self.form)


@dataclass(frozen=True, eq=False)
class Call(_Compound):
    """A function of one row. `option` is a part of it that must be known beforehand."""

    name: str
    operands: tuple["Expression", ...]
    option: Any = None
    place: Place = None

    def __post_init__(self) -> None:
        self._find_form(Call, self.name, self.option, parts=self.operands)


@dataclass(frozen=True, eq=False)
class Aggregate(_Compound):
    """Over the product of `factors`. A tally is a sum that is 0, not NULL, over no rows."""

    name: Literal["tally", "sum", "min", "max", "quantile"]
    factors: tuple["Expression", ...]
    distinct: tuple["Expression", ...] = ()
    """Rows that agree on these count once."""
    option: Any = None
    place: Place = None

    def __post_init__(self) -> None:
        self._find_form(Aggregate, self.name, self.option, len(self.factors), parts=children(self))


@dataclass(frozen=True, eq=False)
class Subquery:
    name: Literal["exists", "in", "scalar"]
    query: "Query"
    operands: tuple["Expression", ...] = ()
    place: Place = None


Expression: TypeAlias = Column | Constant | Call | Aggregate | Subquery
NULL, TRUE, ONE = Constant("null"), Constant("boolean", "true"), Constant("integer", "1")


@dataclass(frozen=True, eq=False)
class Source:
    """An entry of FROM: a table or a query, under columns of its own."""

    of: "Table | Query"
    columns: tuple[Column, ...]
    name: str
    place: Place


@dataclass(frozen=True, eq=False)
class Join:
    name: Literal["inner", "left", "full", "semi", "anti"]
    left: "Source | Join"
    right: "Source | Join"
    on: tuple[Expression, ...]
    place: Place

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.left.columns + self.right.columns


@dataclass(frozen=True, eq=False)
class Select:
    source: Source | Join | None
    where: tuple[Expression, ...]
    groups: tuple[Expression, ...] | None
    """None if the rows are not aggregated, and empty if they all form one group."""
    having: tuple[Expression, ...]
    items: tuple[tuple[Column, Expression], ...]
    """The outputs, and then whatever only ORDER BY needs."""
    is_distinct: bool = False


@dataclass(frozen=True, eq=False)
class Combination:
    name: Literal["union", "intersect", "except"]
    parts: tuple["Query", ...]
    is_distinct: bool
    place: Place


@dataclass(frozen=True)
class Ordering:
    column: Column
    descending: bool
    nulls_first: bool


@dataclass(frozen=True, eq=False)
class Query:
    body: Select | Combination
    outputs: tuple[Column, ...]
    order: tuple[Ordering, ...] = ()
    limit: int | None = None
    offset: int = 0
    place: Place = None

    @cached_property
    def outer_columns(self) -> frozenset[Column]:
        """The columns of enclosing queries that it refers to."""
        body = self.body
        if isinstance(body, Combination):
            return frozenset().union(*(part.outer_columns for part in body.parts))
        inner = (it.of.outer_columns for it in sources(body.source) if isinstance(it.of, Query))
        used = columns_of(*conditions(body), *(it for _, it in body.items)).union(*inner)
        return used - set(body.source.columns if body.source else ())


def children(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Aggregate):
        return expression.factors + expression.distinct
    return expression.operands if isinstance(expression, Call | Subquery) else ()


def walk(
    *expressions: Expression, enters: Callable[[Expression], bool] = lambda part: True
) -> Iterator[Expression]:
    """Each distinct part, after its own parts. It does not enter a subquery's query."""
    seen: set[Expression] = set()
    waiting = [(it, False) for it in reversed(expressions)]
    while waiting:
        part, is_entered = waiting.pop()
        if is_entered:
            yield part
        elif part not in seen:
            seen.add(part)
            waiting.append((part, True))
            waiting += ((it, False) for it in reversed(children(part) if enters(part) else ()))


def columns_of(*expressions: Expression) -> frozenset[Column]:
    found: set[Column] = set()
    for part in expressions:
        if isinstance(part, Subquery):
            found |= part.query.outer_columns | columns_of(*part.operands)
        elif isinstance(part, Column):
            found.add(part)
        elif isinstance(part, _Compound):
            found |= part.form.columns
    return frozenset(found)


def has_subquery(part: Expression) -> bool:
    return part.form.has_subquery if isinstance(part, _Compound) else isinstance(part, Subquery)


def _has_aggregate(part: Expression) -> bool:
    if isinstance(part, Call):
        return part.form.has_aggregate
    return isinstance(part, Aggregate) or any(map(_has_aggregate, children(part)))


def aggregates_of(*expressions: Expression) -> list[Aggregate]:
    return [it for it in walk(*expressions, enters=_has_aggregate) if isinstance(it, Aggregate)]


def declared_behind(*parts: Expression | Declared) -> list[Declared]:
    """The tables' columns of which these are copies. None at all if any is worked out."""
    found, waiting, seen = list[Declared](), [*parts], set[Expression | Declared]()
    while waiting:
        part = waiting.pop()
        if isinstance(part, Declared):
            found.append(part)
        elif not isinstance(part, Column):
            return []
        elif part not in seen:
            seen.add(part)
            waiting += part.made_from
    return found


def sources(tree: Source | Join | None) -> Iterator[Source]:
    if isinstance(tree, Join):
        yield from (*sources(tree.left), *sources(tree.right))
    elif tree:
        yield tree


def inner_leaves(source: Source | Join | None) -> Iterator[Source | Join]:
    """What is joined by inner joins, which may be done in any order."""
    if isinstance(source, Join) and source.name == "inner":
        yield from (*inner_leaves(source.left), *inner_leaves(source.right))
    elif source:
        yield source


def inner_conditions(source: Source | Join | None) -> Iterator[Expression]:
    if isinstance(source, Join) and source.name == "inner":
        yield from (*inner_conditions(source.left), *inner_conditions(source.right), *source.on)


def join_conditions(tree: Source | Join | None) -> Iterator[Expression]:
    if isinstance(tree, Join):
        yield from (*join_conditions(tree.left), *join_conditions(tree.right), *tree.on)


def conditions(select: Select) -> list[Expression]:
    """All that decides which rows and groups there are."""
    return [*join_conditions(select.source), *select.where, *(select.groups or ()), *select.having]


def flattened(name: str, expression: Expression) -> list[Expression]:
    """The operands of a chain such as `a * b * c`."""
    if isinstance(expression, Call) and expression.name == name:
        return [it for operand in expression.operands for it in flattened(name, operand)]
    return [expression]


def terms_of(name: Literal["and", "or"], condition: Expression) -> list[Expression]:
    """As `flattened`, and each only once."""

    def is_link(part: Expression) -> bool:
        return isinstance(part, Call) and part.name == name

    return [it for it in walk(condition, enters=is_link) if not is_link(it)]


def conjuncts(condition: Expression) -> tuple[Expression, ...]:
    """What must all hold. A part that every side of an OR has comes out of it, as it may join."""
    found: list[Expression] = []
    for part in terms_of("and", condition):
        sides = [terms_of("and", it) for it in terms_of("or", part)]
        common = [it for it in sides[0] if all(it in side for side in sides[1:])]
        rests = [chain("and", (it for it in side if it not in common), TRUE) for side in sides]
        found += [*common, *[chain("or", rests, TRUE)] * (TRUE not in rests)]
    return tuple(dict.fromkeys(found))


def chain(name: str, operands: Iterable[Expression], if_none: Expression) -> Expression:
    listed = tuple(operands)
    places = (it.place for it in listed if not isinstance(it, Column | Constant))
    return (
        Call(name, listed, None, next(places, None)) if listed[1:] else next(iter(listed), if_none)
    )
