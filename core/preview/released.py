"""Veilgrid's simulated releases of many periods, kept so that any of them can be summed at once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.noisy_regions import NoisyRegions
from veilgrid.core.answers.sums import Period, Sums
from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.releases import redraw
from veilgrid.core.evaluation.sample import Sample
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.history import History
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.time.spans import to_seconds


def stands_in(other: Protection, protection: Protection) -> bool:
    """Whether it differs at most by a smaller ε, so that its results cannot flatter the protection's."""
    return other.epsilon <= protection.epsilon and protection.at(other.epsilon) == other


def sums_of(rows: Counts | Points, period: Callable[[int], Period]) -> Sums:
    def read(chosen: Ints) -> Iterator[Period]:
        return map(period, chosen.tolist())

    return Sums(rows.grid.side, len(rows.periods), read, to_seconds(rows.periods.starts.tz_localize(None)))


def estimated(release: Release) -> Period:
    assert release.belief
    return Period(release.belief, release.pool)


class Run(SimulatedRun):
    """With sums of its `estimates`, and of its `noisy` counts alone, by the numbers of the span's periods."""

    def __init__(self, method: Method, sample: Sample, *options: Any) -> None:
        super().__init__(method, sample, *options)

        def noisy(period: int) -> Period:
            measured = self.release(period).measurements
            assert measured
            return Period(NoisyRegions(measured, sample.points.grid.side), self.pool)

        self.estimates = sums_of(sample.points, lambda period: estimated(self.release(period)))
        self.noisy = sums_of(sample.points, noisy)


class Feed:
    """One draw of a live feed, with a `Run`'s sums. Each release is the one that its period alone shows."""

    def __init__(self, counts: Counts, protection: Protection, seed: int) -> None:
        self._counts, self.protection, self.epsilon, self.seed = counts, protection, protection.epsilon, seed
        self._kept: dict[int, tuple[bytes, Measurements]] = {}
        self.done, side = np.zeros(len(counts), bool), counts.grid.side
        self.estimates = sums_of(
            counts, lambda period: Period(Belief.from_bytes(self._kept[period][0], side))
        )
        self.noisy = sums_of(counts, lambda period: Period(NoisyRegions(self._kept[period][1], side)))

    def advance(self, history: History, wanted: Ints) -> None:
        """Goes a step nearer to having released those `wanted`. The history has the same protection."""
        period = int(wanted[self.done[wanted].argmin()])
        if (learnt := history.forecasts.get(period)) is None:
            return history.advance(range(period, period + 1))
        release = redraw(Veilgrid, learnt.forecast.unpack(), self._counts, self.protection, period, self.seed)
        assert release.belief and release.measurements
        self._kept[period] = release.belief.to_bytes(), replace(release.measurements, correction=None)
        self.done[period] = True
