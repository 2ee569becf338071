"""The last table of a plan: rows that show nothing beyond the query's answer."""

from collections.abc import Sequence
from typing import NamedTuple

from hushgate.gates.trace import FALSE
from hushgate.ports.types import Field, Record
from hushgate.sql.operators import arranging, ranking
from hushgate.sql.operators.arranging import SortKey
from hushgate.sql.operators.assembling import require_fit
from hushgate.sql.operators.relation import Name, Relation, identities
from hushgate.sql.operators.steps import Cause, Space, Wires
from hushgate.sql.scalars import columns
from hushgate.sql.scalars.value import both, either, masked


class Result(NamedTuple):
    """The first `rows` of `space`, each as the wires `row`."""

    space: Space
    row: Wires
    rows: int
    record: Record


def finish(
    relation: Relation,
    outputs: Sequence[tuple[str, Name]],
    order: Sequence[SortKey],
    max_rows: int | None,
) -> Result:
    """Gaps and the order of ties would tell of other rows, so the columns settle the order."""
    steps = relation.steps
    shown: dict[Name, object] = {name: object() for _, name in outputs}
    relation = relation.having(
        {own: columns.as_shown(relation.values[name]) for name, own in shown.items()}
    )
    bits = (len(relation.values[shown[name]].word.wires) for _, name in outputs)
    require_fit(sum(bits), "a row of the result")
    names: list[Name] = [*shown.values()]
    rank = {identity: at for at, identity in enumerate(identities(relation.order))}
    names.sort(key=lambda it: rank.get(relation.values[it].identity, len(rank)))
    relation = ranking.ordered(relation, [*order, *map(SortKey, names)])
    rows = max_rows or max(relation.most, 1)
    if rows < relation.most:
        is_beyond = both(relation.present, relation.space.is_before(rows) ^ 1)
        steps.flag(
            relation.space,
            is_beyond,
            Cause(f"the result has more than {rows:,} rows, its max_rows"),
        )
    rows = min(rows, max(relation.most, 1))
    relation = arranging.front(relation, rows)
    values = relation.named(shown[name] for _, name in outputs)
    is_unwritable = both(relation.present, either(*map(columns.leaves_calendar, values)))
    steps.flag(
        relation.space, is_unwritable, Cause("a date of the result is outside the years 1 to 9999")
    )
    is_flagged = either(*(wire for wires in steps.flags.values() for wire in wires))
    is_real, fields, row = both(relation.present, is_flagged ^ 1), [], []
    for (title, _), value in zip(outputs, values, strict=True):
        kind, wires = columns.write(value)
        fields.append(Field(title, kind))
        row += masked(wires, is_real) + [FALSE] * (-len(wires) % 8)
    row += [is_real, is_flagged, *[FALSE] * 6]
    require_fit(len(row), "a row of the result")
    return Result(relation.space, row, rows, Record((*fields,)))
