"""Takes in one party's rows of a table, and trusts nothing about them."""

from collections.abc import Mapping
from dataclasses import replace

from hushgate.gates.trace import FALSE, builder
from hushgate.ports.types import Record
from hushgate.sql.logical.schema import Declared, Table
from hushgate.sql.operators import arranging
from hushgate.sql.operators.relation import Key, Name, Relation
from hushgate.sql.operators.steps import Cause, Steps, Wires
from hushgate.sql.scalars import columns
from hushgate.sql.scalars.comparing import Coding
from hushgate.sql.scalars.value import Value, both


def load(steps: Steps, table: Table, record: Record, capacities: Mapping[str, int]) -> Relation:
    """The union of the parties' rows, with a value under each `Declared` that is sent."""
    declared = {it.name: it for it in table.columns}
    order = [declared[name] for name in record.order]
    parts = [_part(steps, table, record, *it) for it in sorted(capacities.items())]
    while len(parts) > 1:
        parts.sort(key=lambda it: it.space.rows)
        parts[:2] = [arranging.union(parts[0], parts[1], order)]
    relation, keys = parts[0], []
    for key in (it for it in table.unique if relation.values.keys() >= {*it}):
        names, is_alone = ", ".join(it.name for it in key), len(capacities) == 1
        who = "a party's own client gives" if is_alone else "the parties together give"
        require_unique(relation, key, Cause(f"{who} {table.name} the same {names} twice", is_alone))
        keys.append(Key((*relation.named(key),), not any(it.type and it.type.maybe for it in key)))
    return replace(relation, unique=(*keys,))


def require_unique(
    relation: Relation, names: tuple[Name, ...], cause: Cause, *, nulls_match: bool = False
) -> None:
    relation = arranging.grouped_by(relation, names)
    keys = relation.named(names)
    relation = relation if nulls_match else relation.where(both(*(it.known for it in keys)))
    is_repeat = both(relation.present, relation.is_first(relation.starts(keys)) ^ 1)
    relation.steps.flag(relation.space, is_repeat, cause)


def _part(steps: Steps, table: Table, record: Record, party: str, rows: int) -> Relation:
    """A row with a value out of range is padding. If its key is in range, it keeps its place."""
    space, row = steps.load(table.name, party, rows, record.width // 8)
    declared, kinds = (
        {it.name: it for it in table.columns},
        {it.name: it.sent_as for it in record.sent},
    )

    def read(wires: Wires, names: list[str]) -> tuple[dict[Declared, Value], int]:
        """The values, and whether they are those of a real row."""
        fields = {
            name: wires[8 * place.start : 8 * place.stop] for name, place in record.places.items()
        }
        found = {declared[it]: columns.read(declared[it], kinds[it], fields[it]) for it in names}
        return {column: it[0] for column, it in found.items()}, both(
            wires[-8], *(it[1] for it in found.values())
        )

    def key(wires: Wires) -> Wires:
        values, placed = read(wires, [*record.order])
        return arranging.key_wires([*map(Coding, values.values())], [*values.values()], placed)

    (values, present), own = read(row, [*kinds]), key(row)
    if record.order:
        is_early = both(
            builder().less(key(steps.previous(space, row)), own), space.is_before(1) ^ 1
        )
        steps.flag(
            space,
            is_early,
            Cause(
                f"a party's own client sends the rows of {table.name} out of order",
                is_misconduct=True,
            ),
        )
    order = tuple(values[declared[name]] for name in record.order)
    return Relation(steps, space, present, values, rows, order, own[-1] if order else FALSE)
