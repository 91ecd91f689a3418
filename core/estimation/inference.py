"""Combines a forecast with a period's measurements: expectation propagation on the quadtree.

Counts are jointly Gaussian down the tree, with the forecast's means and variances. At the measured
regions that is too crude, since counts are small and the noise is Laplace, so there `likelihood` is used.
"""

from dataclasses import replace

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.estimation import likelihood
from veilgrid.core.estimation.false_alarms import without_false_alarms
from veilgrid.core.estimation.forecast import UNKNOWN_LOOSENESS, Evidence, Forecast
from veilgrid.core.estimation.prior import TINY, Prior, split_moments
from veilgrid.core.estimation.reconciling import reconcile
from veilgrid.core.estimation.surprise import Surprise
from veilgrid.core.estimation.tallies import Tallies
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, fours

# The forecast's errors of shape recur period after period, so an average over periods does not shed them.
_RECURRENCE = 15


class Posterior:
    """One period's counts, given the forecast and the measurements."""

    def __init__(self, forecast: Forecast, measurements: Measurements, support: Bools | None = None) -> None:
        self.forecast, self._support, self._scale = forecast, support, measurements.scale.min()
        if support is not None:
            measurements = _with_known_zeros(measurements, support)
        measurements = without_false_alarms(measurements, forecast)
        tallies = Tallies.of(measurements)
        self.tree = tree = tallies.tree
        self._foreseen = prior = Prior.of(forecast, tree.splits)
        cold = not forecast.age
        self._surprise = Surprise(prior, tallies, forecast.side, cold) if tallies.looked.any() else None
        if self._surprise:
            prior = prior.plus(self._surprise.mean, self._surprise.variance)
        self._prior = prior

        # What each measurement says of its node's departure from the prior mean, in information form.
        at, final = tree.find(measurements.nodes), measurements.final
        self._precision, self._pull = np.zeros((2, len(tree.nodes)))
        self._precision[at] = 1 / (noise_variance(measurements.scale) + 1e-6)
        self._pull[at] = self._precision[at] * (measurements.noisy - prior.mean[at])
        regions, noisy, scale = at[final], measurements.noisy[final], measurements.scale[final]
        expected, doubt = prior.mean[regions], prior.variance[regions]

        # Each round reads a region's measurement against what the other measurements say of that region.
        centre, spread = expected, doubt
        for _ in range(2):
            reading, noise = likelihood.gaussian_reading(centre, spread, noisy, scale)
            self._precision[regions], self._pull[regions] = 1 / noise, (reading - expected) / noise
            departure, variance = prior.update(self._precision, self._pull)
            spread = 1 / (1 / variance[regions] - 1 / noise).clip(1 / doubt)
            centre = expected + spread * (departure[regions] / variance[regions] - self._pull[regions])
            centre = np.maximum(centre, 0.1 * expected)
            spread = np.maximum(spread * np.sqrt(centre / expected).clip(0.3, 3), centre)

        mean = np.zeros(len(tree.nodes))
        mean[regions], variance[regions] = likelihood.posterior(centre, spread, noisy, scale)
        patience = 2.5 if forecast.age else 1  # the first forecast is a mere guess
        self.mean, self.variance = reconcile(mean, variance, prior.mean + departure, tallies, patience)
        # A count above the forecast is put down to the surprise, as far as its variance explains that.
        blame = (1 - self._foreseen.variance / prior.variance) * (1 - self._foreseen.mean / self.mean).clip(0)
        self._unforeseen = blame if forecast.age else np.ones(len(blame))

    def evidence(self) -> Evidence:
        precision, pull = self._prior.loosened(_RECURRENCE).gather(self._precision, self._pull)
        observed, foreseen = self._prior.mean + pull / precision, self._foreseen
        return Evidence(
            self.forecast.side,
            self.tree.splits,
            observed,
            1 / precision,
            foreseen.mean,
            foreseen.variance,
            self.mean,
        )

    def belief(self) -> Belief:
        """Carries each region's count on down by the forecast, to say where inside it the points lie."""
        tree = Tree(quadtree.distinct(self.tree.splits, self.forecast.splits, self._crowded_splits()))
        shares, looseness = self.forecast.splitting(tree.splits)
        measured = tree.find(self.tree.nodes)
        mean, variance, unforeseen = np.zeros((3, len(tree.nodes)))
        mean[measured], variance[measured], unforeseen[measured] = self.mean, self.variance, self._unforeseen
        below = np.ones(len(tree.splits), bool)
        below[np.searchsorted(tree.splits, self.tree.splits)] = False
        for level, inner in tree.levels:
            rows, inner = level.start + np.flatnonzero(below[level]), inner[below[level]]
            if self._surprise and (crowded := unforeseen[inner] > 0.01).any():
                at, blend = rows[crowded], unforeseen[inner[crowded]]
                surplus = blend[:, None] * self._surprise.shares(tree.splits[at], shares[at] > 0)
                shares[at] = surplus + (1 - blend[:, None]) * shares[at]
                looseness[at] += blend * (UNKNOWN_LOOSENESS - looseness[at])
                fours(unforeseen)[at] = surplus / (shares[at] + TINY)
            moments = split_moments(mean[inner], variance[inner], shares[rows], looseness[rows])
            fours(mean)[rows], fours(variance)[rows], _ = moments
        if self._surprise:
            # A crowd's thin edge is lost in the noise, so any sum that holds it may be off by that much.
            variance += np.minimum(0.1 * unforeseen * mean, 8 * self._scale) ** 2 * (self.forecast.age > 0)
        if self.forecast.age:
            variance *= 1 + 10 / (10 + self.forecast.age)  # a young forecast is surer than it should be
        return Belief(self.forecast.side, tree, mean, variance, self._persistence(), self._support)

    def _crowded_splits(self) -> Ints:
        """The nodes in the top levels of each region with a surplus, which give it a shape."""
        nodes = self.tree.nodes[self.tree.leaf & (self._unforeseen * self.mean > 1)]
        below = quadtree.children(nodes).ravel()
        splits = np.concatenate([nodes, below, quadtree.children(below[below < 4**5]).ravel()])
        return splits[splits < self.forecast.side**2]

    def _persistence(self) -> float:
        """Errors recur as far as they are the forecast's, which fade with the signal that it has seen."""
        signal = min(self.forecast.age, 1000) * self.mean[0] / (noise_variance(self._scale) + 1)
        return float(0.02 + min(0.6, 4 / np.sqrt(signal + 1)))


def _with_known_zeros(measurements: Measurements, support: Bools) -> Measurements:
    """Where no point can lie, the count is known without any measurement."""
    usable = quadtree.node_sums(support)[measurements.nodes] > 0
    return replace(
        measurements, noisy=measurements.noisy * usable, scale=np.where(usable, measurements.scale, 0.05)
    )
