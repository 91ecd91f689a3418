"""From the mean and variance of a count to an answer with an interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Floats, Ints

Z_90 = 1.6448536269514722


class Answers(NamedTuple):
    """Medians, and the ends of their 90% intervals."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Moments:
    """Counts' means and variances. `shared` is the standard deviation that periods have in common."""

    mean: Floats
    variance: Floats
    shared: Floats

    def __add__(self, later: "Moments") -> "Moments":
        """The same places summed over two sets of periods. Shared errors add up instead of averaging out."""
        variance = self.variance + later.variance + 2 * self.shared * later.shared
        return Moments(self.mean + later.mean, variance, self.shared + later.shared)

    def __getitem__(self, rows: Ints | int) -> "Moments":
        return Moments(self.mean[rows], self.variance[rows], self.shared[rows])

    def __setitem__(self, rows: Ints | int, moments: "Moments") -> None:
        self.mean[rows], self.variance[rows], self.shared[rows] = (
            moments.mean,
            moments.variance,
            moments.shared,
        )

    @classmethod
    def zeros(cls, size: int) -> "Moments":
        return cls(*np.zeros((3, size)))

    def answers(self) -> Answers:
        estimate = median_count(self.mean)
        low, high = (np.floor(self._quantile(z) + 0.5).clip(0) for z in (-Z_90, Z_90))
        return Answers(estimate, np.minimum(low, estimate), np.maximum(high, estimate))

    def _quantile(self, z: float) -> Floats:
        """Wilson and Hilferty's quantile of a gamma with a negative binomial's first three moments."""
        deviation = np.sqrt(self.variance.clip(1e-12))
        skew = ((2 * self.variance / self.mean.clip(1e-9) - 1) / deviation).clip(1e-3, 4)
        cube = (1 - skew**2 / 36 + z * skew / 6).clip(0) ** 3
        return self.mean + deviation * 2 / skew * (cube - 1)


def median_count(mean: Floats, dispersion: float = 1.5) -> Floats:
    """The median of a count whose variance is `dispersion` times its mean; it errs less than the mean does.

    Poisson counts have a dispersion of 1. The default allows for doubt about the rate.
    """
    return np.floor(mean + (2 - dispersion) / 3).clip(0)
