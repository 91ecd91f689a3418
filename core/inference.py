"""Combines a forecast with a period's measurements: expectation propagation on the quadtree.

Counts are jointly Gaussian down the tree, with the forecast's means and variances. At the measured
regions that is too crude, since counts are small and the noise is Laplace, so there `likelihood` is used.
"""

from dataclasses import dataclass

import numpy as np

from veilgrid.core import likelihood, quadtree
from veilgrid.core.arrays import Bools, Floats
from veilgrid.core.belief import Belief
from veilgrid.core.forecast import UNKNOWN_LOOSENESS, Evidence, Forecast
from veilgrid.core.noise import Measurements, noise_variance
from veilgrid.core.tree import Tree, fours, total

_TINY = 1e-9
_SURPLUS_DISPERSION = 2.0  # squared relative error of a region's guessed part of a surprise


@dataclass(frozen=True)
class _Prior:
    """A child departs from its mean by `gain` times its parent's departure, plus its own part.

    The own parts have the variances `own`, and are independent but for summing to zero.
    """

    mean: Floats
    variance: Floats
    gain: Floats
    own: Floats


class Posterior:
    """One period's counts, given the forecast and the measurements."""

    def __init__(self, forecast: Forecast, measurements: Measurements) -> None:
        self.forecast = forecast
        final = measurements.final
        self.tree = tree = Tree(quadtree.ancestors(measurements.nodes[final]))
        regions, looks = tree.find(measurements.nodes[final]), tree.find(measurements.nodes[~final])
        noisy, scale = measurements.noisy[final], measurements.scale[final]

        self._foreseen = prior = _foreseen(tree, forecast)
        self._surplus = np.zeros(len(tree.nodes))
        if len(looks):
            self._surplus = _surplus(tree, prior, measurements)
            prior = _with_surplus(tree, prior, self._surplus)

        # What each measurement says of its node's departure from the prior mean, in information form.
        precision, pull = np.zeros((2, len(tree.nodes)))
        precision[looks] = 1 / (noise_variance(measurements.scale[~final]) + 1e-6)
        pull[looks] = precision[looks] * (measurements.noisy[~final] - prior.mean[looks])
        mean, variance = prior.mean[regions], prior.variance[regions]
        after, _ = likelihood.posterior(mean, variance, noisy, scale)
        noise = likelihood.effective_noise(variance, scale)
        precision[regions], pull[regions] = 1 / noise, (after - mean) * (1 / variance + 1 / noise)

        departure, self.variance = _propagate(tree, prior, precision, pull)
        self._observed, self._noise = prior.mean + pull / precision, 1 / precision

        # Each region again, now with all that the other measurements say of it as its prior.
        others = 1 / (1 / self.variance[regions] - precision[regions]).clip(1 / variance)
        centre = mean + others * (departure[regions] / self.variance[regions] - pull[regions])
        centre = np.maximum(centre, 0.1 * mean)
        self.mean = np.zeros(len(tree.nodes))
        others = np.maximum(others * np.sqrt(centre / mean).clip(0.3, 3), centre)
        self.mean[regions], self.variance[regions] = likelihood.posterior(centre, others, noisy, scale)
        tree.sum_upwards(self.mean)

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
        tree = Tree(np.union1d(self.tree.splits, self.forecast.splits))
        shares, looseness = self.forecast.splitting(tree.splits)
        measured = tree.find(self.tree.nodes)
        mean, variance, unforeseen = np.zeros((3, len(tree.nodes)))
        mean[measured], variance[measured] = self.mean, self.variance
        unforeseen[measured] = self._surplus / (self._surplus + self._foreseen.mean)
        below = np.ones(len(tree.splits), bool)
        below[np.searchsorted(tree.splits, self.tree.splits)] = False
        for level, inner in tree.levels:
            rows, inner = level.start + np.flatnonzero(below[level]), inner[below[level]]
            blend = unforeseen[inner]
            split = shares[rows] + blend[:, None] * (0.25 - shares[rows])
            loose = looseness[rows] + blend * (UNKNOWN_LOOSENESS - looseness[rows])
            fours(mean)[rows], fours(variance)[rows], _ = _split(mean[inner], variance[inner], split, loose)
            fours(unforeseen)[rows] = blend[:, None] * 0.25 / split
        return Belief(self.forecast.side, tree, mean, variance, _persistence(self.forecast.age), support)


