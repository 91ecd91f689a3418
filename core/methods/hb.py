"""HB: Qardaji, Yang and Li, PVLDB 2013."""

import numpy as np

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.methods.baseline import Baseline
from veilgrid.core.methods.hierarchy import count_nested_grids
from veilgrid.core.methods.uniform_grid import even_grid
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space.partition import Partition


class HB(Baseline):
    """Nested grids with equal budgets, whose branching minimises the variance of a range query."""

    name, label = "hb", "HB"

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        side = len(counts)
        branching, height = best_branching(side)
        return even_grid(side, side), count_nested_grids(
            counts, branching, np.full(height, 1 / height), curator
        )


def best_branching(side: int) -> tuple[int, int]:
    """The branching a side and the number of layers. The variance grows as branching times layers squared."""
    shapes = [
        (next(branching for branching in range(2, side + 1) if branching**height >= side), height)
        for height in range(1, side.bit_length())
    ]
    return min(shapes, key=lambda shape: shape[0] * shape[1] ** 2)
