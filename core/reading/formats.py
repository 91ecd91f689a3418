"""Finds the input's files and opens each by its format."""

import csv
import glob
import os
import re
import shutil
import zipfile
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.delimited import TextTable
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import ArrowTable, FileTable, ParquetTable, Table
from veilgrid.core.wording import Option

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

MAX_BYTES_IN_MEMORY = 1 << 30
_PARQUET = (".parquet", ".geoparquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_GEOGRAPHIC = (".geojson", ".json", ".geojsonl", ".gpkg", ".shp", ".fgb")
_TEXT = (".csv", ".tsv", ".tab", ".gz")
SUFFIXES = (*_TEXT, ".txt", ".zip", *_PARQUET, *_WORKBOOKS, *_GEOGRAPHIC)


def open_tables(data: Data, options: ReadOptions, connection: Connection, scratch: Path) -> list[Table]:
    """One table for each layout among the files. Copies and unpacked files go in `scratch`."""
    if isinstance(data, pd.DataFrame):
        if data.columns.empty:
            raise VeilgridError("The table has no columns.")
        return [ArrowTable.from_frame(data, connection)]
    tables: dict[Hashable, Table] = {}
    for path in data_files([data] if isinstance(data, str | os.PathLike) else data):
        for table in _open(path, path.name, options, connection, scratch):
            first = tables.setdefault(table.layout if isinstance(table, FileTable) else id(table), table)
            if first is not table and isinstance(first, FileTable) and isinstance(table, FileTable):
                first.paths += table.paths
    return list(tables.values())


def data_files(patterns: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, however often it is named."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = [
            file for match in sorted(matches) for file in (_data_in(match) if match.is_dir() else [match])
        ]
        if not found:
            raise VeilgridError(f"There is no data file at {pattern}.")
        for file in found:
            files.setdefault(file.resolve(), file.absolute())
    if not files:
        raise VeilgridError("Name at least one file.")
    return list(files.values())


def _data_in(folder: Path) -> list[Path]:
    """A folder's data files. Text and JSON files beside other data are taken for notes."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file.suffix.lower() in SUFFIXES
        if not re.search(r"(^|/)(\.|__MACOSX|_temporary|~\$)", file.relative_to(folder).as_posix())
    ]
    files = [file for file in files if file.suffix.lower() not in (".txt", ".json")] or files
    by_stem: dict[Path, Path] = {}
    for file in files:
        stem = file.with_name(file.name.removesuffix(".gz").removesuffix(".zip")).with_suffix("")
        if (twin := by_stem.setdefault(stem, file)) != file:
            raise VeilgridError(
                f"{twin.name} and {file.name} look like the same rows twice. Name the one to read."
            )
    return files


def _open(
    path: Path, label: str, options: ReadOptions, connection: Connection, scratch: Path
) -> Iterator[Table]:
    suffix = path.suffix.lower()
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if suffix in _WORKBOOKS + _GEOGRAPHIC and path.stat().st_size > MAX_BYTES_IN_MEMORY:
            raise VeilgridError(
                f"{label} is over the limit of 1 GiB for its format. Save it as Parquet or CSV."
            )
        if magic == b"PAR1" or suffix in _PARQUET:
            yield ParquetTable.open(path, label, connection)
        elif suffix in _WORKBOOKS:
            yield _open_workbook(path, label, options, scratch)
        elif suffix in _GEOGRAPHIC:
            yield _open_geographic(path, label, options, connection)
        elif suffix == ".zip":
            for member in _unzip(path, label, scratch):
                yield from _open(member, f"{member.name} in {label}", options, connection, scratch)
        elif magic == b"PK\x03\x04":
            raise VeilgridError(f"{label} is a workbook or a zip file. Give it the extension .xlsx or .zip.")
        else:
            yield TextTable.open(path, label, options, scratch)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, duckdb.Error) as error:
        raise VeilgridError(f"{label} cannot be read: {str(error).splitlines()[0]}") from error


def _unzip(path: Path, label: str, scratch: Path) -> list[Path]:
    folder = Path(mkdtemp(dir=scratch))
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.filename.lower().endswith(".zip")]
        if len(members) < len(archive.infolist()):
            raise VeilgridError(f"{label} holds other zip files. Unpack it first.")
        if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free / 2:
            raise VeilgridError(
                f"{label} unpacks to {size / 1e9:,.1f} GB, over half the free temporary space."
            )
        archive.extractall(folder)
    if not (files := _data_in(folder)):
        raise VeilgridError(f"{label} holds no data file.")
    return files


def _open_workbook(path: Path, label: str, options: ReadOptions, scratch: Path) -> Table:
    """The chosen sheet, or else the first that names a place, read as the CSV that it would be saved as."""
    from python_calamine import CalamineError, CalamineWorkbook

    tables = []
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            _require_sheet(options.sheet, workbook.sheet_names, label)
            for sheet in [options.sheet] if options.sheet else workbook.sheet_names:
                if rows := workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python():
                    copy = Path(mkdtemp(dir=scratch), "sheet.csv")
                    with copy.open("w", encoding="utf-8", newline="") as file:
                        csv.writer(file).writerows(
                            [" ".join(str(cell).split()) for cell in row] for row in rows
                        )
                    as_saved = replace(options, encoding="utf_8", delimiter=",")
                    tables.append((sheet, TextTable.open(copy, label, as_saved, scratch)))
    except CalamineError as error:
        raise VeilgridError(f"{label} cannot be read: {error}") from error
    if not tables:
        raise VeilgridError(f"{label} is empty.")
    placed = [(sheet, table) for sheet, table in tables if names.places(table.types)] or tables[:1]
    if len(placed) > 1:
        sheets = ", ".join(sheet for sheet, _ in placed)
        raise VeilgridError(
            f"{label} has places on several sheets ({sheets}). Choose one with ", Option("sheet"), "."
        )
    return placed[0][1]


def _open_geographic(path: Path, label: str, options: ReadOptions, connection: Connection) -> Table:
    import pyogrio

    is_json = "json" in path.suffix.lower()
    if not is_json:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        _require_sheet(options.sheet, layers, label)
        if len(layers) > 1 and not options.sheet:
            raise VeilgridError(
                f"{label} has several layers ({', '.join(layers)}). Choose one with ", Option("sheet"), "."
            )
    # Left to itself, GDAL types a GeoJSON property from all its rows, and drops each time's own offset.
    choice = (
        {"DATE_AS_STRING": "YES", "ARRAY_AS_STRING": "YES"}
        if is_json
        else {"layer": options.sheet or next(iter(layers), None)}
    )
    meta, rows = pyogrio.read_arrow(path, datetime_as_string=True, **choice)
    rows = rows.rename_columns({meta["geometry_name"] or "wkb_geometry": "geometry"})
    return ArrowTable.open(rows, label, connection, "geometry", meta["crs"])


def _require_sheet(sheet: str | None, sheets: list[str], label: str) -> None:
    if sheet and sheet not in sheets:
        raise VeilgridError(f"{label} has no sheet or layer {sheet!r}. It has: {', '.join(sheets)}.")
