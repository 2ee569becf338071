"""Grouped results as a table with a row for each group, in place of one wide row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import groups
from hushgate.ports.packing import Array, Packed
from hushgate.ports.port import Port
from hushgate.ports.types import Category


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
