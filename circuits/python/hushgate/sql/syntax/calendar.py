"""The many spellings of the parts of a date, and of arithmetic on dates."""

import re
from collections.abc import Callable

from sqlglot import exp

from hushgate.sql.logical.plan import NULL, Call, Constant, Expression
from hushgate.sql.syntax.parsing import folded, only, place_of, unsupported

Bind = Callable[[exp.Expr], Expression]

_PARTS: dict[type, str] = {
    exp.Year: "year",
    exp.Quarter: "quarter",
    exp.Month: "month",
    exp.Week: "week",
    exp.WeekOfYear: "week",
    exp.Day: "day",
    exp.DayOfMonth: "day",
    exp.DayOfWeek: "dow",
    exp.DayOfWeekIso: "isodow",
    exp.DayOfYear: "doy",
}
_SYNONYMS = {
    "dayofmonth": "day",
    "dayofweek": "dow",
    "weekday": "dow",
    "dayofweekiso": "isodow",
    "dayofweek_iso": "isodow",
    "dayofyear": "doy",
    "weekofyear": "week",
}
_PERIODS = {
    "year": ("add_months", 12),
    "quarter": ("add_months", 3),
    "month": ("add_months", 1),
    "week": ("add_days", 7),
    "day": ("add_days", 1),
}
_READABLE = (*_PERIODS, "dow", "isodow", "doy")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def bind(node: exp.Expr, operand: Bind) -> Expression | None:
    """None if the node is not about dates."""

    def call(name: str, option: str | None, *nodes: exp.Expr) -> Call:
        return Call(name, tuple(map(operand, nodes)), option, place_of(node))

    match node:
        case _ if type(node) in _PARTS:
            only(node, "this", "zero_based")
            return call("date_part", _PARTS[type(node)], node.this)
        case exp.Extract():
            return call("date_part", _unit(node.this, _READABLE), node.expression)
        case exp.Anonymous() if folded(node.name) in ("date_part", "datepart"):
            if len(node.expressions) == 2:
                return call("date_part", _unit(node.expressions[0], _READABLE), node.expressions[1])
        case exp.DateTrunc() | exp.TimestampTrunc():
            only(node, "this", "unit")
            return call("date_trunc", _unit(node.args["unit"], tuple(_PERIODS)), node.this)
        case exp.DateDiff() if node.args.get("unit"):
            only(node, "this", "expression", "unit", "date_part_boundary")
            unit = _unit(node.args["unit"], tuple(_PERIODS))
            return call("date_diff", unit, node.expression, node.this)
        case exp.Anonymous() if folded(node.name) in ("date_sub", "datesub"):
            if len(node.expressions) == 3:
                unit, *ends = node.expressions
                return call("date_sub", _unit(unit, tuple(_PERIODS)), *ends)
        case exp.Monthname():
            only(node, "this")
            return _named(call("date_part", "month", node.this), _MONTHS)
        case exp.Dayname():
            only(node, "this")
            return _named(call("date_part", "isodow", node.this), _WEEKDAYS)
        case exp.LastDay():
            only(node, "this")
            return call("last_day", None, node.this)
        case exp.Add() | exp.Sub() | exp.DateAdd() if _is_interval(node.expression):
            only(node, "this", "expression")
            sign = -1 if isinstance(node, exp.Sub) else 1
            return _moved(operand(node.this), node.expression.unnest(), sign, operand)
        case exp.Add() if _is_interval(node.this):
            return _moved(operand(node.expression), node.this.unnest(), 1, operand)
        case exp.Interval():
            raise unsupported(
                node, "add it to a date, or compare date_diff('day', a, b)", "this INTERVAL"
            )
    return None


def _named(part: Call, names: str) -> Call:
    """The name whose number, counted from one, is `part`."""
    cases = list[Expression]()
    for number, name in enumerate(names.split(), 1):
        cases.append(Call("=", (part, Constant("integer", f"{number}")), None, part.place))
        cases.append(Constant("text", name))
    return Call("case", (*cases, NULL), None, part.place)


def _is_interval(node: exp.Expr) -> bool:
    return isinstance(node.unnest(), exp.Interval)


def _moved(date: Expression, interval: exp.Expr, sign: int, operand: Bind) -> Expression:
    only(interval, "this", "unit")
    amount, unit, place = interval.this, interval.args.get("unit"), place_of(interval)
    is_written = isinstance(amount, exp.Literal)
    if not unit or (is_written and not re.fullmatch(r"-?[0-9]{1,9}", amount.name)):
        raise unsupported(
            interval, "add a whole number of one unit at a time, as in INTERVAL 3 MONTH"
        )
    name, factor = _PERIODS[_unit(unit, tuple(_PERIODS))]
    count = Constant("integer", amount.name) if is_written else operand(amount)
    steps = Call("multiply", (count, Constant("integer", f"{sign * factor}")), None, place)
    return Call(name, (date, steps), None, place)


def _unit(node: exp.Expr, known: tuple[str, ...]) -> str:
    name = folded(node.name).removesuffix("s") if isinstance(node, exp.Var | exp.Literal) else ""
    if (name := _SYNONYMS.get(name, name)) not in known:
        raise unsupported(node, f"choose from {', '.join(known)}", f"the unit {node.name}")
    return name
