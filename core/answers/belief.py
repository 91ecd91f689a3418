"""What is believed about a period's counts once its measurements are in."""

import struct
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from veilgrid.core.answers.moments import Moments
from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import Tree, fours, total

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from veilgrid.core.space.shares import NodeShares

_WHOLE = 1 - 1e-6
_CHUNK = 1024
_HEADER = struct.Struct("<Id")
_MEAN_STEPS = 128  # rounding in square roots adds the same small share to any Poisson variance
# By the byte that stands for it, with the variance of that rounding.
_DISPERSIONS = 2 ** (np.arange(256, dtype=np.uint8).view(np.int8) / 4) + 1 / (3 * _MEAN_STEPS**2)
_EAST, _NORTH = quadtree.QUADRANTS & 1, quadtree.QUADRANTS >> 1


@dataclass(frozen=True)
class Belief:
    """The mean and variance of the count in each node of the tree.

    `persistence` is the correlation between this period's errors and other periods'. `looseness` is how
    unevenly points may lie inside a leaf. `side` is `zoom` times that of the grid that boxes refer to.
    The store keeps beliefs, so the arithmetic of their means is part of its format.
    """

    side: int
    tree: Tree
    mean: Floats
    variance: Floats
    persistence: float
    support: Bools | None = None
    zoom: int = 1
    looseness: float = 0.1
    summed_scatter: Floats | None = None  # of the leaves, where this stands for the sum of many periods

    @property
    def raster(self) -> Floats:
        """Not kept, since a survey's is large."""
        return self.tree.spread(self.mean, self.side, self.support)

    @cached_property
    def density(self) -> Floats:
        """A raster of expected counts, on the grid."""
        return quadtree.coarsened(self.raster, self.side // self.zoom)

    @cached_property
    def table(self) -> SummedArea:
        return SummedArea(self.raster)

    @property
    def leaf_scatter(self) -> Floats:
        """What each node's scatter would be if it were a leaf."""
        if self.summed_scatter is not None:
            return self.summed_scatter.copy()
        return self.mean + self.looseness * (self.mean**2 + self.variance - self.mean).clip(0)

    def room(self, nodes: Ints) -> Array:
        """A leaf's count lies in the nodes under it in proportion to this."""
        return quadtree.usable_cells(nodes, self.side, self.support)

    def box_means(self, boxes: Floats) -> Floats:
        return self.table.sums(self.zoom * boxes)

    def box_moments(self, boxes: Floats) -> Moments:
        """The moments of the count in each (x0, y0, x1, y1)."""
        _, variance, relief = self._walk(boxes, self.table, self.mean, coarsest=1 / 4)
        return self._moments(self.box_means(boxes), variance, relief)

    def share_moments(self, shares: "NodeShares") -> Moments:
        """From a row for each shape, with the share that it takes of each quadtree node's usable cells."""
        from veilgrid.core.space.shares import up_the_tree  # slow to import, and rectangles never need it

        leaves, mean = self.tree.nodes[self.tree.leaf], self.mean[self.tree.leaf]
        taken = self._taken(shares, leaves)
        share = up_the_tree(taken, self.tree, self.mean)
        variance = share**2 @ self._covariance + (share - share**2) @ (self._scatter * self.tree.leaf)
        cut = share**2 - (share > _WHOLE)
        return self._moments(taken @ mean, variance, cut @ self._covariance.clip(max=0))

    def to_bytes(self) -> bytes:
        """A compact form that rounds slightly: answer from what `from_bytes` returns."""
        leaf = self.tree.leaf
        mean = _root_steps(self.mean[leaf])
        dispersion = np.round(4 * np.log2((self.variance / self.mean.clip(1e-12)).clip(2.0**-24, 2.0**30)))
        # Byte planes compress far better than whole numbers do.
        planes = mean.astype("<u4").view(np.uint8).reshape(-1, 4).T
        body = np.packbits(~leaf).tobytes() + dispersion.astype(np.int8).tobytes() + planes.tobytes()
        return _HEADER.pack(len(self.tree.splits), self.persistence) + zlib.compress(body)

    @classmethod
    def from_bytes(cls, packed: bytes, side: int, support: Bools | None = None) -> "Belief":
        count, persistence = _HEADER.unpack_from(packed)
        size = 1 + 4 * count
        body = np.frombuffer(zlib.decompress(packed[_HEADER.size :]), np.uint8)
        flags, dispersion, planes = np.split(body, np.cumsum([(size + 7) // 8, size]))
        split = np.unpackbits(flags, count=size).view(bool)
        inner = np.flatnonzero(split)
        # The node at place 1 + 4 i + q is quadrant q of split i.
        splits, (parent, quadrant), known = np.ones(count, np.int64), np.divmod(inner - 1, 4), 1
        while known < (end := int(np.searchsorted(parent, known))):
            splits[known:end] = 4 * splits[parent[known:end]] + quadrant[known:end]
            known = end
        tree, mean = Tree(splits, inner), np.zeros(size)
        steps = np.ascontiguousarray(np.stack(list(planes.reshape(4, -1)), axis=1)).view("<u4")[:, 0]
        mean[np.flatnonzero(~split)] = (steps / _MEAN_STEPS) ** 2
        tree.sum_upwards(mean)
        variance = mean * _DISPERSIONS.take(dispersion)
        return cls(side, tree, mean, variance, persistence, support)

    def _taken(self, shares: "NodeShares", leaves: Ints) -> "csr_array":
        return shares.of(leaves)

    def _moments(self, mean: Floats, variance: Floats, relief: Floats) -> Moments:
        """`relief` is the negative covariance counted for cut nodes: a guess, so it may not cancel all."""
        variance = np.maximum(variance, 0.3 * (variance - relief)).clip(0)
        return Moments(mean.clip(0), variance, np.sqrt(self.persistence * variance))

    @cached_property
    def _first_child(self) -> Ints:
        """Where each node's children start, or 0 for a leaf."""
        first = np.zeros(len(self.tree.nodes), np.intp)
        first[self.tree.inner] = 1 + 4 * np.arange(len(self.tree.splits))
        return first

    @cached_property
    def _covariance(self) -> Floats:
        """The part of each node's variance that its children's variances leave unexplained."""
        covariance = self.variance.copy()
        covariance[self.tree.inner] -= total(fours(self.variance))
        return covariance

    @cached_property
    def _scatter(self) -> Floats:
        """A cut that takes the share f of a node's mean has the variance f² variance + f (1 - f) scatter."""
        scatter = self.leaf_scatter
        for rows, inner in reversed(self.tree.levels):
            mean, variance, below = (fours(a)[rows] for a in (self.mean, self.variance, scatter))
            shares = mean / self.mean[inner, None].clip(1e-12)
            purity = total(shares**2)
            own = (total(variance) - purity * self.variance[inner]).clip(0) / (1 - purity).clip(0.05)
            # A straight cut also passes through two of the four children.
            scatter[inner] = own + total((below - own[:, None] * shares).clip(0)) / 2
        return scatter

    def _walk(self, boxes: Floats, table: SummedArea, masses: Floats, coarsest: float) -> Floats:
        """Walks down along each box's edge, until nodes are `coarsest` of its size.

        A box takes a node in proportion to `table`, in which the nodes have `masses`. The rows are the
        mean, the variance and the relief.
        """
        parts = np.array_split(self.zoom * boxes, 1 + len(boxes) // _CHUNK)
        return np.hstack([self._walk_some(part, table, masses.clip(1e-12), coarsest) for part in parts])

    def _walk_some(self, boxes: Floats, table: SummedArea, masses: Floats, coarsest: float) -> Floats:
        edges = np.ascontiguousarray(boxes.T)
        finest = np.maximum(edges[2] - edges[0], edges[3] - edges[1]) * coarsest
        mean, variance, relief = np.zeros((3, len(boxes)))
        box, size = np.arange(len(boxes)), float(self.side)
        node, x, y = np.zeros(len(box), np.intp), np.zeros(len(box)), np.zeros(len(box))
        inside = table.sums(boxes)
        while len(box):
            share = (inside / masses[node]).clip(0, 1)
            cut = (share > 1e-6) & (share < _WHOLE)
            if not coarsest:  # a crowd may lie where the table has next to nothing
                x0, y0, x1, y1 = edges[:, box]
                cut = (x < x0) | (y < y0) | (x1 < x + size) | (y1 < y + size)
            deeper = cut & (self._first_child[node] > 0) & (size > finest[box])
            whole = share**2 * self.variance[node] + share * (1 - share) * self._scatter[node]
            covariance = share**2 * self._covariance[node] * deeper
            mean += np.bincount(box, share * self.mean[node] * ~deeper, len(boxes))
            variance += np.bincount(box, np.where(deeper, covariance, whole), len(boxes))
            relief += np.bincount(box, covariance.clip(max=0), len(boxes))
            box, node, x, y, size = box[deeper], node[deeper], x[deeper], y[deeper], size / 2
            x0, y0, x1, y1 = edges[:, box]
            lines = size * np.arange(3)[:, None]
            below = table.below((x + lines).clip(x0, x1), (y + lines).clip(y0, y1)[:, None])
            quarters = np.diff(np.diff(below, axis=0), axis=1).reshape(4, -1)
            quadrant, pair = np.nonzero(quarters > 1e-9)
            inside, box, node = quarters[quadrant, pair], box[pair], self._first_child[node[pair]] + quadrant
            x, y = x[pair] + size * _EAST[quadrant], y[pair] + size * _NORTH[quadrant]
        return np.array([mean, variance, relief])


def _root_steps(means: Floats) -> Floats:
    """Square roots in whole steps. Like means round up in turn, or their errors would add up in a sum."""
    exact = means * _MEAN_STEPS**2
    steps = np.floor(np.sqrt(exact))
    order = np.argsort(steps.astype(np.uint32), kind="stable")
    owed = ((exact - steps**2) / (2 * steps + 1))[order].cumsum()
    steps[order] += np.diff(np.floor(owed + 0.5), prepend=0)
    return steps
