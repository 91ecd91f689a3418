"""Points that the first look found and the forecast had not foreseen."""

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.estimation.prior import TINY, Prior
from veilgrid.core.estimation.tallies import Tallies
from veilgrid.core.space import quadtree
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import fours, total


class Surprise:
    """A rough map of the surplus. It only widens the prior: the measurements then decide the counts."""

    def __init__(self, prior: Prior, tallies: Tallies, side: int, cold: bool) -> None:
        self._side, tree = side, prior.tree
        surplus = _locate(prior, tallies, cold)
        self._table = SummedArea(tree.spread(surplus, side))
        # A crowd spills over borders, so its neighbours may hold some of it too.
        found, nearby = surplus[tree.leaf], self._around(tree.nodes[tree.leaf], 0.5)
        self.mean = found + 0.2 * nearby
        self.variance = self.mean + found**2 + 0.3 * nearby**2

    def shares(self, splits: Ints, possible: Bools) -> Floats:
        """How the surplus in each node divides: towards the sides where there is more of it."""
        nearby = self._around(quadtree.children(splits).ravel(), 1).reshape(-1, 4) + TINY
        weights = ((nearby / total(nearby)[:, None]) ** 2 + 1e-4) * possible
        return weights / total(weights)[:, None]

    def _around(self, nodes: Ints, reach: float) -> Floats:
        """The mean surplus per node's area, within `reach` node sides of each node."""
        boxes = quadtree.boxes(nodes, self._side)
        size = boxes[:, 2:3] - boxes[:, :1]
        wide = (boxes + reach * size * np.array([-1, -1, 1, 1])).clip(0, self._side)
        return self._table.sums(wide).clip(0) * size[:, 0] ** 2 / (wide[:, 2:] - wide[:, :2]).prod(1)


def _locate(prior: Prior, tallies: Tallies, cold: bool) -> Floats:
    """Deals each look's excess over the forecast to the nodes under it that stand clear of their noise.

    With a `cold` forecast the excess is the whole city. Otherwise it is a crowd, and most nodes have none.
    """
    tree, noise = prior.tree, tallies.noise
    excess = (tallies.count - prior.mean).clip(0)
    deviations, power, least = (2, 1, 0.02) if cold else (4, 2, 0.002)
    odds = (excess**2 / noise / deviations**2) ** power
    clear = fours(excess * odds / (1 + odds) + least * np.sqrt(noise))
    surplus = np.where(tallies.looked, excess, 0)
    for rows, inner in tree.levels:
        dealt = surplus[inner, None] * clear[rows] / total(clear[rows])[:, None]
        fours(surplus)[rows] = np.where(dealt > 0, dealt, fours(surplus)[rows])
    return surplus
