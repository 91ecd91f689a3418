"""A drawn shape laid on a grid."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import shapely

from veilgrid.core.answers.places import Boxes, Places, Polygons
from veilgrid.core.arrays import Bools, Floats
from veilgrid.core.space.grid import Grid


class LaidShape:
    """A `district` is a polygon whatever its form, as it is to `veilgrid query --districts`."""

    def __init__(
        self, grid: Grid, geometry: shapely.Geometry, support: Bools | None = None, district: bool = False
    ) -> None:
        self.grid, self.geometry, self._support, self._district = grid, geometry, support, district

    @cached_property
    def laid(self) -> Places:
        if is_rectangle(self.geometry) and not self._district:
            return Boxes.of(self.grid, self.geometry.bounds)
        return Polygons.of(self.grid, [self.geometry], self._support)

    @cached_property
    def km2(self) -> float:
        """Of the part inside the area."""
        return float(areas_km2(self.grid, [self.geometry])[0])

    @cached_property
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


def areas_km2(grid: Grid, geometries: Sequence[shapely.Geometry]) -> Floats:
    """Of the parts inside the area."""
    from veilgrid.core.space.coverage import in_area

    inside = shapely.segmentize([in_area(grid, shape) for shape in geometries], grid.width / 64)
    on_grid = shapely.transform(inside, lambda points: np.column_stack(grid.project(*points.T)))
    return shapely.area(on_grid) * grid.cell_km2


def is_rectangle(geometry: shapely.Geometry) -> bool:
    return bool(geometry.equals(geometry.envelope))
