"""A sparse quadtree, with passes over it a level at a time."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree

_LEVEL_STARTS = 4 ** np.arange(12)


class Tree:
    """The tree whose inner nodes are the sorted `splits`. Values on it are arrays that follow `nodes`."""

    def __init__(self, splits: Ints, inner: Ints | None = None) -> None:
        """`inner` says where the splits lie among the nodes, if that is known."""
        self.splits = splits
        self.nodes = quadtree.grow(splits)
        self.inner = self.find(splits) if inner is None else inner
        self.leaf = np.ones(len(self.nodes), bool)
        self.leaf[self.inner] = False
        edges = np.searchsorted(splits, _LEVEL_STARTS).tolist()
        # From the top: each level's stretch of `splits`, and where those lie in `nodes`.
        self.levels = [(slice(a, b), self.inner[a:b]) for a, b in pairwise(edges) if b > a]

    def find(self, nodes: Ints) -> Ints:
        return np.searchsorted(self.nodes, nodes)

    def lineage(self, rows: Ints) -> Ints:
        """For each of some nodes, where it and the nodes above it lie, and then -1 for each level left."""
        line = [rows]
        for _ in self.levels:
            line.append(self._parents[line[-1]])
        return np.stack(line, axis=1)

    @cached_property
    def _parents(self) -> Ints:
        return np.concatenate([[-1], self.inner.repeat(4), [-1]])

    def deal(self, total: float, shares: Floats) -> Floats:
        """Hands a total down by each split's shares."""
        values = np.full(len(self.nodes), float(total))
        for rows, inner in self.levels:
            fours(values)[rows] = values[inner, None] * shares[rows]
        return values

    def sum_upwards(self, values: Array) -> None:
        """Overwrites each inner node's value with the sum of its leaves."""
        for rows, inner in reversed(self.levels):
            values[inner] = total(fours(values)[rows])

    def spread(self, values: Floats, side: int, support: Bools | None = None) -> Floats:
        """A raster with each leaf's value shared evenly among its cells, or among those in `support`."""
        leaves = self.nodes[self.leaf]
        cells = quadtree.usable_cells(leaves, side, support)
        raster = quadtree.paint(leaves, values[self.leaf] / cells.clip(1), side)
        return raster if support is None else raster * support


def fours(values: Array) -> Array:
    """A view of values on a tree, with one row of four children for each split."""
    return values[1:].reshape(-1, 4)


def total(rows: Array) -> Array:
    """The sum of each four siblings; several times faster than numpy's sum over a short axis."""
    return rows[..., 0] + rows[..., 1] + rows[..., 2] + rows[..., 3]
