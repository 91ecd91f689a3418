"""Polygons as shares of a grid's cells, and as the sites that they hold."""

from dataclasses import replace

import numpy as np
import shapely
from shapely.affinity import translate

from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.shares import NodeShares
from veilgrid.core.space.sites import REACH_METRES, Sites

_NUDGE = 1e-10  # degrees. A site on a border belongs to the shape to its north-east, as a row does


class Outlines:
    """Shapes in degrees, laid on a grid when first asked about. A point stands for the station there."""

    def __init__(self, grid: Grid, shapes: Array, support: Bools | None) -> None:
        self._grid, self._support = grid, support
        self._is_point = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
        self._points = shapely.get_coordinates(shapes[self._is_point])
        self._inside = np.array([in_area(grid, shape) for shape in shapes])
        self.outside: Bools = shapely.is_empty(self._inside)
        self._spills = self._is_point | (shapely.area(self._inside) < shapely.area(shapes) * (1 - 1e-9))
        self._on_cells: dict[int, NodeShares] = {}
        self._on_sites: tuple[Sites, NodeShares, Bools] | None = None

    def laid(self, sites: Sites | None, side: int) -> tuple[NodeShares, Bools]:
        """The shapes' shares of the nodes, on a grid of `side`, and which nothing was published about."""
        if sites is None:
            return self._by_area(side), self.outside
        if not ((kept := self._on_sites) and kept[0] is sites):
            shape, site = self._held(sites)
            shares = NodeShares.of_whole_cells(sites.support, len(self._inside), shape, sites.cells[site])
            empty = np.diff(shares.ends, prepend=0) == 0
            self._on_sites = kept = sites, shares, empty & (self._spills | self.outside)
        return kept[1:]

    def _by_area(self, side: int) -> NodeShares:
        if side not in self._on_cells:
            grid, support = replace(self._grid, side=side), self._support
            usable = None if support is None else quadtree.refined(support, side // len(support))
            covers = (_covered_cells(grid, shape) for shape in self._inside)
            self._on_cells[side] = NodeShares.of_cells(side, usable, covers)
        return self._on_cells[side]

    def _held(self, sites: Sites) -> Ints:
        """A row of shapes, in order, above a row of the sites that they hold."""
        lon, lat = sites.points.T + _NUDGE
        points = shapely.points(np.where(lon < self._grid.west, lon + 360, lon), lat)
        pairs = shapely.STRtree(points).query(self._inside, "contains")
        if len(self._points):
            metres, site = sites.nearest(*self._points.T)
            pairs = np.hstack(
                [pairs, np.array([np.flatnonzero(self._is_point), site])[:, metres <= REACH_METRES]]
            )
        return pairs[:, np.argsort(pairs[0], kind="stable")]


def cover(grid: Grid, shape: shapely.Geometry) -> Floats:
    """A raster of how much of each cell a shape covers."""
    raster = np.zeros(grid.side**2)
    cells, parts = _covered_cells(grid, in_area(grid, shape))
    raster[cells] = parts
    return raster.reshape(grid.side, -1)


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


def _covered_cells(grid: Grid, inside: shapely.Geometry) -> tuple[Ints, Floats]:
    # Lines that are straight in degrees bend on the grid.
    inside = shapely.segmentize(inside, max(grid.width, grid.north - grid.south) / 64)
    shape = _repaired(shapely.transform(inside, lambda points: np.column_stack(grid.project(*points.T))))
    if shape.is_empty:
        return np.empty(0, np.int64), np.empty(0)
    start, end = _edge_pieces(shape)
    middle = (start + end) / 2
    cell = middle.clip(0, grid.side - 0.5).astype(np.int64)
    corner = cell.min(0)
    (column, row), (width, height) = (cell - corner).T, np.ptp(cell, axis=0) + np.array([2, 1])
    # An edge that runs south covers all that lies east of it in its row, and one that runs north uncovers it.
    drop, west, at = start[:, 1] - end[:, 1], middle[:, 0] - cell[:, 0], row * width + column
    steps = np.bincount(np.append(at, at + 1), np.append(drop * (1 - west), drop * west), height * width)
    parts = steps.reshape(height, width).cumsum(1)[:, :-1]
    parts[parts > 1 - 1e-11] = 1
    row, column = np.nonzero(parts > 1e-9)
    return (row + corner[1]) * grid.side + column + corner[0], parts[row, column]


def _edge_pieces(shape: shapely.Geometry) -> tuple[Floats, Floats]:
    """Where the outline's pieces start and end. Each lies in one cell, with the shape on its left."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shape)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[:-1] == ring[1:]
    start, end = points[:-1][joined], points[1:][joined]
    edges, along = [np.arange(len(start))] * 2, [np.zeros(len(start)), np.ones(len(start))]
    for a, b in zip(start.T, end.T, strict=True):
        first = np.floor(np.minimum(a, b)) + 1
        lines = (np.ceil(np.maximum(a, b)) - first).clip(0).astype(np.int64)
        edges.append(edge := edges[0].repeat(lines))
        crossed = (first - lines.cumsum() + lines)[edge] + np.arange(len(edge))
        along.append((crossed - a[edge]) / (b - a)[edge])
    edge, part = np.concatenate(edges), np.concatenate(along)
    order = np.lexsort((part, edge))
    edge, part = edge[order], part[order, None]
    cuts, same = start[edge] + part * (end - start)[edge], edge[:-1] == edge[1:]
    return cuts[:-1][same], cuts[1:][same]


def in_area(grid: Grid, shape: shapely.Geometry) -> shapely.Geometry:
    """The surface of a shape inside the area. Across the antimeridian, longitudes carry on past 180."""
    west, _, east, _ = shape.bounds
    if grid.east < grid.west and -180 < west < east - 180 < 0:
        # Drawn straight across the antimeridian, as from 179 to -179.
        shape = shapely.transform(shape, lambda points: np.column_stack([points[:, 0] % 360, points[:, 1]]))
    shape = _repaired(shape)
    area = shapely.box(grid.west, grid.south, grid.west + grid.width, grid.north)
    turned = [translate(shape, turn) for turn in (-360, 360)]
    parts = shapely.get_parts(shapely.intersection([shape, *turned], area))
    parts = parts[shapely.area(parts) > 0]
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)


def _repaired(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)
