"""Other methods' releases summed over a stretch of time, which takes a release of each of its periods."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from veilgrid.core.arrays import Bools, Floats
from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.release import Release
from veilgrid.core.preview.simulation import Learnt, Simulation, Trial
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.task import Task

_KEPT = 36  # rasters of each kind


class RivalSums:
    """A trial's noise repeats, so its running total goes from one stretch to the next by their difference.

    No period is raised to 0 before it is added, which would bias the sum against the method.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._side = simulation, simulation.dataset.grid.side
        self._running: OrderedDict[tuple[Trial, Learnt], tuple[Bools, Floats]] = OrderedDict()
        self._finished: OrderedDict[tuple[Trial, Learnt, Stretch], Release] = OrderedDict()

    def known(self, trial: Trial, stretch: Stretch) -> Release | None:
        return self._finished.get((*self._key(trial), stretch))

    def work_through(self, trials: Sequence[Trial], stretch: Stretch, task: Task[Any]) -> None:
        """The task's stage lists the methods that are left."""
        for done, trial in enumerate(trials):
            task.stage = ", ".join(METHODS[left.method].label for left in trials[done:])
            task.report(0)
            self.work_out(trial, stretch, task)

    def work_out(self, trial: Trial, stretch: Stretch, task: Task[Any]) -> Release:
        ladder, key = self._simulation.ladder, self._key(trial)
        periods, is_variant = range(stretch.first, stretch.stop), METHODS[trial.method].variant_of
        # Veilgrid's own sum gets the processor first, and its variants need its history.
        while not self.known(trial, stretch) and ladder.working:
            if ladder.behind is None and (not is_variant or ladder.has_learnt(periods, trial.protection)):
                break
            time.sleep(0.1)
            task.report(0)
        with ladder.turn:
            if not (release := self.known(trial, stretch)):
                total = self._add_up(trial, stretch, task).copy()
                whole = Partition(np.array([[0, 0, self._side, self._side]]), self._side)
                release = _keep(self._finished, (*key, stretch), Release(whole, total.sum()[None], total))
        return release

    def _add_up(self, trial: Trial, stretch: Stretch, task: Task[Any]) -> Floats:
        wanted, key = np.zeros(len(stretch.timetable), bool), self._key(trial)
        wanted[stretch.periods] = True
        running = self._running.get(key)
        if not running or (running[0] != wanted).sum() > wanted.sum():
            running = np.zeros_like(wanted), np.zeros((self._side, self._side))
        held, total = _keep(self._running, key, running)
        changes = np.flatnonzero(held != wanted).tolist()
        for done, (period, release) in enumerate(self._simulation.releases(trial, changes), 1):
            total += release.density if wanted[period] else -release.density
            held[period] = wanted[period]
            task.report(done / len(changes))
        if (held != wanted).any():
            raise VeilgridError("The history that this sum needs has not been learnt.")
        return total

    def _key(self, trial: Trial) -> tuple[Trial, Learnt]:
        trained = METHODS[trial.method].learns_exact_counts  # so its model may change
        return trial._replace(period=0), self._simulation.learnt(trial) if trained else None


def _keep(kept: OrderedDict[Any, Any], key: Any, value: Any) -> Any:
    kept[key] = value
    kept.move_to_end(key)
    while len(kept) > _KEPT:
        kept.popitem(last=False)
    return value
