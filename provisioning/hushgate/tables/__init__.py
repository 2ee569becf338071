"""Rows of values: read from CSV, Excel, Parquet, .npy or a data frame, and written back."""

from hushgate.tables.reading import pack, read_table, row_count
from hushgate.tables.writing import write_csv, write_table

__all__ = ["pack", "read_table", "row_count", "write_csv", "write_table"]
