"""The rows that a preview works on, and the choices that select them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import Source
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods, parse_length, parse_time
from veilgrid.core.viewing.views import Scale

# A preview keeps a forecast for every period in memory.
MAX_PERIODS = 2016
_MARGIN = 0.25


@dataclass(frozen=True, eq=False)
class Dataset:
    points: Points
    counts: Counts

    @classmethod
    def read(cls, source: Source, grid: Grid, periods: Periods) -> "Dataset":
        if len(periods) > MAX_PERIODS:
            raise VeilgridError(
                f"That is {len(periods):,} periods, and a preview holds at most {MAX_PERIODS:,}. "
                "Choose a shorter span or a longer period."
            )
        points = source.points(grid, periods)
        if not len(points):
            raise VeilgridError("No row lies in this area and span. Move the area, or change the span.")
        return cls(points, points.counts())

    @property
    def grid(self) -> Grid:
        return self.counts.grid

    @property
    def periods(self) -> Periods:
        return self.counts.periods

    @cached_property
    def volume(self) -> Ints:
        return self.counts.totals()

    @cached_property
    def overall(self) -> Ints:
        """A raster of all periods together."""
        side = self.grid.side
        cell = self.points.y.astype(np.intp) * side + self.points.x.astype(np.intp)
        return np.bincount(cell, minlength=side**2).reshape(side, side)

    @cached_property
    def scale(self) -> Scale:
        """One scale for all periods, so that colours mean the same as time passes."""
        busy = np.quantile(self.volume[self.volume > 0], 0.9)
        return Scale.fitting(self.overall * busy / len(self.points), self.grid.cell_km2)

    @property
    def showcase(self) -> int:
        """A busy period to open on, past the warm-up if the span allows."""
        last = min(len(self.volume), 480)
        first = last * 7 // 8
        return first + int(self.volume[first:last].argmax())


def suggest_periods(
    first: pd.Timestamp, last: pd.Timestamp, period: str, timezone: str, start: datetime | None = None
) -> Periods:
    """Whole periods up to the last row, or the most that fit. They start at the first row's midnight."""
    length = parse_length(period)
    begin = pd.Timestamp(start or first.tz_localize(None).normalize())
    count = np.clip((last.tz_localize(None) - begin) // length + 1, 1, MAX_PERIODS)
    # Where the clocks change, the span may hold more periods than were counted on the clock.
    return Periods(parse_time(begin, timezone), parse_time(begin + count * length, timezone), length)[
        :MAX_PERIODS
    ]


def surroundings(suggested: Grid, chosen: Grid) -> Grid:
    """Room to draw in: around the suggested area, or around a choice that lies beyond that."""

    def padded(grid: Grid) -> Grid:
        across, up = min(_MARGIN * grid.width, (359 - grid.width) / 2), _MARGIN * (grid.north - grid.south)
        west, east = (
            (grid.west, grid.east)
            if across <= 0
            else ((lon + 180) % 360 - 180 for lon in (grid.west - across, grid.east + across))
        )
        return Grid(west, max(grid.south - up, -90), east, min(grid.north + up, 90))

    usual = padded(suggested)
    corners = np.array(usual.project([chosen.west, chosen.east], [chosen.south, chosen.north]))
    return usual if corners.min() >= 0 and corners.max() <= usual.side else padded(chosen)
