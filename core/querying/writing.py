"""Tables written to files, whole or not at all, with text that stays text."""

import csv
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.database import is_veilgrid_file

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Frame = TypeVar("Frame", bound=pd.DataFrame)

TABLE_FORMATS = {
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".parquet": "GeoParquet",
    ".geoparquet": "GeoParquet",
    ".gpkg": "GPKG",
    ".csv": "CSV",
}
_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$"


def check_destination(path: Path, formats: list[str]) -> None:
    """Refuses before any work is done."""
    if path.suffix.lower() not in formats:
        raise VeilgridError(f"The name of {path} must end in one of {', '.join(formats)}.")
    if not path.parent.is_dir():
        raise VeilgridError(f"There is no folder {path.parent} to hold {path.name}.")
    if is_veilgrid_file(path):
        raise VeilgridError(f"{path} is a store or a ledger, which must never be overwritten.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the file's place once it is complete."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".veilgrid-") as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(path)
    except OSError as error:
        raise VeilgridError(f"{path} could not be written: {error.strerror or error}.") from error


def write_table(table: "GeoDataFrame", path: Path) -> None:
    """In the format that the file's name gives."""
    from pyogrio.errors import DataLayerError, DataSourceError  # slow to import, and plain queries need none

    kind = TABLE_FORMATS[path.suffix.lower()]
    with replacing(path) as draft:
        if kind == "CSV":
            with draft.open("wb") as file:
                write_csv(table, file)
        elif kind == "GeoParquet":
            table.to_parquet(draft, index=False)
        else:
            try:
                with_iso_times(table).to_file(draft, driver=kind, index=False, use_arrow=True)
            except (DataLayerError, DataSourceError) as error:
                raise OSError(str(error)) from error


def write_csv(table: pd.DataFrame, file: IO[bytes]) -> None:
    """Geometries become WKT. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_inert(pa.array(map(str, table.columns))).to_pylist())
    file.write(header.getvalue().encode())
    columns = [_csv_column(column) for _, column in with_iso_times(table).items()]
    text = [column for column in columns if pa.types.is_large_string(column.type)]
    plain = not any(pc.any(pc.match_substring_regex(column, '[,"\r\n]')).as_py() for column in text)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed")
    pyarrow.csv.write_csv(
        pa.table(columns, names=[str(index) for index in range(len(columns))]), file, options
    )


def _csv_column(column: pd.Series) -> pa.Array:
    if column.dtype.name == "geometry":
        return pa.array(column.to_wkt(rounding_precision=-1), pa.large_string())
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    return _inert(pa.array(column.astype("str"), pa.large_string()))


def _inert(text: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(text, _FORMULA)
    if pc.any(risky).as_py():
        risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text) if pc.any(risky).as_py() else text


def with_iso_times(table: Frame) -> Frame:
    """ISO text keeps each period's own offset, and is what `query` takes back."""
    table = table.copy(deep=False)
    for name in table.select_dtypes(["datetime", "datetimetz"]):
        position, times = pd.factorize(table[name])
        table[name] = pd.array(
            np.array([*(time.isoformat() for time in times), None], object)[position], "str"
        )
    return table
