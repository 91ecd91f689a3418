"""What one run of `publish` would give, with seeded noise and no store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.places import Boxes
from veilgrid.core.answers.pool import Pool
from veilgrid.core.answers.sums import Period, Sums
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.estimation import survey
from veilgrid.core.evaluation.sample import Sample, curators, noise_for
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.methods.surveying import release_together
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.space.partition import Partition


class _Period(NamedTuple):
    measured: Measurements
    belief: bytes

    @classmethod
    def of(cls, measured: Measurements | None, belief: Belief | None) -> "_Period":
        assert measured and belief
        return cls(replace(measured, correction=None), belief.to_bytes())


@dataclass(frozen=True)
class _SampleCounts:
    sample: Sample
    fine_side: int

    def raster(self, index: int) -> Ints:
        return self.sample.raster(self.sample.periods[index : index + 1], self.sample.points.grid.side)

    def summed(self) -> Ints:
        return self.sample.raster(self.sample.periods, self.fine_side)


class SimulatedRun:
    """A new store's first run, through the sample's periods. `method` has no history."""

    def __init__(
        self, method: Method, sample: Sample, seed: int = 0, progress: Progress = no_progress
    ) -> None:
        assert isinstance(method, Veilgrid)
        protection, periods, self._side = sample.protection, sample.periods, sample.points.grid.side
        self.periods, self.epsilon, self.seed = periods, protection.epsilon, seed
        counts = _SampleCounts(sample, survey.survey_side(self._side))
        curator = SpanCurator(counts, protection, curators(noise_for("run", protection, seed)))
        clock, texture = [sample.points.periods.clock(period) for period in periods], None
        self._clock = np.array(clock, "datetime64[s]").astype(np.int64)
        if method.takes_surveys and (protection.in_all or survey.is_worth_taking(len(periods), 0)):
            run = release_together(method, curator, clock, [True] * len(clock), progress)
            texture, released = run.texture, (_Period.of(*period) for period in run.periods)
        else:
            steps = (method.step(when, curator.next_period()) for when in clock)
            released = (_Period.of(step.measurements, step.belief) for step in steps)
        self.pool = Pool(len(periods), texture, sample.scale_up)
        self._released: dict[int, _Period] = {}
        for done, (period, release) in enumerate(zip(periods, released, strict=True), 1):
            self._released[period] = release
            progress("Estimating", done, len(periods))

    def release(self, period: int) -> Release:
        measured = self._released[period].measured
        partition, noisy = (
            Partition.from_nodes(measured.nodes[measured.final], self._side),
            measured.noisy[measured.final],
        )
        return Release(partition, noisy, belief=self._belief(period), measurements=measured, pool=self.pool)

    def answers(self, boxes: Floats, first: Ints, end: Ints, progress: Progress = no_progress) -> Answers:
        """For each box, summed over the periods from its `first` up to its `end`."""
        summed, sums = Moments.zeros(len(boxes)), self.sums()
        spans, which = np.unique(np.column_stack([first, end]), axis=0, return_inverse=True)
        for number, span in enumerate(spans - self.periods.start):
            rows = np.flatnonzero(which == number)
            places = Boxes(self._side, boxes[rows], np.zeros(len(rows), bool))
            summed[rows] = sums.moments(places, np.arange(*span))
            progress("Summing", number + 1, len(spans))
        return summed.answers()

    def sums(self) -> Sums:
        """As a store adds its periods up. They are numbered from the run's first."""

        def read(chosen: Ints) -> Iterator[Period]:
            return (Period(self._belief(self.periods[index]), self.pool) for index in chosen)

        return Sums(self._side, len(self.periods), read, self._clock)

    def _belief(self, period: int) -> Belief:
        return self.pool.textured(Belief.from_bytes(self._released[period].belief, self._side))
