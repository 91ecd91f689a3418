"""A store's releases as maps. It never sees raw data."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.published import MODEL_ASSISTED, PublishedPeriod
from veilgrid.core.store.store import Store
from veilgrid.core.store.stored_sums import StoredSums
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel, Scale
from veilgrid.core.wording import counted

ESTIMATE, NOISY = "estimate", "noisy"
_RECENT_PERIODS = 24
_STEPS, _WAIT_SECONDS = 200, 0.5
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
        # All three are read again if a run commits meanwhile, or they would number the periods differently.
        while True:
            self._sums = {key: StoredSums(store, measurements_only=key == NOISY) for key in (ESTIMATE, NOISY)}
            self.store, self.periods = store, store.periods()
            if len(self.periods) == self._sums[ESTIMATE].count:
                break
        self.protection = store.parameters.protection
        self.starts = pd.DatetimeIndex(self.periods.start)
        self.after_gap = (self.periods.start > self.periods.end.shift()).to_numpy()
        self.volume = np.zeros(len(self.starts))
        self.period = lru_cache(16)(self.read)
        every = np.arange(len(self.starts))
        recent, steps = every[-_RECENT_PERIODS:], self.sums(ESTIMATE).steps(every, _STEPS)
        # A store that has its tallies is done at once. One that lacks them must read every period.
        deadline = time.monotonic() + _WAIT_SECONDS
        while steps and (steps[-1][-1] >= recent[0] or time.monotonic() < deadline):
            self._sum(steps.pop())
        self.busiest_recent = int(recent[self.volume[recent].argmax()])
        self.scale = Scale.fitting(self.period(self.busiest_recent, ESTIMATE).density, store.grid.cell_km2)

        def sum_the_rest(task: Task[None]) -> None:
            for done, step in enumerate(steps[::-1], 1):
                self._sum(step)
                task.report(done / len(steps))

        self.summing = Task(sum_the_rest)

    @property
    def views(self) -> dict[str, str]:
        estimate = {ESTIMATE: "Estimate"} if self.store.basis() == MODEL_ASSISTED else {}
        return estimate | {NOISY: "Noisy counts"}

    def sums(self, key: str) -> StoredSums:
        return self._sums[key]

    def panel(self, key: str, index: int) -> Panel:
        period = self.period(index, key)
        if key == ESTIMATE:
            view = self.scale.cells(period.density, "Estimate")
            how = "Noisy counts, combined with a forecast from earlier releases."
        else:
            view = self.scale.regions(period.partition, period.measured.noisy, "Noisy count", {})
            how = f"{counted(len(period.partition), 'region')}, each counted with noise."
        facts = self.meaning(key, index)
        return Panel(key, view, f"{how} {facts['Counts']} {facts['Privacy']}", period.basis.capitalize())

    def meaning(self, key: str, index: int) -> dict[str, str]:
        """What a period's numbers are, in sentences by heading."""
        period, row = self.period(index, key), self.periods.iloc[index]
        counts = f"The numbers are of {self.protection.counted_rows}."
        if period.sites:
            counts += " A zone or station counts wholly at one point."
        if row.outage:
            counts += " Rows were missing in this period."
        privacy = f"{self.protection.promise}."
        if row.releases > 1:
            total = self.protection.charge(row.releases)
            privacy += f" This period was released {row.releases} times, for ε = {total:g} in all."
        return {
            "Counts": counts,
            "Period": f"{row.start:%Y-%m-%d %H:%M} to {row.end:%Y-%m-%d %H:%M} ({self.store.timezone})",
            "Privacy": privacy,
            "Basis": f"{period.basis.capitalize()}.",
        }

    @discreetly()
    def read(self, index: int, key: str) -> PublishedPeriod:
        """One period a read, so that a long store is never kept from its writer."""
        return self.store.period(self.starts[index], measurements_only=key == NOISY)

    @discreetly()
    def _sum(self, chosen: Ints) -> None:
        self.volume[chosen] = self.sums(ESTIMATE).totals(chosen).clip(0)


def periods_around(index: int, count: int) -> range:
    """The stretch of periods that a chart over time shows: mostly those before `index`."""
    return range(count)[: max(index + _PERIODS_AROUND // 3, _PERIODS_AROUND)][-_PERIODS_AROUND:]
