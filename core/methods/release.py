"""One period's published result, and the answers that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Answers, median_count
from veilgrid.core.answers.places import Places
from veilgrid.core.answers.pool import ALONE, Pool
from veilgrid.core.arrays import Array, Floats
from veilgrid.core.estimation.forecast import Evidence
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.space.partition import Partition
from veilgrid.core.space.summed_area import SummedArea


@dataclass(frozen=True)
class Release:
    """Regions and their noisy counts, with whatever else the method answers from.

    Answers come from `belief` if there is one, else from `raster`, else from the noisy counts spread
    evenly. Publishable methods fill in `measurements`, whose final ones are the regions in the same
    order, and `evidence`, which is for their own learning. `Method.step` adds what it had `prepared`.
    `pool` leads from the rows that were counted to all rows.
    """

    partition: Partition
    noisy: Array
    raster: Floats | None = None
    belief: Belief | None = None
    measurements: Measurements | None = None
    evidence: Evidence | None = None
    prepared: Any = None
    pool: Pool = ALONE

    @cached_property
    def density(self) -> Floats:
        """A raster of the counts that answers are summed from."""
        if self.belief:
            return self.pool.factor * self.belief.density
        return self.pool.factor * (self.partition.spread(self.noisy) if self.raster is None else self.raster)

    @cached_property
    def _table(self) -> SummedArea:
        return SummedArea(self.density)

    def sums(self, boxes: Floats) -> Floats:
        """The plain sum in each box: unrounded, and negative where noise makes it so."""
        return self.pool.factor * self.belief.box_means(boxes) if self.belief else self._table.sums(boxes)

    def answers(self, places: Places) -> Answers:
        """With intervals, which need a belief."""
        assert self.belief
        return self.pool.settle(places.moments(self.belief), 1, self.pool.surveyed(places, None)).answers()

    def estimate(self, boxes: Floats) -> Floats:
        """The method's answer for each box."""
        return median_count(self.sums(boxes)) if self.belief else self.sums(boxes).clip(0)
