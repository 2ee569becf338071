"""What a text cell of a file stands for, if it is empty, or a mark such as NA."""

import re

import numpy as np

from hushgate.ports import Array, formulas
from hushgate.ports.scalars import NA_SPELLINGS, TEXT_MARKS, Unfit
from hushgate.ports.types import Text, Varchar
from hushgate.tables.batches import Batch
from hushgate.tables.cells import Cells, objects
from hushgate.tables.conventions import Conventions

_DOUBT = Unfit(
    "the text is ambiguous, as a mark such as NA or NULL may stand for a missing value; "
    "give `na=` missing or text"
)


def read(
    cells: Cells, kind: Text, batch: Batch, position: int, places: Array, context: Conventions
) -> Cells:
    """With None for what is missing. A file sets a cell apart by quoting it unlike the others."""
    source, na = context.source, context.table.na
    is_always_quoted = position in source.always_quoted
    is_maybe = kind.maybe and not isinstance(kind, Varchar)

    def meaning(cell: str, is_quoted: bool) -> object:
        if not cell and (not is_quoted or is_always_quoted or is_maybe):
            return None
        if not cell and (source.has_nulls or len(batch.columns) > 1):
            return cell
        if "'" in cell:
            return formulas.unguarded(cell) if is_quoted and not is_always_quoted else cell
        if cell and is_quoted != is_always_quoted:
            return cell if is_quoted else None
        if na:
            return cell if na == "text" else None
        return None if cell == "\\N" or (is_maybe and not may_be_text(cell)) else _DOUBT

    def may_be_text(cell: str) -> bool:
        """NA is also a country, among codes of two capitals."""
        codes = (it for it in batch.columns[position].cells().values if it != "NA")
        is_code = cell == "NA" and any(re.fullmatch("[A-Z]{2}", f"{it}") for it in codes)
        return is_code or cell == "None" or cell not in NA_SPELLINGS

    values, codes = cells.values.tolist(), cells.by_row(np.arange(len(cells.values)))
    special = [
        index
        for index, it in enumerate(values)
        if isinstance(it, str)
        and (not it or it in TEXT_MARKS or ("'" in it and formulas.unguarded(it) != it))
    ]
    if batch.is_quoted and len(chosen := np.flatnonzero(np.isin(codes, special))):
        chosen = chosen[batch.is_quoted(position, batch.rows[places[chosen]])]
        codes[chosen] = len(values) + np.searchsorted(special, codes[chosen])
        values += [meaning(values[it], True) for it in special]
    for index in special:
        values[index] = meaning(values[index], False)
    return Cells(objects(values), codes)
