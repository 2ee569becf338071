"""Grouped results as a table with a row for each group, in place of one wide row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Array, Packed, Port, groups
from hushgate.ports.types import Category, Number
from hushgate.tables import records

if TYPE_CHECKING:
    import pandas


class Outputs(dict[str, Any]):
    """Values by output name. A query has one output, `result`, which is a data frame."""

    def __init__(
        self, ports: Sequence[Port], packed: Mapping[str, Packed], *, one_row: bool = False
    ) -> None:
        self._ports, self.packed = [port for port in ports if port.name in packed], packed
        decode = Port.decode_one if one_row else Port.decode
        if record := records.record_of(self._ports):
            super().__init__({name: records.frame(record, rows) for name, rows in packed.items()})
        else:
            super().__init__({port.name: decode(port, packed[port.name]) for port in self._ports})

    def tidy(self) -> "pandas.DataFrame":
        """A data frame with a row for each group, under its label. What is hidden is missing."""
        import pandas

        from hushgate.ports.series import Decimals

        ports, packed = tidy(self._ports, self.packed)
        columns = {}
        for port in ports:
            values = port.decode(packed[port.name])
            elements = values.reshape(len(values), -1).T
            for name, column in zip(port.element_names(), elements, strict=True):
                is_decimal = isinstance(port.type, Number) and port.type.places
                columns[name] = Decimals(column) if is_decimal else pandas.array(column.tolist())
        return pandas.DataFrame(columns)


def require_groups(ports: Sequence[Port]) -> None:
    if not any(port.type.keys for port in ports):
        raise HushgateError(
            "a tidy table has a row for each group, and this gives no output with groups"
        )


def tidy(
    ports: Sequence[Port], packed: Mapping[str, Packed]
) -> tuple[list[Port], dict[str, Packed]]:
    """The label columns, then a column for each output.

    An output with other groups is empty in a row, and one without groups is the same in each.
    """
    require_groups(ports)
    if any(len(packed[port.name]) != 1 for port in ports):
        raise HushgateError("a tidy table is made from a result of one row")
    keys = list(dict.fromkeys(key for port in ports for key in port.type.keys))
    labels = {
        key: own
        for port in ports
        for key, own in zip(port.type.keys, groups.labels(port.type.keys), strict=True)
    }
    columns: dict[Port, Array] = {}
    for title in dict.fromkeys(title for own in labels.values() for title in own):
        cells = [labels[key].get(title) for key in keys]
        while any(port.name == title for port in ports):
            title += "_"
        columns[_label_port(title, cells)] = np.array(cells, object)
    for port in ports:
        kind, value = port.type, port.decode(packed[port.name])
        if not kind.keys:
            columns[port] = value.repeat(len(keys), axis=0)
            continue
        is_partial = len(kind.keys) < len(keys)
        entry = replace(kind, shape=kind.shape[1:], keys=(), hidable=kind.hidable or is_partial)
        column = np.full((len(keys), *entry.shape), None, object)
        rows = {key: row for row, key in enumerate(keys)}
        column[[rows[key] for key in kind.keys]] = value[0]
        columns[Port.typed(port.name, entry)] = column
    return list(columns), {port.name: port.encode_column(it) for port, it in columns.items()}


def _label_port(title: str, cells: list[str | None]) -> Port:
    labels = list(dict.fromkeys(cell for cell in cells if cell is not None))
    integers = all(map(groups.is_integer, labels))
    return Port.typed(title, Category(labels, integers=integers, hidable=None in cells))
