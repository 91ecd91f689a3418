"""The models trained on one dataset. Each is kept, and can be stopped, resumed and used as it stands."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from veilgrid.core.evaluation.forecasters import deviance, period_scores
from veilgrid.core.evaluation.protocol import Protocol
from veilgrid.core.evaluation.releases import history_key, redraw, setting_of, simulate
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.methods.paper import Paper
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.history import PackedForecast, Standing
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.viewing.task import Task
from veilgrid.core.wording import counted

_ANY_PROTECTION = Protection(epsilon=1)  # for a method whose learning does not depend on it


class Plan(NamedTuple):
    """`method` decides what the forecaster learns from: noisy releases, or for `paper` exact counts."""

    forecaster: str
    method: str
    protection: Protection


class Model:
    """`forecasts` and `losses` grow as it trains, and `standing` catches up when it stops."""

    def __init__(self, plan: Plan, dataset: Dataset, create: CreateMethod, name: str) -> None:
        self.plan, self._name = plan, name
        new = partial(create, plan.method, setting_of(dataset.counts), plan.forecaster)
        self._standing = partial(Standing, new, dataset.counts)
        self.standing = self._standing(f"{name}, not trained on this data")
        self.forecasts: list[PackedForecast] = []
        self.losses: list[dict[str, Any]] = []
        self._scores: dict[tuple[int, Protection], dict[str, float]] = {}

    def train(self, dataset: Dataset, until: int, task: Task[Any]) -> None:
        """Goes on from where it stands, until it has learnt so many periods or the task is stopped."""
        method, periods = self.standing.resume(), range(self.standing.trained, until)
        assert method.forecaster
        releases = simulate(method, dataset.counts, self.plan.protection, periods)
        try:
            for period in periods:
                began = time.thread_time()
                forecast = next(releases).prepared
                seconds, loss = time.thread_time() - began, getattr(method.forecaster, "loss", None)
                error = deviance(forecast, dataset.counts.raster(period))
                self.forecasts.append(PackedForecast(forecast))
                self.losses.append({"deviance": error, "loss": loss, "seconds": seconds})
                task.report((period + 1) / until)
        except Exception:  # the forecaster may have learnt half a period
            del self.forecasts[periods.start :], self.losses[periods.start :]
            raise
        finally:
            if len(self.forecasts) > periods.start:
                about = f"{self._name}, trained on the first {counted(len(self.forecasts), 'period')}"
                self.standing = self._standing(about, self.forecasts, method.forecaster.state())

    def scores(self, dataset: Dataset, protection: Protection) -> dict[str, float]:
        """Means over the last quarter of its periods, each of which was forecast before it was learnt."""
        key = self.standing.trained, protection
        if key not in self._scores:
            self._scores[key] = self._score(dataset, *key)
        return self._scores[key]

    def _score(self, dataset: Dataset, periods: int, protection: Protection) -> dict[str, float]:
        points, protocol, rows = (
            Sampler(dataset.points, range(periods)).points,
            Protocol(max_periods=periods),
            [],
        )
        for period in protocol.schedule(points)[1] if len(points) else ():
            forecast, raster = self.forecasts[period].unpack(), dataset.counts.raster(period)
            release = redraw(METHODS[self.plan.method], forecast, dataset.counts, protection, period, 0)
            rows.append(period_scores(release, forecast, points, raster, period, protocol))
        seconds = sum(row["seconds"] for row in self.losses[:periods])
        means = {str(name): mean for name, mean in pd.DataFrame(rows).mean().items()}
        return means | {"periods": periods, "seconds": seconds}


class Training:
    """`name` gives a forecaster's name in words. The paper's method uses `paper_forecaster`."""

    def __init__(self, dataset: Dataset, create: CreateMethod, name: Callable[[str], str]) -> None:
        self.dataset, self._create, self._name = dataset, create, name
        self.paper_forecaster = str(Paper.default_forecaster)
        self.task: Task[None] | None = None
        self.current: Model | None = None  # in training, or the last that was
        self._models: dict[tuple[str, str, Protection | None], Model] = {}

    def model(self, plan: Plan) -> Model:
        """One that learnt from releases is only ever found under the protection that those had."""
        key = self._key(plan)
        if key not in self._models:
            new = Model(plan, self.dataset, self._create, self._name(plan.forecaster))
            self._models.setdefault(key, new)
        return self._models[key]

    @property
    def paper(self) -> Standing:
        return self.model(Plan(self.paper_forecaster, Paper.name, _ANY_PROTECTION)).standing

    @property
    def running(self) -> bool:
        return bool(self.task and self.task.running)

    def start(self, plans: Sequence[Plan], until: int) -> None:
        """Trains each in turn, unless training is under way."""

        def work(task: Task[Any]) -> None:
            for self.current in models:
                self.current.train(self.dataset, until, task)

        if not self.running:
            models = [self.model(plan) for plan in plans]
            self.current, self.task = models[0], Task(work)

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def scores(self, protection: Protection) -> pd.DataFrame:
        """A row for each trained model that can be used under this protection."""
        return pd.DataFrame(
            model.plan._asdict() | model.scores(self.dataset, protection)
            for key, model in list(self._models.items())
            if model.standing.trained and key == self._key(model.plan._replace(protection=protection))
        )

    @staticmethod
    def _key(plan: Plan) -> tuple[str, str, Protection | None]:
        return plan.forecaster, *history_key(METHODS[plan.method], plan.protection)
