"""A query's tables: from a file or a data frame to the rows that are sent, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.ports import Array, Packed, Port, ordering, packing
from hushgate.ports.scalars import MISSING
from hushgate.ports.types import Field, Record, Varchar
from hushgate.ports.types.record import DIGEST_BYTES, FLAGGED, REAL
from hushgate.tables.batches import Source
from hushgate.tables.conversion import Converter
from hushgate.tables.problems import Problems, TableError
from hushgate.tables.reading import Reading, open_source
from hushgate.tables.table import Table

if TYPE_CHECKING:
    import pandas

_NOT_NULL = f"{MISSING}, and the column is NOT NULL; fill it in, or leave the row out"
_REPEATED = "an earlier row has the same value, and the table declares it unique"


def record_of(ports: Sequence[Port]) -> Record | None:
    """The type of the first port, if these are a query's."""
    return ports[0].type if ports and isinstance(ports[0].type, Record) else None


def of(port: Port) -> Record:
    assert isinstance(port.type, Record), "a query's ports have rows"
    return port.type


def pack(record: Record, table: Table) -> Packed:
    """Checks a table against its declaration, and gives its real rows in the order for sending."""
    return _packed(_Declared(table, record), record, table)


def pack_whole(record: Record, table: Table) -> tuple[Record, Packed]:
    """With every declared column that the table has, in full and in no order."""
    reading = _Declared(table, record)
    fields = (replace(it, travels="whole" if reading.has(it) else "not") for it in record.fields)
    whole = replace(record, fields=(*fields,), order=())
    return whole, _packed(reading, whole, table)


def _packed(reading: "_Declared", record: Record, table: Table) -> Packed:
    numbers, columns = reading.read(record)
    kinds = {it.name: it.sent_as for it in record.fields}
    problems, orders = Problems(), {}
    for key in (it for it in record.unique if columns.keys() >= {*it}):
        keys = [(kinds[name], columns[name]) for name in key]
        orders[key] = ordering.rising(keys)
        problems.add(" and ".join(key), _REPEATED, numbers[ordering.repeats(keys, orders[key])])
    if problems:
        raise TableError(problems.listed(), f"{table.path}: " if table.path else "")
    rows = side_by_side(record, columns, len(numbers))
    return in_order(record, rows, orders.get(record.order))


def in_order(record: Record, rows: Packed, order: Array | None = None) -> Packed:
    if not record.order:
        return rows
    if order is None:
        kinds, places = {it.name: it.sent_as for it in record.sent}, record.places
        order = ordering.rising([(kinds[name], rows[:, places[name]]) for name in record.order])
    return rows.take(order, axis=0)


def columns(record: Record, rows: Packed) -> tuple[list[Port], dict[str, Packed]]:
    """A result's real rows, as a port for each column."""
    if (rows[:, -1] & FLAGGED).any():
        raise HushgateError(
            "the query has set its flag, and gives no rows: a capacity was passed, or the parties' "
            "tables together break their declaration. `hushgate manifest show` lists the causes, "
            "and the flag does not say which"
        )
    real = rows[rows[:, -1] & REAL == REAL]
    packed = {name: np.ascontiguousarray(real[:, place]) for name, place in record.places.items()}
    return [Port.typed(it.name, it.type) for it in record.sent], packed


def frame(record: Record, rows: Packed) -> "pandas.DataFrame":
    import pandas

    from hushgate.ports.series import series

    ports, packed = columns(record, rows)
    return pandas.DataFrame({it.name: series(it.type, it.decode(packed[it.name])) for it in ports})


class _Declared(Reading):
    """A file needs only the columns that are sent. Any others that it has are checked too."""

    _may_be_empty = True

    def __init__(self, table: Table, record: Record) -> None:
        self._record = record
        super().__init__(table, [Port.typed(it.name, it.type) for it in record.fields])
        texts = (it for it, port in self._cell_ports.items() if isinstance(port.type, Varchar))
        self._source.verbatim = frozenset(texts)

    def has(self, field: Field) -> bool:
        return any(it.name == field.name for it in self._ports)

    def read(self, record: Record) -> tuple[Array, dict[str, Packed]]:
        """The rows' numbers, and the columns that are sent or must be unique."""
        kept = {*record.places, *(name for key in record.unique for name in key)}
        kept &= {it.name for it in self._ports}
        numbers, fields = (
            [np.empty(0, np.int32)],
            [it for it in record.fields if it.name in kept],
        )
        parts = {
            it.name: [np.empty((0, packing.byte_length(it.sent_as.bits)), np.uint8)]
            for it in fields
        }
        for rows, packed in self._numbered():
            numbers.append(rows.astype(np.int32))
            for field in fields:
                parts[field.name].append(as_sent(field, packed[field.name]))
        return np.concatenate(numbers), {it: np.concatenate(parts.pop(it)) for it in [*parts]}

    def _opened(self) -> Source:
        sent = [it for it in self._ports if it.name in self._record.places]
        source = open_source(self._table, sent or self._ports)
        offered = [it for it in self._ports if it in sent or source.header.fills(it)]
        self._ports = offered or self._ports[:1]
        return source

    def _converters(self) -> list[Converter]:
        converters = super()._converters()
        for converter in converters:
            converter.explained = lambda cause: _NOT_NULL if cause == MISSING else cause
        return converters


def side_by_side(record: Record, columns: Mapping[str, Packed], count: int) -> Packed:
    rows = np.full((count, record.width // 8), REAL, np.uint8)
    for name, place in record.places.items():
        packing.as_rows(rows[:, place])[:] = packing.as_rows(columns[name])
    return rows


def as_sent(field: Field, column: Packed) -> Packed:
    if field.travels != "as digest":
        return column
    length = field.type.width // 8
    digests = _native.text_digests(column[:, :length].tobytes(), length, DIGEST_BYTES)
    return np.hstack(
        [np.frombuffer(digests, np.uint8).reshape(-1, DIGEST_BYTES), column[:, length:]]
    )
