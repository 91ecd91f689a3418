"""Running summaries of past evidence, from which the tree and seasonal forecasters work.

Each summary is a weighted regression through the origin, kept as the pair (sum of w x y, sum of w x²).
Their ratio is the estimate and the second is its precision. Size and time per period stay constant.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from veilgrid.core.answers.belief import Belief
from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.estimation.forecast import Evidence
from veilgrid.core.space import quadtree
from veilgrid.core.space.tree import Tree, fours, total
from veilgrid.core.time.likeness import hour_of_week, likeness

LONG_HALF_LIFE = 24 * 21  # half-lives are in hours, or in periods where those are longer
_DRIFT = 3e-7  # the variance that a share gains in an hour
_SEASONAL_NODES = 2 * 4**6  # nodes on finer levels get too few points to show a rhythm of their own
_SHARE_HALF_LIVES = np.array([1.5, 8, 72])
_TOTAL_HALF_LIVES = np.array([0.2, 1, 3, 10, 36, 120])
# Which earlier times count as alike: (spread in hours, days compared).
_SHARE_KERNELS = ((1.2, "type"), (2.5, "all"), (0.8, "all"), (1.5, "same"), (4, "type"))
_TOTAL_KERNELS = (
    (0.7, "type"), (0.7, "all"), (2, "all"), (0.25, "all"), (0.25, "type"), (2, "type"), (24, "type"),
    (0.4, "same"), (2, "same"), (24, "same"),
)  # fmt: skip


@lru_cache(maxsize=1024)
def _likeness(kernels: tuple[tuple[float, str], ...], now: int, bins: int) -> Floats:
    """How much each bin of the week counts towards bin `now`, under each kernel."""
    hours = np.arange(bins) * 168 / bins
    return np.array([likeness(hours[[now]], hours, *kernel)[0] for kernel in kernels], np.float32)


def positive(estimate: Array, deviation: Array) -> Array:
    """Roughly the mean of a quantity that cannot be negative, given an estimate that can."""
    return (estimate + np.sqrt(estimate**2 + 0.5 * deviation**2)) / 2 + 1e-3 * deviation


def _departure(summary: Array, base: Array, spread: Array | float) -> tuple[Array, Array]:
    """The log of a summary's estimate over `base`, shrunk by a prior of relative `spread`; and its weight."""
    prior = (spread * base) ** 2
    doubt = 1 / (1 + prior * summary[1])
    ratio = doubt * (1 + prior * summary[0] / base)
    return np.log(positive(ratio, spread * np.sqrt(doubt) * (1 - doubt) + 1e-3)), 1 - doubt


@dataclass(frozen=True)
class Reading:
    """A memory's view of a coming period: a long-run `base`, and log departures from it with their weights.

    Departures from alike times of the week come first, the seasonal average's own at index 0, then
    departures of recent periods from that seasonal average.
    """

    base: Array
    estimate: Array
    deviation: Array
    departures: Array
    weights: Array
    unruliness: Array  # the log of the seasonal average's squared relative error, and the weight of that

    @property
    def seasonal(self) -> Array:
        return self.base * np.exp(self.departures[0])


