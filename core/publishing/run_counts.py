"""A run's raw counts, as its curators take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.reading.counts import Counts
from veilgrid.core.reading.rows import Problem
from veilgrid.core.space import quadtree
from veilgrid.core.time.spans import Span, spans_of


@dataclass(frozen=True)
class RunCounts:
    """Some periods of `counts` on the store's grid of `side`, less the rows where its maps allow none.

    `counts` may be on a finer grid, for a survey.
    """

    counts: Counts
    side: int
    support: Bools | None
    indices: Sequence[int]

    def of(self, spans: list[Span]) -> "RunCounts":
        index = {span: index for index, span in enumerate(spans_of(self.counts.periods))}
        return RunCounts(self.counts, self.side, self.support, [index[span] for span in spans])

    @property
    def fine_side(self) -> int:
        return self.counts.grid.side

    def raster(self, index: int) -> Ints:
        return self._usable(self.counts.summed([self.indices[index]], self.side))

    def summed(self) -> Ints:
        return self._usable(self.counts.summed(self.indices, self.fine_side))

    def tally(self) -> tuple[list[int], dict[str, int]]:
        """The rows kept in each period, and those left out by reason."""
        kept = read = self.counts.totals()[self.indices].tolist()
        if self.support is not None:
            kept = [int(self.raster(index).sum()) for index in range(len(read))]
        off_the_map = sum(read) - sum(kept)
        return kept, self.counts.skipped | ({Problem.OFF_THE_MAP.reason: off_the_map} if off_the_map else {})

    def _usable(self, raster: Ints) -> Ints:
        if self.support is None:
            return raster
        return raster * quadtree.refined(self.support, len(raster) // self.side)
