"""Least squares on noisy counts of nested regions (Hay, Rastogi, Miklau and Suciu 2010)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.preview_noise import PreviewCurator


class Layer(NamedTuple):
    """Noisy counts of regions that each hold some of the layer below: `holders` says which holds each."""

    holders: Ints
    noisy: Array
    precision: Floats | float  # 1 / variance, so 0 for a region that was not counted


def reconcile(noisy: Array, variance: Floats | float, layers: Sequence[Layer]) -> Floats:
    """The best linear unbiased estimates of the finest counts, given coarser `layers` from the bottom up."""
    if not layers:
        return noisy.astype(float)
    holders, coarse, precision = layers[0]
    variance = np.broadcast_to(variance, noisy.shape).clip(1e-100)
    total, total_variance = np.bincount(holders, noisy), np.bincount(holders, variance)
    combined_variance = 1 / (precision + 1 / total_variance)
    combined = (coarse * precision + total / total_variance) * combined_variance
    excess = reconcile(combined, combined_variance, layers[1:]) - total
    return noisy + variance * (excess / total_variance)[holders]


def precision_of(scale: float) -> float:
    return 1 / max(noise_variance(scale), 1e-100)


def count_nested_grids(counts: Ints, branching: int, shares: Floats, curator: PreviewCurator) -> Floats:
    """Counts cells, then blocks of `branching` a side and so on up, each with its share of the budget."""
    scales = curator.protection.scale / shares
    exact, side = counts.ravel(), len(counts)
    cells, layers = exact + curator.noise(exact.size, scales[0]), []
    for scale in scales[1:]:
        holders = _blocks(side, branching)
        exact, side = np.bincount(holders, exact), -(-side // branching)
        layers.append(Layer(holders, exact + curator.noise(exact.size, scale), precision_of(scale)))
    return reconcile(cells, 1 / precision_of(scales[0]), layers)


@lru_cache(maxsize=32)
def _blocks(side: int, branching: int) -> Ints:
    block = np.arange(side) // branching
    return (block[:, None] * (block[-1] + 1) + block).ravel()
