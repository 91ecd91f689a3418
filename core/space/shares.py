"""What share of each quadtree node a set of cells takes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from veilgrid.core.arrays import Array, Bools, Floats, Ints
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree


@dataclass(frozen=True)
class NodeShares:
    """A matrix with a row for each place, and in it the share of each node's usable cells that it takes.

    It is kept as runs along the Z-order curve, so its size follows the places' outlines, not their areas.
    A run takes `part` of each cell from `first` up to `end`. `ends` says where each place's runs end.
    """

    side: int
    support: Bools | None
    first: Ints
    end: Ints
    part: Floats
    ends: Ints

    @classmethod
    def of_cells(
        cls, side: int, support: Bools | None, covers: Iterable[tuple[Ints, Floats]]
    ) -> "NodeShares":
        """From each place's cells, numbered row * side + column, and the part that it takes of each."""
        runs = []
        for cells, parts in covers:
            usable = slice(None) if support is None else support.ravel()[cells]
            along = quadtree.z_order(side).ravel()[cells[usable]]
            order = np.argsort(along)
            along, part = along[order], parts[usable][order]
            begins = np.flatnonzero((np.diff(along, prepend=-2) != 1) | (np.diff(part, prepend=-1) != 0))
            runs.append((along[begins], along[begins] + np.diff(begins, append=len(along)), part[begins]))
        first, end, part = map(np.concatenate, zip(*runs, strict=True))
        return cls(side, support, first, end, part, np.cumsum([len(run[0]) for run in runs]))

    @classmethod
    def of_whole_cells(cls, support: Bools, places: int, place: Ints, cell: Ints) -> "NodeShares":
        """From pairs of a place and a usable cell that it takes wholly, in the places' order."""
        along = quadtree.z_order(len(support)).ravel()[cell]
        ends = np.bincount(place, minlength=places).cumsum()
        return cls(len(support), support, along, along + 1, np.ones(len(cell)), ends)

    def take(self, rows: Ints) -> "NodeShares":
        if np.array_equal(rows, np.arange(len(self.ends))):
            return self
        sizes = np.diff(self.ends, prepend=0)[rows]
        runs = (self.ends[rows] - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
        return NodeShares(
            self.side, self.support, self.first[runs], self.end[runs], self.part[runs], sizes.cumsum()
        )

    def of(self, nodes: Ints, running: Floats | None = None) -> csr_array:
        """The columns of nodes that tile the grid. Cells weigh alike, or as the steps of `running` sums."""

        def weight(first: Ints, end: Ints) -> Array:
            return end - first if running is None else running[end] - running[first]

        first, end = quadtree.cell_runs(nodes, quadtree.depth_of(self.side))
        room = (
            weight(first, end)
            if self.support is None or running is not None
            else quadtree.node_sums(self.support)[nodes]
        )
        order = np.argsort(first)
        first, end, room = first[order], end[order], room[order]
        # A run is cut into a piece for each node that it passes through.
        lowest = np.searchsorted(end, self.first, "right")
        pieces = np.searchsorted(end, self.end) - lowest + 1
        before = np.concatenate([[0], pieces.cumsum()])
        run = np.arange(len(pieces)).repeat(pieces)
        node = np.arange(len(run)) + (lowest - before[:-1])[run]
        cells = weight(np.maximum(self.first[run], first[node]), np.minimum(self.end[run], end[node]))
        rows, shape = before[np.append(0, self.ends)], (len(self.ends), len(nodes))
        taken = csr_array((cells * self.part[run], node, rows), shape)
        taken.sum_duplicates()
        shares = (taken.data / room[taken.indices].clip(1e-300)).clip(0, 1)
        return csr_array((shares, order[taken.indices], taken.indptr), shape)


def up_the_tree(taken: csr_array, tree: Tree, weights: Array) -> csr_array:
    """From the shares that places take of a tree's leaves, their shares of each node's weight."""
    touched = np.zeros(taken.shape[1], bool)
    touched[taken.indices] = True
    leaves = np.flatnonzero(tree.leaf)[touched]
    lineage = tree.lineage(leaves)
    sizes = np.zeros(len(touched), np.int64)
    sizes[touched] = (lineage >= 0).sum(1)
    above = lineage[lineage >= 0]
    part = weights[leaves].repeat(sizes[touched]) / weights[above].clip(1e-12)
    return taken @ csr_array((part, above, np.append(0, sizes.cumsum())), (len(touched), len(weights)))
