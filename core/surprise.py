"""Points that the first look found and the forecast had not foreseen."""

import numpy as np

from veilgrid.core import quadtree
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.noise import Measurements, noise_variance
from veilgrid.core.prior import TINY, Prior
from veilgrid.core.summed_area import SummedArea
from veilgrid.core.tree import fours, total
from veilgrid.core.planning import P


class Surprise:
    """A rough map of the surplus. It only widens the prior: the measurements then decide the counts."""

    def __init__(self, prior: Prior, measurements: Measurements, side: int) -> None:
        self._side, tree = side, prior.tree
        surplus = _locate(prior, measurements)
        self._table = SummedArea(tree.spread(surplus, side))
        # A crowd spills over borders, so its neighbours may hold some of it too.
        found, nearby = surplus[tree.leaf], self._around(tree.nodes[tree.leaf], P["reach"])
        self.mean = found + P["nb"] * nearby
        self.variance = self.mean + found**2 + P["nv"] * nearby**2

    def shares(self, splits: Ints) -> Floats:
        """How the surplus in each node divides: towards the sides where there is more of it."""
        nearby = self._around(quadtree.children(splits).ravel(), P["reach2"]).reshape(-1, 4) + TINY
        weights = (nearby / total(nearby)[:, None]) ** P["pw"] + 1e-4
        return weights / total(weights)[:, None]

    def _around(self, nodes: Ints, reach: float) -> Floats:
        """The mean surplus per node's area, within `reach` node sides of each node."""
        boxes = quadtree.boxes(nodes, self._side)
        size = boxes[:, 2:3] - boxes[:, :1]
        wide = (boxes + reach * size * np.array([-1, -1, 1, 1])).clip(0, self._side)
        return self._table.sums(wide).clip(0) * size[:, 0] ** 2 / (wide[:, 2:] - wide[:, :2]).prod(1)


def _locate(prior: Prior, measurements: Measurements) -> Floats:
    """Deals each look's excess over the forecast to the nodes under it that stand clear of their noise."""
    tree = prior.tree
    at, looked = tree.find(measurements.nodes), np.zeros(len(tree.nodes), bool)
    looked[at] = ~measurements.final
    excess, noise = np.zeros(len(tree.nodes)), np.full(len(tree.nodes), np.inf)
    excess[at], noise[at] = measurements.noisy - prior.mean[at], noise_variance(measurements.scale) + 1e-6
    for rows, inner in reversed(tree.levels):
        below = total(fours(noise)[rows])
        trust = below / (below + noise[inner])
        excess[inner] = trust * excess[inner] + (1 - trust) * total(fours(excess)[rows])
        noise[inner] = below * (1 - trust)
    excess = excess.clip(0)
    clear = fours(excess**3 / (excess**2 + P["clear"] * noise) + P["cf"] * np.sqrt(noise))
    surplus = np.where(looked, excess, 0)
    for rows, inner in tree.levels:
        dealt = surplus[inner, None] * clear[rows] / total(clear[rows])[:, None]
        fours(surplus)[rows] = np.where(dealt > 0, dealt, fours(surplus)[rows])
    return surplus
