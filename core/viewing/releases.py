"""A store's releases, read for the viewer. It never sees raw data."""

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
from veilgrid.core.viewing.views import Scale

ESTIMATE, NOISY = "estimate", "noisy"
_RECENT_PERIODS = 24
_STEPS, _WAIT_SECONDS = 200, 0.5


@contextmanager
def discreetly() -> Iterator[None]:
    """A store's own errors may name the server's files, so they go to the log and not to the public."""
    try:
        yield
    except VeilgridError as error:
        logging.getLogger(__name__).error("%s", error)
        raise VeilgridError("The releases cannot be read just now.") from None


class Releases:
    """The periods that a store held when this was made. `summing` fills in `volume`, latest first."""

    def __init__(self, store: Store) -> None:
        # All three are read again if a run commits meanwhile, or they would number the periods differently.
        while True:
            self._sums = {key: StoredSums(store, measurements_only=key == NOISY) for key in (ESTIMATE, NOISY)}
            self.store, self.periods = store, store.periods()
            if len(self.periods) == self._sums[ESTIMATE].count:
                break
        self.protection = store.parameters.protection
        self.starts = pd.DatetimeIndex(self.periods.start)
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

    @discreetly()
    def read(self, index: int, key: str) -> PublishedPeriod:
        """One period a read, so that a long store is never kept from its writer."""
        return self.store.period(self.starts[index], measurements_only=key == NOISY)

    @discreetly()
    def _sum(self, chosen: Ints) -> None:
        self.volume[chosen] = self.sums(ESTIMATE).totals(chosen).clip(0)
