"""Seeded noise, for simulations. Nothing that publishes may import this module."""

import math

import numpy as np

from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.protection import Protection


class PreviewCurator(Curator):
    """Draws fast seeded noise, for the data's holder alone. Its results must never be stored."""

    def __init__(self, counts: Ints, protection: Protection, rng: np.random.Generator) -> None:
        super().__init__(counts, protection)
        self.rng = rng

    def exact(self) -> Ints:
        return self._counts

    def noise(self, shape: int | tuple[int, ...], scale: float) -> Array:
        """Discrete Laplace noise, as the difference of two geometric variables."""
        stop = -math.expm1(-1 / scale)
        return self.rng.geometric(stop, shape) - self.rng.geometric(stop, shape)

    def _add_noise(self, counts: Ints, scale: float) -> Ints:
        return counts + self.noise(counts.shape, scale)

    def _uniform(self, size: int) -> Floats:
        return self.rng.random(size)
