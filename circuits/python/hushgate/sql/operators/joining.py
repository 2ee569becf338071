"""Joins on equal keys. Here NULL equals NULL, so callers first drop what must not match."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hushgate.gates import words
from hushgate.gates.words import ONE
from hushgate.sql.operators import arranging, grouping
from hushgate.sql.operators.grouping import Measure
from hushgate.sql.operators.relation import Key, Name, Relation, identities
from hushgate.sql.scalars.value import Value, boolean, integer

Pairs = Sequence[tuple[Value, Value]]
"""Compatible keys of the left side and of the right."""


class Found(NamedTuple):
    """The left side's rows, with the right side's values too. Those hold only with a match."""

    relation: Relation
    is_matched: int
    right_unique: tuple[Key, ...]


def look_up(left: Relation, right: Relation, pairs: Pairs) -> Found:
    """The right side's values are of use only if it has no two rows with one key."""
    if not pairs:
        spread, is_any = arranging.broadcast(right)
        far = right.rewired(spread, left.space, is_any)
        return Found(left.having(far.values), is_any, far.unique)
    names: list[Name] = [object() for _ in pairs]
    sides = [
        it.having({name: pair[at] for name, pair in zip(names, pairs, strict=True)})
        for at, it in enumerate((left, right))
    ]
    right, left, keys = arranging.meet(sides[1], sides[0], names)
    starts, in_key = left.starts(keys), {*identities(keys)}
    mark = object()
    right = right.having({mark: boolean(right.present)})
    passed_on = arranging.passed_on(right, starts)
    far = right.rewired(
        lambda it: it if it.identity in in_key else passed_on(it), left.space, left.present
    )
    values = {
        name: it for name, it in {**far.values, **left.values}.items() if name not in (*names, mark)
    }
    return Found(replace(left, values=values), far.values[mark].wire, far.unique)


def pair_up(left: Relation, right: Relation, pairs: Pairs, most: int, too_many: str) -> Relation:
    """Every pair of rows with equal keys. Each left row learns where its partners begin, and how
    many they are, and is then repeated to fetch each by its position."""
    names: list[Name] = [object() for _ in pairs]
    first, count = object(), object()
    right = right.having({name: pair[1] for name, pair in zip(names, pairs, strict=True)})
    right = arranging.compact(arranging.grouped_by(right, names))
    row_number = integer(right.space.row_number)
    measures = {first: Measure("min", row_number), count: Measure("tally", integer(ONE))}
    runs = grouping.group(
        right, dict(zip(names, right.named(names), strict=True)), measures, right.most
    )
    found = look_up(
        left, runs, [(pair[0], runs.values[name]) for name, pair in zip(names, pairs, strict=True)]
    )
    left = found.relation.where(found.is_matched)
    left, copy = arranging.repeat(left, left.values[count].word, most, too_many)
    wanted = integer(words.add(left.values[first].word, copy).within(0, row_number.word.high))
    right = replace(right, order=(row_number,), unique=())
    return look_up(left, right, [(wanted, row_number)]).relation
