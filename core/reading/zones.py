"""A file of zones or stations, as one point for each id."""

import re

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names, rows
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import Table


def read_zones(path: str, key: str | None, zone_column: str) -> tuple[str, pd.DataFrame]:
    """The id column, and a table of zone_id, zone_lon and zone_lat. Each point lies inside its zone."""
    import shapely

    dataset = InputTables(path, ReadOptions())
    table = dataset.tables[0]
    key = _key(table, key, zone_column)
    places = [{"point": table.geometry}] if table.geometry else names.places(table.types)
    if not places or len(dataset.tables) > 1:
        raise VeilgridError(
            f"The zones must be one file with shapes or coordinates, and {table.label} is not."
        )
    options = ReadOptions(**places[0], person=key)  # type: ignore[arg-type]

    def fetch(connection: Connection) -> pd.DataFrame:
        zones = rows.select(table, table.scan(connection), options)
        return connection.sql(f"SELECT person, lon, lat, place_text FROM ({zones}) WHERE person NOTNULL").df()

    found, _ = dataset.run(fetch)
    outlines = shapely.from_wkt(found.place_text.fillna("").to_numpy(object), on_invalid="ignore")
    is_point = found.lon.notna() & found.lat.notna()
    shapes = pd.Series(
        np.where(is_point, shapely.points(found.lon, found.lat), outlines), found.person
    ).dropna()
    shapes = shapes[~shapely.is_empty(shapes.to_numpy())]
    # A zone in several parts is placed in its largest.
    shapes = shapes.iloc[np.argsort(-shapely.area(shapes.to_numpy()), kind="stable")]
    shapes = shapes[~shapes.index.duplicated()]
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(shapes.to_numpy())).T
    if crs := rows.crs_of(table, options):
        lon, lat = rows.to_degrees(crs)(lon, lat)
    if not np.any(np.abs(lat) <= 90):
        raise VeilgridError(f"{table.label} has no zone in degrees. Save it with its CRS, or as lon and lat.")
    return key, pd.DataFrame({"zone_id": shapes.index, "zone_lon": lon, "zone_lat": lat})


def _key(table: Table, stated: str | None, zone_column: str) -> str:
    """The column named most like the rows' own: LocationID for PULocationID."""
    wanted = names.words(zone_column).replace(" ", "")
    alike = [name for name in table.types if wanted.endswith(names.words(name).replace(" ", ""))]
    ids = [name for name in table.types if re.search(r"\b(id|code)$", names.words(name))]
    proposed = max(alike, key=len) if alike else ids[0] if len(ids) == 1 else None
    if key := names.find(stated, table.types) if stated else proposed:
        return key
    raise VeilgridError(
        f"Name the id column of {table.label} with --zones-key. It has: {', '.join(table.types)}."
    )
