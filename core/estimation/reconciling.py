"""Keeps the sums of many estimated regions from drifting, where the forecast's distribution is wrong."""

import numpy as np

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.estimation.tallies import Tallies
from veilgrid.core.space.tree import fours, total

_MANY_REGIONS = 16


def reconcile(
    mean: Floats, variance: Floats, linear: Floats, tallies: Tallies, patience: float
) -> tuple[Floats, Floats]:
    """Every node's mean and variance, from the regions' means, rescaled from the bottom up.

    Regions' small biases add up, so a sum of many follows the `linear` estimate, which relies on two moments
    alone. And a sum more than `patience` deviations from its tally gives way to the tally.
    """
    tree, mean, variance = tallies.tree, mean.copy(), variance.copy()
    regions = tree.leaf.astype(float)
    tree.sum_upwards(regions)
    # Few regions' noise has long tails, so it takes more deviations to rule anything out.
    limit = tallies.noise * (patience * (1 + 1 / np.sqrt(regions))) ** 2 + 0.25
    linear = linear.clip(0)
    follow = (regions >= _MANY_REGIONS) * linear**2 / (linear**2 + 4 * variance + 1e-9)
    factor, inherited = np.ones((2, len(mean)))

    def rescale(nodes: Ints) -> None:
        target = mean[nodes] + follow[nodes] * (linear[nodes] - mean[nodes])
        gap = tallies.count[nodes].clip(0) - target
        yielding = 1 - 1 / (1 + (gap**2 / limit[nodes]) ** 4)
        factor[nodes] = ((target + yielding * gap) / mean[nodes]).clip(1e-3)
        mean[nodes] *= factor[nodes]
        variance[nodes] += yielding * (tallies.noise[nodes] - variance[nodes]).clip(0)

    rescale(np.flatnonzero(tree.leaf))
    for rows, inner in reversed(tree.levels):
        mean[inner] = total(fours(mean)[rows])
        rescale(inner)
    for rows, inner in tree.levels:
        fours(inherited)[rows] = (inherited[inner] * factor[inner])[:, None]
    return mean * inherited, variance * inherited.clip(1)
