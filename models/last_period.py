"""The control that expects every period to repeat the one before."""

from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Array
from veilgrid.core.estimation.forecast import Evidence, Forecast, Forecaster, Setting
from veilgrid.models import frames

_ERROR = 0.8


class LastPeriodForecaster(Forecaster):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._last: dict[str, Array] = {}

    def forecast(self, when: datetime) -> Forecast:
        if not self._last:
            return frames.first_forecast(self.setting.side)
        expected, age = frames.with_floor(self._last["counts"]), int(self._last["age"][0])
        return frames.as_forecast(expected, self._last["structure"], self.setting.side, error=_ERROR, age=age)

    def learn(self, when: datetime, evidence: Evidence) -> None:
        counts, structure = frames.counts_and_structure(evidence, self._last.get("counts"))
        age = self._last.get("age", np.zeros(1, np.int64)) + 1
        self._last = {
            "counts": frames.block_sums(counts),
            "structure": structure.astype(np.uint8),
            "age": age,
        }

    def state(self) -> dict[str, Array]:
        return dict(self._last)

    def restore(self, state: dict[str, Array]) -> None:
        self._last = dict(state)
