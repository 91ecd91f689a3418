"""The seasonal average: a control, and the footing of the tree network."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Evidence, Forecast, Forecaster, Setting
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import total
from veilgrid.models.memory import Reading, ShareMemory, TotalMemory

_MOST_SPLITS = 6000
_SURVEY_AGE = 100  # a survey shows the streets as well as so many periods would, or better


class SeasonalForecaster(Forecaster):
    """Predicts the average of earlier periods at a similar hour on the same kind of day."""

    takes_surveys = True

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.totals = TotalMemory(setting.period_hours)
        self.shares = ShareMemory(setting.side, setting.period_hours)
        self.age = np.zeros(1, np.int64)

    def forecast(self, when: datetime) -> Forecast:
        volume = self.totals.read(when)
        mean, variance = self._predict_total(when, volume)
        masses = self.shares.masses()
        splits = self._worth_splitting(masses * max(mean, volume.base[0]))
        shares, looseness = self._predict_splits(self.shares.read(when, splits), splits, masses, mean)
        return Forecast(self.setting.side, mean, variance, splits, shares, looseness, age=int(self.age[0]))

    def learn(self, when: datetime, evidence: Evidence) -> None:
        self.totals.add(when, evidence.observed[:1], evidence.noise[:1])
        if not self.age[0]:
            # The first forecast was a guess, so nothing in the first period is an outlier.
            evidence = replace(evidence, expected=evidence.mean, expected_variance=evidence.mean**2 + 1)
        self.shares.add(when, evidence)
        self.age += 1

    def learn_survey(self, when: datetime, periods: int, survey: Belief) -> None:
        if not self.age[0]:
            usual = survey.mean[:1] / periods
            self.totals.add(when, usual, usual**2 + 1)
        self.shares.add_survey(survey)
        self.age[0] = max(self.age[0], _SURVEY_AGE)

    def state(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self._arrays().items()}

    def restore(self, state: dict[str, Array]) -> None:
        for name, values in self._arrays().items():
            values[...] = state[name]
        self.totals.forget_cache()
        self.shares.forget_cache()

    def _arrays(self) -> dict[str, Array]:
        arrays = {
            f"totals.{name}": getattr(self.totals, name) for name in ("week", "recent", "misses", "noise")
        }
        arrays |= {
            f"shares.{name}": getattr(self.shares, name)
            for name in ("long", "week", "recent", "misses", "shares", "fading")
        }
        return arrays | {"age": self.age}

    def _worth_splitting(self, expected: Floats) -> Ints:
        """The busy nodes that have been measured themselves, so that the tree can grow a level a period."""
        busy = np.flatnonzero(expected[: len(self.shares.shares)] > self.smallest_split)
        busy = busy[(self.shares.long[1].ravel()[busy] > 0) | (busy < 4**3)]
        if len(busy) > _MOST_SPLITS:
            busy = busy[expected[busy] > np.partition(expected[busy], -_MOST_SPLITS)[-_MOST_SPLITS]]
        return quadtree.distinct(quadtree.ROOT, busy, quadtree.ancestors(busy))

    def _predict_total(self, when: datetime, reading: Reading) -> tuple[float, float]:
        mean = float(reading.seasonal[0])
        return mean, mean + mean**2 * (0.06 + 1 - float(reading.weights[0, 0]))

    def _predict_splits(
        self, reading: Reading, splits: Ints, masses: Floats, volume: float
    ) -> tuple[Floats, Floats]:
        shares = reading.seasonal.astype(float)
        looseness = 0.02 + 0.6 * total(reading.deviation**2)
        return shares / total(shares)[:, None], looseness.astype(float)
