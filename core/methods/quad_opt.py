"""Quad-opt: Cormode et al., "Differentially private spatial decompositions", ICDE 2012."""

import numpy as np

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.methods.baseline import Baseline
from veilgrid.core.methods.hierarchy import count_nested_grids
from veilgrid.core.methods.uniform_grid import even_grid
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space import quadtree
from veilgrid.core.space.partition import Partition


class QuadOpt(Baseline):
    """A full quadtree, with a budget that grows by 2^(1/3) a level towards the leaves, and least squares."""

    name, label = "quad-opt", "Quad-opt"
    headline = True

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        side = len(counts)
        weights = 2 ** (-np.arange(quadtree.depth_of(side) + 1) / 3)
        return even_grid(side, side), count_nested_grids(counts, 2, weights / weights.sum(), curator)
