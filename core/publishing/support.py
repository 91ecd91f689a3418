"""Where a count may be placed, from public maps: the usable cells, and the sites of zones or stations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, Source, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.sites import REACH_METRES, Sites
from veilgrid.core.time.periods import Periods
from veilgrid.core.wording import Option


class Siting(NamedTuple):
    """A run's sites, and `snap`, which gives the cell for rows at grid coordinates, or -1 for none."""

    sites: Sites | None = None
    snap: Callable[[Floats, Floats], Ints] | None = None


def build_support(grid: Grid, boundary: Any, water: Any, stations: Any) -> Bools:
    """A cell stays if any of it is inside the boundary, any of it is dry, and a station is in reach."""
    support = np.ones((grid.side, grid.side), bool)
    if boundary is not None:
        support &= _cover(grid, boundary) > 0
    if water is not None:
        support &= _cover(grid, water) < 1 - 1e-6
    if stations is not None:
        support &= _station_cells(grid, stations)
    if not support.any():
        raise VeilgridError("The boundary, water and stations leave no cell of the area. Check their CRS.")
    return support


def lay_sites(
    grid: Grid, support: Bools | None, source: Source, stations: Any, latest: Sites | None
) -> Siting:
    """The sites are the rows' zones, or else the stations given, or else the store's `latest`.

    A row in a usable cell goes to the nearest. Only public files decide where that is.
    """
    usable = np.ones((grid.side, grid.side), bool) if support is None else support
    if (zones := source.dataset.zones) is not None:
        sites = Sites.lay(grid, zones[["zone_lon", "zone_lat"]].to_numpy(), usable, latest)
    elif stations is not None:
        sites = Sites.lay(
            grid, np.column_stack(grid.unproject(*_positions(grid, stations).T)), usable, latest
        )
    elif latest:
        sites = latest
    else:
        return Siting()
    if not len(sites.cells):
        raise VeilgridError("No zone or station lies in the area. Check ", Option("bounds"), " and the maps.")

    def snap(x: Floats, y: Floats) -> Ints:
        _, nearest = sites.nearest(*grid.unproject(x, y))
        return np.where(usable[y.astype(int), x.astype(int)], sites.cells[nearest], -1)

    return Siting(sites, snap)


def _cover(grid: Grid, source: Any) -> Floats:
    from veilgrid.core.reading.polygons import read_shapes  # geopandas is slow to import
    from veilgrid.core.space.coverage import cover

    return cover(grid, read_shapes(source).make_valid(method="structure").union_all())


def _positions(grid: Grid, stations: Any) -> Floats:
    points = open_source(stations, ReadOptions(no_time=True, no_count=True), guess=True).points(
        grid, Periods.single()
    )
    return np.unique(points.of(0), axis=0)


def _station_cells(grid: Grid, stations: Any) -> Bools:
    north = REACH_METRES / 111_195
    east = north / np.cos(np.radians((grid.south + grid.north) / 2))
    reach = np.array([east / grid.width, north / (grid.north - grid.south)]) * grid.side
    cells = np.zeros((grid.side, grid.side), bool)
    for point in _positions(grid, stations):
        (x0, y0), (x1, y1) = (point - reach).clip(0).astype(int), (point + reach).astype(int)
        cells[y0 : y1 + 1, x0 : x1 + 1] = True
    return cells
