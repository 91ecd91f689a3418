"""Simulated releases of any period by any method at any ε, and their answers for a shape."""

import threading
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.evaluation.contest import CreateMethod
from veilgrid.core.evaluation.protocol import setting_of
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.veilgrid import ForecastAlone, Veilgrid
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import History
from veilgrid.core.preview.shape_answers import Answer, answer_for
from veilgrid.core.privacy.preview_noise import PreviewCurator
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
    epsilon: float
    draw: int = 0


_Releases = Callable[[Trial, bool], Release]


class Simulation:
    """Learns a history at `epsilon` in the background. Trials at other values reuse it without training."""

    def __init__(
        self, dataset: Dataset, create: CreateMethod, epsilon: float, forecaster: str | None = None
    ) -> None:
        self.dataset, self.epsilon, self.forecaster = dataset, epsilon, forecaster
        self.histories: dict[str, History] = {}
        self.learning: dict[str, Task[None]] = {}
        self._create = create
        self._turn = threading.Lock()  # held by an analysis, for which further learning waits
        self._answers: dict[tuple[Trial, bool, LaidShape], tuple[Answer, bool]] = {}
        self._prepared = lru_cache(8)(self._prepare)
        # Two caches, so that the many draws of an analysis never push out the releases on show.
        self._recent: _Releases = lru_cache(2 * len(METHODS))(lambda *key: self._release(self._recent, *key))
        self._passing: _Releases = lru_cache(len(METHODS))(lambda *key: self._release(self._passing, *key))
        self._learn(Veilgrid.name, forecaster)

    @property
    def methods(self) -> list[str]:
        return [name for name in METHODS if name != Paper.name or name in self.histories]

    def add_paper(self) -> None:
        """Starts training the paper's network, which is slow and loads torch."""
        self._learn(Paper.name, None)

    def stop(self) -> None:
        for task in self.learning.values():
            task.stop()

    def ready(self, trial: Trial) -> bool:
        """Whether learning has reached the trial's period. Until then, a forecast has no history."""
        history = self.histories.get(_family(trial.method))
        return history is None or trial.period < history.learnt

    def readiness(self, period: int) -> tuple[bool, ...]:
        return tuple(period < history.learnt for history in self.histories.values())

    def release(self, trial: Trial) -> Release:
        return self._recent(trial, self.ready(trial))

    def predicted(self, trial: Trial) -> tuple[Partition, Any]:
        """Veilgrid's partition before any look at the data, and the forecast that it comes from."""
        method, forecast = self._prepared(Veilgrid.name, trial.period, self.ready(trial))
        assert isinstance(method, Veilgrid)
        return method.planned(forecast, Protection(epsilon=trial.epsilon)), forecast

    def answer(self, trial: Trial, place: LaidShape) -> Answer:
        ready, answer = self.ready(trial), self.known(trial, place, interval=True)
        if answer is None:
            answer = answer_for(place, self._recent(trial, ready))
            self._answers[trial, ready, place] = answer, True
        return answer

    def known(self, trial: Trial, place: LaidShape, *, interval: bool = False) -> Answer | None:
        """A trial's answer, if `answer` or `work_out` has reached it. Only some come with their interval."""
        answer, complete = self._answers.get((trial, self.ready(trial), place), (None, False))
        return answer if complete or not interval else None

    def work_out(self, trials: list[Trial], place: LaidShape, task: Task[Any], *, intervals: bool) -> None:
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.clear()
        # Learning gets the processor first, since draws made before it arrives would be thrown away.
        last = Trial(Veilgrid.name, max(trial.period for trial in trials), self.epsilon)
        while not self.ready(last) and self.learning[Veilgrid.name].running:
            self.learning[Veilgrid.name].wait(0.1)
            task.report(0)
        with self._turn:
            missing = [trial for trial in trials if not self.known(trial, place, interval=intervals)]
            for done, trial in enumerate(missing, 1):
                ready = self.ready(trial)
                self._answers[trial, ready, place] = (
                    answer_for(place, self._passing(trial, ready), intervals),
                    intervals,
                )
                task.report(done / len(missing))

    def _learn(self, name: str, forecaster: str | None) -> None:
        method = self._create(name, setting_of(self.dataset.points), forecaster)
        history = self.histories[name] = History(method, self.dataset.counts, self.epsilon)

        def work(task: Task[Any]) -> None:
            for _ in history.steps():
                with self._turn:
                    pass
                task.report(history.learnt / len(history.counts))

        self.learning[name] = Task(work)

    def _release(self, cached: _Releases, trial: Trial, ready: bool) -> Release:
        family = _family(trial.method)
        method, prepared = self._prepared(family, trial.period, ready)
        if trial.method == family:
            return method.release(prepared, self._curator(trial))
        # The variants answer differently from the same measurements, so those are taken once.
        measured = cached(trial._replace(method=family), ready)
        return Release(
            measured.partition,
            measured.noisy,
            prepared.density() if trial.method == ForecastAlone.name else None,
        )

    def _prepare(self, name: str, period: int, _ready: bool) -> tuple[Method, Any]:
        if name in self.histories:
            return self.histories[name].method, self.histories[name].forecast(period)
        method, clock = METHODS[name](setting_of(self.dataset.points)), self.dataset.periods.clock
        if type(method).learn is not Method.learn:
            for earlier in range(period)[-_WARM_UP_PERIODS:]:
                method.step(clock(earlier), self._curator(Trial(name, earlier, self.epsilon)))
        return method, method.prepare(clock(period))

    def _curator(self, trial: Trial) -> PreviewCurator:
        seed = zlib.crc32(repr(trial).encode())
        counts = self.dataset.counts.raster(trial.period)
        return PreviewCurator(counts, Protection(epsilon=trial.epsilon), np.random.default_rng(seed))


def _family(method: str) -> str:
    """Veilgrid's variants measure and learn alike, so they share one history and one draw of noise."""
    return Veilgrid.name if issubclass(METHODS[method], Veilgrid) else method
