"""A file of zones or stations, as one point for each id."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Array
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names, rows
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import Table
from veilgrid.core.space.sites import on_globe
from veilgrid.core.wording import Option

_ONE_PLACE_METRES = 100  # a station that is listed twice, or was moved across the street
_NUMBER = re.compile(r"-?[0-9]{1,29}(\.[0-9]{1,9})?")


def read_zones(
    path: str, key: str | None, zone_column: str, encoding: str | None = None
) -> tuple[str, pd.DataFrame]:
    """The id column, and a table of zone_id, zone_number, zone_lon and zone_lat.

    Each point lies well inside its zone. `zone_number` is the id again if it is a number that no other id
    equals, and else empty: rows may spell that one as any equal number. `encoding` is that of the rows.
    """
    import shapely

    dataset = _open(path, encoding)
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
    outlines = shapely.make_valid(outlines, method="structure", keep_collapsed=False)
    is_zone = shapely.area(outlines) > 0
    # (0, 0) is a placeholder, which must not count as a station's second place.
    is_station = found.lon.notna() & found.lat.notna() & ((found.lon != 0) | (found.lat != 0))
    stations = found[is_station & ~found.person.isin(found.person[is_zone])]
    zones = pd.Series(outlines[is_zone], found.person[is_zone]).groupby(level=0).agg(shapely.union_all)
    points = np.vstack([stations[["lon", "lat"]], shapely.get_coordinates(_sites(zones.to_numpy(object)))])
    lon, lat = points.T
    if crs := rows.crs_of(table, options):
        lon, lat = rows.to_degrees(crs)(lon, lat)
    if not np.any(np.abs(lat) <= 90):
        raise VeilgridError(f"{table.label} has no zone in degrees. Save it with its CRS, or as lon and lat.")
    sites = pd.DataFrame({"zone_id": [*stations.person, *zones.index], "zone_lon": lon, "zone_lat": lat})
    sites = _one_for_each_id(sites, table.label)
    numbers = sites.zone_id.map(lambda text: Decimal(text) if _NUMBER.fullmatch(text) else None)
    return key, sites.assign(
        zone_number=sites.zone_id.where(numbers.notna() & ~numbers.duplicated(False), "")
    )


def _open(path: str, encoding: str | None) -> InputTables:
    """Text that is not Unicode is taken to be in the rows' encoding."""
    dataset = InputTables(path, ReadOptions())
    if encoding and not getattr(dataset.tables[0], "encoding", "utf").startswith("utf"):
        return InputTables(path, ReadOptions(encoding=encoding))
    return dataset


def _sites(zones: Array) -> Array:
    """The point of each zone that is farthest from its edges and, if it can be, in no other zone."""
    import shapely

    def centres(shapes: Array) -> Array:
        tolerance = shapely.area(shapes) / shapely.length(shapes) / 10
        return shapely.get_point(shapely.maximum_inscribed_circle(shapes, tolerance), 0)

    sites = centres(zones)
    tree = shapely.STRtree(zones)
    site, holder = tree.query(sites, "intersects")
    for index in np.unique(site[site != holder]):
        others = np.setdiff1d(tree.query(zones[index]), index)
        own = shapely.difference(zones[index], shapely.union_all(zones[others]))
        if own.area > 1e-6 * shapely.area(zones[index]):
            sites[index] = centres(own)
    return sites


def _one_for_each_id(sites: pd.DataFrame, label: str) -> pd.DataFrame:
    sites = sites.sort_values(["zone_id", "zone_lon", "zone_lat"], ignore_index=True)
    points = on_globe(*sites[["zone_lon", "zone_lat"]].to_numpy().T)
    first = sites.zone_id.searchsorted(sites.zone_id)
    metres = np.linalg.norm(points - points[first], axis=1)
    for row in np.flatnonzero(metres > _ONE_PLACE_METRES)[:1]:
        distance = f"{metres[row]:.0f} m" if metres[row] < 2000 else f"{metres[row] / 1000:,.0f} km"
        raise VeilgridError(
            f"In {label}, the id {sites.zone_id[row]} has two places, {distance} apart. "
            "Keep the one that the rows mean, or name another id column with ",
            Option("zones_key"),
            ".",
        )
    return sites.drop_duplicates("zone_id", ignore_index=True)


def _key(table: Table, stated: str | None, zone_column: str) -> str:
    """The column named most like the rows' own: LocationID for PULocationID."""
    wanted = names.words(zone_column).replace(" ", "")
    alike = [name for name in table.types if wanted.endswith(names.words(name).replace(" ", ""))]
    ids = [name for name in table.types if re.search(r"\b(id|code)$", names.words(name))]
    proposed = max(alike, key=len) if alike else ids[0] if len(ids) == 1 else None
    if key := names.find(stated, table.types) if stated else proposed:
        return key
    raise VeilgridError(
        f"Name the id column of {table.label} with ",
        Option("zones_key"),
        f". It has: {', '.join(table.types)}.",
    )
