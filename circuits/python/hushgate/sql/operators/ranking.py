"""What follows from a row's rank within its group: quantiles, LIMIT and OFFSET."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from hushgate.gates import words
from hushgate.gates.words import MINUS_ONE, ONE, ZERO, constant
from hushgate.sql.operators import arranging
from hushgate.sql.operators.arranging import SortKey
from hushgate.sql.operators.relation import Key, Name, Relation
from hushgate.sql.scalars import numbers
from hushgate.sql.scalars.rounding import as_double
from hushgate.sql.scalars.value import Value, both, integer


def quantile_parts(
    relation: Relation,
    keys: Sequence[Name],
    name: Name,
    weight: Name,
    fraction: Fraction,
    *,
    is_discrete: bool,
) -> tuple[Relation, list[Value]]:
    """What `quantile` needs, each as a value that is NULL in all but one row of each group.

    A row of rank r and weight w covers the places r to r + w - 1 among the n of its group.
    """
    relation = arranging.sorted_by(relation, [*keys, name])
    value, starts = relation.values[name], relation.starts(relation.named(keys))
    own = words.select(value.known, relation.values[weight].word, ZERO)
    before, after = (relation.running_sum(own, starts, backward=it) for it in (False, True))
    count = words.dot([(before, ONE), (own, ONE), (after, ONE)]).within(0, before.high)
    fraction = fraction if is_discrete else _as_duckdb_has_it(fraction, value)
    scale, share = constant(fraction.denominator), constant(fraction.numerator)
    low, high = words.multiply(before, scale), words.multiply(words.add(before, own), scale)
    if is_discrete:
        place = words.maximum(words.multiply(count, share), ONE)
        return relation, [value.only_if(both(words.less(low, place), words.less(high, place) ^ 1))]
    place = _place(count, fraction, value)

    def covers(scaled_place: words.Word) -> int:
        return both(words.less(scaled_place, low) ^ 1, words.less(scaled_place, high))

    is_lower, is_upper = covers(place), covers(words.add(place, constant(scale.low - 1)))
    return relation, [
        value.only_if(is_lower),
        value.only_if(is_upper),
        integer(count, both(value.known, is_lower)),
    ]


def quantile(parts: Sequence[Value], fraction: Fraction) -> Value:
    """Between two decimals, DuckDB gives a decimal of as many places, rounded down."""
    if len(parts) == 1:
        return parts[0]
    lower, upper, count = parts
    fraction, gap = _as_duckdb_has_it(fraction, lower), numbers.add(upper, lower, -1)
    scale = constant(fraction.denominator)
    beyond = words.floor_divide(_place(count.word, fraction, lower), scale)[1]
    if lower.kind == "decimal":
        rounded = as_double if _is_short_decimal(lower) else lambda word: word
        step = words.multiply(rounded(gap.word.within(0, gap.word.high)), beyond)
        gap = replace(gap, word=words.floor_divide(rounded(step), scale)[0])
    else:
        gap = numbers.multiply(gap, Value("double", beyond, unit=fraction.denominator))
    found = numbers.add(lower, gap)
    if lower.bottom != ONE:
        return found
    ends = (it * found.unit // lower.unit for it in (lower.word.low, lower.word.high))
    return replace(found, word=found.word.within(*ends))


def _as_duckdb_has_it(fraction: Fraction, value: Value) -> Fraction:
    """DuckDB interpolates in floating point. Rounded down to a decimal, its error would show."""
    return Fraction(float(fraction)) if _is_short_decimal(value) else fraction


def _is_short_decimal(value: Value) -> bool:
    """DuckDB loses whole digits of longer ones, which is not worth imitating."""
    return value.kind == "decimal" and max(-value.word.low, value.word.high) < 10**18


def _place(count: words.Word, fraction: Fraction, value: Value) -> words.Word:
    """`(count - 1) * fraction`, times the fraction's denominator."""
    last = words.add(count, MINUS_ONE).within(0, count.high)
    place = words.multiply(last, constant(fraction.numerator))
    return as_double(place) if _is_short_decimal(value) else place


def numbered(relation: Relation, keys: Sequence[Name], name: Name) -> Relation:
    """Numbers the rows that agree on the keys, from 0."""
    relation = arranging.grouped_by(relation, keys)
    return relation.having(
        {name: integer(relation.running_sum(ONE, relation.starts(relation.named(keys))))}
    )


def ordered(relation: Relation, keys: Sequence[SortKey]) -> Relation:
    """Without gaps. An order that is already there saves the sort."""
    values = relation.named(it.name for it in keys)
    for length in range(len(keys) + 1):
        if not relation.is_sorted_by(values[:length]) or any(
            it.descending or it.nulls_first for it in keys[:length]
        ):
            break
        if length == len(keys) or relation.is_unique_on(values[:length]):
            return arranging.compact(relation)
    return arranging.sort(relation, keys)


def limited(
    relation: Relation,
    parts: Sequence[Name],
    keys: Sequence[SortKey],
    offset: int,
    limit: int | None,
) -> Relation:
    """The rows from `offset` on, in the order of the keys, among those that agree on `parts`."""
    relation = ordered(relation, [*map(SortKey, parts), *keys])
    rank = relation.space.row_number
    if parts:
        rank = relation.running_sum(ONE, relation.starts(relation.named(parts)))
    elif limit is not None:
        relation = arranging.front(relation, offset + limit)
        rank = relation.space.row_number
    end = rank.high if limit is None else offset + limit - 1
    relation = relation.where(words.in_range(rank, offset, end))
    if parts:
        keys_found = [Key((*relation.named(parts),), True)] * (limit == 1)
        return replace(relation, unique=(*relation.unique, *keys_found))
    return replace(relation, most=max(relation.most - offset, 1))
