"""A store's releases as maps and series. It never sees raw data."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.places import Places
from veilgrid.core.store.published import MODEL_ASSISTED, PublishedPeriod
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import to_seconds
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel, Scale

ESTIMATE, NOISY = "estimate", "noisy"
_RECENT_PERIODS = 24
_PERIODS_AROUND = 72


class Releases:
    """The periods that a store held when this was made. `summing` fills in `volume`, latest first."""

    def __init__(self, store: Store) -> None:
        self.store, self.periods = store, store.periods()
        self.starts = pd.DatetimeIndex(self.periods.start)
        self.volume = np.zeros(len(self.starts))
        self.period = lru_cache(16)(self._read)
        self._seconds = to_seconds(self.starts)
        recent = range(len(self.starts))[-_RECENT_PERIODS:]
        self._sum(recent)
        self.busiest_recent = int(recent[self.volume[recent.start :].argmax()])
        self.scale = Scale.fitting(self.period(self.busiest_recent, False).density, store.grid.cell_km2)
        self.summing: Task[None] = Task(lambda task: self._sum(range(recent.start)[::-1], task))

    @property
    def views(self) -> dict[str, str]:
        estimate = {ESTIMATE: "Estimate"} if self.store.basis() == MODEL_ASSISTED else {}
        return estimate | {NOISY: "Noisy counts"}

    def panel(self, key: str, index: int) -> Panel:
        period = self.period(index, key == NOISY)
        outage = " Rows were missing in this period." if self.periods.outage[index] else ""
        if key == ESTIMATE:
            view = self.scale.cells(period.density, "Estimate")
            return Panel(
                key,
                view,
                f"The noisy counts, combined with a forecast from earlier releases.{outage}",
                "Model-assisted",
            )
        view = self.scale.regions(period.partition, period.measured.noisy, "Noisy count", {})
        return Panel(
            key,
            view,
            f"{len(period.partition):,} regions, each counted with noise.{outage}",
            "Measurements alone",
        )

    def series(self, places: Places, key: str, index: int, task: Task[Any]) -> pd.DataFrame:
        """One place's answers in the periods around `index`."""
        nearby = periods_around(index, len(self.starts))
        rows = []
        for period in self.store.read(self._seconds[nearby], measurements_only=key == NOISY):
            rows.append({name: values[0] for name, values in period.answers(places)._asdict().items()})
            task.report(len(rows) / len(nearby))
        return pd.DataFrame(rows).assign(time=self.starts[nearby])

    def _read(self, index: int, measurements_only: bool) -> PublishedPeriod:
        return self.store.period(self.starts[index], measurements_only=measurements_only)

    def _sum(self, indices: range, task: Task[Any] | None = None) -> None:
        # One read a period, so that a long store is never kept from its writer.
        for done, index in enumerate(indices, 1):
            (self.volume[index],) = self._read(index, False).estimates(self.store.grid.bounds)
            if task:
                task.report(done / len(indices))


def periods_around(index: int, count: int) -> range:
    """The stretch of periods that a chart over time shows: mostly those before `index`."""
    return range(count)[: max(index + _PERIODS_AROUND // 3, _PERIODS_AROUND)][-_PERIODS_AROUND:]