class TotalMemory:
    """The history of a period's total. The last axis is for pretraining, which runs many series at once."""

    def __init__(self, period_hours: float, series: int = 1) -> None:
        self._step = min(period_hours, 1.0)
        self.week = np.zeros((2, 672, series))
        self.recent = np.zeros((2, len(_TOTAL_HALF_LIVES), series))
        self.misses = np.zeros((2, series))
        self.noise = np.zeros((2, series))
        self._last: tuple[datetime, Reading] | None = None

    def forget_cache(self) -> None:
        self._last = None

    def read(self, when: datetime) -> Reading:
        if self._last is None or self._last[0] != when:
            self._last = when, self._read(when)
        return self._last[1]

    def _read(self, when: datetime) -> Reading:
        moment, weight = self.week.sum(1)
        known = weight > 0
        estimate = moment / weight.clip(1e-30)
        noise = self.noise[0] / self.noise[1].clip(1e-30) + _total_scatter(estimate.clip(0))
        deviation = np.where(known, np.sqrt(noise / weight.clip(1e-30)), 100)
        base = positive(estimate, deviation)
        alike = _likeness(_TOTAL_KERNELS, int(4 * hour_of_week(when)), 672) @ self.week / noise
        parts = _departure(alike, base, 0.9), _departure(self.recent, np.ones(1), 0.5)
        departures, weights = map(np.concatenate, zip(*parts, strict=True))
        return Reading(base, estimate, deviation, departures, weights, _unruliness(self.misses))

    def add(self, when: datetime, observed: Array, noise: Array) -> None:
        reading, known = self.read(when), self.week[1].any(0)
        base, usual = (np.where(known, level, observed.clip(1)) for level in (reading.base, reading.seasonal))
        # A passing crowd counts as one busy period in the long run, but a rise that lasts lifts this ceiling.
        lately = np.exp(reading.departures[len(_TOTAL_KERNELS) + 2]).clip(1)
        steady = np.minimum(observed, 3 * np.maximum(base, usual) * lately + 4 * np.sqrt(noise + base))
        # The weight is free of units, so that a quiet past does not outvote a busy present.
        typical = np.where(known, self.noise[0] / self.noise[1].clip(1e-30), noise)
        weight = (typical + _total_scatter(base)) / (noise + _total_scatter(base))
        weight = weight.clip(0, 10)
        for summary in (self.week, self.misses, self.noise):
            summary *= 0.5 ** (self._step / LONG_HALF_LIFE)
        self.week[:, int(4 * hour_of_week(when))] += weight * steady, weight
        self.noise += (
            np.array([noise, np.ones_like(noise)]) / (noise + _total_scatter(base)) * _total_scatter(base)
        )
        self.misses += reading.weights[0] * _miss(steady, usual, noise + usual)
        self.recent *= 0.5 ** (self._step / _TOTAL_HALF_LIVES[:, None])
        weight = usual / (noise + usual + 0.02 * usual**2)
        readings = np.where(_TOTAL_HALF_LIVES[:, None] <= 3, observed, steady)
        self.recent[0] += weight * readings
        self.recent[1] += weight * usual
        self.forget_cache()


