"""Periods as small images, for the forecasters that predict a structure matrix."""

from dataclasses import replace

import numpy as np

from veilgrid.core import merging
from veilgrid.core.arrays import Array, Floats
from veilgrid.core.forecast import Evidence, Forecast

FRAME_SIDE = 64
_FIRST_LEVEL, _FIRST_TOTAL = 3, 100  # with no history: 8 by 8 regions, and a guess at the volume


def counts_and_structure(evidence: Evidence) -> tuple[Floats, Floats]:
    """A period's counts, and the structure matrix of its merged partition."""
    counts = evidence.density().clip(0)
    return counts, merging.encode(merging.merge(counts), evidence.side)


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
