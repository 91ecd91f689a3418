"""The equal-area grid laid over the user's area."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pyproj import Proj

from veilgrid.core.arrays import Floats
from veilgrid.core.errors import VeilgridError

DEFAULT_SIDE = 256
SIDES = (16, 32, 64, 128, 256, 512, 1024)

# Cylindrical, so that a rectangle of longitudes and latitudes is a rectangle of the grid too.
_EQUAL_AREA = Proj(proj="cea", R=6371007.181, over=True)


@dataclass(frozen=True)
class Grid:
    """`side` by `side` cells of equal area. West greater than east means across the antimeridian.

    Grid coordinates run from (0, 0) at the south-west corner to (side, side). A cell holds its west
    and south edges. A box is (x0, y0, x1, y1) in grid coordinates.
    """

    west: float
    south: float
    east: float
    north: float
    side: int = DEFAULT_SIDE

    def __post_init__(self) -> None:
        if self.side not in SIDES:
            raise VeilgridError(f"The grid must have one of {SIDES} cells a side, not {self.side}.")
        if not (-180 <= self.west <= 180 and -180 <= self.east <= 180 and self.width > 0):
            raise VeilgridError("West and east must be two different longitudes from -180 to 180.")
        if not -90 <= self.south < self.north <= 90:
            raise VeilgridError("South and north must be latitudes from -90 to 90, with south the smaller.")

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return self.west, self.south, self.east, self.north

    @property
    def width(self) -> float:
        """Degrees of longitude covered."""
        return self.east - self.west + (360 if self.east < self.west else 0)

    @cached_property
    def _northings(self) -> tuple[float, float]:
        return _EQUAL_AREA(0, self.south)[1], _EQUAL_AREA(0, self.north)[1]

    @property
    def cell_km2(self) -> float:
        low, high = self._northings
        return math.prod((_EQUAL_AREA(self.width, 0)[0], high - low)) / self.side**2 / 1e6

    def project(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        """Grid coordinates of points; those outside the area fall outside 0 to `side`."""
        lon, lat = np.asarray(lon, float), np.asarray(lat, float)
        offset = lon - self.west
        if self.east < self.west:
            offset = np.where(offset < self.width / 2 - 180, offset + 360, offset)
        low, high = self._northings
        northing = np.asarray(_EQUAL_AREA(np.zeros_like(lat), lat)[1])
        return offset / self.width * self.side, (northing - low) / (high - low) * self.side

    def unproject(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Longitudes and latitudes. Across the antimeridian, longitudes carry on past 180."""
        x, y = np.asarray(x, float), np.asarray(y, float)
        low, high = self._northings
        lat = _EQUAL_AREA(np.zeros_like(y), low + y / self.side * (high - low), inverse=True)[1]
        return self.west + x / self.side * self.width, np.asarray(lat)

    def to_boxes(self, rectangles: ArrayLike) -> Floats:
        """Rows of (west, south, east, north) as boxes, cut to the area."""
        corners = np.asarray(rectangles, float).reshape(-1, 2)
        x, y = self.project(corners[:, 0], corners[:, 1])
        return np.column_stack([x, y]).reshape(-1, 4).clip(0, self.side)

    def to_rectangles(self, boxes: ArrayLike) -> Floats:
        """Boxes as rows of (west, south, east, north)."""
        corners = np.asarray(boxes, float).reshape(-1, 2)
        return np.column_stack(self.unproject(corners[:, 0], corners[:, 1])).reshape(-1, 4)
