"""Forecasters trained one after another in the background, with what each predicted kept for viewing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from veilgrid.core.estimation import merging
from veilgrid.core.evaluation import Protocol, mean_scores, train
from veilgrid.core.evaluation.forecasters import TrainedPeriod
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import PackedForecast
from veilgrid.core.preview.panels import difference_panel, merged_panel, privacy_badge, truth_panel
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.partition import Partition
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel
from veilgrid.core.wording import counted

CHOICES = {
    "Views": {
        "predicted": "Predicted",
        "merged": "Merged",
        "differ": "Difference",
        "forecast": "Forecast",
        "truth": "Truth",
    },
}


class TrainingPlan(NamedTuple):
    """`method` decides what the forecaster learns from: noisy releases, or for `paper` exact counts."""

    forecaster: str
    method: str
    protection: Protection
    periods: int


@dataclass
class Run:
    """`losses` has a row for each period learnt, and `scores` are there once the run has ended."""

    plan: TrainingPlan
    forecasts: list[PackedForecast] = field(default_factory=list)
    losses: list[dict[str, Any]] = field(default_factory=list)
    scores: dict[str, float] | None = None

    @property
    def periods(self) -> list[int]:
        return [row["period"] for row in self.losses]


class Training:
    def __init__(self, dataset: Dataset, create: CreateMethod) -> None:
        self.dataset, self._create = dataset, create
        self.runs: dict[TrainingPlan, Run] = {}
        self.latest: Run | None = None
        self.task: Task[None] | None = None

    def start(self, plans: list[TrainingPlan]) -> None:
        def work(task: Task[Any]) -> None:
            for plan in plans:
                self.latest = run = Run(plan)
                run.scores = mean_scores(self._train(run, task))
                self.runs[plan] = run

        self.stop()
        self.task = Task(work)

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def scores(self) -> pd.DataFrame:
        runs = list(self.runs.items())
        return pd.DataFrame(
            [plan._asdict() | {"epsilon": plan.protection.epsilon} | (run.scores or {}) for plan, run in runs]
        )

    def run_for(self, plan: TrainingPlan) -> Run | None:
        """The run under way, or else the plan's finished one, or else the latest."""
        return self.latest if self.task and self.task.running else self.runs.get(plan, self.latest)

    def panel(self, run: Run, key: str, index: int) -> Panel:
        """One of `CHOICES`, for the run's period at `index`."""
        scale, truth = self.dataset.scale, self.dataset.counts.raster(run.losses[index]["period"])
        if key in ("merged", "truth"):
            return (merged_panel if key == "merged" else truth_panel)(scale, truth)
        forecast, badge = run.forecasts[index].unpack(), privacy_badge(METHODS[run.plan.method])
        if key == "forecast":
            return Panel(
                key,
                scale.cells(forecast.density(), "Forecast"),
                f"{counted(round(forecast.total), 'row')} expected",
                *badge,
            )
        partition = Partition.from_nodes(merging.predicted_leaves(forecast), forecast.side)
        if key == "differ":
            return difference_panel(truth, partition)
        view = scale.regions(partition, partition.totals(forecast.density()), "Forecast", {})
        return Panel(
            key, view, f"{counted(len(partition), 'region')}, predicted before the period began", *badge
        )

    def _train(self, run: Run, task: Task[Any]) -> Iterator[TrainedPeriod]:
        forecaster, method, protection, periods = run.plan
        points, counts, protocol = self.dataset.points, self.dataset.counts, Protocol(max_periods=periods)
        for trained in train(
            points,
            self._create,
            forecaster,
            protection,
            protocol,
            task.report_stage,
            method=method,
            counts=counts,
        ):
            run.forecasts.append(PackedForecast(trained.forecast))
            run.losses.append({"period": trained.period, "deviance": trained.deviance, "loss": trained.loss})
            yield trained
