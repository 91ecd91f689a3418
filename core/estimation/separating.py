"""Measures zones and stations apart, wherever they hold rows enough to be told from noise.

Sites that share a region share its count, so a quiet one would be given its busy neighbour's rows.
"""

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.estimation.planning import Lookout
from veilgrid.core.privacy.measurements import look_correction
from veilgrid.core.privacy.noise import Plan
from veilgrid.core.space import quadtree

_MOST_SHARED = 2.0  # the largest count that several sites may be expected to share, in noise scales
_FEW_SITES = 16  # so few are always counted apart
_SECOND_LOOK = 0.3  # a share of the budget that is left


class SiteLookout(Lookout):
    """Splits the regions that several sites share: by the forecast, then wherever a first look finds rows."""

    def __init__(self, forecast: Forecast, regions: Ints, support: Bools, scale: float) -> None:
        self._sites = quadtree.node_sums(support)
        if self._sites[1] <= _FEW_SITES:
            regions = self._separated(regions, np.full(len(regions), np.inf))
        elif forecast.age:
            expected = quadtree.node_sums(forecast.density()) / scale
            while (crowded := (self._sites[regions] > 1) & (expected[regions] > _MOST_SHARED)).any():
                regions = np.append(regions[~crowded], quadtree.children(regions[crowded]))
        super().__init__(forecast, np.sort(regions))

    def __call__(self, plan: Plan, looks: Ints, scale: float) -> Plan | None:
        shared = self._sites[plan.nodes] > 1
        # A false alarm wastes budget, and there are more chances of one among more regions.
        limit = np.where(shared, scale * (2.5 + np.log(max(shared.sum(), 1))), np.inf)
        self._corrections.append(look_correction(looks, limit, scale * plan.look))
        split = looks > limit
        if not split.any():
            return None
        if len(self._corrections) > 1:
            return Plan(self._separated(plan.nodes[split], np.full(split.sum(), np.inf)))
        each = looks[split] / self._sites[plan.nodes[split]] / (scale * plan.look)
        return Plan(self._separated(plan.nodes[split], each), _SECOND_LOOK)

    def _separated(self, nodes: Ints, each: Floats) -> Ints:
        """Splits the nodes, whose sites hold `each` noise scales of rows apiece, until none shares many."""
        while (
            crowded := (self._sites[nodes] > 1) & (self._sites[nodes].clip(1) * each > _MOST_SHARED)
        ).any():
            nodes = np.append(nodes[~crowded], quadtree.children(nodes[crowded]))
            each = np.append(each[~crowded], each[crowded].repeat(4))
        return np.sort(nodes)
