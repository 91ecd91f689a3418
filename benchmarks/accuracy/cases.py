"""The data sets that accuracy is measured on."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.reading import open_source
from veilgrid.core.reading.counts import Points
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods


@dataclass(frozen=True)
class Case:
    name: str
    file: str | None  # None for the synthetic city
    bounds: tuple[float, float, float, float]
    start: str
    days: int
    minutes: int = 60

    def points(self, data: Path) -> Points:
        return _read(self, data)


_NEW_YORK = (-74.05, 40.62, -73.77, 40.85)
UBER = Case("Uber", "uber_nyc_2014_04_05.parquet", _NEW_YORK, "2014-04-01", 30)
LYFT = Case("Lyft", "lyft_nyc_2014.parquet", _NEW_YORK, "2014-08-25", 30)
GOBIKE = Case("GoBike", "fordgobike_2018_01.parquet", (-122.46, 37.73, -122.37, 37.81), "2018-01-01", 31)
CITIBIKE = Case("Citi Bike", "citibike_jc_2016.parquet", (-74.10, 40.69, -74.02, 40.76), "2016-04-01", 31)
HOURLY = (UBER, LYFT, GOBIKE, CITIBIKE)

UBER_10 = replace(UBER, name="Uber, 10 min", days=12, minutes=10)
GOBIKE_15 = replace(GOBIKE, name="GoBike, 15 min", start="2018-01-08", days=14, minutes=15)
DENSE = Case("Synthetic, 5,000 a period", None, DEMO_BOUNDS, str(DEMO_START), 23)
HISTOGRAMS = ("twitter", "BeijingTaxiS", "checkin")


@cache
def _read(case: Case, data: Path) -> Points:
    rows = data / case.file if case.file else demo_city("taxi", days=case.days, points_per_hour=5000)
    end = pd.Timestamp(case.start) + pd.Timedelta(days=case.days)
    return open_source(rows).points(Grid(*case.bounds), Periods.parse(case.start, end, f"{case.minutes}min"))


def select(points: Points, keep: np.ndarray) -> Points:
    return Points(points.grid, points.periods, points.period[keep], points.x[keep], points.y[keep])


def as_one_period(points: Points, periods: Periods) -> Points:
    return replace(points, periods=periods, period=np.zeros_like(points.period))


def with_crowds(points: Points, crowds: dict[int, np.ndarray]) -> Points:
    """Adds rows of (x, y) to some periods."""
    added = [np.column_stack([np.full(len(xy), period), xy]) for period, xy in crowds.items()]
    rows = np.vstack([np.column_stack([points.period, points.x, points.y]), *added])
    rows = rows[((rows[:, 1:] >= 0) & (rows[:, 1:] < points.grid.side)).all(1)]
    period, x, y = rows[np.argsort(rows[:, 0], kind="stable")].T
    return Points(points.grid, points.periods, period.astype(np.int64), x, y)
