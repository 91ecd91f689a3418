"""Forecasters trained one after another in the background, with what each predicted kept for viewing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from veilgrid.core.estimation import merging
from veilgrid.core.evaluation import CreateMethod, Lesson, Protocol, score_lessons, train
from veilgrid.core.methods import METHODS
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import Forecasts
from veilgrid.core.preview.panels import difference_panel, merged_panel, privacy_badge, truth_panel
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel

CHOICES = {
    "Predicted": {"predicted": "Predicted partition", "forecast": "Forecast"},
    "Actual": {"merged": "Actual partition", "truth": "True density"},
    "Both": {"differ": "Where they differ"},
}


class Course(NamedTuple):
    """`method` decides what the forecaster learns from: noisy releases, or for `paper` exact counts."""

    forecaster: str
    method: str
    epsilon: float
    periods: int


@dataclass
class Run:
    """`losses` has a row for each period learnt, and `scores` are there once the run has ended."""

    course: Course
    forecasts: Forecasts = field(default_factory=Forecasts)
    losses: list[dict[str, Any]] = field(default_factory=list)
    scores: dict[str, float] | None = None

    @property
    def periods(self) -> list[int]:
        return [row["period"] for row in self.losses]


class Training:
    def __init__(self, dataset: Dataset, create: CreateMethod) -> None:
        self.dataset, self._create = dataset, create
        self.runs: dict[Course, Run] = {}
        self.latest: Run | None = None
        self.task: Task[None] | None = None

    def start(self, courses: list[Course]) -> None:
        def work(task: Task[Any]) -> None:
            for course in courses:
                self.latest = run = Run(course)
                run.scores = score_lessons(self._lessons(run, task))
                self.runs[course] = run

        self.stop()
        self.task = Task(work)

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(
            [course._asdict() | (run.scores or {}) for course, run in list(self.runs.items())]
        )

    def panel(self, run: Run, key: str, index: int) -> Panel:
        """One of `CHOICES`, for the run's period at `index`."""
        scale, truth = self.dataset.scale, self.dataset.counts.raster(run.losses[index]["period"])
        if key in CHOICES["Actual"]:
            return (merged_panel if key == "merged" else truth_panel)(scale, truth)
        forecast, badge = run.forecasts[index], privacy_badge(METHODS[run.course.method])
        if key == "forecast":
            return Panel(
                key,
                scale.cells(forecast.density(), "Forecast"),
                f"{forecast.total:,.0f} rows expected",
                *badge,
            )
        partition = Partition.from_nodes(merging.predicted_leaves(forecast), forecast.side)
        if key == "differ":
            return difference_panel(truth, partition)
        view = scale.regions(partition, partition.totals(forecast.density()), "Forecast", {})
        return Panel(key, view, f"{len(partition):,} regions, predicted before the period began", *badge)

    def _lessons(self, run: Run, task: Task[Any]) -> Iterator[Lesson]:
        forecaster, method, epsilon, periods = run.course
        protocol = Protocol(epsilons=(epsilon,), max_periods=periods)
        for lesson in train(self.dataset.points, self._create, forecaster, protocol, method):
            run.forecasts.append(lesson.forecast)
            run.losses.append({"period": lesson.period, "deviance": lesson.deviance, "loss": lesson.loss})
            task.report(lesson.done / lesson.total)
            yield lesson
