"""Answers from a period's noisy counts alone, with no forecast."""

from abc import ABC, abstractmethod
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


class Regions(ABC):
    """Each region's count, spread evenly over its cells, or over those in `support`.

    An answer's variance is the `noise`, which is known exactly, plus an allowance for the regions that
    the query cuts. With no model, all of a region's rows may lie in one spot, and in the same one every
    period: `spot` is their square. Means may be negative, so that sums over periods stay unbiased.
    """

    def __init__(
        self, nodes: Ints, side: int, support: Bools | None, counts: Floats, noise: Floats, spot: Floats
    ) -> None:
        self.nodes, self.side, self.support = nodes, side, support
        self.unbiased, self.noise, self.spot = counts, noise, spot
        self.room = quadtree.usable_cells(nodes, side, support)

    @property
    @abstractmethod
    def density(self) -> Floats: ...

    @abstractmethod
    def share_moments(self, shares: "NodeShares") -> Moments:
        """From a row for each shape, with the share that it takes of each quadtree node."""

    @cached_property
    def table(self) -> SummedArea:
        return SummedArea(self.density)

    def box_means(self, boxes: Floats) -> Floats:
        return self.table.sums(boxes)

    def box_moments(self, boxes: Floats) -> Moments:
        step = max(1, _PAIRS_AT_ONCE // len(self.nodes))
        parts = [self._terms(self._shares(boxes[at : at + step])) for at in range(0, len(boxes), step)]
        return Moments(*np.concatenate([np.empty((3, 0)), *parts], axis=1))

    def _terms(self, shares: "Floats | csr_array") -> Floats:
        squared = shares**2
        shared = (shares - squared) @ self.spot
        return np.stack([shares @ self.unbiased, squared @ self.noise + shared, np.sqrt(shared.clip(0))])

    def _shares(self, boxes: Floats) -> Floats:
        x0, y0, x1, y1 = boxes.T[:, :, None]
        west, south, east, north = self._edges
        whole = (x0 <= west) & (y0 <= south) & (east <= x1) & (north <= y1)
        box, region = np.nonzero((x0 < east) & (y0 < north) & (west < x1) & (south < y1) & ~whole)
        limits = self._edges.T[region]
        parts = boxes[box].clip(limits[:, [0, 1, 0, 1]], limits[:, [2, 3, 2, 3]])
        shares = (whole & (self.room > 0)).astype(float)
        shares[box, region] = (self._room_table.sums(parts) / self.room[region].clip(1)).clip(0, 1)
        return shares

    @cached_property
    def _edges(self) -> Floats:
        return np.ascontiguousarray(quadtree.boxes(self.nodes, self.side).T, float)

    @cached_property
    def _room_table(self) -> SummedArea:
        side = self.side
        return SummedArea(np.ones((side, side)) if self.support is None else self.support)


class NoisyRegions(Regions):
    """One period's, which tile the area."""

    def __init__(self, measurements: Measurements, side: int, support: Bools | None = None) -> None:
        final = measurements.final
        nodes, self.noisy, self.scale = (
            measurements.nodes[final],
            measurements.noisy[final],
            measurements.scale[final],
        )
        counts, spot = _unbiased(measurements, side, support), self.noisy.clip(0) ** 2.0
        super().__init__(nodes, side, support, counts, noise_variance(self.scale), spot)

    @cached_property
    def partition(self) -> Partition:
        return Partition.from_nodes(self.nodes, self.side)

    @cached_property
    def density(self) -> Floats:
        return self.partition.spread(self.unbiased, self.support)

    def share_moments(self, shares: "NodeShares") -> Moments:
        return Moments(*self._terms(shares.of(self.nodes)))

    def region_moments(self) -> Moments:
        usable = self.room > 0
        return Moments(self.unbiased * usable, self.noise * usable, np.zeros(len(usable)))


class SummedRegions(Regions):
    """Those of many periods, which overlap."""

    @cached_property
    def density(self) -> Floats:
        per_cell = np.zeros(2 * self.side**2)
        per_cell[self.nodes] = self.unbiased / self.room.clip(1)
        return quadtree.inherited_sums(per_cell, self.side) * (1 if self.support is None else self.support)

    def share_moments(self, shares: "NodeShares") -> Moments:
        from veilgrid.core.space.shares import up_the_tree  # slow to import, and rectangles never need it

        tree = Tree(quadtree.ancestors(self.nodes))
        room = quadtree.usable_cells(tree.nodes, self.side, self.support)
        taken = up_the_tree(shares.of(tree.nodes[tree.leaf]), tree, room)
        return Moments(*self._terms(taken[:, tree.find(self.nodes)]))


def _unbiased(taken: Measurements, side: int, support: Bools | None) -> Floats:
    """Each region's count with its own correction, and its part of those of the looks above it."""
    nodes, counts = taken.nodes[taken.final], taken.noisy[taken.final].astype(float)
    if taken.correction is None:
        return counts
    tree, room = Tree(quadtree.ancestors(nodes)), quadtree.usable_cells(taken.nodes, side, support)
    per_cell = np.zeros(len(tree.nodes))
    per_cell[tree.find(taken.nodes)] = taken.correction / room.clip(1)
    for rows, inner in tree.levels:
        fours(per_cell)[rows] += per_cell[inner, None]
    return counts + per_cell[tree.find(nodes)] * room[taken.final]
