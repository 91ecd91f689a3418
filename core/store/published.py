"""One period as a store keeps it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Z_90, Answers, Moments, median_count
from veilgrid.core.answers.noisy_regions import NoisyRegions
from veilgrid.core.answers.places import Boxes, Places
from veilgrid.core.answers.pool import Pool
from veilgrid.core.arrays import Array, Floats
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.partition import Partition
from veilgrid.core.store.contents import Identity, PackedRelease
from veilgrid.core.store.packing import unpack_measurements
from veilgrid.core.time.spans import from_seconds

MODEL_ASSISTED, MEASURED = "model-assisted", "measurements alone"


class PublishedPeriod:
    """Answers from what was stored at the release: its belief, or with none its measurements alone."""

    def __init__(
        self, identity: Identity, packed: PackedRelease, pool: Pool, *, measurements_only: bool
    ) -> None:
        self.grid, self.pool = identity.parameters.grid, pool
        self._span, self._timezone = packed.span, identity.parameters.timezone
        self.measurements = unpack_measurements(packed.measurements)  # first looks included
        self.sites = packed.sites_on(self.grid)
        self._support, self._belief = self.sites.support if self.sites else identity.support, None
        if packed.belief and not measurements_only:
            self._belief = pool.textured(Belief.from_bytes(packed.belief, self.grid.side, self._support))
        self.model_assisted = self._belief is not None

    @property
    def start(self) -> pd.Timestamp:
        return from_seconds(self._span, self._timezone)[0]

    @property
    def basis(self) -> str:
        return MODEL_ASSISTED if self.model_assisted else MEASURED

    @cached_property
    def measured(self) -> NoisyRegions:
        return NoisyRegions(self.measurements, self.grid.side, self._support)

    @property
    def model(self) -> Belief | NoisyRegions:
        return self._belief or self.measured

    @property
    def partition(self) -> Partition:
        return self.measured.partition

    @property
    def density(self) -> Floats:
        """Expected counts by cell, indexed [row, column] from the south-west."""
        return self.pool.factor * self.model.density

    def estimates(self, rectangles: ArrayLike) -> Floats:
        """The quickest answers, without intervals, for rows of (west, south, east, north)."""
        means = Boxes.of(self.grid, rectangles).means(self.model, self.sites)
        return estimates_from(self.pool.factor * means, self.model_assisted)

    def answers(self, places: Places | ArrayLike) -> Answers:
        """Estimates and 90% intervals, for places or rows of (west, south, east, north). NaN is no answer."""
        asked = places if isinstance(places, Places) else Boxes.of(self.grid, places)
        moments = self.pool.settle(
            asked.moments(self.model, self.sites), 1, self.pool.surveyed(asked, self.sites)
        )
        return answers_from(moments, self.model_assisted)

    def regions(self) -> pd.DataFrame:
        """For each region of `partition`, what was measured and what is estimated."""
        boxes = Boxes(self.grid.side, self.partition.boxes.astype(float), np.zeros(len(self.partition), bool))
        moments = boxes.moments(self.model) if self.model_assisted else self.measured.region_moments()
        moments = self.pool.settle(moments, 1, self.pool.surveyed(boxes, None))
        measured = {"noisy_count": self.measured.noisy, "noise_scale": self.measured.scale}
        return pd.DataFrame(measured | answers_from(moments, self.model_assisted)._asdict())


def meaning(protection: Protection, basis: str, releases: Any = 1) -> dict[str, Any]:
    """The columns that go with every number that is written: what it estimates, and how it is protected.

    `epsilon` is what a period, or its run, cost in all, having been released so many times.
    """
    return {
        "basis": basis,
        "counted": protection.counted_rows,
        "epsilon": protection.epsilon * releases,
        "unit": protection.unit,
    }


def estimates_from(mean: Floats, model_assisted: bool) -> Floats:
    return median_count(mean) if model_assisted else mean.clip(0).round(2) + 0.0


def answers_from(moments: Moments, model_assisted: bool) -> Answers:
    if model_assisted:
        return moments.answers()
    low, high = (end.clip(0) for end in symmetric_interval(moments.mean, moments.variance))
    return holding(estimates_from(moments.mean, model_assisted), low, high)


def difference(
    after: Moments, before: Moments, scale: Array | float, intervals: bool = True
) -> dict[str, Array]:
    """`before` is scaled to `after`'s length. A model's bias may differ in the two, so none cancels."""
    earlier, later = ((mean.round() + 0.0) for mean in (scale * before.mean, after.mean))
    columns = {"before": earlier, "after": later, "estimate": later - earlier}
    if intervals:
        variance = after.variance + scale**2 * before.variance
        columns["low"], columns["high"] = symmetric_interval(later - earlier, variance)
    return columns


def holding(estimate: Floats, low: Floats, high: Floats) -> Answers:
    """With the interval widened, in whole numbers, to hold an estimate that is not one."""
    return Answers(estimate, np.minimum(low, np.floor(estimate)), np.maximum(high, np.ceil(estimate)))


def symmetric_interval(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """A normal 90% interval in whole numbers. One Laplace variable's is within 1% of it."""
    reach = Z_90 * np.sqrt(variance)
    return np.floor(mean - reach + 0.5), np.floor(mean + reach + 0.5)
