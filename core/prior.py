"""A forecast's means and variances on the tree that is measured."""

from dataclasses import dataclass

import numpy as np

from veilgrid.core.arrays import Floats
from veilgrid.core.forecast import Forecast
from veilgrid.core.tree import Tree, fours

TINY = 1e-9


@dataclass(frozen=True)
class Prior:
    """A child departs from its mean by `gain` times its parent's departure, plus its own part.

    The own parts have the variances `own`, and are independent but for summing to zero.
    """

    tree: Tree
    mean: Floats
    variance: Floats
    gain: Floats
    own: Floats

    @classmethod
    def of(cls, forecast: Forecast, tree: Tree) -> "Prior":
        shares, looseness = forecast.splitting(tree.splits)
        mean, variance = np.full((2, len(tree.nodes)), [[forecast.total], [forecast.total_variance]], float)
        own = np.empty_like(shares)
        for rows, inner in tree.levels:
            fours(mean)[rows], fours(variance)[rows], own[rows] = split_moments(
                mean[inner], variance[inner], shares[rows], looseness[rows]
            )
        return cls(tree, mean + TINY, np.maximum(variance, mean) + 2 * TINY, shares, own + TINY)

    def plus(self, mean: Floats, variance: Floats) -> "Prior":
        """With an independent count added to each leaf."""
        tree, (added, extra) = self.tree, np.zeros((2, len(self.mean)))
        added[tree.leaf], extra[tree.leaf] = mean, variance
        tree.sum_upwards(added)
        tree.sum_upwards(extra)
        foreseen = self.variance[tree.inner, None]
        whole = foreseen + extra[tree.inner, None]
        gain = (self.gain * foreseen + fours(extra)) / whole
        own = self.own + fours(extra) + self.gain**2 * foreseen * (1 - foreseen / whole)
        return Prior(tree, self.mean + added, self.variance + extra, gain, own)


def split_moments(mean: Floats, variance: Floats, shares: Floats, looseness: Floats) -> tuple[Floats, ...]:
    """The children's means, variances and own variances under a Dirichlet-multinomial."""
    scatter = mean + looseness * (mean**2 + variance - mean).clip(0)
    own = shares * scatter[:, None]
    return shares * mean[:, None], shares**2 * variance[:, None] + own * (1 - shares), own
