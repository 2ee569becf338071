"""From files, data frames and mappings to packed rows."""

import csv
import io
import logging
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Array, BadValue, Packed, Port, packing
from hushgate.ports.scalars import EMPTY
from hushgate.tables.grid import ROWS_ABOVE_HEADER, Grid, find_header
from hushgate.tables.header import Header
from hushgate.tables.numbers import DecimalMark

_SEPARATORS = ",;\t|"
_Table = tuple[Header, dict[str, Packed]]

_log = logging.getLogger("hushgate")


def read_table(
    path: Path | str,
    ports: Sequence[Port],
    *,
    decimal_mark: DecimalMark | None = None,
    sheet: str | None = None,
    given: Sequence[str] = (),
) -> dict[str, Packed]:
    """Packs the column of each port. Every port must have one; other columns are ignored.

    `given` names the inputs that come from elsewhere, so that a column for one is warned of.
    """
    path = Path(path)
    if not ports:
        raise HushgateError(f"{path}: no input is left for the table to fill")
    try:
        match path.suffix.lower():
            case ".xlsx" | ".xlsm":
                header, packed = _read_workbook(path, ports, decimal_mark, sheet)
            case ".parquet":
                header, packed = _read_parquet(path, ports)
            case ".npy":
                array = read_array(path)
                header, packed = Header(array.dtype.names or ()), _pack_array(ports, array)
            case ".xls" | ".ods" | ".numbers":
                raise HushgateError("this format is not read; save it as .xlsx or CSV")
            case _:
                header, packed = _read_text(path, ports, decimal_mark)
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None
    for name in filter(header.has, given):
        _log.warning("The column %s of %s is ignored, since --input gives it.", name, path)
    return packed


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
        raise HushgateError(
            f"no input is named {unknown[0]}; expected {', '.join(names) or 'none'}"
        )
    if missing := [name for name in names if name not in data]:
        raise HushgateError(f"no value was given for {', '.join(missing)}")
    _require_one_index(data)
    return {port.name: port.encode(data[port.name]) for port in ports}


def _require_one_index(data: Mapping[str, Any]) -> None:
    """pandas would pair these rows by label, and NumPy by position."""
    indexes = {name: it.index for name, it in data.items() if hasattr(it, "iloc") and len(it) > 1}
    for first, second in pairwise(indexes):
        if not indexes[first].equals(indexes[second]):
            raise HushgateError(
                f"the columns {first} and {second} have different pandas indexes; give one data "
                "frame, or use .to_numpy() to pair them by position"
            )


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


def _read_text(path: Path, ports: Sequence[Port], mark: DecimalMark | None) -> _Table:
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
    return grid.header, grid.pack(mark, usual)


def _read_workbook(
    path: Path, ports: Sequence[Port], mark: DecimalMark | None, sheet: str | None
) -> _Table:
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
    try:
        return grid.header, grid.pack(mark, usual=None)
    except HushgateError as error:
        hint = ", or a formula that was saved without its result" * str(error).endswith(EMPTY)
        raise HushgateError(f"{error}{hint}") from None


def _require_header(missing: list[str]) -> None:
    if missing:
        raise HushgateError(
            f"no column is named {', '.join(missing)}; one of the first {ROWS_ABOVE_HEADER} rows "
            "must be a header that names every input"
        )


def _read_parquet(path: Path, ports: Sequence[Port]) -> _Table:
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
    frame = table.to_pandas(types_mapper=pandas.ArrowDtype, ignore_metadata=True)
    return Header(titles), pack(ports, frame)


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
