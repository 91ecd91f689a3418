"""Questions about one shape. Each lists the trials that it needs, and tabulates those that are done."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Floats
from veilgrid.core.evaluation.protocol import EPSILON_LADDER
from veilgrid.core.methods import METHODS
from veilgrid.core.preview.shape_answers import Answer, true_counts
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.releases import periods_around
from veilgrid.core.viewing.task import Task

DRAWS = 40
CURVE_DRAWS = 10
_FEWEST_DRAWS = 5


@dataclass(frozen=True)
class Row:
    """A method's answer for the draw on show, then its answers' 5% to 95% range and mean error over draws."""

    method: str
    answer: Answer | None
    spread: tuple[float, float] | None
    typical_error: float | None


@dataclass(frozen=True)
class Analysis:
    """`shown` is Veilgrid's trial on the map, and `methods` are those to set beside it."""

    simulation: Simulation
    shown: Trial
    place: LaidShape
    methods: tuple[str, ...] = ()

    def truth(self) -> int:
        period = self.shown.period
        return int(true_counts(self.place, self.simulation.dataset.points, range(period, period + 1))[0])

    def answer_now(self) -> None:
        """Works out the draw on show, for each method that needs no history of its own."""
        for trial in self._draws(self.shown.epsilon, 1):
            if not METHODS[trial.method].learns or METHODS[trial.method].family() == self.shown.method:
                self.simulation.answer(trial, self.place)

    def work_on_rows(self, task: Task[Any]) -> None:
        self.simulation.work_out(self._draws(self.shown.epsilon, DRAWS), self.place, task, intervals=False)

    def rows(self) -> list[Row]:
        truth, rows = self.truth(), []
        for method in self.methods:
            estimates = self._estimates(method, self.shown.epsilon, DRAWS)
            answer = self.simulation.known(self.shown._replace(method=method), self.place)
            if len(estimates) < _FEWEST_DRAWS:
                rows.append(Row(method, answer, None, None))
            else:
                low, high = np.quantile(estimates, [0.05, 0.95])
                rows.append(Row(method, answer, (low, high), float(np.abs(estimates - truth).mean())))
        return rows

    def work_on_curve(self, task: Task[Any]) -> None:
        trials = [trial for epsilon in EPSILON_LADDER for trial in self._draws(epsilon, CURVE_DRAWS)]
        self.simulation.work_out(
            sorted(trials, key=lambda trial: trial.draw), self.place, task, intervals=False
        )

    def curve(self) -> pd.DataFrame:
        """Each method's mean error at each epsilon."""
        truth, rows = self.truth(), []
        for name in self.methods:
            for epsilon in EPSILON_LADDER:
                if len(estimates := self._estimates(name, epsilon, CURVE_DRAWS)):
                    method = METHODS[name]
                    rows.append(
                        (name, method.label, method.private, epsilon, np.abs(estimates - truth).mean())
                    )
        return pd.DataFrame(rows, columns=["method", "label", "private", "epsilon", "error"])

    def work_on_series(self, task: Task[Any]) -> None:
        trials = [self.shown._replace(period=period) for period in self._nearby()]
        self.simulation.work_out(trials, self.place, task, intervals=True)

    def series(self) -> pd.DataFrame:
        """The true count and Veilgrid's answer in the periods around the one on show."""
        dataset, nearby = self.simulation.dataset, self._nearby()
        answers = [self.simulation.known(self.shown._replace(period=period), self.place) for period in nearby]
        table = pd.DataFrame([answer or Answer(np.nan) for answer in answers])
        starts = dataset.periods.starts[nearby.start : nearby.stop].tz_localize(None)
        return table.assign(time=starts, truth=true_counts(self.place, dataset.points, nearby))

    def _nearby(self) -> range:
        return periods_around(self.shown.period, len(self.simulation.dataset.periods))

    def _draws(self, epsilon: float, count: int) -> list[Trial]:
        protection = self.shown.protection.at(epsilon)
        trials = (
            Trial(name, self.shown.period, protection, draw)
            for name in self.methods
            for draw in self.simulation.draws(self.shown, name, epsilon, count)
        )
        return sorted(trials, key=lambda trial: trial.draw)

    def _estimates(self, method: str, epsilon: float, count: int) -> Floats:
        """Those worked out so far. Draws are worked out in order."""
        trials = (trial for trial in self._draws(epsilon, count) if trial.method == method)
        known = (self.simulation.known(trial, self.place) for trial in trials)
        return np.array([answer.estimate for answer in takewhile(bool, known) if answer])


def all_answers(
    simulation: Simulation, shown: Trial, places: list[tuple[str, LaidShape]], methods: list[str]
) -> pd.DataFrame:
    """A row for each named place: its true count, and each method's answer with Veilgrid's interval.

    Nothing is known about a place outside the area, so its numbers are missing. So are those of a
    rival that is still in training.
    """
    rows, learnt = [], simulation.learnt(shown)
    trials = [shown._replace(method=name) for name in methods]
    trials = [
        one for one in trials if simulation.settled(one) or METHODS[one.method].family() == shown.method
    ]
    for name, place in places:
        row: dict[str, Any] = {"name": name, "note": place.note}
        if not place.outside:
            row["true"] = Analysis(simulation, shown, place).truth()
            _, row["low"], row["high"] = simulation.answer(shown, place)
            row |= {trial.method: round(simulation.answer(trial, place).estimate) for trial in trials}
        rows.append(row)
    others = [name for name in methods if name != shown.method]
    table = pd.DataFrame(rows, columns=["name", "true", shown.method, "low", "high", *others, "note"])
    return table.astype({"true": "Int64"}).assign(
        epsilon=shown.epsilon,
        unit=shown.protection.unit + ", in all" * shown.protection.in_all,
        model=simulation.forecaster,
        history_epsilon=getattr(learnt, "epsilon", None),
        paper_model=simulation.training.paper.about,
        **simulation.dataset.subject(range(shown.period, shown.period + 1)).columns(),
    )
