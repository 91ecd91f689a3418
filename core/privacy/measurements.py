"""What leaves a curator: noisy counts, and the size of their noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Measurements:
    """Noisy counts of quadtree nodes. The `final` ones tile the area; the rest are looks at their parents."""

    nodes: Ints
    noisy: Ints
    scale: Floats
    final: Bools


def noise_variance(scale: Any) -> Any:
    """The variance of discrete Laplace noise, where P(k) is proportional to exp(-|k| / scale)."""
    return 2 * np.exp(-1 / scale) / np.expm1(-1 / scale) ** 2
