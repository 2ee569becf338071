"""A query's table as it is stored, so that any query that declares the table can read it.

What is sent with a job has only the columns that its plan reads, some as digests. What is stored
has every column that was given, and beside each long text its digest. A grant then tells the
evaluator which bytes each query takes, and whether to sort them. The receipt describes the layout.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Packed, ordering
from hushgate.ports.types import Field, Record
from hushgate.tables import records
from hushgate.tables.table import Table


class View(NamedTuple):
    """How to make a query's rows from stored ones."""

    bytes: list[tuple[int, int]]
    """The start and end of each piece of a stored row."""
    key: list[ordering.Bits]
    """What to sort the new rows by, unless they are in order."""

    def of(self, rows: Packed) -> Packed:
        """Before any sort."""
        return np.hstack([rows[:, start:end] for start, end in self.bytes])


def pack(wanted: Record, table: Table) -> tuple[Record, Packed]:
    """Any order would do. That of the query which is `wanted` saves it a sort in every job."""
    whole, rows = records.pack_whole(wanted, table)
    columns = {name: rows[:, place] for name, place in whole.places.items()}
    digests = {it.name: _digest_of(it) for it in whole.sent if it.is_long}
    columns |= {it.name: records.as_sent(it, columns[name]) for name, it in digests.items()}
    stored = replace(whole, fields=(*whole.fields, *digests.values()))
    sources = _sources(stored, wanted)
    stored = replace(stored, order=tuple(sources[it] for it in wanted.order))
    return stored, records.in_order(stored, records.side_by_side(stored, columns, len(rows)))


def view(stored: Record, wanted: Record) -> View:
    sources, places, end = _sources(stored, wanted), stored.places, stored.width // 8
    for key in (it for it in wanted.unique if sources.keys() >= {*it}):
        if not any({*it} <= {*key} for it in stored.unique):
            raise HushgateError(f"it was not declared unique in {', '.join(key)}")
    pieces = [(places[it].start, places[it].stop) for it in sources.values()] + [(end - 1, end)]
    is_sorted = stored.order[: len(wanted.order)] == tuple(sources[it] for it in wanted.order)
    return View(pieces, [] if is_sorted else ordering.key_bits(wanted))


def _sources(stored: Record, wanted: Record) -> dict[str, str]:
    """For each field that a query takes, the stored one that has its bytes."""
    held, sources = {*stored.sent}, {}
    for field in wanted.sent:
        forms = [field, _digest_of(field)] if field.travels == "as digest" else [field]
        if not (found := [it.name for it in forms if it in held]):
            is_alike = any((it.name, it.type) == (field.name, field.type) for it in stored.fields)
            lack = "was stored without the" if is_alike else "declares no such"
            raise HushgateError(f"it {lack} column {field.name}, as that query reads it")
        sources[field.name] = found[0]
    return sources


def _digest_of(field: Field) -> Field:
    return Field(f"{field.name} (digest)", field.type, "as digest")
