"""Zones and stations as sites: public points, each with a cell to itself, where all its rows are counted."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.wording import Option

if TYPE_CHECKING:
    from scipy.spatial import KDTree

REACH_METRES = 20  # a station's coordinates are rarely rounded the same way in two files
_EARTH_METRES = 6_371_007
_STORED = np.dtype([("point", "<f8", 2), ("cell", "<i4")])


@dataclass(frozen=True, eq=False)
class Sites:
    """`points` are rows of longitude and latitude. Their `cells` are numbered row * side + column."""

    grid: Grid
    points: Floats
    cells: Ints

    @classmethod
    def lay(cls, grid: Grid, points: Floats, usable: Bools, earlier: "Sites | None" = None) -> "Sites":
        """The points that lie in usable cells. Where several share one, all but the first get the nearest
        that is free. A site of `earlier` keeps its cell, so that what was learnt about it still holds.
        """
        points = np.unique(points, axis=0)
        x, y = grid.project(*points.T)
        inside = np.flatnonzero((x >= 0) & (x < grid.side) & (y >= 0) & (y < grid.side))
        inside = inside[usable[y[inside].astype(int), x[inside].astype(int)]]
        points, x, y = points[inside], x[inside], y[inside]
        if len(points) > grid.side**2:
            raise VeilgridError(
                f"The area has {len(points):,} zones or stations, and each needs a cell of its own. "
                "Choose a larger ",
                Option("grid"),
                ".",
            )
        held = dict(zip(map(tuple, earlier.points), earlier.cells, strict=True)) if earlier else {}
        cells = np.array([held.get(tuple(point), -1) for point in points], np.int64)
        free = np.ones(usable.shape, bool)
        free.flat[cells[cells >= 0]] = False
        for index in np.flatnonzero(cells < 0):
            if free.flat[own := int(y[index]) * grid.side + int(x[index])]:
                cells[index], free.flat[own] = own, False
        for index in np.flatnonzero(cells < 0):
            cells[index] = _nearest_free(free, x[index], y[index])
            free.flat[cells[index]] = False
        return cls(grid, points, cells)

    @cached_property
    def support(self) -> Bools:
        support = np.zeros((self.grid.side, self.grid.side), bool)
        support.flat[self.cells] = True
        return support

    @cached_property
    def positions(self) -> Floats:
        """The points as rows of grid coordinates."""
        return np.column_stack(self.grid.project(*self.points.T))

    def nearest(self, lon: Floats, lat: Floats) -> tuple[Floats, Ints]:
        """For each point, the metres to the nearest site, and which it is."""
        return self._tree.query(on_globe(lon, lat))

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree  # slow to import, and rectangles never need it

        return KDTree(on_globe(*self.points.T))

    def to_bytes(self) -> bytes:
        stored = np.empty(len(self.cells), _STORED)
        stored["point"], stored["cell"] = self.points, self.cells
        return zlib.compress(stored.tobytes())

    @staticmethod
    @lru_cache(8)
    def from_bytes(packed: bytes, grid: Grid) -> "Sites":
        """Periods with the same sites get the same object, so a place is laid on them once."""
        stored = np.frombuffer(zlib.decompress(packed), _STORED)
        return Sites(grid, stored["point"].copy(), stored["cell"].astype(np.int64))


def on_globe(lon: Floats, lat: Floats) -> Floats:
    """Rows of three coordinates, in metres."""
    east, north = np.radians(lon), np.radians(lat)
    ring = np.cos(north)
    return _EARTH_METRES * np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])


def _nearest_free(free: Bools, x: float, y: float) -> int:
    reach = 1
    while True:
        west, south = max(int(x) - reach, 0), max(int(y) - reach, 0)
        rows, columns = np.nonzero(free[south : int(y) + reach + 1, west : int(x) + reach + 1])
        if len(rows):
            best = np.hypot(west + columns + 0.5 - x, south + rows + 0.5 - y).argmin()
            return int((south + rows[best]) * len(free) + west + columns[best])
        reach *= 2
