"""A drawn shape laid on a grid."""

from functools import cached_property, lru_cache

import numpy as np
import shapely

from veilgrid.core.answers.places import Boxes, Places, Polygons
from veilgrid.core.arrays import Bools, Floats
from veilgrid.core.space.grid import Grid


class LaidShape:
    def __init__(self, grid: Grid, geometry: shapely.Geometry, support: Bools | None = None) -> None:
        self.grid, self.geometry, self._support = grid, geometry, support

    @cached_property
    def laid(self) -> Places:
        if is_rectangle(self.geometry):
            return Boxes.of(self.grid, self.geometry.bounds)
        return Polygons.of(self.grid, [self.geometry], self._support)

    @property
    def spills(self) -> bool:
        """Whether part of the shape lies outside the area, where no row is counted."""
        corners = np.array(self.grid.project(self.geometry.bounds[0::2], self.geometry.bounds[1::2]))
        return bool(np.abs(corners / self.grid.side - 0.5).max() > 0.5 + 1e-9)

    @cached_property
    def outside(self) -> bool:
        """Whether it has no part in the area, and so no answer: not even 0."""
        return bool(self.laid.outside()[0])

    @property
    def note(self) -> str:
        """For a table of answers: why this one is blank, or is for only part of the shape."""
        if self.outside:
            return "outside the area"
        return "only the part inside the area" if self.spills else ""

    @property
    def cover(self) -> Floats:
        """A raster of how much of each cell lies inside."""
        return _cover(self)


@lru_cache(2)  # each is as large as the grid
def _cover(shape: LaidShape) -> Floats:
    from veilgrid.core.space.coverage import cover

    return cover(shape.grid, shape.geometry)


def is_rectangle(geometry: shapely.Geometry) -> bool:
    return bool(geometry.equals(geometry.envelope))
