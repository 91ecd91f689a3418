"""Partitions of the grid into rectangles of whole cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.space import quadtree


@dataclass(frozen=True)
class Partition:
    """Rows of (x0, y0, x1, y1) that tile a grid of `side` cells a side."""

    boxes: Ints
    side: int

    @classmethod
    def from_nodes(cls, leaves: Ints, side: int) -> "Partition":
        return cls(quadtree.boxes(leaves, side), side)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def cells(self) -> Ints:
        """The area of each region, in cells."""
        return (self.boxes[:, 2] - self.boxes[:, 0]) * (self.boxes[:, 3] - self.boxes[:, 1])

    @cached_property
    def labels(self) -> Ints:
        """A raster of each cell's region."""
        x0, y0, x1, y1 = self.boxes.T
        corners, index = np.zeros((self.side + 1, self.side + 1), np.int64), np.arange(len(self))
        for y, x, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
            corners[y, x] += sign * index
        return corners.cumsum(0).cumsum(1)[:-1, :-1]

    def totals(self, raster: Array) -> Floats:
        """The sum of a raster in each region."""
        return np.bincount(self.labels.ravel(), raster.ravel(), len(self)).astype(float)

    def spread(self, values: Array, support: Array | None = None) -> Floats:
        """A raster with each region's value shared evenly among its cells, or among those in `support`."""
        if support is None:
            return (values / self.cells)[self.labels]
        return (values / self.totals(support).clip(1))[self.labels] * support
