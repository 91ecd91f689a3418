"""Polygons, from files or from memory, in longitude and latitude."""

import os
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
import shapely

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions
from veilgrid.core.reading.tables import Table
from veilgrid.core.reading.user_tables import read_table, wkt_column

ShapeSource: TypeAlias = str | os.PathLike[str] | gpd.GeoDataFrame | gpd.GeoSeries | shapely.Geometry


def read_shapes(source: ShapeSource, points: bool = False) -> gpd.GeoDataFrame:
    """Polygons, and `points` if asked, in longitude and latitude, with whatever columns they came with."""
    if isinstance(source, str | os.PathLike):
        return shapes_in(*read_table(Path(source), ReadOptions()), points)
    if isinstance(source, shapely.Geometry):
        source = gpd.GeoSeries([source])
    shapes = gpd.GeoDataFrame(geometry=source) if isinstance(source, gpd.GeoSeries) else source
    if getattr(shapes, "active_geometry_name", None) is None or shapes.empty:
        raise VeilgridError("There are no polygons to read.")
    kinds = ["Polygon", "MultiPolygon", "GeometryCollection"] + ["Point"] * points
    wrong = ~shapes.geom_type.isin(kinds).to_numpy()
    if wrong.any():
        kind = shapes.geom_type.fillna("blank or unreadable").iloc[wrong.argmax()]
        raise VeilgridError(f"Shape {wrong.argmax() + 1:,} is not a polygon ({kind}).")
    shapes = shapes.to_crs(4326) if shapes.crs else shapes.set_crs(4326)
    west, south, east, north = shapes.total_bounds
    if max(-west, east) > 360 or max(-south, north) > 90:
        raise VeilgridError(
            "The polygons are not in degrees, and their CRS is not stated. Save them with it."
        )
    return shapes


def shapes_in(rows: pd.DataFrame, file: Table, points: bool = False) -> gpd.GeoDataFrame:
    column = file.geometry or wkt_column(rows)
    if column is None:
        raise VeilgridError(
            f"{file.label} has no polygons. Use GeoJSON, GeoPackage, GeoParquet, a shapefile or WKT."
        )
    parse = gpd.GeoSeries.from_wkb if file.geometry else gpd.GeoSeries.from_wkt
    shapes = parse(rows[column], crs=file.crs, on_invalid="fix")
    return read_shapes(gpd.GeoDataFrame(rows.drop(columns=column), geometry=shapes), points)


def read_districts(path: Path) -> list[tuple[str, shapely.Geometry]]:
    """Each polygon of a file, with its name."""
    districts = read_shapes(path)
    geometries = shapely.make_valid(districts.geometry.to_numpy(), method="structure", keep_collapsed=False)
    named = zip(district_names(districts), geometries, strict=True)
    return [(name, shape) for name, shape in named if not shape.is_empty]


def district_names(districts: gpd.GeoDataFrame) -> list[str]:
    """From a column with "name" in its heading, or else from the first column."""
    columns = sorted(
        districts.columns.drop(districts.active_geometry_name), key=lambda c: "name" not in str(c).lower()
    )
    return districts[columns[0]].astype(str).fillna("").tolist() if columns else [""] * len(districts)
