"""What a forecasting method learns from simulated releases, kept so that a period can be released again."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from veilgrid.core.arrays import Array
from veilgrid.core.estimation.forecast import Evidence, Forecast
from veilgrid.core.evaluation.releases import simulate
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts

_FORECAST_ON_THE_WAY = 24  # periods before the one asked for, so that a step back need not read again
_BOOKMARKS, _BOOKMARKS_APART = 4, 96  # at most, and at least: each is a state of tens of megabytes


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


class Standing:
    """A model as its training left it: the forecast made before each period learnt, and its state after.

    Training starts at the first period, so no forecast rests on its own period or a later one. `create`
    makes the method with no history, and `about` names the model and its training.
    """

    def __init__(
        self,
        create: Callable[[], Method],
        counts: Counts,
        about: str = "",
        forecasts: Sequence[PackedForecast] = (),
        state: dict[str, Array] | None = None,
    ) -> None:
        self._create, self._counts = create, counts
        self.about, self.forecasts = about, tuple(forecasts)
        self._made = dict(enumerate(forecasts))
        self._states = {self.trained: state}  # by the period that each is ready for
        self._reader: Method | None = None
        self._read = 0  # the reader's next period
        self._lock = threading.Lock()

    @property
    def trained(self) -> int:
        """The number of periods learnt."""
        return len(self.forecasts)

    def resume(self) -> Method:
        """A copy, ready for the first period that it has not learnt."""
        return self._at(self.trained)

    def exact_forecast(self, period: int) -> Forecast:
        """For a method that learns exact counts. Past its training, it reads them and keeps its weights."""
        if period not in self._made:
            with self._lock:
                if period not in self._made:
                    self._read_up_to(period)
        return self._made[period].unpack()

    def _at(self, period: int) -> Method:
        method = self._create()
        if method.forecaster and (state := self._states[period]):
            method.forecaster.restore(state)
        return method

    def _read_up_to(self, last: int) -> None:
        reader, self._reader = self._reader, None  # one that fails half way is not used again
        bookmark = max(period for period in self._states if period <= last)
        if reader is None or not bookmark <= self._read <= last:
            reader, self._read = self._at(bookmark), bookmark
        assert reader.learns_exact_counts and reader.forecaster
        reader.forecaster.frozen = True
        apart = max(len(self._counts) // (_BOOKMARKS + 1) + 1, _BOOKMARKS_APART)
        for period in range(self._read, last + 1):
            if period % apart == 0 and period not in self._states:
                self._states[period] = reader.forecaster.state()
            when = self._counts.periods.clock(period)
            if last - period <= _FORECAST_ON_THE_WAY and period not in self._made:
                self._made[period] = PackedForecast(reader.prepare(when))
            reader.forecaster.learn(when, Evidence.from_exact(self._counts.raster(period)))
        self._reader, self._read = reader, last + 1


class History:
    """The forecasts of one run through the periods. A run repeats exactly, so any may be forgotten.

    It goes on from `start`, which must have learnt under the same protection.
    """

    def __init__(self, start: Standing, counts: Counts, protection: Protection) -> None:
        self.start, self._counts, self.protection = start, counts, protection
        self.forecasts: dict[int, LearntForecast] = {}
        self.position = 0  # the next period of the run
        self._run: Iterator[Release] = iter(())

    def holds(self, periods: range) -> bool:
        return all(period in self.forecasts for period in periods)

    def advance(self, wanted: range) -> None:
        """Goes nearer to holding those `wanted`, starting again if they all lie behind."""
        start, epsilon = self.start, self.protection.epsilon
        ahead = range(max(self.position, wanted.start), wanted.stop)
        if self.position < max(start.trained, 1) or self.holds(ahead):
            periods = range(start.trained, len(self._counts))
            self._run = simulate(start.resume(), self._counts, self.protection, periods)
            self.forecasts |= {at: LearntForecast(epsilon, one) for at, one in enumerate(start.forecasts)}
            self.position = start.trained
        if not self.holds(wanted):
            forecast = PackedForecast(next(self._run).prepared)
            self.forecasts[self.position] = LearntForecast(epsilon, forecast)
            self.position += 1

    def keep(self, periods: range) -> None:
        self.forecasts = {period: kept for period, kept in self.forecasts.items() if period in periods}
