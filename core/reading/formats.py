"""Opens each of the input's files by its format."""

import csv
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import files, names
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.delimited import TextTable
from veilgrid.core.reading.failures import explained
from veilgrid.core.reading.files import SUFFIXES as SUFFIXES
from veilgrid.core.reading.geographic import open_geographic
from veilgrid.core.reading.options import ReadOptions, require_sheet, several
from veilgrid.core.reading.records import open_records
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.reading.tables import ArrowTable, FileTable, ParquetTable, Table

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

_IN_MEMORY = files.WORKBOOKS + files.JSON + files.GEOGRAPHIC


def open_tables(data: Data, options: ReadOptions, connection: Connection, scratch: Scratch) -> list[Table]:
    """One table for each layout among the files. Copies and unpacked files go in `scratch`."""
    if isinstance(data, pd.DataFrame):
        if data.columns.empty:
            raise VeilgridError("The table has no columns.")
        return [ArrowTable.from_frame(data, connection)]
    tables: dict[Hashable, Table] = {}
    paths = files.data_files([data] if isinstance(data, str | os.PathLike) else data)
    for path, label in _unpacked(paths, scratch):
        with explained(label):
            table = _open(path, label, options, connection, scratch)
        first = tables.setdefault(table.layout if isinstance(table, FileTable) else id(table), table)
        if first is not table and isinstance(first, FileTable) and isinstance(table, FileTable):
            first.paths += table.paths
    return list(tables.values())


def _unpacked(paths: list[Path], scratch: Scratch) -> Iterator[tuple[Path, str]]:
    for path in paths:
        if path.suffix.lower() in files.ARCHIVES:
            with explained(path.name):
                members = files.unzip(path, path.name, scratch, paths)
            yield from ((member, f"{member.name} in {path.name}") for member in members)
        else:
            yield path, path.name


def _open(path: Path, label: str, options: ReadOptions, connection: Connection, scratch: Scratch) -> Table:
    suffix = files.format_of(path)
    if suffix in _IN_MEMORY:
        path = files.gunzip(path, scratch) if path.suffix.lower() == ".gz" else path
        if path.stat().st_size > files.MAX_BYTES_IN_MEMORY:
            raise VeilgridError(
                f"{label} is over the limit of 1 GiB for its format. Save it as Parquet or CSV."
            )
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or suffix in files.PARQUET:
        return ParquetTable.open(path, label, connection)
    if suffix in files.WORKBOOKS:
        return _open_workbook(path, label, options, scratch)
    if suffix in files.JSON:
        return open_records(path, label, options, connection, scratch)
    if suffix in files.GEOGRAPHIC:
        return open_geographic(path, label, options.sheet, connection, scratch)
    if magic == b"PK\x03\x04":
        raise VeilgridError(f"{label} is a workbook or a zip file. Give it the extension .xlsx or .zip.")
    return TextTable.open(path, label, options, scratch)


def _open_workbook(path: Path, label: str, options: ReadOptions, scratch: Scratch) -> Table:
    """The chosen sheet, or else the first that names a place, read as the CSV that it would be saved as."""
    from python_calamine import CalamineError, CalamineWorkbook

    tables = []
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            require_sheet(options.sheet, workbook.sheet_names, label)
            for sheet in [options.sheet] if options.sheet else workbook.sheet_names:
                if rows := workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python():
                    copy = scratch.place_for(path.name)
                    with copy.open("w", encoding="utf-8", newline="") as file:
                        csv.writer(file).writerows(
                            [" ".join(str(cell).split()) for cell in row] for row in rows
                        )
                    as_saved = replace(options, encoding="utf_8", delimiter=",")
                    tables.append((sheet, TextTable.open(copy, label, as_saved, scratch)))
    except CalamineError as error:
        raise VeilgridError(
            f"{label} cannot be read: it is damaged, protected by a password, or not a workbook."
        ) from error
    if not tables:
        raise VeilgridError(f"{label} is empty.")
    placed = [(sheet, table) for sheet, table in tables if names.places(table.types)] or tables[:1]
    if len(placed) > 1:
        raise several(label, "places on several sheets", (sheet for sheet, _ in placed))
    return placed[0][1]
