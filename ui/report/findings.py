"""The numbers of a report. Each is an answer that `veilgrid query` gives too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from veilgrid.core.answers.moments import Answers
from veilgrid.core.answers.places import Boxes, Places, Polygons
from veilgrid.core.arrays import Array, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying import insights
from veilgrid.core.querying.summed import Summed
from veilgrid.core.space.coverage import in_area
from veilgrid.core.time.spans import to_seconds
from veilgrid.core.viewing.drawing import Named, districts_of
from veilgrid.core.viewing.laid_shape import areas_km2

MAX_DISTRICTS = 3000
MOST_PERIODS_CHARTED = 1500
_FEWEST_DAYS = 3  # for a chart of days
_DAY = pd.Timedelta(days=1)
_WHOLE = ["Whole area"]


@dataclass(frozen=True)
class Findings:
    summed: Summed

    @property
    def _area(self) -> Boxes:
        return Boxes.of(self.summed.store.grid, self.summed.store.grid.bounds)

    def total(self) -> pd.Series:
        return self.summed.answers(self._area).iloc[0]

    def series(self) -> dict[str, pd.DataFrame]:
        """The whole area by "day" and by "period". Either is left out where it would not be worth a chart."""
        sums, chosen, timezone = self.summed.sums, self.summed.chosen, self.summed.store.timezone
        tables = {}
        if len(days := self.days[0]) >= _FEWEST_DAYS:
            answers = sums.answers(sums.grouped(self._area, list(days.values()), self.summed.progress))
            starts = pd.DatetimeIndex(list(days))
            tables["day"] = insights.series_table(
                answers, _WHOLE, to_seconds(starts), to_seconds(starts + _DAY), "UTC"
            )
        if len(chosen) > 1 and (len(chosen) <= MOST_PERIODS_CHARTED or not tables):
            answers = sums.each(sums.series(self._area, chosen, self.summed.progress), chosen)
            tables["period"] = insights.series_table(
                answers, _WHOLE, sums.starts[chosen], sums.ends[chosen], timezone
            )
        return tables

    def typical_day(self) -> pd.DataFrame:
        summed = self.summed
        hours = summed.store.parameters.period.nominal / pd.Timedelta(hours=1)
        if len(summed.chosen) == 1:
            return pd.DataFrame()
        starts = pd.DatetimeIndex(summed.released.start)
        return insights.typical_day(
            summed.sums, self._area, _WHOLE, summed.chosen, starts, hours, summed.sums.answers
        )

    def hot_spots(self) -> pd.DataFrame:
        grid = self.summed.store.grid
        boxes = np.array([box for _, box in insights.hot_spots(self.summed.density, grid)], object)
        if not len(boxes):
            return pd.DataFrame()
        return self._ranking([""] * len(boxes), boxes, Boxes.of(grid, shapely.bounds(boxes)))

    def districts(self, named: Named) -> pd.DataFrame:
        """`geometry` is the part of each that lies inside the area."""
        if not named:
            return pd.DataFrame()
        if len(named) > MAX_DISTRICTS:
            raise VeilgridError(f"A report ranks at most {MAX_DISTRICTS:,} districts, not {len(named):,}.")
        store, geometries = self.summed.store, [geometry for _, geometry in named]
        names = [shape.name for shape in districts_of(named)]
        inside = np.array([in_area(store.grid, geometry) for geometry in geometries], object)
        table = self._ranking(names, inside, Polygons.of(store.grid, geometries, store.support))
        cut = shapely.area(inside) < 0.999 * shapely.area(geometries)
        return table.assign(cut=pd.Series(cut))

    def _ranking(self, names: list[str], geometries: Array, places: Places) -> pd.DataFrame:
        answers = Answers(*self.summed.answers(places)[list(Answers._fields)].to_numpy().T)
        km2 = areas_km2(self.summed.store.grid, list(geometries))
        table = insights.ranking(names, answers, np.where(km2 > 0, km2, np.nan))
        return table.assign(geometry=pd.Series(geometries))

    @cached_property
    def days(self) -> tuple[dict[pd.Timestamp, Ints], int]:
        """The periods of each whole day, and how many days lack some. Those would look quiet."""
        summed = self.summed
        length = summed.store.parameters.period.nominal
        clock = pd.DatetimeIndex(summed.periods.start).tz_localize(None)
        dates = clock.normalize()
        if length >= _DAY or _DAY % length or ((clock - dates) % length).any():
            return {}, 0
        start, end = (time.tz_localize(None) for time in (summed.start, summed.end))
        whole = (start <= dates) & (dates + _DAY <= end)
        whole &= ~dates.isin(summed.missing.tz_localize(None).normalize())
        groups = pd.Series(summed.chosen[whole]).groupby(dates[whole])
        return {date: group.to_numpy() for date, group in groups}, dates[~whole].nunique()
