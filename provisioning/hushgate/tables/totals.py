"""Finds the total rows of a hand-made table.

A total equals the sum of the other rows, but so does the 3 of 1, 2, 3. So each such row is weighed
by how likely an ordinary table is to have one by chance, and by whether its label stands out.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushgate.ports import Array
from hushgate.tables import words

TOTAL = "looks like a total, not data; give `totals=` drop to leave it out, or keep if it is data"

_UNLIKELY = 1 / 50
_MOST_PLACES = 6
# Ratings and small counts add up to each other too often.
_SMALL_TOTAL = 12
# Published figures are rounded one by one, so a total this large may be off by a few.
_ROUNDED_FROM = 500


def find(columns: Array, notes: Array) -> Array:
    """Marks the totals, given the cells' traits. The rows that `notes` marks are part of none."""
    # Where rows have labels, a program may have numbered the total along with the others.
    is_counter = (np.diff(columns["number"]) == 1).all(axis=1) & columns["text"].any()
    amounts = [*map(_in_units, columns["number"][columns["numeric"][:, 0] & ~is_counter])]
    totals = _labelled(columns, amounts)
    oddness = _oddness(columns)
    rest = np.flatnonzero(~totals & ~notes)
    remaining = [column[rest] for column in amounts]
    if len(rest) > 2:
        totals[rest] = _subtotals(remaining, oddness[rest])
    if len(rest) > 2 and not totals.any():
        totals[rest] = _grand_total(remaining, oddness[rest], _may_be_labelled(columns)[rest])
    if len(rest) > 4 and not totals.any():
        totals[rest[-2:]] = any(map(_ends_in_two_summaries, remaining))
    return totals


def _in_units(values: Array) -> Array:
    """Whole numbers, which floats add exactly. What is no number stays NaN."""
    for places in range(_MOST_PLACES + 1):
        scaled = values * 10.0**places
        if not (np.abs(scaled - np.rint(scaled)) > 1e-14 * np.abs(scaled) + 1e-9).any():
            break
    units: Array = np.rint(scaled)
    return units


def _labelled(columns: Array, amounts: Sequence[Array]) -> Array:
    """Rows that are called a total, and whose numbers bear that out, give or take rounding."""
    found, called = np.zeros(len(columns[0]), bool), np.asarray(columns["word"].any(axis=0))
    for column, word in zip(columns, columns["word"], strict=True):
        own = np.flatnonzero(word)
        if not len(own) or 3 * len(own) > 2 * len(found) + 1:
            continue
        is_sum = np.zeros(len(own), bool)
        stands_alone = (word[own] >= words.ALONE) & ~column["repeated"][own]
        for amount in amounts:
            data = np.where(called, 0, np.nan_to_num(amount))
            is_sum |= _adds_up(amount[own], data, called, own)
            # Published totals often include rows that are withheld.
            is_largest = (amount[own] > data.max()) & (word[own] == words.ALONE)
            mean = data.sum() / max(np.isfinite(amount[~called]).sum(), 1)
            is_mean = (np.abs(amount[own] - mean) <= 0.5) & (word[own] == words.AVERAGE)
            is_sum |= stands_alone & (is_largest | is_mean)
        if not column["used"][0]:
            is_sum |= stands_alone & (own >= len(found) - called[::-1].argmin())
        # An ordinary value, such as "total hip replacement", adds up only now and then.
        repeated = column["repeated"][own]
        if repeated.any() and is_sum[repeated].mean() < 0.8:
            is_sum &= ~repeated
        found[own[is_sum]] = True
    return found


def _adds_up(claimed: Array, data: Array, called: Array, own: Array) -> Array:
    """Whether each is the sum of all the data, or of the stretch just above or below it."""
    running, edges = np.append(0, np.cumsum(data)), np.r_[-1, np.flatnonzero(called), len(data)]
    place = np.searchsorted(edges, own)
    stretches: list[tuple[Any, Any]] = [
        (0, len(data)),
        (edges[place - 1] + 1, own),
        (own + 1, edges[place + 1]),
    ]
    fits = np.zeros(len(own), bool)
    for start, stop in stretches:
        rounding = np.minimum((stop - start) / 2, np.abs(claimed) / 100)
        fits |= (np.abs(running[stop] - running[start] - claimed) <= rounding) & (claimed != 0)
    return fits


def _oddness(columns: Array) -> Array:
    """Below 1 for a row whose label stands out: text among the numbers of an ID, or among
    texts a blank, capitals or one far longer than the others."""
    weights = np.ones(len(columns[0]))
    for index, column in enumerate(columns):
        blank, length = column["blank"], column["length"]
        if column["numeric"][0]:
            oddities = [column["text"] | (blank & (index == 0))]
        else:
            is_long = length > max(2 * np.sort(length)[-2], 4)
            oddities = [blank, column["emphatic"], is_long]
        for odd in oddities:
            if 0 < odd.mean() < 0.45:
                weights[odd] = np.minimum(weights[odd], odd.mean() / 10)
    return weights


