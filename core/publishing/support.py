"""The cells where a count may be placed, from public maps."""

from typing import Any

import numpy as np
import shapely

from veilgrid.core.arrays import Bools
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.reading.polygons import ShapeSource, read_shapes
from veilgrid.core.space.coverage import cover
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

STATION_REACH_METRES = 20  # a trip's coordinates are rarely rounded as the station list's are


def build_support(
    grid: Grid, boundary: ShapeSource | None, water: ShapeSource | None, stations: Any
) -> Bools:
    """A cell stays if any of it is inside the boundary, any of it is dry, and a station is in reach."""
    support = np.ones((grid.side, grid.side), bool)
    if boundary is not None:
        support &= cover(grid, _merged(boundary)) > 0
    if water is not None:
        support &= cover(grid, _merged(water)) < 1 - 1e-6
    if stations is not None:
        support &= _station_cells(grid, stations)
    if not support.any():
        raise VeilgridError("The boundary, water and stations leave no cell of the area. Check their CRS.")
    return support


def _merged(source: ShapeSource) -> shapely.Geometry:
    return read_shapes(source).make_valid(method="structure").union_all()


def _station_cells(grid: Grid, stations: Any) -> Bools:
    points = open_source(stations, ReadOptions(no_time=True), guess=True).points(grid, Periods.single())
    north = STATION_REACH_METRES / 111_195
    east = north / np.cos(np.radians((grid.south + grid.north) / 2))
    reach = np.array([east / grid.width, north / (grid.north - grid.south)]) * grid.side
    cells = np.zeros((grid.side, grid.side), bool)
    for point in np.unique(points.of(0), axis=0):
        (x0, y0), (x1, y1) = (point - reach).clip(0).astype(int), (point + reach).astype(int)
        cells[y0 : y1 + 1, x0 : x1 + 1] = True
    return cells
