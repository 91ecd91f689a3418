"""The real data sets that accuracy is measured on. docs/results.md names their publishers."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

import veilgrid
from veilgrid.api.comparing import Comparison
from veilgrid.core.reading import open_source
from veilgrid.core.reading.counts import Points
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    bounds: tuple[float, float, float, float]
    start: str
    days: int
    minutes: int = 60

    @property
    def periods(self) -> Periods:
        end = pd.Timestamp(self.start) + pd.Timedelta(days=self.days)
        return Periods.parse(self.start, end, f"{self.minutes}min")

    def points(self, data: Path) -> Points:
        return _read(self, data)

    @cache  # noqa: B019 (several tables read one comparison)
    def compare(self, data: Path, **options: Any) -> Comparison:
        periods = self.periods
        span = {"start": periods.start, "end": periods.end, "period": f"{self.minutes}min"}
        return veilgrid.compare(
            data / self.file, bounds=self.bounds, max_periods=len(periods), **span, **options
        )


_NEW_YORK = (-74.05, 40.62, -73.77, 40.85)
UBER = Case("Uber", "uber_nyc_2014_04_05.parquet", _NEW_YORK, "2014-04-01", 30)
LYFT = Case("Lyft", "lyft_nyc_2014.parquet", _NEW_YORK, "2014-08-25", 30)
GOBIKE = Case("GoBike", "fordgobike_2018_01.parquet", (-122.46, 37.73, -122.37, 37.81), "2018-01-01", 31)
CITIBIKE = Case("Citi Bike", "citibike_jc_2016.parquet", (-74.10, 40.69, -74.02, 40.76), "2016-04-01", 31)
HOURLY = (UBER, LYFT, GOBIKE, CITIBIKE)

GOWALLA = Case("Gowalla", "gowalla_nyc_2010.parquet", (-74.05, 40.66, -73.90, 40.82), "2010-03-01", 231, 1440)
PEOPLE = (GOWALLA, GOBIKE, CITIBIKE)  # in the last two, a bike stands in for a person

EAST_BAY = replace(GOBIKE, name="East Bay", bounds=(-122.32, 37.78, -122.20, 37.89))
GOBIKE_15 = replace(GOBIKE, name="GoBike, 15 min", start="2018-01-08", days=12, minutes=15)
CABS = Case(
    "Cabs, 10 min", "sf_cab_positions_2008.parquet", (-122.52, 37.70, -122.36, 37.82), "2008-05-19", 5, 10
)


@cache
def _read(case: Case, data: Path) -> Points:
    return open_source(data / case.file).points(Grid(*case.bounds), case.periods)