def _may_be_labelled(columns: Array) -> Array:
    """False for a row whose every text is one that other rows have too, as a total's is not."""
    texts = columns[~columns["numeric"][:, 0] & ~columns["blank"].all(axis=1)]
    return np.asarray((texts["blank"] | ~texts["repeated"]).any(axis=0) | (not len(texts)))


def _grand_total(amounts: Sequence[Array], oddness: Array, may_be_labelled: Array) -> Array:
    chance, is_telling = oddness.copy(), np.zeros(len(oddness), bool)
    matched, contradicted = np.zeros(len(oddness), bool), ~may_be_labelled
    for column in amounts:
        values = np.nan_to_num(column)
        terms = np.count_nonzero(values) - 1
        equal = _same(2 * values, values.sum()) & (values != 0) & (terms > 1)
        is_exact, rounding = equal.any(), min(terms // 2, np.abs(values).max() // _ROUNDED_FROM)
        if not is_exact and terms > 1 and values.min() >= 0:
            equal = (np.abs(2 * values - values.sum()) <= rounding) & (values != 0)
        # A total leaves a column blank, or sums it too. A row of data has a value like any other.
        contradicted |= ~equal & np.isfinite(column)
        if equal.sum() == 1:
            matched |= equal
            chance[equal] *= _chance(values) * (1 if is_exact else 2 * rounding + 1)
            if values.min() < 0 < values.max() and equal[[0, -1]].any():
                # Mixed signs often add up somewhere, but seldom just where totals stand.
                chance[equal] *= 2 / len(values)
            # Of two terms, the sum must stand last, and be less round than 10, 20, 30.
            size = values.max() if terms > 2 else equal[-1] * _choices(values)
            is_telling |= equal & is_exact & (values.min() >= 0) & (size > _SMALL_TOTAL)
    doubted = contradicted & (oddness == 1)
    found: Array = matched & np.where(
        doubted, chance < _UNLIKELY / 4, is_telling | (chance < _UNLIKELY)
    )
    return found


def _ends_in_two_summaries(column: Array) -> bool:
    """The sum of all rows above, and that sum again or their mean."""
    above, (low, high) = column[:-2][np.isfinite(column[:-2])], np.sort(column[-2:])
    if np.count_nonzero(above) < 3 or above.min() < 0 or high != above.sum():
        return False
    # A mean has been rounded, perhaps to fewer places than the column has.
    is_summary = low == high or abs(low - above.mean()) <= above.mean() / 100
    return bool(is_summary and _chance(np.append(above, high)) < _UNLIKELY)


def _subtotals(amounts: Sequence[Array], oddness: Array) -> Array:
    """A table in which each group closes or opens with its own sum, with or without a total."""
    chances: dict[tuple[int, ...], float] = {}
    for column in amounts:
        values = np.nan_to_num(column)
        order = np.arange(len(values))
        is_grand = _same(3 * values, values.sum()) & (values != 0)
        ends = [[it] for it in (0, len(values) - 1) if is_grand[it]]
        for grand in (*ends, []):
            inner = np.delete(order, grand)
            for rows in (inner, inner[::-1]):
                if len(closing := _closing_rows(values[rows])) > 1:
                    groups = np.split(values[rows], np.array(closing[:-1]) + 1)
                    key = tuple(sorted([*rows[closing].tolist(), *grand]))
                    chance = math.prod(map(_chance, groups)) * (_UNLIKELY if grand else 1)
                    chances[key] = chances.get(key, oddness[list(key)].max()) * chance
    found = np.zeros(len(oddness), bool)
    if chances and min(chances.values()) < _UNLIKELY / 4:
        found[list(min(chances, key=chances.__getitem__))] = True
    return found


def _closing_rows(values: Array) -> list[int]:
    """The rows that sum the two or more before them, if the last row is one of those."""
    last = values[-1]
    if not last or last not in np.cumsum(values[-2::-1])[1:]:
        return []
    closing, running, terms = [], 0.0, 0
    for index, value in enumerate(values.tolist()):
        if terms > 1 and value and value == running:
            closing.append(index)
            running, terms = 0.0, 0
        else:
            running, terms = running + value, terms + (value != 0)
    return closing if closing[-1:] == [len(values) - 1] else []


def _chance(values: Array) -> float:
    """Roughly how often one of as many random numbers of this size is the sum of the others."""
    present = values[values != 0]
    count, choices = len(present), _choices(values)
    if present.min() < 0 < present.max():
        return float(min(math.sqrt(count) / choices, 1))
    return float(min(count / math.factorial(min(count - 1, 20)) / choices, 1))


def _choices(values: Array) -> float:
    """How many numbers as round as these there are, up to the largest."""
    largest = np.abs(values).max()
    return float(largest / (np.gcd.reduce(values.astype(np.int64)) if largest < 2**53 else 1))


def _same(values: Array, total: float) -> Array:
    same: Array = np.abs(values - total) <= 1e-13 * abs(total)
    return same
