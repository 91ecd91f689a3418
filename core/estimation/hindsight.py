"""Estimates a surveyed run's periods once all are measured, each with the help of the rest and the survey."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.texture import Texture
from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Evidence, Forecast, Setting
from veilgrid.core.estimation.inference import Posterior
from veilgrid.core.estimation.smoothing import Smoother
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, fours, total

_CROWD = 10  # a count beyond so many times the usual is a passing crowd
_FEWEST_READINGS = 4  # of a split whose rhythm is worth looking for
_MOST_READINGS = 2_000_000  # periods times splits
_UNREAD = 1e12  # the variance of a reading that was not taken
_LEAST_SHARE = 1e-4  # of the rows are spread evenly, so that no usable cell is ruled out


class _Readings(NamedTuple):
    """A period's evidence, less its passing crowds. `parents` are the estimated counts of the splits."""

    splits: Ints
    observed: Floats
    noise: Floats
    parents: Floats


class _Estimate(NamedTuple):
    """`usual` and `crowd` are the leaves' two parts."""

    splits: Ints
    usual: Floats
    crowd: Floats
    variance: Floats


class Hindsight:
    """Takes each period with `add`. Then `conclude` gives the texture and every period's belief."""

    def __init__(self, survey: Belief, setting: Setting) -> None:
        self._survey, self._setting = survey, setting
        self._periods: list[tuple[datetime, Measurements, _Readings]] = []
        self._crowds: Floats = np.zeros((setting.side, setting.side))
        self._usable = np.ones(self._crowds.shape, bool) if setting.support is None else setting.support
        self._room = quadtree.node_sums(self._usable)

    def add(self, when: datetime, measurements: Measurements, evidence: Evidence, typical: bool) -> None:
        """A period that is not `typical` says nothing about the others."""
        tree = Tree(evidence.splits)
        crowd = _crowd(measurements, evidence.mean, evidence.expected) * tree.leaf
        if crowd.any():
            tree.sum_upwards(crowd)
            self._crowds += tree.spread(crowd, self._setting.side, self._setting.support)
        noise = evidence.noise + (0.3 * crowd) ** 2 + (0 if typical else _UNREAD)
        values = evidence.observed - crowd, noise, (evidence.mean - crowd)[tree.inner]
        readings = _Readings(tree.splits, *(part.astype(np.float32) for part in values))
        self._periods.append((when, measurements, readings))

    def conclude(self) -> tuple[Texture, Iterator[Belief]]:
        """Cell by cell, the periods add up to the survey."""
        side, mass = self._setting.side, quadtree.node_sums(self._usual(self._crowds))
        room = self._room.clip(1)
        estimates, (exposure, crowds) = [], np.zeros((2, len(mass)))
        for (_, measurements, _), forecast in zip(self._periods, self._forecasts(mass), strict=True):
            belief = Posterior(forecast, measurements, self._setting.support).belief()
            leaves, mean = belief.tree.nodes[belief.tree.leaf], belief.mean[belief.tree.leaf]
            mean = mean * (self._room[leaves] > 0)
            crowd = _crowd(measurements, mean, forecast.total * mass[leaves] / mass[1])
            exposure[leaves] += (rate := (mean - crowd) / mass[leaves].clip(1e-300))
            crowds[leaves] += crowd / room[leaves]
            parts = (part.astype(np.float32) for part in (rate, crowd, belief.variance))
            estimates.append(_Estimate(belief.tree.splits.astype(np.int32), *parts))

        usual = self._usual(quadtree.inherited_sums(crowds, side) * self._usable) * self._correction(mass[1])
        raked = usual / quadtree.inherited_sums(exposure, side).clip(1e-3)
        texture, mass = Texture.of(self._survey, raked), quadtree.node_sums(raked)
        return texture, (self._belief(estimate, mass) for estimate in estimates)

    def _usual(self, crowds: Array) -> Floats:
        """A raster of the survey's rows, less the crowds."""
        usual = _without(self._survey.density, crowds)
        return usual + (_LEAST_SHARE * usual.sum() + 1e-6) * self._usable / self._room[1]

    def _belief(self, estimate: _Estimate, mass: Floats) -> Belief:
        tree = Tree(estimate.splits.astype(np.int64))
        mean = np.zeros(len(tree.nodes))
        mean[tree.leaf] = estimate.usual * mass[tree.nodes[tree.leaf]] + estimate.crowd
        tree.sum_upwards(mean)
        return Belief(self._setting.side, tree, mean, estimate.variance.astype(float), 0)

    def _totals(self) -> Floats:
        """A row of the periods' totals, and one of their variances."""
        return np.array([(read.observed[0], read.noise[0]) for _, _, read in self._periods], float).T

    def _correction(self, surveyed: float) -> float:
        """The periods' totals are a second reading of the survey's."""
        (observed, noise), doubt = self._totals().sum(1), self._survey.variance[0]
        return float(max(1 + doubt / (doubt + noise) * (observed / surveyed - 1), 1e-3))

    def _forecasts(self, mass: Floats) -> Iterator[Forecast]:
        """For each period, what the others lead one to expect."""
        smoother = Smoother([when for when, _, _ in self._periods], self._setting.period_hours)
        readings = [read for _, _, read in self._periods]
        observed, noise = self._totals()
        totals, variances = smoother.totals(observed, noise, mass[1] / len(readings))
        splits = _often_split(readings)
        backdrop = Forecast(self._setting.side, 1, 1, splits[:0], np.empty((0, 4)), np.empty(0), masses=mass)
        usual = backdrop.splitting(splits)[0].astype(np.float32).ravel()
        shares, looseness = smoother.shares(
            *_table(readings, splits), usual, quadtree.level(splits).repeat(4)
        )
        for index, (mean, variance) in enumerate(zip(totals, variances, strict=True)):
            yield replace(
                backdrop,
                total=mean,
                total_variance=variance,
                splits=splits,
                shares=shares[index].astype(float),
                looseness=looseness,
                age=len(readings),
            )


