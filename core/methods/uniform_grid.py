"""UG: Qardaji, Yang and Li, "Differentially private grids for geospatial data", ICDE 2013."""

import math
from functools import lru_cache

import numpy as np

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.methods.baseline import Baseline
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space.partition import Partition


class UniformGrid(Baseline):
    """One even grid of about N ε / 10 regions."""

    name, label = "ug", "UG"
    headline = True

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        side, scale = len(counts), curator.protection.scale
        parts = min(max(math.ceil(math.sqrt(counts.sum() / scale / 10)), 1), side)
        # A region's width is rounded down to whole cells, since too coarse a grid costs more than too fine.
        partition = even_grid(side, side // (side // parts))
        return partition, partition.totals(counts) + curator.noise(len(partition), scale)


@lru_cache(maxsize=32)
def even_grid(side: int, parts: int) -> Partition:
    """`parts` regions a side, or as near as whole cells allow, row by row."""
    return Partition(subdivide(np.array([[0, 0, side, side]]), np.array([parts]))[0], side)


def subdivide(boxes: Ints, parts: Ints) -> tuple[Ints, Ints]:
    """Cuts each box into its number of `parts` a side. Returns the pieces, and the box of each."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    shapes: Ints = parts[:, None].clip(1, sizes)
    pieces = shapes.prod(1)
    source = np.arange(len(boxes)).repeat(pieces)
    corner, sizes, parts = boxes[:, :2].repeat(pieces, 0), sizes.repeat(pieces, 0), shapes.repeat(pieces, 0)
    row, column = np.divmod(np.arange(len(source)) - (pieces.cumsum() - pieces)[source], parts[:, 0])
    place = np.column_stack([column, row])
    return np.hstack([corner + ((place + end) * sizes + parts // 2) // parts for end in (0, 1)]), source
