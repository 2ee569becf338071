"""Between days from 1970 and the calendar."""

from hushgate.gates import words
from hushgate.gates.words import Word

# Years here start in March, so that a leap day is a year's last.
_DAYS_FROM_YEAR_ZERO = 719_468
_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS, _DAYS_IN_5_MONTHS = 146_097, 1461, 153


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