def _persistence(age: int) -> float:
    return 0.03 + 0.5 / (1 + age / 24)


def _split(mean: Floats, variance: Floats, shares: Floats, looseness: Floats) -> tuple[Floats, Floats, Floats]:
    """The children's means, variances and own variances under a Dirichlet-multinomial."""
    scatter = mean + looseness * (mean**2 + variance - mean).clip(0)
    own = shares * scatter[:, None]
    return shares * mean[:, None], shares**2 * variance[:, None] + own * (1 - shares), own


def _foreseen(tree: Tree, forecast: Forecast) -> _Prior:
    shares, looseness = forecast.splitting(tree.splits)
    mean, variance = np.full((2, len(tree.nodes)), [[forecast.total], [forecast.total_variance]], float)
    own = np.empty_like(shares)
    for rows, inner in tree.levels:
        fours(mean)[rows], fours(variance)[rows], own[rows] = _split(
            mean[inner], variance[inner], shares[rows], looseness[rows]
        )
    return _Prior(mean + _TINY, np.maximum(variance, mean) + 2 * _TINY, shares, own + _TINY)


def _surplus(tree: Tree, prior: _Prior, measurements: Measurements) -> Floats:
    """A rough guess at where the points lie that the looks found and the forecast had not foreseen."""
    at, looked = tree.find(measurements.nodes), np.zeros(len(tree.nodes), bool)
    looked[at] = ~measurements.final
    excess, noise = np.zeros(len(tree.nodes)), np.full(len(tree.nodes), np.inf)
    excess[at], noise[at] = measurements.noisy - prior.mean[at], noise_variance(measurements.scale) + 1e-6
    for rows, inner in reversed(tree.levels):
        below = total(fours(noise)[rows])
        trust = below / (below + noise[inner])
        excess[inner] = trust * excess[inner] + (1 - trust) * total(fours(excess)[rows])
        noise[inner] = below * (1 - trust)
    clear = (excess - 0.5 * np.sqrt(noise)).clip(0) + 0.1 * np.sqrt(noise)
    surplus = np.where(looked, excess.clip(0), 0)
    for rows, inner in tree.levels:
        # A region is guessed from its parent alone, so that its own measurement is not used twice.
        shares = np.where(fours(tree.leaf)[rows], 0.25, fours(clear)[rows] / total(fours(clear)[rows])[:, None])
        fours(surplus)[rows] = np.where(surplus[inner, None] > 0, surplus[inner, None] * shares, fours(surplus)[rows])
    tree.sum_upwards(surplus)
    return surplus


def _with_surplus(tree: Tree, prior: _Prior, surplus: Floats) -> _Prior:
    """Adds an independent, heavy-tailed count to each region."""
    extra = surplus + _SURPLUS_DISPERSION * surplus**2
    tree.sum_upwards(extra)
    variance = prior.variance + extra
    foreseen, whole = prior.variance[tree.inner, None], variance[tree.inner, None]
    gain = (prior.gain * foreseen + fours(extra)) / whole
    own = prior.own + fours(extra) + prior.gain**2 * foreseen * (1 - foreseen / whole)
    return _Prior(prior.mean + surplus, variance, gain, own)


def _propagate(tree: Tree, prior: _Prior, precision: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """Every node's posterior departure and variance. Adds each subtree's message to `precision` and `pull`."""
    steps = []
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
    return departure, variance.clip(_TINY)