def _crowd(measurements: Measurements, mean: Floats, expected: Floats) -> Floats:
    return (mean - _CROWD * expected).clip(0) * (not measurements.final.all())


def _often_split(readings: Sequence[_Readings]) -> Ints:
    splits, times = np.unique(np.concatenate([read.splits for read in readings]), return_counts=True)
    # A parent is split at least as often as its child, and comes before it.
    order = np.argsort(-times, kind="stable")[: _MOST_READINGS // len(readings)]
    return np.union1d(splits[order[times[order] >= _FEWEST_READINGS]], quadtree.ROOT)


def _table(readings: Sequence[_Readings], splits: Ints) -> tuple[Floats, Floats, Floats]:
    """The readings of these splits' children, their variances, and their parents' counts."""
    observed, parent = np.zeros((2, len(readings), len(splits), 4), np.float32)
    noise = np.full(observed.shape, _UNREAD, np.float32)
    for index, read in enumerate(readings):
        _, at, own = np.intersect1d(splits, read.splits, assume_unique=True, return_indices=True)
        observed[index, at], noise[index, at] = fours(read.observed)[own], fours(read.noise)[own]
        parent[index, at] = read.parents[own, None]
    shape = len(readings), -1
    return observed.reshape(shape), noise.reshape(shape), parent.reshape(shape)


def _without(surveyed: Floats, crowds: Floats) -> Floats:
    """Takes crowds out of the survey. The two place them differently, so it is done from the root down."""
    if not crowds.any():
        return surveyed
    whole, passing = quadtree.node_sums(surveyed), quadtree.node_sums(crowds)
    rest = (whole - passing).clip(0)
    # What is left of a node that is mostly crowd is likely to be noise.
    weight = rest**3 / (rest**2 + (0.25 * passing) ** 2 + 1e-30) + 1e-4 * whole + 1e-30
    tree = Tree(
        quadtree.ancestors(np.flatnonzero(crowds.ravel()[quadtree.z_cells(len(crowds))]) + crowds.size)
    )
    children = weight[quadtree.children(tree.splits)]
    kept = tree.deal(max(rest[1], 0.01 * whole[1]), children / total(children)[:, None])
    leaves = tree.nodes[tree.leaf]
    return surveyed * quadtree.paint(leaves, kept[tree.leaf] / whole[leaves].clip(1e-30), len(crowds))
