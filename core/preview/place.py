"""A shape laid on a grid: its true count, and each release's answer for it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.counts import Points
from veilgrid.core.grid import Grid
from veilgrid.core.moments import median_count
from veilgrid.core.places import Boxes, Places
from veilgrid.core.release import Release


class Answer(NamedTuple):
    """`low` and `high` end a 90% interval, for a method that gives one."""

    estimate: float
    low: float = np.nan
    high: float = np.nan


class Place:
    def __init__(self, grid: Grid, geometry: shapely.Geometry, support: Bools | None = None) -> None:
        self.grid, self._geometry, self._support = grid, geometry, support

    @cached_property
    def laid(self) -> Places:
        if is_rectangle(self._geometry):
            return Boxes.of(self.grid, self._geometry.bounds)
        from veilgrid.core.shapes import lay_shapes  # geopandas is slow to import

        return lay_shapes(self.grid, [self._geometry], self._support)

    @property
    def spills(self) -> bool:
        """Whether part of the shape lies outside the area, where no row is counted."""
        corners = np.array(self.grid.project(self._geometry.bounds[0::2], self._geometry.bounds[1::2]))
        return bool(np.abs(corners / self.grid.side - 0.5).max() > 0.5 + 1e-9)

    def true_counts(self, points: Points, periods: range) -> Ints:
        """From the exact points, not the cells. A rectangle holds its west and south edges."""
        part = slice(
            *np.searchsorted(points.period, np.array([periods.start, periods.stop], points.period.dtype))
        )
        x, y = points.x[part], points.y[part]
        if isinstance(self.laid, Boxes):
            x0, y0, x1, y1 = self.laid.boxes[0]
            inside = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
        else:
            lon, lat = self.grid.unproject(x, y)
            inside = np.any([shapely.contains_xy(self._geometry, lon - turn, lat) for turn in (0, 360)], 0)
        return np.bincount(points.period[part][inside] - periods.start, minlength=len(periods))

    def answer(self, release: Release, interval: bool = True) -> Answer:
        if release.belief and interval:
            return Answer(*(float(values[0]) for values in self.laid.moments(release.belief).answers()))
        if isinstance(self.laid, Boxes):
            return Answer(float(release.estimate(self.laid.boxes)[0]))
        total = np.array(np.vdot(self._cover, release.density))
        return Answer(float(median_count(total) if release.belief else total.clip(0)))

    @cached_property
    def _cover(self) -> Floats:
        from veilgrid.core.shapes import cover

        return cover(self.grid, self._geometry)


def is_rectangle(geometry: shapely.Geometry) -> bool:
    return bool(geometry.equals(geometry.envelope))
