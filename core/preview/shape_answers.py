"""A shape's true count, and a simulated release's answer for it."""

import numpy as np
import shapely

from veilgrid.core.answers.moments import median_count
from veilgrid.core.answers.places import Boxes
from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.sample import rows_of
from veilgrid.core.methods.release import Release
from veilgrid.core.reading.counts import Points
from veilgrid.core.viewing.laid_shape import LaidShape


def true_counts(place: LaidShape, points: Points, periods: range) -> Ints:
    """From the exact points, not the cells. A rectangle holds its west and south edges."""
    part = rows_of(points, periods)
    x, y = points.x[part], points.y[part]
    if isinstance(place.laid, Boxes):
        x0, y0, x1, y1 = place.laid.boxes[0]
        inside = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    else:
        inside, grid = np.zeros(len(x), bool), place.grid
        west, south, east, north = place.geometry.bounds
        y0, y1 = grid.project([0, 0], [south, north])[1]
        for turn in (0, 360):
            x0, x1 = ((lon + turn - grid.west) / grid.width * grid.side for lon in (west, east))
            if x0 <= grid.side and x1 >= 0:
                near = np.flatnonzero((x0 - 1 < x) & (x < x1 + 1) & (y0 - 1 < y) & (y < y1 + 1))
                lon, lat = grid.unproject(x[near], y[near])
                inside[near] |= shapely.contains_xy(place.geometry, lon - turn, lat)
    return np.bincount(points.period[part][inside] - periods.start, minlength=len(periods))


def answer_for(place: LaidShape, release: Release) -> float:
    if isinstance(place.laid, Boxes):
        return float(release.estimate(place.laid.boxes)[0])
    if release.belief:
        return float(median_count(release.pool.factor * place.laid.means(release.belief))[0])
    return max(float(np.vdot(place.cover, release.density)), 0)
