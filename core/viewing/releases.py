"""A store's releases as maps. It never sees raw data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.published import MODEL_ASSISTED, PublishedPeriod
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel, Scale
from veilgrid.core.wording import counted

ESTIMATE, NOISY = "estimate", "noisy"
_RECENT_PERIODS = 24
_PERIODS_AROUND = 72


@contextmanager
def discreetly() -> Iterator[None]:
    """A store's own errors may name the server's files, so they go to the log and not to the public."""
    try:
        yield
    except VeilgridError as error:
        logging.getLogger(__name__).error("%s", error)
        raise VeilgridError("The releases cannot be read just now.") from None


class Releases:
    """The periods that a store held when this was made. `summing` fills in `volume`, latest first.

    `after_gap` marks the periods that do not begin where the one before them ends.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.periods = store, store.periods()
        self.protection = store.parameters.protection
        self.starts = pd.DatetimeIndex(self.periods.start)
        self.after_gap = (self.periods.start > self.periods.end.shift()).to_numpy()
        self.volume = np.zeros(len(self.starts))
        self.period = lru_cache(16)(self.read)
        recent = range(len(self.starts))[-_RECENT_PERIODS:]
        self._sum(recent)
        self.busiest_recent = int(recent[self.volume[recent.start :].argmax()])
        self.scale = Scale.fitting(self.period(self.busiest_recent, ESTIMATE).density, store.grid.cell_km2)
        self.summing: Task[None] = Task(lambda task: self._sum(range(recent.start)[::-1], task))

    @property
    def views(self) -> dict[str, str]:
        estimate = {ESTIMATE: "Estimate"} if self.store.basis() == MODEL_ASSISTED else {}
        return estimate | {NOISY: "Noisy counts"}

    def panel(self, key: str, index: int) -> Panel:
        period = self.period(index, key)
        if key == ESTIMATE:
            view = self.scale.cells(period.density, "Estimate")
            how = "Noisy counts, combined with a forecast from earlier releases."
        else:
            view = self.scale.regions(period.partition, period.measured.noisy, "Noisy count", {})
            how = f"{counted(len(period.partition), 'region')}, each counted with noise."
        outage = " Rows were missing in this period." if self.periods.outage[index] else ""
        note = f"{how} These are counts of {self.protection.counted_rows}. {self.protection.promise}.{outage}"
        return Panel(key, view, note, period.basis.capitalize())

    def when(self, index: int) -> str:
        start, end = self.periods.start[index], self.periods.end[index]
        return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} ({self.store.timezone})"

    @discreetly()
    def read(self, index: int, key: str) -> PublishedPeriod:
        """One period a read, so that a long store is never kept from its writer."""
        return self.store.period(self.starts[index], measurements_only=key == NOISY)

    def _sum(self, indices: range, task: Task[Any] | None = None) -> None:
        for done, index in enumerate(indices, 1):
            (self.volume[index],) = self.read(index, ESTIMATE).estimates(self.store.grid.bounds)
            if task:
                task.report(done / len(indices))


def periods_around(index: int, count: int) -> range:
    """The stretch of periods that a chart over time shows: mostly those before `index`."""
    return range(count)[: max(index + _PERIODS_AROUND // 3, _PERIODS_AROUND)][-_PERIODS_AROUND:]
