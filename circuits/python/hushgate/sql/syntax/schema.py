"""CREATE TABLE: the columns, their ranges, and which of them are unique."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from sqlglot import exp

from hushgate.ports import dates
from hushgate.ports.scalars import Unfit
from hushgate.ports.types import Date, Number, PortType
from hushgate.sql.logical.schema import Declared, SqlType, Table
from hushgate.sql.syntax.parsing import folded, only, place_of, refusal, unsupported
from hushgate.sql.syntax.types import read_type

_BOUNDS = (
    "a CHECK can only bound columns, as in CHECK (age BETWEEN 0 AND 120); for labels, use an ENUM"
)
_MIRRORED: dict[type, type] = {
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.EQ: exp.EQ,
}
# Neither says what a table may hold: every column is given, and tables are given apart.
_WITHOUT_EFFECT = (exp.DefaultColumnConstraint, exp.Reference, exp.ForeignKey)


def read_table(node: exp.Create, enums: Mapping[str, SqlType]) -> Table:
    if not isinstance(node.this, exp.Schema) or node.expression:
        raise unsupported(node, "list the table's columns, or write a WITH", "CREATE TABLE ... AS")
    only(node, "this", "kind", "exists", "replace", "properties")
    for setting in node.args["properties"].expressions if node.args.get("properties") else ():
        if not isinstance(setting, exp.TemporaryProperty):
            raise unsupported(setting, "list only the table's columns and constraints")
    only(node.this.this, "this")
    draft = _Draft(node.this.this.name)
    definitions = [it for it in node.this.expressions if isinstance(it, exp.ColumnDef)]
    for definition in definitions:
        draft.add_column(definition, enums)
    for entry in node.this.expressions:
        if isinstance(entry, exp.ColumnDef):
            for constraint in entry.args.get("constraints") or ():
                draft.constrain(constraint.args.get("kind") or constraint, entry.this)
        else:
            for constraint in entry.expressions if isinstance(entry, exp.Constraint) else [entry]:
                draft.constrain(constraint, None)
    if not definitions:
        raise refusal(node, "a table needs a column, with its type")
    return draft.finish()


class _Draft:
    def __init__(self, name: str) -> None:
        self._name = name
        self._columns: dict[str, Declared] = {}
        self._unique: list[tuple[str, ...]] = []

    def add_column(self, node: exp.ColumnDef, enums: Mapping[str, SqlType]) -> None:
        only(node, "this", "kind", "constraints")
        if folded(node.name) in self._columns:
            raise refusal(node, f"{self._name} has two columns named {node.name}")
        if not node.kind or not node.name.isprintable():
            raise refusal(node, "a column needs a printable name and a type")
        kind = read_type(node.kind, enums)
        port = kind.port and replace(kind.port, maybe=True)
        self._columns[folded(node.name)] = Declared(
            self._name, node.name, port, kind.obstacle, kind.name == "decimal", place_of(node)
        )

    def constrain(self, node: exp.Expr, column: exp.Expr | None) -> None:
        own = [column] if column else []
        if isinstance(node, exp.PrimaryKeyColumnConstraint | exp.PrimaryKey):
            self._unique.append(tuple(map(self._key, own or node.expressions)))
            for key in self._unique[-1]:
                self._change(key, maybe=False)
        elif isinstance(node, exp.UniqueColumnConstraint) and (own or node.this):
            only(node, "this")
            self._unique.append(tuple(map(self._key, own or node.this.expressions)))
        elif isinstance(node, exp.NotNullColumnConstraint) and column:
            if not node.args.get("allow_null"):
                self._change(self._key(column), maybe=False)
        elif isinstance(node, exp.CheckColumnConstraint):
            for subject, relation, bound in _comparisons(node.this):
                self._narrow(subject, relation, bound)
        elif not isinstance(node, _WITHOUT_EFFECT):
            raise unsupported(node, "use PRIMARY KEY, UNIQUE, NOT NULL and CHECK")

    def finish(self) -> Table:
        keys = dict.fromkeys(tuple(dict.fromkeys(key)) for key in self._unique)
        unique = tuple(tuple(self._columns[name] for name in key) for key in keys)
        return Table(self._name, tuple(self._columns.values()), unique)

    def _key(self, node: exp.Expr) -> str:
        name = (node.this if isinstance(node, exp.Ordered) else node).name
        if folded(name) not in self._columns:
            raise refusal(node, f"{self._name} has no column {name}")
        return folded(name)

    def _change(self, key: str, **settings: object) -> None:
        column = self._columns[key]
        kind = column.type and replace(column.type, **settings)  # type: ignore[arg-type]
        self._columns[key] = replace(column, type=kind)

    def _narrow(self, subject: exp.Expr, relation: type, bound: exp.Expr) -> None:
        key = self._key(subject)
        if not (kind := self._columns[key].type):
            return
        span = kind.days if isinstance(kind, Date) else kind
        if not isinstance(span, Number):
            raise refusal(subject, _BOUNDS)
        value, low, high = _units(bound, kind), span.low, span.high
        if relation in (exp.GT, exp.GTE, exp.EQ):
            low = max(low, math.floor(value) + 1 if relation is exp.GT else math.ceil(value))
        if relation in (exp.LT, exp.LTE, exp.EQ):
            high = min(high, math.ceil(value) - 1 if relation is exp.LT else math.floor(value))
        if low > high:
            raise refusal(subject, f"no value of {subject.name} passes its CHECK")
        if isinstance(kind, Date):
            self._change(key, first=f"{dates.date_of(low)}", last=f"{dates.date_of(high)}")
        else:
            self._change(key, low=low, high=high)


def _comparisons(node: exp.Expr) -> Iterator[tuple[exp.Expr, type, exp.Expr]]:
    node = node.unnest()
    if isinstance(node, exp.And):
        yield from (*_comparisons(node.this), *_comparisons(node.expression))
    elif isinstance(node, exp.Between) and isinstance(node.this, exp.Column):
        only(node, "this", "low", "high")
        yield from ((node.this, exp.GTE, node.args["low"]), (node.this, exp.LTE, node.args["high"]))
    elif type(node) in _MIRRORED and isinstance(node.this, exp.Column):
        yield node.this, type(node), node.expression
    elif type(node) in _MIRRORED and isinstance(node.expression, exp.Column):
        yield node.expression, _MIRRORED[type(node)], node.this
    else:
        raise refusal(node, _BOUNDS)


def _units(node: exp.Expr, kind: PortType) -> Fraction:
    """A bound, in the units in which its column counts."""
    node = node.unnest()
    if isinstance(kind, Number) and isinstance(node, exp.Neg):
        return -_units(node.this, kind)
    if isinstance(kind, Number) and isinstance(node, exp.Literal) and not node.is_string:
        return Fraction(node.name) * int(10**kind.places)
    text = node.this if type(node) is exp.Cast and node.to.is_type("date") else node
    if isinstance(kind, Date) and text.is_string:
        try:
            return Fraction(dates.iso_days(text.name))
        except Unfit as unfit:
            raise refusal(node, unfit.cause) from None
    raise refusal(node, _BOUNDS)
