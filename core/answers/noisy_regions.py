"""Answers from a period's noisy counts alone, with no forecast."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from veilgrid.core.answers.moments import Moments
from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import Tree, fours

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from veilgrid.core.space.shares import NodeShares

_PAIRS_AT_ONCE = 1 << 19


class NoisyRegions:
    """Each region's noisy count, spread evenly over its cells, or over those in `support`.

    An answer's variance is the noise, which is known exactly, plus an allowance for the regions that
    the query cuts. Means may be negative, so that sums over periods stay unbiased.
    """

    def __init__(self, measurements: Measurements, side: int, support: Bools | None = None) -> None:
        self.nodes = measurements.nodes[measurements.final]
        self.noisy = measurements.noisy[measurements.final]
        self.scale = measurements.scale[measurements.final]
        self._measurements = measurements
        self.partition = Partition.from_nodes(self.nodes, side)
        self.side, self._support = side, support
        self._room = self._cells(self.nodes)
        self._noise = noise_variance(self.scale)

    @cached_property
    def unbiased(self) -> Floats:
        """Each region's count with its own correction, and its part of those of the looks above it."""
        taken, counts = self._measurements, self.noisy.astype(float)
        if taken.correction is None:
            return counts
        tree = Tree(quadtree.ancestors(self.nodes))
        per_cell = np.zeros(len(tree.nodes))
        per_cell[tree.find(taken.nodes)] = taken.correction / self._cells(taken.nodes).clip(1)
        for rows, inner in tree.levels:
            fours(per_cell)[rows] += per_cell[inner, None]
        return counts + per_cell[tree.find(self.nodes)] * self._room

    @cached_property
    def density(self) -> Floats:
        return self.partition.spread(self.unbiased, self._support)

    @cached_property
    def table(self) -> SummedArea:
        return SummedArea(self.density)

    def box_means(self, boxes: Floats) -> Floats:
        return self.table.sums(boxes)

    def box_moments(self, boxes: Floats) -> Moments:
        step = max(1, _PAIRS_AT_ONCE // len(self.nodes))
        parts = [self._terms(self._shares(boxes[at : at + step])) for at in range(0, len(boxes), step)]
        return Moments(*np.concatenate([np.empty((3, 0)), *parts], axis=1))

    def share_moments(self, shares: "NodeShares") -> Moments:
        """From a row for each shape, with the share that it takes of each quadtree node."""
        return Moments(*self._terms(shares.of(self.nodes)))

    def region_moments(self) -> Moments:
        usable = self._room > 0
        return Moments(self.unbiased * usable, self._noise * usable, np.zeros(len(usable)))

    def _cells(self, nodes: Ints) -> Ints:
        if self._support is None:
            return (self.side >> quadtree.level(nodes)) ** 2
        return quadtree.node_sums(self._support)[nodes]

    def _terms(self, shares: "Floats | csr_array") -> Floats:
        squared = shares**2
        # With no model, all of a region's rows may lie in one spot, and in the same one every period.
        shared = (shares - squared) @ self.noisy.clip(0) ** 2.0
        variance = squared @ self._noise + shared
        return np.stack([shares @ self.unbiased, variance, np.sqrt(shared.clip(0))])

    def _shares(self, boxes: Floats) -> Floats:
        x0, y0, x1, y1 = boxes.T[:, :, None]
        west, south, east, north = self._edges
        whole = (x0 <= west) & (y0 <= south) & (east <= x1) & (north <= y1)
        box, region = np.nonzero((x0 < east) & (y0 < north) & (west < x1) & (south < y1) & ~whole)
        limits = self.partition.boxes[region]
        parts = boxes[box].clip(limits[:, [0, 1, 0, 1]], limits[:, [2, 3, 2, 3]])
        shares = (whole & (self._room > 0)).astype(float)
        shares[box, region] = (self._room_table.sums(parts) / self._room[region].clip(1)).clip(0, 1)
        return shares

    @cached_property
    def _edges(self) -> Floats:
        return np.ascontiguousarray(self.partition.boxes.T, float)

    @cached_property
    def _room_table(self) -> SummedArea:
        side = self.side
        return SummedArea(np.ones((side, side)) if self._support is None else self._support)
