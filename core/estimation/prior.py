"""A forecast's means and variances on the tree that is measured."""

from dataclasses import dataclass, replace

import numpy as np

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.space.tree import Tree, fours, total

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
    def of(cls, forecast: Forecast, splits: Ints) -> "Prior":
        """The last one is remembered, since a period's looks and its posterior mostly share their tree."""
        last: Prior | None = forecast.memo.get(cls)
        if last is None or not np.array_equal(last.tree.splits, splits):
            last = forecast.memo[cls] = cls._on(forecast, Tree(splits))
        return last

    @classmethod
    def _on(cls, forecast: Forecast, tree: Tree) -> "Prior":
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

    def loosened(self, times: float) -> "Prior":
        """With the doubt about shares, beyond that of chance, counted `times` over again."""
        return replace(self, own=self.own + times * (self.own - fours(self.mean)).clip(0))

    def gather(self, precision: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """From what is known of each node alone, what is known of it from itself and all that lies under it.

        Knowledge is a Gaussian likelihood of the departure from `mean`, as precision and precision x mean.
        """
        precision, pull = precision.copy(), pull.copy()
        self._sweep_up(precision, pull)
        return precision, pull

    def update(self, precision: Floats, pull: Floats) -> tuple[Floats, Floats]:
        """From the same, every node's posterior departure and variance."""
        precision, pull = precision.copy(), pull.copy()
        steps = self._sweep_up(precision, pull)
        departure, variance = np.empty((2, len(self.mean)))
        variance[0] = 1 / (1 / self.variance[0] + precision[0])
        departure[0] = variance[0] * pull[0]
        for (rows, inner), (slope, offset, rest) in zip(self.tree.levels, reversed(steps), strict=True):
            fours(departure)[rows] = slope * departure[inner, None] + offset
            fours(variance)[rows] = slope**2 * variance[inner, None] + rest
        return departure, variance.clip(TINY)

    def _sweep_up(self, precision: Floats, pull: Floats) -> list[tuple[Floats, ...]]:
        """Gathers in place. Returns, for each level, the children's regression on their parent."""
        steps: list[tuple[Floats, ...]] = []
        for rows, inner in reversed(self.tree.levels):
            gain, child_precision, child_pull = self.gain[rows], fours(precision)[rows], fours(pull)[rows]
            damping = 1 / (1 + self.own[rows] * child_precision)
            own = self.own[rows] * damping
            slack, moved, resisted = total(own), total(own * child_pull), total(own * child_precision * gain)
            precision[inner] += total(damping * child_precision * gain**2) + resisted**2 / slack
            pull[inner] += total(damping * child_pull * gain) + moved * resisted / slack
            part = own / slack[:, None]
            slope = gain * damping + part * resisted[:, None]
            steps.append((slope, own * child_pull - part * moved[:, None], own * (1 - part)))
        return steps


def split_moments(mean: Floats, variance: Floats, shares: Floats, looseness: Floats) -> tuple[Floats, ...]:
    """The children's means, variances and own variances under a Dirichlet-multinomial."""
    scatter = mean + looseness * (mean**2 + variance - mean).clip(0)
    own = shares * scatter[:, None]
    return shares * mean[:, None], shares**2 * variance[:, None] + own * (1 - shares), own
