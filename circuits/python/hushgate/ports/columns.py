"""The columns of pandas, Polars and Arrow as NumPy arrays, with no digit lost on the way."""

from typing import Any

import numpy as np

from hushgate.ports.packing import Array


def is_column(values: object) -> bool:
    return _is_pandas(values) or _is_arrow(values) or _is_polars(values)


def to_numpy(column: Any) -> Array:
    """None, NaN or NaT marks what is missing."""
    if not _is_pandas(column):
        return _from_arrow(column.to_arrow() if _is_polars(column) else column)
    column = column.to_flat_index() if hasattr(column, "to_flat_index") else column
    gaps = np.asarray(column.isna())
    if column.ndim > 1:
        is_uniform = column.dtypes.nunique() == 1 and not gaps.any()
        return np.asarray(
            column.to_numpy() if is_uniform else column.to_numpy(object, na_value=None)
        )
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return np.asarray(column)
    # With a gap among them, pandas would make floats of integers.
    return _spread(np.asarray((column[~gaps] if gaps.any() else column).to_numpy()), gaps)


def with_gaps(values: Array, gaps: Array) -> Array:
    return _spread(values[~gaps], gaps)


def _spread(present: Array, gaps: Array) -> Array:
    if not gaps.any():
        return present
    blank = {"f": np.nan, "M": "NaT", "m": "NaT"}.get(present.dtype.kind)
    values = np.full(gaps.shape, blank, object if blank is None else present.dtype)
    values[~gaps] = present
    return values


def _from_arrow(column: Any) -> Array:
    import pyarrow

    if pyarrow.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pyarrow.types.is_primitive(kind) and not getattr(kind, "tz", None):
        gaps = column.is_null().to_numpy(zero_copy_only=False)
        return _spread(column.drop_null().to_numpy(zero_copy_only=False), gaps)
    return np.fromiter(column.to_pylist(), object, len(column))


def _is_pandas(values: object) -> bool:
    return hasattr(values, "to_numpy") and hasattr(values, "isna")


def _is_arrow(values: object) -> bool:
    return hasattr(values, "to_pylist") and hasattr(values, "null_count")


def _is_polars(values: object) -> bool:
    return hasattr(values, "to_arrow") and hasattr(values, "dtype")
