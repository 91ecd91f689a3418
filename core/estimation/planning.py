"""Chooses what to measure: the predicted partition, and finer regions where a first look is a surprise.

Sizes are in noise scales, so that one set of rules serves every epsilon and every cap.
"""

from dataclasses import replace

import numpy as np

from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.estimation.prior import Prior
from veilgrid.core.privacy.measurements import Measurements, look_correction, noise_variance
from veilgrid.core.privacy.noise import Curator, Plan
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, total

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill 0 to 1 evenly, and keep in step with no calendar
_LOOK, _COLD_LOOK, _LATER_LOOK = 0.25, 0.1, 0.3  # shares of the budget that is left
_ALARM = 4.2  # in the noise scales of a look
_MOST_LOOKS = 4
_WARM_UP = 320  # hourly periods, at a noise scale of 1
_TEACHING_SHARE = 0.03  # of the periods after the warm-up


def predict_regions(forecast: Forecast, scale: float, period_hours: float) -> Ints:
    """The quadtree nodes to count. With no history that is the whole area, for the lookout to split."""
    if forecast.age == 0:
        return quadtree.ROOT
    mean = forecast.mean[forecast.tree.inner]
    return _leaves(
        forecast, _helps_now(forecast, mean, scale) | _teaches(forecast, mean, scale, period_hours)
    )


def surveyed_regions(forecast: Forecast, scale: float, sampled: bool) -> Ints:
    """After a survey, nothing needs teaching.

    A period of `sampled` rows says less about itself than about the rhythm of like hours, which finer
    regions show better.
    """
    scale /= 1.7 if sampled else 1
    helps = _helps_now(forecast, forecast.mean[forecast.tree.inner], scale)
    # A crowd is located at less cost from a quarter of the area than from all of it.
    return _leaves(forecast, helps | (forecast.splits == 1))


def _leaves(forecast: Forecast, wanted: Bools) -> Ints:
    chosen = Tree(quadtree.distinct(forecast.splits[wanted], quadtree.ancestors(forecast.splits[wanted])))
    return chosen.nodes[chosen.leaf]


def warm_up(scale: float, period_hours: float) -> float:
    """The number of periods in which teaching the forecaster comes before the accuracy of large sums."""
    return _WARM_UP * scale**0.1 / min(period_hours, 1) ** 0.7


def _helps_now(forecast: Forecast, mean: Floats, scale: float) -> Bools:
    """Whether the doubt about how a count divides outweighs the noise of counting the parts.

    Small nodes must show more doubt, as fewer queries cut through them and more add up their noise.
    """
    doubt = (1 - total(forecast.shares**2)) * (mean + forecast.looseness * mean**2)
    return doubt * 0.5 ** (quadtree.level(forecast.splits) - 2.0) > 3 * (noise_variance(scale) + 0.01)


def _teaches(forecast: Forecast, mean: Floats, scale: float, period_hours: float) -> Bools:
    """Finer regions than help now, to teach the forecaster: in every period of a warm-up, then in a few."""
    often = max(_TEACHING_SHARE, 1 / (1 + (forecast.age / warm_up(scale, period_hours)) ** 10))
    turn = forecast.age * _GOLDEN % 1 / often
    if turn >= 1:
        return np.zeros(len(mean), bool)
    # The more periods there are to average, the smaller a count can be told from noise.
    least = scale * 0.3 * 8**turn / np.sqrt(1 + min(forecast.age, 1000) / 100)
    # Teaching costs accuracy now, so go gently at first, and where there are points enough to learn fast.
    least *= (1 + 4 / (1 + forecast.age / 24)) * np.sqrt(1 + forecast.total / scale / 30)
    return mean * (forecast.looseness / 0.1) ** 0.25 > max(least, 0.15)


class Lookout:
    """Splits the regions whose first look is far above the forecast, then the crowded parts of those."""

    def __init__(self, forecast: Forecast, regions: Ints) -> None:
        self._forecast = forecast
        self._cold = forecast.age == 0
        self._looks = 0
        self._corrections: list[Floats] = []
        self.plan = Plan(regions, _COLD_LOOK if self._cold else _LOOK)

    def measure(self, curator: Curator) -> Measurements:
        measured = curator.measure(self.plan, self)
        correction = np.concatenate(self._corrections)
        return replace(measured, correction=np.pad(correction, (0, len(measured.nodes) - len(correction))))

    def __call__(self, plan: Plan, looks: Ints, scale: float) -> Plan | None:
        self._looks += 1
        expected: Floats = np.zeros(len(looks))
        doubt = expected
        if not self._cold:
            prior = Prior.of(self._forecast, quadtree.ancestors(plan.nodes))
            at = prior.tree.find(plan.nodes)
            expected, doubt = prior.mean[at], np.sqrt(prior.variance[at])
        if self._looks > 1:
            limit = np.full(len(looks), 3.5 * scale)
        else:
            # A false alarm wastes budget, and there are more chances of one among more regions.
            limit = np.hypot(scale * (2 if self._cold else _ALARM + 0.6 * np.log(len(looks))), 3.5 * doubt)
        room = quadtree.depth_of(self._forecast.side) - quadtree.level(plan.nodes)
        limit = np.where(room > 0, expected + limit, np.inf)
        self._corrections.append(look_correction(looks, limit, scale * plan.look))
        split, excess = looks > limit, looks - expected
        if not split.any():
            return None
        scale_left = scale * plan.look / (1 - plan.look)
        steps, look = self._next(plan.nodes[split], excess[split] / scale_left, room[split])
        return Plan(
            quadtree.descendants(plan.nodes[split], np.rint(steps).astype(int).clip(1, room[split])), look
        )

    def _next(self, nodes: Ints, excess: Floats, room: Ints) -> tuple[Floats, float]:
        """How many levels to go down, and the next look's share."""
        if self._looks == 1 and self._cold:
            return _levels(excess / 20).clip(2, 4), _LATER_LOOK
        if self._looks == 1:
            return np.maximum(_levels(excess / 4), 3 - quadtree.level(nodes)).clip(max=3), _LATER_LOOK
        steps = _levels(excess / (2.5 if self._cold else 1.2)).clip(1, room)
        if self._looks < _MOST_LOOKS and np.average(steps, weights=excess) > 1.5:
            return np.ceil(steps / 2), _LATER_LOOK
        return steps, 0.0


def _levels(parts: Floats) -> Floats:
    return np.log2(parts) / 2
