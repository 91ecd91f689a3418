"""Questions about one shape. Each lists the trials that it needs, and tabulates those that are done."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Floats
from veilgrid.core.evaluation.protocol import EPSILON_LADDER
from veilgrid.core.methods import METHODS
from veilgrid.core.preview.shape_answers import true_counts
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task

DRAWS = 40
CURVE_DRAWS = 10
_FEWEST_DRAWS = 5


@dataclass(frozen=True)
class Row:
    """A method's answer for the draw on show, then its answers' 5% to 95% range and mean error over draws."""

    method: str
    answer: float | None
    spread: tuple[float, float] | None = None
    typical_error: float | None = None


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
        self.simulation.work_out(self._draws(self.shown.epsilon, DRAWS), self.place, task)

    def rows(self) -> list[Row]:
        truth, rows = self.truth(), []
        for method in self.methods:
            estimates = self._estimates(method, self.shown.epsilon, DRAWS)
            answer = self.simulation.known(self.shown._replace(method=method), self.place)
            if len(estimates) < _FEWEST_DRAWS:
                rows.append(Row(method, answer))
            else:
                low, high = np.quantile(estimates, [0.05, 0.95])
                rows.append(Row(method, answer, (low, high), float(np.abs(estimates - truth).mean())))
        return rows

    def work_on_curve(self, task: Task[Any]) -> None:
        trials = [trial for epsilon in EPSILON_LADDER for trial in self._draws(epsilon, CURVE_DRAWS)]
        self.simulation.work_out(sorted(trials, key=lambda trial: trial.draw), self.place, task)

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
        return np.array(list(takewhile(lambda answer: answer is not None, known)))
