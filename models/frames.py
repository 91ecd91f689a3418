"""Periods as small images, for the forecasters that predict a structure matrix."""

from dataclasses import replace

import numpy as np

from veilgrid.core.arrays import Array, Floats
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence, Forecast
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree

FRAME_SIDE = 64
_CROWDED = 2  # standard deviations of the noise
_FIRST_LEVEL, _FIRST_TOTAL = 3, 100  # with no history: 8 by 8 regions, and a guess at the volume


def counts_and_structure(evidence: Evidence, pattern: Floats | None) -> tuple[Floats, Floats]:
    """A period's counts, and the structure matrix of its merged partition.

    A release says nothing of the inside of a region. Taking that for uniformity would let borders only ever
    coarsen, so counts follow the known `pattern` there, and regions well above the noise count as uneven.
    """
    side, tree = evidence.side, Tree(evidence.splits)
    counts, noise = evidence.density().clip(0), float(np.median(evidence.noise[tree.leaf])) ** 0.5
    if not noise:
        return counts, merging.encode(merging.merge(counts), side)
    if pattern is not None:
        fine = with_floor(pattern).repeat(side // len(pattern), 0).repeat(side // len(pattern), 1)
        counts *= fine / tree.spread(quadtree.node_sums(fine)[tree.nodes], side)
    sums = quadtree.node_sums(counts)
    crowded = merging.split_downwards(lambda nodes, _: sums[nodes] > _CROWDED * noise + 1, side)
    return counts, np.maximum(merging.encode(merging.merge(counts), side), merging.encode(crowded, side))


def block_sums(raster: Array) -> Floats:
    """A raster summed to at most `FRAME_SIDE` cells a side."""
    edges = np.arange(0, len(raster), max(len(raster) // FRAME_SIDE, 1))
    return np.add.reduceat(np.add.reduceat(raster, edges, 1), edges, 0)


def with_floor(counts: Floats) -> Floats:
    """Expected counts that rule out no place."""
    return counts + 0.02 * counts.mean() + 0.01 / counts.size


def as_forecast(counts: Floats, structure: Array, side: int, *, error: float, age: int) -> Forecast:
    return replace(Forecast.from_raster(counts, side, error=error, structure=structure), age=age)


def first_forecast(side: int) -> Forecast:
    even = np.ones((2**_FIRST_LEVEL, 2**_FIRST_LEVEL))
    return as_forecast(even * _FIRST_TOTAL / even.size, even * _FIRST_LEVEL, side, error=3, age=0)
