"""Whole runs for a person in all, at a ladder of ε, made in the background with the one on show first."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.protocol import EPSILON_LADDER
from veilgrid.core.evaluation.sample import Sample
from veilgrid.core.methods.base import Method
from veilgrid.core.preview.released import Run, stands_in
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.viewing.task import Task

_DRAFT_PERIODS = 24
_NEAR = 4  # a run at an ε up to so many times smaller is stand-in enough
_KEPT_BETWEEN_RUNGS = 3  # runs
_MEASURING_SHARE = 0.6  # of a run's time


class Job(NamedTuple):
    protection: Protection
    draw: int
    periods: range


class _Overtaken(Exception):
    """Something else is needed sooner."""


class RunLadder:
    """A draft is a run of a few periods with the whole run's cap and noise, so it has less to go on.

    `finished` may be shared with other ladders on the same rows.
    """

    def __init__(
        self,
        create: Callable[[], Method],
        sample: Callable[[Protection, int], Sample],
        periods: range,
        finished: dict[Job, Run],
    ) -> None:
        self._create, self._sample, self._periods, self.finished = create, sample, periods, finished
        self._own: Job | None = None
        self._needs: list[Job] = []
        self._lock, self._idle, self._done = threading.Lock(), True, 0.0
        self.task: Task[None] | None = None
        self.turn = threading.Lock()  # whoever holds it goes before all runs but the one on show

    def follow(self, period: int, protection: Protection, draw: int) -> None:
        """Says what is on show, and so what to run next."""
        own, always = Job(protection, draw, self._periods), self._periods
        rungs = [Job(protection.at(epsilon), 0, always) for epsilon in EPSILON_LADDER]
        below = [rung for rung in rungs if rung.protection.epsilon <= protection.epsilon]
        stand_in, drafts = self.released([period], protection, draw), []
        if len(always) > 2 * _DRAFT_PERIODS and not (
            stand_in and stand_in.epsilon * _NEAR > protection.epsilon
        ):
            first = min(period - period % _DRAFT_PERIODS, len(always) - _DRAFT_PERIODS)
            drafts = [own._replace(periods=range(first, first + _DRAFT_PERIODS))]
        with self._lock:
            self._done *= own == self._own
            self._own, self._needs = own, [*drafts, own, *below[:1], *below[::-1], *rungs[len(below) :]]
            others = [job for job in list(self.finished) if job not in self._needs]
            for job in others[:-_KEPT_BETWEEN_RUNGS]:
                self.finished.pop(job, None)
            if self._idle and (self._next() or not self.task):
                self._idle, self.task = False, Task(self._work)

    def released(self, periods: Sequence[int] | Ints, protection: Protection, draw: int) -> Run | None:
        """The finished run of the periods at the nearest ε at or below the protection's."""
        found = (
            run
            for job, run in list(self.finished.items())
            if job.periods[0] <= periods[0]
            and periods[-1] <= job.periods[-1]
            and stands_in(job.protection, protection)
        )
        return max(found, key=lambda run: (run.epsilon, len(run.periods), run.seed == draw), default=None)

    @property
    def working(self) -> bool:
        return bool(self.task and self.task.running)

    @property
    def behind(self) -> float | None:
        """How far the run on show has come, as a share, while it is unfinished."""
        return None if self._own is None or self._own in self.finished else self._done

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def _next(self) -> Job | None:
        return next((job for job in self._needs if job not in self.finished), None)

    def _work(self, task: Task[Any]) -> None:
        while True:
            with self._lock:
                if (job := self._next()) is None:
                    self._idle = True
                    return
            with suppress(_Overtaken):
                self._run(job, task)

    def _run(self, job: Job, task: Task[Any]) -> None:
        def progress(stage: str, done: int, total: int) -> None:
            if job == self._own and job not in self.finished:
                ends = (0, _MEASURING_SHARE) if stage == "Measuring" else (self._done, 1)
                self._done = float(np.interp(done, (0, total), ends))
            elif self.behind is None:
                with self.turn:
                    pass
            elif job != self._next():
                raise _Overtaken
            task.report(0)

        sample = replace(self._sample(job.protection, job.draw), periods=job.periods)
        run = Run(self._create(), sample, job.draw, progress)
        # The first answer builds the survey's tables, which a move of the slider should not wait for.
        first = np.array([job.periods.start])
        run.answers(np.array([[0.5, 0.5, 1.5, 1.5]]), first, first + 1)
        self.finished[job] = run
        if job.periods == self._periods:
            run.estimates.warm(progress)
