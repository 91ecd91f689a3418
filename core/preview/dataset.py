"""The rows that a preview works on, and the choices that select them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import Source
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.workload import QUERY_SIDES
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.views import Scale
from veilgrid.core.wording import counted

# A preview keeps a forecast for every period in memory.
MAX_PERIODS = 2016
_MARGIN = 0.25
_OPENING_CHOICES = 24
_WELL_PAST = 1.25  # warm-ups, by when few periods still go to teaching the forecaster


@dataclass(frozen=True, eq=False)
class Dataset:
    """Methods see `counts`, and the truth is the `points`."""

    points: Points
    counts: Counts
    name: str

    @classmethod
    def read(cls, source: Source, grid: Grid, periods: Periods, name: str) -> "Dataset":
        points = source.points(grid, periods)
        where = f" where {source.options.filter}" if source.options.where else ""
        if not len(points):
            raise VeilgridError(
                f"No row{where} lies in this area and span. Move the area, or change the span."
            )
        return cls(points, points.counts(), name + where)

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
        x, y = self.points.x.astype(np.intp), self.points.y.astype(np.intp)
        return quadtree.cell_counts(x, y, self.grid.side)

    @cached_property
    def scale(self) -> Scale:
        """One scale for all periods, so that colours mean the same as time passes."""
        busy = np.quantile(self.volume[self.volume > 0], 0.9)
        return Scale.fitting(self.overall * busy / len(self.points), self.grid.cell_km2)

    def opening_period(self, protection: Protection) -> int:
        """A busy period soon after the warm-up or, in a shorter span, near its end."""
        busy = np.flatnonzero(self.volume >= np.quantile(self.volume[self.volume > 0], 0.9) / 2)
        busy = (
            busy[:-1] if len(busy) > 1 and busy[-1] == self.points.period[-1] else busy
        )  # may be part-filled
        warm = busy[
            busy
            >= _WELL_PAST * warm_up((protection.max_per_period or 1) / protection.epsilon, self.periods.hours)
        ]
        candidates = warm[:_OPENING_CHOICES] if len(warm) else busy[-_OPENING_CHOICES:]
        return int(candidates[self.volume[candidates].argmax()])

    def subject(self, periods: range) -> "Subject":
        timed = len(self.periods) > 1
        return Subject(self.name, self.grid, self.periods[periods.start : periods.stop] if timed else None)


class Subject(NamedTuple):
    """The rows that a result is about, as a phrase or as columns of a table."""

    name: str
    grid: Grid
    periods: Periods | None

    def __str__(self) -> str:
        grid = self.grid
        lat, lon = (grid.south + grid.north) / 2, (grid.west + grid.width / 2 + 180) % 360 - 180
        centre = f"{abs(lat):.3f}° {'NS'[int(lat < 0)]}, {abs(lon):.3f}° {'EW'[int(lon < 0)]}"
        where = f"{self.name} in {self._area(1)} around {centre}"
        if self.periods is None:
            return where
        span = f"{self.periods.start:%Y-%m-%d %H:%M} to {self.periods.end:%Y-%m-%d %H:%M}"
        return f"{where}, {span} ({counted(len(self.periods), 'period')})"

    def sizes(self) -> dict[str, str]:
        """Each query size's name, with its area."""
        return {size: f"{size} ({self._area(share)})" for size, share in QUERY_SIDES.items()}

    def _area(self, share: float) -> str:
        return f"{float(f'{self.grid.cell_km2 * (self.grid.side * share) ** 2:.2g}'):,.10g} km²"

    def columns(self) -> dict[str, Any]:
        where = {
            "data": self.name,
            **dict(zip(("west", "south", "east", "north"), self.grid.bounds, strict=True)),
        }
        if self.periods is None:
            return where
        return where | {"start": self.periods.start.isoformat(), "end": self.periods.end.isoformat()}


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
