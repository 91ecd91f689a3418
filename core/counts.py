"""Exact counts by period and cell. They are raw data: only a curator may turn them into a release."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.grid import Grid
from veilgrid.core.periods import Periods


@dataclass(frozen=True)
class Counts:
    """The non-empty cells, sorted by period. A cell is numbered row * side + column."""

    grid: Grid
    periods: Periods
    period: Ints
    cell: Ints
    count: Ints

    def __len__(self) -> int:
        return len(self.periods)

    def __iter__(self) -> Iterator[Ints]:
        return (self.raster(index) for index in range(len(self)))

    def raster(self, index: int) -> Ints:
        start, end = np.searchsorted(self.period, np.array([index, index + 1], self.period.dtype))
        raster = np.zeros(self.grid.side**2, np.int64)
        raster[self.cell[start:end]] = self.count[start:end]
        return raster.reshape(self.grid.side, -1)

    def totals(self) -> Ints:
        """The number of rows in each period."""
        return np.bincount(self.period, self.count, len(self)).astype(np.int64)
