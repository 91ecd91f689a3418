"""A shape's true count, and a simulated release's answer for it."""

from typing import NamedTuple

import numpy as np
import shapely

from veilgrid.core.answers.moments import median_count
from veilgrid.core.answers.places import Boxes
from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.sample import rows_of
from veilgrid.core.methods.release import Release
from veilgrid.core.reading.counts import Points
from veilgrid.core.viewing.laid_shape import LaidShape


class Answer(NamedTuple):
    """`low` and `high` end a 90% interval, for a method that gives one."""

    estimate: float
    low: float = np.nan
    high: float = np.nan


def true_counts(place: LaidShape, points: Points, periods: range) -> Ints:
    """From the exact points, not the cells. A rectangle holds its west and south edges."""
    part = rows_of(points, periods)
    x, y = points.x[part], points.y[part]
    if isinstance(place.laid, Boxes):
        x0, y0, x1, y1 = place.laid.boxes[0]
        inside = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    else:
        lon, lat = place.grid.unproject(x, y)
        inside = np.any([shapely.contains_xy(place.geometry, lon - turn, lat) for turn in (0, 360)], 0)
    return np.bincount(points.period[part][inside] - periods.start, minlength=len(periods))


def answer_for(place: LaidShape, release: Release, interval: bool = True) -> Answer:
    if release.belief and interval:
        return Answer(*(float(values[0]) for values in release.answers(place.laid)))
    if isinstance(place.laid, Boxes):
        return Answer(float(release.estimate(place.laid.boxes)[0]))
    total = np.array(np.vdot(place.cover, release.density))
    return Answer(float(median_count(total) if release.belief else total.clip(0)))
