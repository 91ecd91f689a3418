"""Chooses what to measure: the predicted partition, and finer regions where a first look is a surprise."""

import numpy as np

from veilgrid.core import quadtree
from veilgrid.core.arrays import Ints
from veilgrid.core.forecast import Forecast
from veilgrid.core.noise import Plan, noise_variance
from veilgrid.core.prior import Prior
from veilgrid.core.tree import Tree, fours, total

P = dict(reach=.5,reach2=1,nb=.2,nv=.3,pw=2.5,clear=4,cf=.02,lo=1, hi=5, x=6, g=1, floor=0.05, A=40, beta=1, dec=2, kappa=0.3, site=0.5, eta=0.25, look=0.25, look2=0.3, z=4.0, maxlevel=0, per=4.0, per2=3.0, z2=3.5, power=0.6)
_GOLDEN = 0.6180339887498949


def predict_regions(forecast: Forecast, scale: float) -> Ints:
    """Splits a node when the doubt about how its count divides is worth the noise of measuring the parts."""
    tree = forecast.tree
    mean, levels = forecast.mean[tree.inner], quadtree.level(tree.splits)
    unsure = (1 - total(forecast.shares**2)) * mean * forecast.looseness * mean
    chance = (1 - total(forecast.shares**2)) * mean
    noise = noise_variance(scale) + 0.01
    want = (chance + unsure) * P["g"] ** (levels - 2.0) > P["x"] * noise
    often = max(P["floor"], 1 / (1 + (forecast.age / (P["A"] * scale ** P["beta"])) ** P["dec"]))
    turn = (forecast.age * _GOLDEN % 1) / often
    if turn < 1:
        least = scale * P["lo"] * (P["hi"] / P["lo"]) ** turn / np.sqrt(1 + min(forecast.age, 1000) / 100)
        want |= mean * (forecast.looseness / 0.1) ** P["eta"] > max(least, P["kappa"])
    if forecast.age == 0:
        return quadtree.ROOT
    wanted = tree.splits[want]
    chosen = Tree(np.union1d(wanted, quadtree.ancestors(wanted)))
    return chosen.nodes[chosen.leaf]


class Lookout:
    """Splits the regions whose first look is far above the forecast, then the crowded parts of those."""

    def __init__(self, forecast: Forecast, regions: Ints) -> None:
        self._forecast = forecast
        self._depth = quadtree.depth_of(forecast.side)
        self._round = 0
        self.plan = Plan(regions, 0.1 if forecast.age == 0 else P["look"])

    def __call__(self, plan: Plan, looks: Ints, scale: float) -> Plan | None:
        self._round += 1
        tree = Tree(quadtree.ancestors(plan.nodes))
        prior, at = Prior.of(self._forecast, tree), tree.find(plan.nodes)
        excess, left = looks - prior.mean[at], scale * plan.look / (1 - plan.look)
        room = self._depth - quadtree.level(plan.nodes)
        if self._round == 1 and self._forecast.age == 0:
            if looks[0] < 2 * scale:
                return None
            steps = np.log(np.maximum(looks / left / 40, 16)) / np.log(4)
            return Plan(quadtree.descendants(plan.nodes, np.minimum(np.rint(steps).astype(int), room)), 0.4)
        if self._round == 1:
            odd = excess > np.hypot(scale * (P["z"] + np.log(len(looks)) / 2), 3.5 * np.sqrt(prior.variance[at]))
            steps = np.log(np.maximum(excess / left / P["per"], 1)) / np.log(4)
            steps = np.maximum(steps, 3 - quadtree.level(plan.nodes)).clip(1, 3)
        else:
            if self._forecast.age == 0:
                excess = looks
            odd = excess > scale * P["z2"]
            steps = (np.log(np.maximum(excess / left / P["per2"], 1)) / np.log(4)).clip(1)
        odd &= room > 0
        if not odd.any():
            return None
        steps = np.minimum(np.rint(steps).astype(int), room)
        return Plan(quadtree.descendants(plan.nodes[odd], steps[odd]), P["look2"] if self._round == 1 else 0)
