"""Combines a forecast with a period's measurements: expectation propagation on the quadtree.

Counts are jointly Gaussian down the tree, with the forecast's means and variances. At the measured
regions that is too crude, since counts are small and the noise is Laplace, so there `likelihood` is used.
"""

import numpy as np

from veilgrid.core import likelihood, quadtree
from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.belief import Belief
from veilgrid.core.forecast import UNKNOWN_LOOSENESS, Evidence, Forecast
from veilgrid.core.noise import Measurements, noise_variance
from veilgrid.core.prior import TINY, Prior, split_moments
from veilgrid.core.surprise import Surprise
from veilgrid.core.tree import Tree, fours, total


class Posterior:
    """One period's counts, given the forecast and the measurements."""

    def __init__(self, forecast: Forecast, measurements: Measurements) -> None:
        self.forecast = forecast
        final = measurements.final
        self.tree = tree = Tree(quadtree.ancestors(measurements.nodes[final]))
        regions, looks = tree.find(measurements.nodes[final]), tree.find(measurements.nodes[~final])
        noisy, scale = measurements.noisy[final], measurements.scale[final]

        self._foreseen = prior = Prior.of(forecast, tree)
        self._surprise = Surprise(prior, measurements, forecast.side) if len(looks) else None
        if self._surprise:
            prior = prior.plus(self._surprise.mean, self._surprise.variance)

        # What each measurement says of its node's departure from the prior mean, in information form.
        precision, pull = np.zeros((2, len(tree.nodes)))
        precision[looks] = 1 / (noise_variance(measurements.scale[~final]) + 1e-6)
        pull[looks] = precision[looks] * (measurements.noisy[~final] - prior.mean[looks])
        mean, variance = prior.mean[regions], prior.variance[regions]
        from veilgrid.core.planning import P
        tame = variance if not P["site"] else np.where(variance > 4 * scale**2, variance, np.minimum(variance, mean + abs(P["site"]) * mean**2))
        after, _ = likelihood.posterior(mean, tame, noisy, scale)
        noise = likelihood.effective_noise(tame, scale)
        precision[regions], pull[regions] = 1 / noise, (after - mean) * (1 / tame + 1 / noise)
        if P["site"] < 0:
            noise = noise_variance(scale) + 1e-6
            precision[regions], pull[regions] = 1 / noise, (noisy - mean) / noise

        departure, self.variance = _propagate(prior, precision, pull)
        self._observed, self._noise = prior.mean + pull / precision, 1 / precision

        # Each region again, now with all that the other measurements say of it as its prior.
        others = 1 / (1 / self.variance[regions] - precision[regions]).clip(1 / variance)
        centre = mean + others * (departure[regions] / self.variance[regions] - pull[regions])
        centre = np.maximum(centre, 0.1 * mean)
        self.mean = np.zeros(len(tree.nodes))
        others = np.maximum(others * np.sqrt(centre / mean).clip(0.3, 3), centre)
        self.mean[regions], self.variance[regions] = likelihood.posterior(centre, others, noisy, scale)
        tree.sum_upwards(self.mean)
        # A count above the forecast is put down to the surprise as far as the surprise's variance explains it.
        blame = 1 - self._foreseen.variance / prior.variance
        self._unforeseen = blame * (1 - self._foreseen.mean / self.mean).clip(0)

    def evidence(self) -> Evidence:
        return Evidence(
            self.forecast.side,
            self.tree.splits,
            self._observed,
            self._noise,
            self._foreseen.mean,
            self._foreseen.variance,
            self.mean,
        )

    def belief(self, support: Bools | None = None) -> Belief:
        """Carries each region's count on down by the forecast, to say where inside it the points lie."""
        tree = Tree(np.unique(np.concatenate([self.tree.splits, self.forecast.splits, self._crowded_splits()])))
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
                surplus = blend[:, None] * self._surprise.shares(tree.splits[at])
                shares[at] = surplus + (1 - blend[:, None]) * shares[at]
                looseness[at] += blend * (UNKNOWN_LOOSENESS - looseness[at])
                fours(unforeseen)[at] = surplus / (shares[at] + TINY)
            moments = split_moments(mean[inner], variance[inner], shares[rows], looseness[rows])
            fours(mean)[rows], fours(variance)[rows], _ = moments
        return Belief(self.forecast.side, tree, mean, variance, _persistence(self.forecast.age), support)

    def _crowded_splits(self) -> Ints:
        """The nodes, in the top three levels of each region with a surplus, that shape it."""
        nodes = self.tree.nodes[self.tree.leaf & (self._unforeseen * self.mean > 1)]
        below = quadtree.children(nodes).ravel()
        splits = np.concatenate([nodes, below, quadtree.children(below[below < 4**5]).ravel()])
        return splits[splits < self.forecast.side**2]


def _persistence(age: int) -> float:
    return 0.03 + 0.5 / (1 + age / 24)


def _propagate(prior: Prior, precision: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """Every node's posterior departure and variance. Adds each subtree's message to `precision` and `pull`."""
    tree, steps = prior.tree, []
    for rows, inner in reversed(tree.levels):
        gain, child_precision, child_pull = prior.gain[rows], fours(precision)[rows], fours(pull)[rows]
        damping = 1 / (1 + prior.own[rows] * child_precision)
        own = prior.own[rows] * damping
        slack, moved, resisted = total(own), total(own * child_pull), total(own * child_precision * gain)
        precision[inner] += total(damping * child_precision * gain**2) + resisted**2 / slack
        pull[inner] += total(damping * child_pull * gain) + moved * resisted / slack
        part = own / slack[:, None]
        slope = gain * damping + part * resisted[:, None]
        steps.append((rows, inner, slope, own * child_pull - part * moved[:, None], own * (1 - part)))
    departure, variance = np.empty((2, len(tree.nodes)))
    variance[0] = 1 / (1 / prior.variance[0] + precision[0])
    departure[0] = variance[0] * pull[0]
    for rows, inner, slope, offset, rest in reversed(steps):
        fours(departure)[rows] = slope * departure[inner, None] + offset
        fours(variance)[rows] = slope**2 * variance[inner, None] + rest
    return departure, variance.clip(TINY)
