"""Reads sample rows, whose types are not known yet."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hushgate.errors import HushgateError
from hushgate.loading import read_array
from hushgate.models.trained import Trained
from hushgate.ports import Array, Port, scalars
from hushgate.ports.types import MOST_PLACES, Boolean, Number, PortType, Text
from hushgate.tables import Reading, Table, TableError
from hushgate.tables.problems import Problems
from hushgate.tables.reading import open_source

_ANY_NUMBER = Number(-(10**50), 10**50, MOST_PLACES, maybe=True)
_TYPED_SUFFIXES = (".parquet", ".xlsx", ".xlsm")
_NUMERIC = re.compile(r"[\W\d]*\d([eE][-+]?\d+)?\W*")
_ANY_TRUTH = Boolean(maybe=True)
_ANY_TEXT = Text(256, maybe=True)


def read(trained: Trained, sample: Any) -> tuple[Trained, list[Array], frozenset[int]]:
    """The values of each column: floats, or objects for text, with NaN where one is missing.

    A model that has no titles for its columns takes the sample's. Last come the positions of
    the columns that hold truth values.
    """
    table = Table.of(sample)
    if table.path and not table.path.exists():
        raise HushgateError(f"{table.path}: there is no such file")
    if table.path and table.path.suffix.lower() == ".npy":
        table = replace(table, source=read_array(table.path))
    if isinstance(table.source, list | np.ndarray) and not np.asarray(table.source).dtype.names:
        table = replace(table, source=pd.DataFrame(table.source))
    has_text = False
    if isinstance(frame := table.source, pd.DataFrame) and isinstance(frame.columns, pd.RangeIndex):
        trained, frame = _in_order(trained, frame.infer_objects())
        has_text = not all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        table = replace(table, source=frame)
    if trained.array:
        trained = _titled(trained, table)
    trained = trained.without_unused() if has_text else trained.as_served()
    texts = {it.column for it in trained.features if any(type(n) is str for n in it.labels or ())}
    kinds = [_ANY_TEXT if at in texts else _ANY_NUMBER for at in range(len(trained.columns))]
    cells = _cells(table, list(map(Port.typed, map(_printable, trained.columns), kinds)))
    truths = frozenset(at for at, it in enumerate(cells) if _holds_truths(it))
    return trained, list(map(_values, trained.columns, kinds, cells)), truths


def _in_order(trained: Trained, frame: pd.DataFrame) -> tuple[Trained, pd.DataFrame]:
    """A sample without titles has all the model's columns, or just those that it uses."""
    if not trained.array and len(frame.columns) == len(trained.used):
        trained = trained.without_unused()
    _require_count(trained, len(frame.columns))
    return trained, frame.set_axis(list(trained.columns), axis=1)


def _titled(trained: Trained, table: Table) -> Trained:
    probe = [Port.typed(_printable(trained.columns[0]), _ANY_NUMBER)]
    source = open_source(table, probe)
    if all(source.header.has(trained.columns[it]) for it in trained.used):
        return trained
    if source.is_hand_made:
        source = open_source(replace(table, header_row=table.header_row or 1), probe)
    titles = [it for it in source.header.titles if it and it not in trained.unused]
    # Titles become public, so a row of data must not pass for them.
    if source.is_hand_made and (
        len(titles) < min(len(trained.columns), 2) or any(map(_NUMERIC.fullmatch, titles))
    ):
        raise HushgateError(
            f"{table.path}: the first row, or `header_row=`, must have the columns' titles, "
            "and none can be a number"
        )
    _require_count(trained, len(titles))
    return replace(trained, columns=titles, array=None)


def _printable(title: str) -> str:
    """A title may have a line break, which a port's name may not."""
    return "".join(it if it.isprintable() else " " for it in title)


def _require_count(trained: Trained, count: int) -> None:
    if count != len(trained.columns):
        raise HushgateError(
            f"the sample has {count} columns, and the model takes {len(trained.columns)}; as they "
            "cannot be matched by name, give just the model's columns, in its order"
        )


def _cells(table: Table, ports: Sequence[Port]) -> list[Array]:
    source, problems = open_source(table, ports), Problems()
    if lacking := [it for it in ports if not source.header.fills(it)]:
        raise HushgateError(f"the sample: {source.header.lack(lacking[0], [])}")
    positions = [own[0] for own in source.header.columns(ports)]
    batches = [
        it if it.empty is None else it.only(~it.empty) for it in source.batches(positions, problems)
    ]
    if problems:
        raise TableError(problems.listed(), f"{table.path}: ")
    if not sum(len(it.rows) for it in batches):
        raise HushgateError("the sample has no rows")
    parts = ([batch.columns[at].cells() for batch in batches] for at in positions)
    cells = [np.concatenate([it.by_row(it.values) for it in own]) for own in parts]
    if not table.path or table.path.suffix.lower() in _TYPED_SUFFIXES:
        return cells
    # Numbers that are written as text need the usual care for marks and separators.
    ports = [
        Port.typed(port.name, _ANY_TRUTH)
        if port.type == _ANY_NUMBER and any(f"{it}".lower() in ("true", "false") for it in own)
        else port
        for port, own in zip(ports, cells, strict=True)
    ]
    packed = Reading(replace(table, empty_rows=table.empty_rows or "drop"), ports).whole()
    return [port.decode(packed[port.name]) for port in ports]


def _holds_truths(cells: Array) -> bool:
    kinds = {type(it) for it in cells.tolist() if not scalars.is_empty(it)}
    return bool(kinds) and kinds <= {bool, np.bool_}


def _values(title: str, kind: PortType, cells: Array) -> Array:
    if isinstance(kind, Text):
        return np.array([math.nan if scalars.is_empty(it) else str(it) for it in cells], object)
    try:
        if cells.dtype.kind not in "biuf":
            cells = np.array([math.nan if scalars.is_missing(it) else float(it) for it in cells])
    except (ValueError, TypeError):
        raise HushgateError(f"the sample's column {title} must hold numbers") from None
    if np.isinf(cells).any():
        raise HushgateError(f"the sample's column {title} has an infinite value")
    return cells.astype(np.float64)
