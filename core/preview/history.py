"""What a forecasting method learns from simulated releases, kept so that a period can be released again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.evaluation.releases import simulate
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts


class PackedForecast:
    """A forecast at a third of its size. Square roots fit tiny shares into half floats."""

    def __init__(self, forecast: Forecast) -> None:
        shares, looseness = (
            np.sqrt(part).astype(np.float16) for part in (forecast.shares, forecast.looseness)
        )
        self._kept = replace(
            forecast, splits=forecast.splits.astype(np.int32), shares=shares, looseness=looseness
        )

    def unpack(self) -> Forecast:
        kept = self._kept
        shares, looseness = (part.astype(float) ** 2 for part in (kept.shares, kept.looseness))
        shares /= shares.sum(1, keepdims=True)
        return replace(
            kept, splits=kept.splits.astype(np.int64), shares=shares, looseness=looseness.clip(max=0.999)
        )


@dataclass(frozen=True)
class LearntForecast:
    """A period's forecast, and the `epsilon` of the releases that it was learnt from."""

    epsilon: float
    forecast: PackedForecast = field(compare=False)


class History:
    """The forecasts of one run through the periods. A run repeats exactly, so any may be forgotten."""

    def __init__(self, create: Callable[[], Method], counts: Counts, protection: Protection) -> None:
        self._create, self._counts, self.protection = create, counts, protection
        self.forecasts: dict[int, LearntForecast] = {}
        self.position = 0  # the next period of the run
        self._run: Iterator[Release] = iter(())

    def holds(self, periods: range) -> bool:
        return all(period in self.forecasts for period in periods)

    def advance(self, wanted: range) -> None:
        """Goes one period nearer to holding those `wanted`, starting again if they all lie behind."""
        if not self.position or self.holds(range(max(self.position, wanted.start), wanted.stop)):
            self._run = simulate(self._create(), self._counts, self.protection, range(len(self._counts)))
            self.position = 0
        forecast = PackedForecast(next(self._run).prepared)
        self.forecasts[self.position] = LearntForecast(self.protection.epsilon, forecast)
        self.position += 1

    def keep(self, periods: range) -> None:
        self.forecasts = {period: kept for period, kept in self.forecasts.items() if period in periods}
