"""Polygons as shares of a grid's cells and quadtree nodes."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.sparse import csc_array, csr_array

from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid


def cover(grid: Grid, shape: shapely.Geometry) -> Floats:
    """A raster of how much of each cell a shape covers."""
    raster = np.zeros(grid.side**2)
    cells, parts = _covered_cells(grid, shape)
    raster[cells] = parts
    return raster.reshape(grid.side, -1)


def node_shares(
    grid: Grid, shapes: Sequence[shapely.Geometry] | Array, support: Bools | None = None
) -> csc_array:
    """A row for each shape, and in it the share of each quadtree node's usable cells that lies inside."""
    usable = np.ones((grid.side, grid.side), bool) if support is None else support
    covered = [_covered_cells(grid, shape) for shape in shapes]
    cells, parts = map(np.concatenate, zip(*covered, strict=True))
    rows = np.arange(len(covered)).repeat([len(pair[0]) for pair in covered])
    size = len(covered), 2 * usable.size
    leaves = usable.size + quadtree.z_order(grid.side).ravel()[cells]
    inside = level = csr_array((parts * usable.ravel()[cells], (rows, leaves)), size)
    for _ in range(quadtree.depth_of(grid.side)):
        level = csr_array((level.data.copy(), level.indices >> 2, level.indptr.copy()), size)
        level.sum_duplicates()
        inside = inside + level
    inside.data = (inside.data / quadtree.node_sums(usable)[inside.indices].clip(1)).clip(0, 1)
    return csc_array(inside)


def rectangle_polygons(rectangles: Floats) -> Array:
    """Rows of (west, south, east, north) as polygons, cut in two where they cross the antimeridian."""
    west, south, east, north = rectangles.T
    east = np.where(east < west, east + 360, east)
    west, east = (np.where(west >= 180, edge - 360, edge) for edge in (west, east))
    polygons = shapely.box(west, south, east.clip(max=180), north)
    across = east > 180
    beyond = shapely.box(-180, south[across], east[across] - 360, north[across])
    polygons[across] = shapely.union(polygons[across], beyond)
    return polygons


def _covered_cells(grid: Grid, shape: shapely.Geometry) -> tuple[Ints, Floats]:
    shape = _on_grid(grid, shape)
    if shape.is_empty:
        return np.empty(0, np.int64), np.empty(0)
    x0, y0, x1, y1 = np.clip(shape.bounds, 0, grid.side - 0.5).astype(int)
    row, column = (index.ravel() for index in np.mgrid[y0 : y1 + 1, x0 : x1 + 1])
    parts = shapely.contains_xy(shape, column + 0.5, row + 0.5).astype(float)
    edge = np.flatnonzero(_near_outline(shape, grid.side)[row, column])
    # Cutting the shape into rows first keeps each cell's own cut small.
    lines = np.arange(y0, y1 + 1)
    strips = shapely.intersection(shape, shapely.box(0, lines, grid.side, lines + 1))
    squares = shapely.box(column[edge], row[edge], column[edge] + 1, row[edge] + 1)
    parts[edge] = shapely.area(shapely.intersection(strips[row[edge] - y0], squares))
    return (row * grid.side + column)[parts > 1e-9], parts[parts > 1e-9]


def _near_outline(shape: shapely.Geometry, side: int) -> Bools:
    """Every cell that the outline enters, and a few beside them."""
    points = shapely.get_coordinates(shapely.segmentize(shape, 0.9))
    x, y = points.clip(0, side - 0.5).astype(int).T
    near = np.zeros((side, side), bool)
    near[y, x] = near[y[1:], x[:-1]] = near[y[:-1], x[1:]] = True
    return near


def _on_grid(grid: Grid, shape: shapely.Geometry) -> shapely.Geometry:
    """The part of a shape inside the area, in grid coordinates."""
    west, _, east, _ = shape.bounds
    if grid.east < grid.west and -180 < west < east - 180 < 0:
        # Drawn straight across the antimeridian, as from 179 to -179.
        shape = shapely.transform(shape, lambda points: np.column_stack([points[:, 0] % 360, points[:, 1]]))
    shape = _repaired(shape)
    area = shapely.box(grid.west, grid.south, grid.west + grid.width, grid.north)
    turned = shapely.transform(shape, lambda points: points + np.array([360, 0]))
    inside = shapely.union(shapely.intersection(shape, area), shapely.intersection(turned, area))
    # Lines that are straight in degrees bend on the grid.
    inside = shapely.segmentize(inside, max(grid.width, grid.north - grid.south) / 64)
    return _repaired(shapely.transform(inside, lambda points: np.column_stack(grid.project(*points.T))))


def _repaired(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)
