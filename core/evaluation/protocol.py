"""What is asked of the methods, and when."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.truth import count_in_boxes
from veilgrid.core.reading.counts import Points
from veilgrid.core.space.workload import QUERY_SIDES, random_boxes
from veilgrid.core.wording import Option

METRICS = ("relative", "absolute")
PAPER_EPSILONS = (0.1, 0.5, 1.0)
EPSILON_LADDER = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MAX_QUERIES, MAX_REPEATS = 100_000, 1000


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The paper's protocol, by default.

    Methods start cold `max_periods` periods before the rows end, and are scored on `scored_periods` of the
    last quarter of those. A repeat draws new queries and noise for those, after the same history.
    `spans` adds the questions about places with rows, over spans of several lengths.
    """

    queries: int = 1000  # of each size
    repeats: int = 3
    scored_periods: int = 24
    max_periods: int = 672
    seed: int = 0
    spans: bool = True

    def __post_init__(self) -> None:
        for name, most in (("queries", MAX_QUERIES), ("repeats", MAX_REPEATS)):
            if not 1 <= getattr(self, name) <= most:
                raise VeilgridError(Option(name), f" must be from 1 to {most:,}.")
        for name, least in (("scored_periods", 1), ("max_periods", 1), ("seed", 0)):
            if getattr(self, name) < least:
                raise VeilgridError(Option(name), f" must be at least {least}.")

    def used(self, points: Points) -> range:
        """The periods that methods go through."""
        return range(int(points.period[-1]) + 1)[-self.max_periods :]

    def schedule(self, points: Points) -> tuple[range, list[int]]:
        """The used periods up to the last scored one, and the scored ones."""
        used = self.used(points)
        late = np.array(used[len(used) * 3 // 4 :])
        filled = np.isin(late, points.period[np.searchsorted(points.period, late[0]) :])
        # A quiet hour is part of the job, but a sparse file's scores would be all about empty periods.
        candidates = late if filled.mean() > 0.5 else late[filled]
        scored = np.random.default_rng(self.seed).permutation(candidates)[: self.scored_periods]
        return used[: used.index(scored.max()) + 1], sorted(scored.tolist())

    def query_sets(self, points: Points, period: int) -> list["QuerySet"]:
        """One for each repeat."""
        rngs = (np.random.default_rng([self.seed, period, repeat]) for repeat in range(self.repeats))
        boxes = (random_boxes(points.grid.side, self.queries, rng) for rng in rngs)
        return [QuerySet.about(points.of(period), each, tuple(QUERY_SIDES)) for each in boxes]


class QuerySet(NamedTuple):
    """Boxes in equal groups named by `sizes`, their true counts, and what relative errors are divided by."""

    boxes: Floats
    sizes: tuple[str, ...]
    truth: Ints
    base: Floats

    @classmethod
    def about(cls, points: Floats, boxes: Floats, sizes: tuple[str, ...]) -> "QuerySet":
        truth = count_in_boxes(points, boxes)
        return cls(boxes, sizes, truth, np.maximum(truth, max(1.0, 0.001 * len(points))))

    def by_size(self, values: Array) -> Floats:
        return values.reshape(len(self.sizes), -1).mean(1)
