"""From files, data frames and mappings to packed rows."""

import csv
import io
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Array, BadValue, Packed, Port, packing
from hushgate.tables.grid import ROWS_ABOVE_HEADER, Grid, find_header
from hushgate.tables.header import Header
from hushgate.tables.numbers import DecimalMark

_SEPARATORS = ",;\t|"


def read_table(
    path: Path | str,
    ports: Sequence[Port],
    *,
    decimal_mark: DecimalMark | None = None,
    sheet: str | None = None,
) -> dict[str, Packed]:
    """Packs the column of each port. Every port must have one; other columns are ignored."""
    path = Path(path)
    if not ports:
        raise HushgateError(f"{path}: no input is left for the table to fill")
    try:
        match path.suffix.lower():
            case ".xlsx" | ".xlsm":
                return _read_workbook(path, ports, decimal_mark, sheet)
            case ".parquet":
                return _read_parquet(path, ports)
            case ".npy":
                return _pack_array(ports, read_array(path))
            case ".xls" | ".ods" | ".numbers":
                raise HushgateError("this format is not read; save it as .xlsx or CSV")
            case _:
                return _read_text(path, ports, decimal_mark)
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None


def pack(ports: Sequence[Port], data: Any) -> dict[str, Packed]:
    """Packs a data frame or a structured array, or a mapping from port name to value or column."""
    if isinstance(data, np.ndarray):
        return _pack_array(ports, data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        columns = [data.iloc[:, position] for position in range(len(data.columns))]
        return _pack_columns(ports, list(data.columns), columns)
    if not isinstance(data, Mapping):
        raise HushgateError(f"expected a data frame or a mapping, not a {type(data).__name__}")
    names = [port.name for port in ports]
    if unknown := [str(name) for name in data if name not in names]:
        raise HushgateError(f"no input is named {unknown[0]}; expected {', '.join(names)}")
    if missing := [name for name in names if name not in data]:
        raise HushgateError(f"no value was given for {', '.join(missing)}")
    return {port.name: port.encode(data[port.name]) for port in ports}


def row_count(packed: Mapping[str, Packed]) -> int:
    """The length that the columns share, a single row being repeated as needed."""
    lengths = {name: len(rows) for name, rows in packed.items() if len(rows) != 1}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise HushgateError(f"the inputs differ in their number of rows: {listed}")
    return next(iter(lengths.values()), 1)


def read_array(path: Path) -> Array:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise HushgateError(f"not a .npy file of plain values ({error})") from None


def _read_text(path: Path, ports: Sequence[Port], mark: DecimalMark | None) -> dict[str, Packed]:
    try:
        text = io.TextIOWrapper(io.BytesIO(path.read_bytes()), "utf-8-sig", newline="")
        top = list(islice(text, ROWS_ABOVE_HEADER))
        readings = {
            s: list(csv.reader(top, delimiter=s, skipinitialspace=True)) for s in _SEPARATORS
        }
        found = {separator: find_header(rows, ports) for separator, rows in readings.items()}
        separator = min(found, key=lambda candidate: len(found[candidate][1]))
        header_index, missing = found[separator]
        _require_header(missing)
        # Spreadsheets write semicolons or tabs where the comma marks decimals.
        usual: DecimalMark | None = "." if separator == "," else None
        if len(readings[separator][header_index]) == 1:
            separator = ";"  # A lone column has no separator, so its commas belong to its values.
        text.seek(0)
        rows = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            grid = Grid(rows, header_index, ports, cells_can_shift=True)
        except csv.Error as error:
            raise HushgateError(f"line {rows.line_num}: misplaced quotes ({error})") from None
    except UnicodeDecodeError:
        raise HushgateError('the file is not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise HushgateError(f"not a CSV file ({error})") from None
    return grid.pack(mark, usual)


def _read_workbook(
    path: Path, ports: Sequence[Port], mark: DecimalMark | None, sheet: str | None
) -> dict[str, Packed]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {page.title: page for page in book.worksheets if sheet in (None, page.title)}
            if not sheets:
                raise HushgateError(f"no sheet is named {sheet}: {', '.join(book.sheetnames)}")
            found = {}
            for title, page in sheets.items():
                page.reset_dimensions()
                found[title] = find_header(list(islice(page.values, ROWS_ABOVE_HEADER)), ports)
            _require_header(min((missing for _, missing in found.values()), key=len))
            fitting = [title for title, (_, missing) in found.items() if not missing]
            if len(fitting) > 1:
                raise HushgateError(
                    f"the sheets {', '.join(fitting)} all have these columns; choose with --sheet"
                )
            rows = iter(sheets[fitting[0]].values)
            grid = Grid(rows, found[fitting[0]][0], ports, cells_can_shift=False)
        except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError):
            raise HushgateError("not an Excel workbook, or damaged or encrypted") from None
    return grid.pack(mark, usual=None)


def _require_header(missing: list[str]) -> None:
    if missing:
        raise HushgateError(
            f"no column is named {', '.join(missing)}; one of the first {ROWS_ABOVE_HEADER} rows "
            "must be a header that names every input"
        )


def _read_parquet(path: Path, ports: Sequence[Port]) -> dict[str, Packed]:
    import pandas
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            source = pyarrow.parquet.ParquetFile(file)
            titles = source.schema_arrow.names
            used = [titles[p] for positions in Header(titles).columns(ports) for p in positions]
            table = source.read(used)
        except pyarrow.ArrowException as error:
            raise HushgateError(f"not a Parquet file ({error})") from None
    return pack(ports, table.to_pandas(types_mapper=pandas.ArrowDtype, ignore_metadata=True))


def _pack_array(ports: Sequence[Port], array: Array) -> dict[str, Packed]:
    if array.dtype.names:
        columns = [np.atleast_1d(array)[name] for name in array.dtype.names]
        return _pack_columns(ports, array.dtype.names, columns)
    if len(ports) > 1:
        names = ", ".join(port.name for port in ports)
        raise HushgateError(f"a plain array has no column names; use one with the fields {names}")
    return {port.name: port.encode(array) for port in ports}


def _pack_columns(
    ports: Sequence[Port], titles: Sequence[object], columns: Sequence[object]
) -> dict[str, Packed]:
    header, packed = Header(titles), {}
    for port, positions in zip(ports, header.columns(ports), strict=True):
        part, parts = header.cell_port(port), []
        for position in positions:
            try:
                parts.append(part.encode_column(columns[position]))
            except BadValue as bad:
                raise BadValue(f"column {header.titles[position]}", bad.cause, bad.row) from None
        packed[port.name] = packing.side_by_side(parts, part.bits)
    return packed
