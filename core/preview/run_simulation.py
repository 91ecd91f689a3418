"""Simulated releases for a person in all, whose every period comes from one run of the whole span."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from veilgrid.core.answers.pool import Pool
from veilgrid.core.evaluation.releases import redraw
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.released import Run
from veilgrid.core.preview.run_ladder import Job, RunLadder
from veilgrid.core.preview.simulation import Learnt, Simulation, Trial
from veilgrid.core.preview.training import Training

_STAND_IN_SHARE = 0.5  # of the budget: less than a survey leaves to the periods of a long run


class _Shared:
    """What every simulation of one dataset can use, for as long as the dataset lasts."""

    def __init__(self, dataset: Dataset) -> None:
        self.sampler = Sampler(dataset.points, range(len(dataset.periods)))
        self.runs: dict[str, dict[Job, Run]] = defaultdict(dict)  # by forecaster


_SHARED: WeakKeyDictionary[Dataset, _Shared] = WeakKeyDictionary()


class RunSimulation(Simulation):
    """The other methods count the same sample of rows at the same noise scale, and are scaled up alike.

    The paper's method takes its borders from the exact counts of all earlier rows, as it does for a row.
    """

    methods = tuple(
        name
        for name, method in METHODS.items()
        if method is Veilgrid or method.learns_exact_counts or not method.learns
    )
    forecasts = False

    def __init__(self, dataset: Dataset, create: CreateMethod, forecaster: str, training: Training) -> None:
        super().__init__(dataset, create, forecaster, training)
        self._shared = _SHARED.get(dataset) or _SHARED.setdefault(dataset, _Shared(dataset))
        self.sample = lru_cache(4)(self._shared.sampler.sample)

    @cached_property
    def ladder(self) -> RunLadder:  # type: ignore[override]
        create, periods = partial(self._create, Veilgrid.name), self._shared.sampler.periods
        return RunLadder(create, self.sample, periods, self._shared.runs[self.forecaster])

    def follow(self, shown: Trial) -> None:
        super().follow(shown)
        kept = {None, self.training.paper, *list(self.ladder.finished.values())}
        for key in [key for key in list(self._answers) if key[1] not in kept]:
            self._answers.pop(key, None)  # or it would keep a whole run in memory

    def draws(self, shown: Trial, method: str, epsilon: float, count: int) -> range:
        """Each of Veilgrid's takes a run, so it has one."""
        if method != Veilgrid.name:
            return super().draws(shown, method, epsilon, count)
        return range(shown.draw, shown.draw + 1) if epsilon == shown.epsilon else range(1)

    def learnt(self, trial: Trial) -> Learnt:
        if trial.method != Veilgrid.name:
            return super().learnt(trial)
        return self.ladder.released([trial.period], trial.protection, trial.draw)

    def settled(self, trial: Trial) -> bool:
        own = Job(trial.protection, trial.draw, self._shared.sampler.periods)
        return trial.method != Veilgrid.name or own in self.ladder.finished

    def _release(self, cached: Any, trial: Trial, learnt: Learnt) -> Release:
        if isinstance(learnt, Run):
            return learnt.release(trial.period)
        method, sample = METHODS[trial.method], self.sample(trial.protection, trial.draw)
        prepared = (
            self._prepared(method.name, trial.period, sample.protection, learnt) if method.learns else None
        )
        counts = sample.counts(range(trial.period, trial.period + 1))
        protection = sample.protection.part(_STAND_IN_SHARE if method is Veilgrid else 1)
        release = redraw(method, prepared, counts, protection, trial.period, trial.draw)
        return replace(release, pool=Pool(len(sample.periods), None, sample.scale_up))
