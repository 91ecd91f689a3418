"""Spends parts of a person's whole budget on noisy facts about how many rows people have."""

from dataclasses import replace

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.privacy.noise import Plan
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.privacy.span_curator import NewCurator
from veilgrid.core.space import quadtree

CLASS_TOPS = 2 ** np.arange(16)  # the most rows of a person in each class; the last takes all above too


class PeopleCurator:
    """Holds the raw number of `people` who have each number of `rows` in a run's area and span."""

    def __init__(self, rows: Ints, people: Ints, protection: Protection, new_curator: NewCurator) -> None:
        self.protection = protection
        self._rows, self._people, self._new_curator = rows, people, new_curator
        self._left = 1.0

    def classes(self, share: float) -> tuple[Ints, float]:
        """The noisy number of people in each class, and its noise scale. A person is in one class."""
        counts = np.zeros(len(CLASS_TOPS), np.int64)
        np.add.at(counts, np.searchsorted(CLASS_TOPS[:-1], self._rows), self._people)
        return self._measure(counts, 1, share)

    def rows_between(self, low: int, high: int, share: float) -> tuple[float, float]:
        """The noisy number of rows beyond each person's first `low`, up to `high`, and its noise scale."""
        rows = (self._rows.clip(low, high) - low) @ self._people
        (noisy,), scale = self._measure(np.array([rows]), high - low, share)
        return float(noisy), scale

    def rest(self, cap: int) -> Protection:
        """All that is left, for counts of at most `cap` rows of each person."""
        return self._take(self._left, cap)

    def _take(self, share: float, sensitivity: int) -> Protection:
        if not 0 < share <= self._left:
            raise RuntimeError("That much of the budget is not left.")
        self._left -= share
        return replace(self.protection.part(share), max_per_person=sensitivity)

    def _measure(self, counts: Ints, sensitivity: int, share: float) -> tuple[Ints, float]:
        """A curator takes a raster, so the counts stand in for the cells of one."""
        side, protection = int(len(counts) ** 0.5), self._take(share, sensitivity)
        cells = np.arange(len(counts), 2 * len(counts))
        curator = self._new_curator(counts[quadtree.z_order(side)], protection)
        return curator.measure(Plan(cells)).noisy, protection.scale
