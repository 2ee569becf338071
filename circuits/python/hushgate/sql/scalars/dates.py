"""The parts of dates, and arithmetic on them. A timestamp here is always a date's midnight."""

from dataclasses import replace

import numpy as np

from hushgate.gates import calendar, words
from hushgate.gates.calendar import divided
from hushgate.gates.words import MINUS_ONE, ONE, Word, constant
from hushgate.ports import dates
from hushgate.ports.scalars import Unfit
from hushgate.sql.logical.errors import QueryError
from hushgate.sql.scalars import numbers
from hushgate.sql.scalars.value import DATES, Kind, Value, both, integer, tabulated

_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
# 1970 began on a Thursday.
_DAYS_FROM_MONDAY = 3
_LONGEST_MONTH = 31


def date(value: Value) -> Value:
    return parsed(value, "date") if len(value.labels) == 1 else value.require(DATES, "a date")


def parsed(value: Value, kind: Kind) -> Value:
    """For a text with labels."""
    try:
        return Value(kind, tabulated(value.word, [*map(dates.iso_days, value.labels)]), value.known)
    except Unfit as unfit:
        raise QueryError(unfit.cause) from None


def part(value: Value, name: str) -> Value:
    return integer(_part(value.word, name), value.known)


def truncated(value: Value, period: str) -> Value:
    day = value.word
    if period in _MONTHS_IN:
        first = words.multiply(_periods(day, period), constant(_MONTHS_IN[period]))
        day = _first_day(first).within(day.low - 366, day.high)
    elif period == "week":
        day = _minus(day, _weekday(day))
    return Value("timestamp", day, value.known)


def difference(start: Value, end: Value, period: str) -> Value:
    """How many periods begin between them; but for weeks, how many whole ones lie between."""
    known = both(start.known, end.known)
    if period in _MONTHS_IN:
        return integer(_minus(_periods(end.word, period), _periods(start.word, period)), known)
    days = integer(_minus(end.word, start.word), known)
    return numbers.quotient(days, integer(constant(7))) if period == "week" else days


def whole_periods(start: Value, end: Value, period: str) -> Value:
    """How many have passed in full, as an age is counted. It is negative if `end` is earlier."""
    if period not in _MONTHS_IN:
        return difference(start, end, period)
    early = replace(start, word=words.minimum(start.word, end.word))
    late = words.maximum(start.word, end.word)
    begun = _minus(_periods(late, "month"), _periods(early.word, "month"))
    begun = begun.within(0, begun.high)
    is_short = words.less(late, add_months(early, integer(begun)).word)
    months = _minus(begun, words.from_wires([is_short])).within(0, begun.high)
    count = words.floor_divide(months, constant(_MONTHS_IN[period]))[0]
    signed = words.negate_if(words.less(end.word, start.word), count)
    return integer(signed, both(start.known, end.known))


def last_day(value: Value) -> Value:
    day = value.word
    last = _last_day(_periods(day, "month")).within(day.low, day.high + _LONGEST_MONTH)
    return Value("date", last, value.known)


def add_days(value: Value, count: Value) -> Value:
    return replace(
        value, word=words.add(value.word, count.word), known=both(value.known, count.known)
    )


def add_months(value: Value, count: Value) -> Value:
    """A day that the new month lacks becomes its last."""
    day, months = value.word, words.add(_periods(value.word, "month"), count.word)
    same = words.dot([(_first_day(months), ONE), (_part(day, "day"), ONE), (ONE, MINUS_ONE)])
    low, high = min(count.word.low, 0), max(count.word.high, 0)
    moved = words.minimum(same, _last_day(months))
    moved = moved.within(day.low + _LONGEST_MONTH * low, day.high + _LONGEST_MONTH * high)
    return Value("timestamp", moved, both(value.known, count.known))


def _part(day: Word, name: str) -> Word:
    year, month, day_of_month = calendar.parts(day)
    match name:
        case "year":
            return year.within(*(_month_of(end) // 12 for end in (day.low, day.high)))
        case "quarter":
            return divided(month, 1, 2, 3)[0]
        case "month":
            return month
        case "day":
            return day_of_month
        case "dow":
            return divided(day, 1, _DAYS_FROM_MONDAY + 1, 7)[1]
        case "isodow":
            return words.add(_weekday(day), ONE)
        case "doy":
            return _minus(day, calendar.day_number(year, ONE, words.ZERO)).within(1, 366)
    # A week belongs to the year of its Thursday.
    thursday = words.add(_minus(day, _weekday(day)), constant(3))
    return divided(_part(thursday, "doy"), 1, 6, 7)[0]


def _weekday(day: Word) -> Word:
    """Monday is 0."""
    return divided(day, 1, _DAYS_FROM_MONDAY, 7)[1]


def _periods(day: Word, period: str) -> Word:
    """Since the year 0."""
    year, month, _ = calendar.parts(day)
    length = _MONTHS_IN[period]
    count = words.dot([(year, constant(12 // length)), (divided(month, 1, -1, length)[0], ONE)])
    return count.within(*(_month_of(end) // length for end in (day.low, day.high)))


def _month_of(day: int) -> int:
    """Since the year 0. The calendar repeats every 400 years, so no day is too far for this."""
    cycles, rest = divmod(day, 146_097)
    return int(np.datetime64(rest, "D").astype("M8[M]").astype(int)) + 12 * (1970 + 400 * cycles)


def _first_day(months: Word) -> Word:
    year, month = divided(months, 1, 0, 12)
    return calendar.day_number(year, words.add(month, ONE), ONE)


def _last_day(months: Word) -> Word:
    return _minus(_first_day(words.add(months, ONE)), ONE)


def _minus(a: Word, b: Word) -> Word:
    return words.dot([(a, ONE), (b, MINUS_ONE)])
