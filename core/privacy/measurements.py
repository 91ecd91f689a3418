"""What leaves a curator: noisy counts, and the size of their noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.space import quadtree


@dataclass(frozen=True)
class Measurements:
    """Noisy counts of quadtree nodes. The `final` ones tile the area; the rest are looks at their parents.

    A count stays final when its look is low, so final counts run low. Each node's `correction`, which is
    worked out from its look, makes up for that on average.
    """

    nodes: Ints
    noisy: Ints
    scale: Floats
    final: Bools
    correction: Floats | None = None

    @property
    def planned(self) -> Ints:
        """The nodes that were chosen before any look. They tile the area."""
        return self.nodes[~quadtree.lie_under(self.nodes, self.nodes)]


def noise_variance(scale: Any) -> Any:
    """The variance of discrete Laplace noise, where P(k) is proportional to exp(-|k| / scale)."""
    return 2 * np.exp(-1 / scale) / np.expm1(-1 / scale) ** 2


def look_correction(looks: Ints, limits: Floats, scale: float) -> Floats:
    """For final counts with noise of `scale`, which are dropped where the look is above its limit.

    Its mean is that of the noise that is dropped, whatever the true count: docs/method.md derives it.
    """
    gap = np.abs(np.floor(limits) + 0.5 - looks) - 0.5
    chance = np.tanh(0.5 / scale) * np.exp(-gap / scale) * (1 + np.exp(-1 / scale)) / 2
    correction = noise_variance(scale) * chance
    return np.where(correction > 1e-3 * scale, correction, 0)  # zeros take no room in a store
