"""AG: Qardaji, Yang and Li, "Differentially private grids for geospatial data", ICDE 2013."""

import math

import numpy as np

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.methods.baseline import Baseline
from veilgrid.core.methods.hierarchy import Layer, reconcile
from veilgrid.core.methods.uniform_grid import even_grid, subdivide
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.space.partition import Partition


class AdaptiveGrid(Baseline):
    """A coarse grid, whose regions are each cut finer according to their noisy count."""

    name, label = "ag", "AG"
    headline = True

    def count(self, counts: Ints, curator: PreviewCurator) -> tuple[Partition, Array]:
        side, scale = len(counts), curator.protection.scale
        coarse = even_grid(side, max(10, math.ceil(math.sqrt(counts.sum() / scale / 10) / 4)))
        first = coarse.totals(counts) + curator.noise(len(coarse), 2 * scale)
        boxes, holders = subdivide(coarse.boxes, np.ceil(np.sqrt(first.clip(0) / scale / 10)).astype(int))
        fine = Partition(boxes, side)
        second = fine.totals(counts) + curator.noise(len(fine), 2 * scale)
        return fine, reconcile(second, 1.0, [Layer(holders, first, 1.0)])