class ShareMemory:
    """The history of each node's share of its parent, indexed by node."""

    def __init__(self, side: int, period_hours: float) -> None:
        self._step = min(period_hours, 1.0)
        size = 2 * side**2
        self.long = np.zeros((2, size // 4, 4), np.float32)
        self.week = np.zeros((168, 2, min(size, _SEASONAL_NODES) // 4, 4), np.float32)
        self.recent = np.zeros((2, len(_SHARE_HALF_LIVES), size // 4, 4), np.float32)
        self.shares = np.full((size // 4, 4), 0.25, np.float32)
        self.misses = np.zeros((2, quadtree.depth_of(side)))
        self.fading = np.ones(1)  # grows in place of shrinking all of `week` every period
        self._alike: tuple[int, Array] | None = None

    def masses(self) -> Floats:
        """Every node's long-run share of the whole area."""
        masses, first = np.zeros(self.shares.size, np.float32), 1
        masses[1] = 1
        while first < len(self.shares):
            level = slice(first, 2 * first)
            masses.reshape(-1, 4)[level] = masses[level, None] * self.shares[level]
            first *= 4
        return masses

    def read(self, when: datetime, splits: Ints) -> Reading:
        """For the children of the sorted `splits`."""
        base = self.shares[splits]
        estimate, deviation = self._long_run(splits)
        departures, weights = np.zeros(
            (2, len(_SHARE_KERNELS) + len(_SHARE_HALF_LIVES), *base.shape), np.float32
        )
        coarse = slice(np.searchsorted(splits, self.week.shape[2]))
        kernels = slice(len(_SHARE_KERNELS))
        alike = self._alike_hours(when)[:, :, splits[coarse]]
        departures[kernels, coarse], weights[kernels, coarse] = _departure(
            alike, base[coarse], _spread(base[coarse])
        )
        recent = slice(kernels.stop, None)
        moment, precision = self.recent.take(splits, 2)
        departures[recent], weights[recent] = _departure(
            np.array([moment + precision * base, precision]), base, _spread(base)
        )
        unruliness = _unruliness(self.misses)[:, quadtree.level(splits)]
        return Reading(base, estimate, deviation, departures, weights, unruliness)

    def add(self, when: datetime, evidence: Evidence) -> None:
        splits, inner = evidence.splits, Tree(evidence.splits).inner
        base, (_, deviation) = self.shares[splits], self._long_run(splits)
        coarse = slice(np.searchsorted(splits, self.week.shape[2]))
        alike, usual = self._alike_hours(when)[:, 0, splits[coarse]], base.copy()
        usual[coarse] *= np.exp(_departure(alike, base[coarse], _spread(base[coarse]))[0])
        usual /= total(usual)[:, None]
        parent, observed, noise = evidence.mean[inner, None], fours(evidence.observed), fours(evidence.noise)
        scatter = base * (1 - base) * (parent + 0.01 * parent**2) + 1e-3 * parent + 1e-9

        self.recent *= (0.5 ** (self._step / _SHARE_HALF_LIVES[:, None, None])).astype(np.float32)
        weight = parent / (noise + scatter)
        self.recent[:, :, splits] += np.array([weight * (observed - usual * parent), weight * parent])[
            :, None
        ]

        # A passing crowd counts as one busy period, and no more, in the long run.
        expected, variance = evidence.expected[inner, None], evidence.expected_variance[inner, None]
        kept = np.minimum((expected + 4 * np.sqrt(variance)) / (parent + 1e-9), 1)
        residual = observed - parent * fours(evidence.expected) / (expected + 1e-9)
        outlying = _outlying(residual, noise + fours(evidence.expected_variance))
        weight = parent / (noise / kept**2 + scatter + outlying)
        summary = np.array([weight * observed, weight * parent], np.float32)
        decay = 0.5 ** (self._step / LONG_HALF_LIFE)
        self.misses *= decay**3
        chance = noise + usual * (1 - usual) * parent + (deviation * parent) ** 2
        spread = parent * np.sqrt(usual * (1 - usual))
        misses = total(_miss(observed - usual * parent + spread, spread, chance)) * (kept[:, 0] == 1)
        self.misses += [np.bincount(quadtree.level(splits), part, self.misses.shape[1]) for part in misses]
        # Shares drift slowly, so a rough estimate is worth keeping for longer than a sharp one.
        self.long *= np.maximum(1 / (1 + _DRIFT * self._step * self.long[1]), decay, dtype=np.float32)
        self.long[:, splits] += summary
        self.fading /= decay
        if self.fading[0] > 2:
            self.week /= self.fading[0]
            self.fading[0] = 1
        self.week[int(hour_of_week(when))][:, splits[coarse]] += summary[:, coarse] * self.fading[0]
        self._update_shares(splits)

    def add_survey(self, survey: Belief) -> None:
        """It has no time of day, so it adds to the long run alone."""
        rows = slice(np.searchsorted(survey.tree.splits, len(self.shares)))
        splits, parent = survey.tree.splits[rows], survey.mean[survey.tree.inner[rows], None] + 1e-9
        share = fours(survey.mean)[rows] / parent
        scatter = fours(survey.variance)[rows] + parent * (share * (1 - share) + 1e-3)
        precision = (parent**2 / scatter).clip(0, 1e5)
        self.long[:, splits] += np.array([precision * share, precision], np.float32)
        self._update_shares(splits)

    def _update_shares(self, splits: Ints) -> None:
        shares = positive(*self._long_run(splits))
        self.shares[splits] = shares / total(shares)[:, None]
        self.forget_cache()

    def forget_cache(self) -> None:
        self._alike = None

    def _long_run(self, splits: Ints) -> tuple[Floats, Floats]:
        """Estimates that sum to one, and their standard deviations, from a weak prior of even shares."""
        moment, precision = self.long.take(splits, 1)
        variance = 1 / (precision + 10)
        estimate = (moment + 2.5) * variance
        return estimate - variance * ((total(estimate) - 1) / total(variance))[:, None], np.sqrt(variance)

    def _alike_hours(self, when: datetime) -> Array:
        hour = int(hour_of_week(when))
        if self._alike is None or self._alike[0] != hour:
            sums = (
                _likeness(_SHARE_KERNELS, hour, 168) @ self.week.reshape(168, -1) / np.float32(self.fading[0])
            )
            self._alike = hour, sums.reshape(-1, *self.week.shape[1:]).swapaxes(0, 1)
        return self._alike[1]


def _spread(share: Array) -> Array:
    """How far a share strays from its long-run value, relative to it."""
    return 0.6 * (1.02 - share)


def _outlying(residual: Array, variance: Array) -> Array:
    """Extra variance that keeps a reading beyond three deviations from dominating an average."""
    return (residual**2 - 9 * variance).clip(0)


def _total_scatter(level: Array) -> Array:
    return level + 0.05 * level**2 + 0.1


def _miss(observed: Array, usual: Array, chance: Array) -> Array:
    """A summary of squared error beyond `chance`, relative to the square of `usual`."""
    variance = chance + 0.05 * usual**2 + 1e-9
    weight = usual**2 / variance**2 / 3
    return np.array(
        [weight * (np.minimum((observed - usual) ** 2, 16 * variance) - chance), weight * usual**2]
    )


def _unruliness(misses: Array) -> Array:
    return np.array(_departure(misses, np.array(0.05), 1.5))
