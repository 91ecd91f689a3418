"""What is asked of the methods, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation.truth import count_in_boxes
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points
from veilgrid.core.space.workload import QUERY_SIDES, random_boxes

METRICS = ("relative", "absolute")
EPSILON_LADDER = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MAX_QUERIES, MAX_REPEATS = 100_000, 1000

# Called with the periods done and the number in all. It may raise to stop the work.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The paper's protocol, by default.

    Methods start cold on the last `max_periods` periods, and are scored on `scored_periods` of the last
    quarter of those. A repeat draws new queries and noise for the scored periods, after the same history.
    """

    epsilons: tuple[float, ...] = (0.1, 0.5, 1.0)
    queries: int = 1000  # of each size
    repeats: int = 3
    scored_periods: int = 24
    max_periods: int = 672
    sensitivity: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.protections:
            raise VeilgridError("Give at least one epsilon.")
        if not (1 <= self.queries <= MAX_QUERIES and 1 <= self.repeats <= MAX_REPEATS):
            raise VeilgridError(f"Ask for 1 to {MAX_QUERIES:,} queries and 1 to {MAX_REPEATS:,} repeats.")
        if min(self.scored_periods, self.max_periods) < 1:
            raise VeilgridError("At least one period must be used and scored.")
        if self.seed < 0:
            raise VeilgridError(f"The seed must not be negative, as {self.seed} is.")

    @property
    def protections(self) -> list[Protection]:
        return [
            Protection(epsilon=epsilon, max_per_period=self.sensitivity)
            for epsilon in sorted(set(self.epsilons))
        ]

    def schedule(self, points: Points) -> tuple[range, list[int]]:
        """The periods to go through, and the ones among them to score."""
        used = range(len(points.periods))[-self.max_periods :]
        late = used[len(used) * 3 // 4 :]
        scored = np.random.default_rng(self.seed).permutation(late)[: self.scored_periods]
        if not any(len(points.of(period)) for period in scored):
            raise VeilgridError(
                f"The periods to score, from {points.periods.edges[late[0]]} on, have no point in the area. "
                "Check the area, or end the span earlier."
            )
        return used[: used.index(scored.max()) + 1], sorted(scored.tolist())

    def quiz(self, points: Points, period: int, repeat: int) -> "QuerySet":
        rng = np.random.default_rng([self.seed, period, repeat])
        return QuerySet.about(
            points.of(period), random_boxes(points.grid.side, self.queries, rng), tuple(QUERY_SIDES)
        )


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

    def by_size(self, values: Floats) -> Floats:
        return values.reshape(len(self.sizes), -1).mean(1)


def setting_of(points: Points) -> Setting:
    return Setting(points.grid.side, points.periods.hours)
