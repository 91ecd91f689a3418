"""The default forecaster: the seasonal average's memory, read by a pretrained network."""

from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.space.tree import total
from veilgrid.models import tree_network
from veilgrid.models.memory import Reading
from veilgrid.models.seasonal import SeasonalForecaster
from veilgrid.models.weights import Weights, shipped


class TreeForecaster(SeasonalForecaster):
    """The weights come from synthetic cities and are fixed. All it knows of a city is in its memory."""

    def __init__(self, setting: Setting, weights: Weights | None = None) -> None:
        super().__init__(setting)
        self.weights = weights or shipped("tree")

    def split_inputs(
        self, reading: Reading, splits: Ints, masses: Floats, volume: float
    ) -> tuple[Floats, Floats]:
        return tree_network.split_inputs(
            self.shares, reading, splits, masses, volume, self.setting.period_hours, self.age[0]
        )

    def _predict_total(self, when: datetime, reading: Reading) -> tuple[float, float]:
        inputs = tree_network.total_inputs(reading, when, self.setting.period_hours, self.age[0])
        log_mean, log_error = (
            float(output[0]) for output in tree_network.predict_total(self.weights, inputs)
        )
        mean = np.exp(np.clip(log_mean, -7, 25))
        return mean, mean + mean**2 * np.exp(np.clip(log_error, -9, 3))

    def _predict_splits(
        self, reading: Reading, splits: Ints, masses: Floats, volume: float
    ) -> tuple[Floats, Floats]:
        inputs = self.split_inputs(reading, splits, masses, volume)
        logits, log_concentration = tree_network.predict_splits(self.weights, *inputs)
        shares = np.exp((logits - total(logits)[:, None] / 4).clip(-15, 15), dtype=float)
        return shares / total(shares)[:, None], 1 / (1 + np.exp(log_concentration.clip(-3, 9), dtype=float))
