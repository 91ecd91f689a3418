"""PrivTree: Zhang, Xiao and Xie, SIGMOD 2016."""

import math

from veilgrid.core.arrays import Array, Bools, Ints
from veilgrid.core.estimation.merging import split_downwards
from veilgrid.core.methods.baseline import Baseline, count_leaves
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition


class PrivTree(Baseline):
    """Half of the budget grows a quadtree from noisy counts biased by their depth; half counts its leaves."""

    name, label = "privtree", "PrivTree"

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        sums = quadtree.node_sums(counts)
        scale = 7 / 3 * 2 * curator.protection.scale
        decay = scale * math.log(4)

        def crowded(nodes: Ints, level: int) -> Bools:
            biased = (sums[nodes] - level * decay).clip(-decay)
            return biased + curator.rng.laplace(0, scale, len(nodes)) > 0

        return count_leaves(split_downwards(crowded, len(counts)), sums, len(counts), curator, share=0.5)
