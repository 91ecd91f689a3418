"""Tables written to files, whole or not at all, with text that stays text."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.store.database import is_veilgrid_file

Frame = TypeVar("Frame", bound=pd.DataFrame)

TABLE_FORMATS = {
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".parquet": "GeoParquet",
    ".geoparquet": "GeoParquet",
    ".gpkg": "GPKG",
    ".csv": "CSV",
}
BATCH_ROWS = 50_000
_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$"


def check_destination(path: Path, formats: list[str]) -> Path:
    """Refuses before any work is done."""
    path = expanded(path)
    if path.suffix.lower() not in formats:
        raise VeilgridError(f"The name of {path} must end in one of {', '.join(formats)}.")
    if not path.parent.is_dir():
        raise VeilgridError(f"There is no folder {path.parent} to hold {path.name}.")
    if is_veilgrid_file(path):
        raise VeilgridError(f"{path} is a store or a ledger, which must never be overwritten.")
    return path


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


def write_csv(table: pd.DataFrame, file: IO[bytes], *, header: bool = True) -> None:
    """Geometries become WKT. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if header:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(_inert(pa.array(map(str, table.columns))).to_pylist())
        file.write(line.getvalue().encode())
    columns = [_csv_column(column) for _, column in with_iso_times(table).items()]
    text = [column for column in columns if pa.types.is_large_string(column.type)]
    plain = not any(pc.any(pc.match_substring_regex(column, '[,"\r\n]')).as_py() for column in text)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed")
    pyarrow.csv.write_csv(
        pa.table(columns, names=[str(index) for index in range(len(columns))]), file, options
    )


def _csv_column(column: pd.Series) -> pa.Array:
    if column.dtype.name == "geometry":
        from shapely import to_wkt  # slow to import, and rectangles answered as CSV never need it

        return encoded(column, lambda shapes: to_wkt(shapes, rounding_precision=-1), pa.large_string())
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    return _inert(pa.array(column.astype("str"), pa.large_string()))


def encoded(shapes: pd.Series, encode: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """A shape that comes in many rows is encoded once."""
    objects = shapes.to_numpy()
    _, first, position = np.unique(np.fromiter(map(id, objects), np.int64), True, True)
    return pa.array(encode(objects[first]), kind).take(position)


def distinct_names(names: list[str]) -> list[str]:
    """Numbers the names that are taken, whatever their case. One in lower case has the first claim."""
    distinct, taken = list(names), set()
    for index in sorted(range(len(names)), key=lambda index: not names[index].islower()):
        number = 0
        while distinct[index].lower() in taken:
            number += 1
            distinct[index] = f"{names[index]}_{number}"
        taken.add(distinct[index].lower())
    return distinct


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
