"""Simulated releases of any period by any method at any ε, and their answers for a shape."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.evaluation.releases import redraw, setting_of, simulate
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import LearntForecast, Standing
from veilgrid.core.preview.ladder import Ladder
from veilgrid.core.preview.released import Run
from veilgrid.core.preview.shape_answers import answer_for
from veilgrid.core.preview.training import Plan, Training
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task

_WARM_UP_PERIODS = 48  # for a method that has a memory but no forecaster
_MOST_ANSWERS = 100_000


class Trial(NamedTuple):
    """One simulated release. Trials that differ in any way have independent noise."""

    method: str
    period: int
    protection: Protection
    draw: int = 0

    @property
    def epsilon(self) -> float:
        return self.protection.epsilon


Learnt = LearntForecast | Standing | Run | None
_Releases = Callable[[Trial, Learnt], Release]


class Simulation:
    """No result rests on history learnt at a larger ε than its own. `forecaster` is Veilgrid's.

    Periods are released one by one, as a live feed's are. The paper's method has its model from `training`.
    """

    methods = tuple(METHODS)
    forecasts = True  # whether `predicted` can be asked

    def __init__(self, dataset: Dataset, create: CreateMethod, forecaster: str, training: Training) -> None:
        self.dataset, self.forecaster, self.training = dataset, forecaster, training
        self._setting = setting_of(dataset.counts)
        self._create = lambda name: create(name, self._setting, {Veilgrid.name: forecaster}.get(name))
        self._answers: dict[tuple[Trial, Learnt, LaidShape], float] = {}
        self._prepared = lru_cache(3 * len(METHODS))(self._prepare)
        # Two caches, so that the many draws of an analysis never push out the releases on show.
        self.recent: _Releases = lru_cache(2 * len(METHODS))(lambda *key: self._release(self.recent, *key))
        self._passing: _Releases = lru_cache(len(METHODS))(lambda *key: self._release(self._passing, *key))

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self.trained, self.dataset.counts)

    def trained(self, protection: Protection) -> Standing:
        """Veilgrid's model as its training under this protection left it. A live feed goes on from there."""
        return self.training.model(Plan(self.forecaster, Veilgrid.name, protection)).standing

    def follow(self, shown: Trial) -> None:
        """Says what is on show, and so what to work out next."""
        self.ladder.follow(shown.period, shown.protection, shown.draw)

    def draws(self, shown: Trial, method: str, epsilon: float, count: int) -> range:
        """The draws to judge a method by, if `count` are wanted."""
        return range(shown.draw, shown.draw + count)

    def stop(self) -> None:
        self.ladder.stop()

    def learnt(self, trial: Trial) -> Learnt:
        """What the trial would forecast by now. It is None for one with no history, or no forecaster."""
        method = METHODS[trial.method]
        if method.learns_exact_counts:
            return self.training.paper
        return self.ladder.learnt(trial.period, trial.protection) if method.default_forecaster else None

    def settled(self, trial: Trial) -> bool:
        """Whether the trial has the history that a real run would, so that its result will not change."""
        method, learnt = METHODS[trial.method], self.learnt(trial)
        return (
            not method.default_forecaster
            or isinstance(learnt, Standing)
            or (learnt is not None and learnt.epsilon == trial.epsilon)
        )

    def release(self, trial: Trial) -> Release:
        return self.recent(trial, self.learnt(trial))

    def releases(self, trial: Trial, periods: list[int]) -> Iterator[tuple[int, Release]]:
        """The trial's in each of some periods, which ascend. It ends at one whose history is not its own."""
        method = METHODS[trial.method]
        if method.learns and not method.default_forecaster:
            # One run from the start, since a warm-up for each period would take many times as long.
            run = range(max(periods, default=-1) + 1)
            released = simulate(
                self._create(method.name), self.dataset.counts, trial.protection, run, trial.draw
            )
            return filter(lambda pair: pair[0] in periods, enumerate(released))
        trials = takewhile(self.settled, (trial._replace(period=period) for period in periods))
        return ((one.period, self._passing(one, self.learnt(one))) for one in trials)

    def predicted(self, trial: Trial) -> tuple[Partition, Forecast]:
        """Veilgrid's partition before any look at the data, and the forecast that it comes from."""
        forecast = self._prepared(Veilgrid.name, trial.period, trial.protection, self.learnt(trial))
        return Veilgrid(self._setting).planned(forecast, trial.protection), forecast

    def answer(self, trial: Trial, place: LaidShape) -> float:
        key = trial, self.learnt(trial), place
        if (answer := self._answers.get(key)) is None:
            answer = self._answers[key] = answer_for(place, self.recent(*key[:2]))
        return answer

    def known(self, trial: Trial, place: LaidShape) -> float | None:
        """A trial's answer, if `answer` or `work_out` has reached it."""
        return self._answers.get((trial, self.learnt(trial), place))

    def work_out(self, trials: list[Trial], place: LaidShape, task: Task[Any]) -> None:
        """Answers each trial once it is settled, which the ladder must be working towards."""
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.clear()
        waiting, done = trials, 0
        while waiting:
            learning, later = self.ladder.working, []
            # The map on show gets the processor first.
            while self.ladder.behind is not None and self.ladder.working:
                time.sleep(0.1)
                task.report(done / len(trials))
            with self.ladder.turn:
                for trial in waiting:
                    if not self.settled(trial):
                        later.append(trial)
                        continue
                    if self.known(trial, place) is None:
                        learnt = self.learnt(trial)
                        self._answers[trial, learnt, place] = answer_for(place, self._passing(trial, learnt))
                    task.report((done := done + 1) / len(trials))
            if waiting := later if learning else []:
                time.sleep(0.2)
                task.report(done / len(trials))

    def _release(self, cached: _Releases, trial: Trial, learnt: Learnt) -> Release:
        method = METHODS[trial.method]
        prepared = (
            self._prepared(method.family(), trial.period, trial.protection, learnt) if method.learns else None
        )
        if method.variant_of:
            shared = cached(trial._replace(method=method.variant_of), learnt)
            return method(self._setting).with_answers(prepared, shared)
        return redraw(method, prepared, self.dataset.counts, trial.protection, trial.period, trial.draw)

    def _prepare(self, name: str, period: int, protection: Protection, learnt: Learnt) -> Any:
        if isinstance(learnt, Standing):
            return learnt.exact_forecast(period)
        if isinstance(learnt, LearntForecast):
            return learnt.forecast.unpack()
        method = self._create(name)
        if not method.forecaster:
            deque(simulate(method, self.dataset.counts, protection, range(period)[-_WARM_UP_PERIODS:]), 0)
        return method.prepare(self.dataset.periods.clock(period))
