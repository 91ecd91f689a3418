"""A method stepped through the periods, keeping each forecast so that any period can be redone at any ε."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.methods.base import Method
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts


class Forecasts:
    """A list of forecasts, at a third of their size. Square roots fit tiny shares into half floats."""

    def __init__(self) -> None:
        self._kept: list[Forecast] = []

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> Forecast:
        kept = self._kept[index]
        shares, looseness = (part.astype(float) ** 2 for part in (kept.shares, kept.looseness))
        shares /= shares.sum(1, keepdims=True)
        return replace(
            kept, splits=kept.splits.astype(np.int64), shares=shares, looseness=looseness.clip(max=0.999)
        )

    def append(self, forecast: Forecast) -> None:
        shares, looseness = (
            np.sqrt(part).astype(np.float16) for part in (forecast.shares, forecast.looseness)
        )
        self._kept.append(
            replace(forecast, splits=forecast.splits.astype(np.int32), shares=shares, looseness=looseness)
        )


class History:
    """What a forecasting method learns from simulated releases at one `epsilon`."""

    def __init__(self, method: Method, counts: Counts, epsilon: float) -> None:
        self.method, self.counts, self.epsilon = method, counts, epsilon
        self._cold: Forecast = method.prepare(counts.periods.clock(0))
        self._forecasts = Forecasts()

    @property
    def learnt(self) -> int:
        """How many periods it has been through."""
        return len(self._forecasts)

    def steps(self) -> Iterator[None]:
        """Releases and learns from one more period at each step."""
        rng = np.random.default_rng(0)
        for period, counts in enumerate(self.counts):
            when, curator = (
                self.counts.periods.clock(period),
                PreviewCurator(counts, Protection(epsilon=self.epsilon), rng),
            )
            forecast = self.method.prepare(when)
            self.method.learn(when, self.method.release(forecast, curator), curator)
            self._forecasts.append(forecast)
            yield

    def forecast(self, period: int) -> Forecast:
        """A period's forecast, or the one with no history if learning has not reached it."""
        return self._forecasts[period] if period < self.learnt else self._cold
