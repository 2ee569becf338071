"""The parts of a secret date."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hushgate.authoring import cells, exact
from hushgate.authoring.cells import DATE
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import Secret, lift
from hushgate.gates.calendar import divided, parts
from hushgate.gates.trace import AuthoringError
from hushgate.gates.words import Word
from hushgate.ports import dates

_THURSDAY = 3


def year(date: Any) -> Secret:
    def part(day: Word) -> Word:
        first, last = (dates.date_of(_in_calendar(end)).year for end in (day.low, day.high))
        return parts(day)[0].within(first, last)

    return _each(part, date, "year")


def month(date: Any) -> Secret:
    return _each(lambda day: parts(day)[1], date, "month")


def day_of_month(date: Any) -> Secret:
    return _each(lambda day: parts(day)[2], date, "day")


def weekday(date: Any) -> Secret:
    """Monday is 0."""
    return _each(lambda day: divided(day, 1, _THURSDAY, 7)[1], date, "weekday")


def _each(part: Callable[[Word], Word], date: Any, title: str) -> Secret:
    contents = lift(date)
    if contents.kind != DATE:
        raise AuthoringError(f"only a Date has a {title}, and this is {contents.describe()}")

    def of_one(a: Exact) -> Exact:
        return replace(exact.constant(0), top=part(a.top), shown=a.shown)

    return Secret(cells.apply(of_one, None, contents), title)


def _in_calendar(day: int) -> int:
    if not DATE.days.low <= day <= DATE.days.high:
        raise AuthoringError("this date can leave the years 1 to 9999; use clip")
    return day
