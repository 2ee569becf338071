"""Rows of values: read from CSV, Excel, Parquet, .npy or a data frame, and written back."""

from hushgate.tables.outputs import Outputs
from hushgate.tables.packing import PackedRows, pack, read_table, row_count
from hushgate.tables.problems import Problem, TableError
from hushgate.tables.reading import Reading
from hushgate.tables.table import Table
from hushgate.tables.writing import write_csv, write_table

__all__ = [
    "Outputs",
    "PackedRows",
    "Problem",
    "Reading",
    "Table",
    "TableError",
    "pack",
    "read_table",
    "row_count",
    "write_csv",
    "write_table",
]
