"""Unbalanced Quadtree: Yan et al., IEEE Access 8, 2020."""

from veilgrid.core.arrays import Array, Bools, Ints
from veilgrid.core.estimation.merging import is_uniform, split_downwards
from veilgrid.core.methods.baseline import Baseline, count_leaves
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition


class UnbalancedQuadtree(Baseline):
    """Splits until a node is empty or uniform. The borders follow exact counts, and so disclose them."""

    name, label = "unbalanced", "Unbalanced Quadtree"
    private = rival = False
    headline = True

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        sums = quadtree.node_sums(counts)

        def uneven(nodes: Ints, level: int) -> Bools:
            uniform = is_uniform(sums.reshape(-1, 4)[nodes])
            # Quarters alone would pass a city that sits in the middle of the node.
            if 4 << level <= len(counts):
                uniform &= is_uniform(sums.reshape(-1, 16)[nodes])
            return ~uniform

        return count_leaves(split_downwards(uneven, len(counts)), sums, len(counts), curator, share=1)
