"""The parts of a secret date."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hushgate.authoring import cells, exact, words
from hushgate.authoring.cells import DATE
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import Secret, lift
from hushgate.authoring.trace import AuthoringError
from hushgate.authoring.words import Word
from hushgate.ports import dates

# Years here start in March, so that a leap day is a year's last.
_DAYS_FROM_YEAR_ZERO = 719_468
_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS, _DAYS_IN_5_MONTHS = 146_097, 1461, 153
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


def parts(day: Word) -> tuple[Word, Word, Word]:
    """The year, month and day. Centuries, years and months each have an even rhythm, so each is
    one division."""
    century, rest = divided(day, 4, 4 * _DAYS_FROM_YEAR_ZERO + 3, _DAYS_IN_400_YEARS)
    years, rest = divided(words.shift_right(rest, 2), 4, 3, _DAYS_IN_4_YEARS)
    months, rest = divided(words.shift_right(rest, 2), 5, 2, _DAYS_IN_5_MONTHS)
    is_next_year = words.from_wires([words.less(words.constant(9), months)])
    one = words.ONE
    return (
        words.dot([(century, words.constant(100)), (years, one), (is_next_year, one)]),
        words.dot(
            [(months, one), (words.constant(3), one), (is_next_year, words.constant(-12))]
        ).within(1, 12),
        divided(rest, 1, 5, 5)[0],
    )


def day_number(year: Word, month: Word, day: Word) -> Word:
    """The reverse of `parts`."""
    one, constant = words.ONE, words.constant
    is_early = words.from_wires([words.less(month, constant(3))])
    years = words.dot([(year, one), (is_early, words.MINUS_ONE)])
    months = words.dot([(month, one), (constant(-3), one), (is_early, constant(12))]).within(0, 11)
    centuries = divided(years, 1, 0, 100)[0]
    return words.dot(
        [
            (divided(years, _DAYS_IN_4_YEARS, 0, 4)[0], one),
            (centuries, words.MINUS_ONE),
            (words.shift_right(centuries, 2), one),
            (divided(months, _DAYS_IN_5_MONTHS, 2, 5)[0], one),
            (day, one),
            (constant(-1 - _DAYS_FROM_YEAR_ZERO), one),
        ]
    )


def divided(value: Word, factor: int, offset: int, divisor: int) -> tuple[Word, Word]:
    """`divmod(value * factor + offset, divisor)`"""
    terms = [(value, words.constant(factor)), (words.constant(offset), words.ONE)]
    return words.floor_divide(words.dot(terms), words.constant(divisor))


def _in_calendar(day: int) -> int:
    if not DATE.days.low <= day <= DATE.days.high:
        raise AuthoringError("this date can leave the years 1 to 9999; use clip")
    return day
