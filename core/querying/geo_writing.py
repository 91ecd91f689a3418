"""Tables with shapes, written a batch at a time."""

import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from geopandas import GeoDataFrame
from pyogrio import read_info, write_arrow
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from veilgrid.core.arrays import Array
from veilgrid.core.querying.writing import (
    TABLE_FORMATS,
    Frame,
    check_destination,
    distinct_names,
    encoded,
    replacing,
    with_iso_times,
    write_csv,
)


def write_table(batches: Iterable[GeoDataFrame], path: Path, shapes: Array) -> None:
    """In the format that the file's name gives. `shapes` has one of each kind that the batches hold."""
    path = check_destination(path, list(TABLE_FORMATS))
    kind = TABLE_FORMATS[path.suffix.lower()]
    with replacing(path) as draft:
        if kind == "CSV":
            with draft.open("wb") as file:
                for index, batch in enumerate(batches):
                    write_csv(batch, file, header=index == 0)
        elif kind == "GeoParquet":
            _write_parquet(iter(batches), draft, _kinds(shapes))
        elif kind == "GeoJSON":
            _write_geojson(map(with_iso_times, batches), draft)
        elif set("!;?") & set(str(draft)):  # pyogrio would cut the path there, and write another file
            with TemporaryDirectory() as folder:
                plain = Path(folder, "layer.gpkg")
                _write_geopackage(map(with_iso_times, batches), plain, path.stem, _kinds(shapes))
                shutil.move(plain, draft)
        else:
            _write_geopackage(map(with_iso_times, batches), draft, path.stem, _kinds(shapes))


def with_fixed_types(table: Frame) -> Frame:
    """Settles the types of columns of objects for the whole table, as each batch would guess its own."""
    table = table.copy(deep=False)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        try:
            table[name] = pd.arrays.ArrowExtensionArray(pa.array(table[name], from_pandas=True))
        except pa.ArrowException:
            table[name] = table[name].astype("str")
    return table


def _kinds(shapes: Array) -> list[str]:
    return sorted({shape.geom_type + " Z" * shape.has_z for shape in shapes})


def _to_arrow(batch: GeoDataFrame) -> pa.RecordBatch:
    columns = [
        encoded(column, shapely.to_wkb, pa.binary()) if column.dtype.name == "geometry" else pa.array(column)
        for _, column in batch.items()
    ]
    return pa.table(columns, list(map(str, batch.columns))).combine_chunks().to_batches()[0]


def _write_parquet(batches: Iterator[GeoDataFrame], path: Path, kinds: list[str]) -> None:
    first = next(batches)
    column = {"encoding": "WKB", "geometry_types": kinds, "crs": CRS(4326).to_json_dict()}
    name = first.active_geometry_name
    geo = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    with pq.ParquetWriter(path, _to_arrow(first).schema.with_metadata({"geo": json.dumps(geo)})) as file:
        for batch in chain([first], batches):
            file.write_batch(_to_arrow(batch))


def _write_geojson(batches: Iterator[GeoDataFrame], path: Path) -> None:
    """GDAL does not notice a disk that fills as it closes the file, and encodes a shape for every row."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        comma = ""
        for batch in batches:
            shapes = encoded(batch.geometry, shapely.to_geojson, pa.string()).to_pylist()
            rows = _to_arrow(batch.drop(columns=batch.active_geometry_name)).to_pylist()
            for row, shape in zip(rows, shapes, strict=True):
                file.write(
                    f'{comma}\n{{"type": "Feature", "properties": {encode(row)}, "geometry": {shape}}}'
                )
                comma = ","
        file.write("\n]}\n")


def _write_geopackage(batches: Iterator[GeoDataFrame], path: Path, layer: str, kinds: list[str]) -> None:
    first = next(batches)
    # A GeoPackage ignores the case of names, and has two columns of its own.
    names = distinct_names(list(map(str, first.columns)))
    fid, geom = distinct_names([*map(str.lower, names), "fid", "geom"])[-2:]
    stopped: list[BaseException] = []

    def stream() -> Iterator[pa.RecordBatch]:
        try:
            for batch in chain([first], batches):
                yield _to_arrow(batch).rename_columns(names)
        except BaseException as error:  # GDAL would report it as a failure of its own
            stopped.append(error)

    try:
        write_arrow(
            pa.RecordBatchReader.from_batches(_to_arrow(first).rename_columns(names).schema, stream()),
            path,
            layer=layer,
            driver="GPKG",
            geometry_name=names[first.columns.get_loc(first.active_geometry_name)],
            geometry_type=kinds[0] if len(kinds) == 1 else "Unknown",
            crs="EPSG:4326",
            layer_options={"FID": fid, "GEOMETRY_NAME": geom},
        )
        # The spatial index is written on closing, where GDAL does not report a failure.
        is_whole = read_info(path)["capabilities"]["fast_spatial_filter"]
    except (DataLayerError, DataSourceError):
        is_whole = False
    if stopped:
        raise stopped[0]
    if not is_whole:
        raise OSError("the disk may be full, or a column may be of a type that a GeoPackage cannot hold")
