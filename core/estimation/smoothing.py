"""Predicts each period of a run from all the others: from like hours and days, and from those close by.

Each kind of likeness in turn corrects the predictions so far. How far it is trusted is whatever predicts
the left-out readings best, so nothing here is set for a city. Arrays have a row for each period and a
column for each series.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np
from scipy.sparse import csr_array

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space.tree import total
from veilgrid.core.time.likeness import hour_of_week, likeness

# For each period, a weighted sum over the other periods.
Kernel = Callable[[Floats], Floats]

_LIKE_TIMES = ((2.5, "all"), (0.8, "all"), (1.5, "type"), (0.5, "type"), (1.5, "same"))
_HALF_LIVES = (72, 8, 1)  # in hours, or in periods where those are longer
_SPREADS = np.array([0.01, 0.03, 0.08, 0.2, 0.5, 1.2], np.float32)  # of a relative correction
_USUAL_LOOSENESS = 0.02
_ODD_DAY, _DAY_DOUBT = 2.5, 10  # in deviations; and in variances of the day's factor


class Smoother:
    def __init__(self, clock: Sequence[datetime], period_hours: float) -> None:
        hours, slot = np.unique(np.rint([6 * hour_of_week(when) for when in clock]), return_inverse=True)
        self._day = np.unique([when.toordinal() for when in clock], return_inverse=True)[1]
        self._always: Kernel = lambda values: values.sum(0) - values
        self._like = [_by_slot(slot, likeness(hours / 6, hours / 6, *kind)) for kind in _LIKE_TIMES]
        self._near = [_fading(0.5 ** (min(period_hours, 1) / half_life)) for half_life in _HALF_LIVES]

    def totals(self, observed: Floats, noise: Floats, usual: float) -> tuple[Floats, Floats]:
        """The mean and variance of each period's total, from readings with the variance `noise`."""
        observed, noise, group = observed[:, None], noise[:, None], np.zeros(1, int)
        expected = np.full(observed.shape, usual)
        # The daily rhythm and the trend are too large for one correction.
        for kernel in (self._always, self._like[0], self._like[0], self._near[0], *self._like, *self._near):
            expected *= _correction(kernel, observed, expected, _variance(expected, noise, 1), 1, group)
        factor, doubt = self._odd_days(observed[:, 0], expected[:, 0], noise[:, 0])
        expected *= factor[:, None]
        looseness = _looseness(observed - expected, noise + expected, expected**2, group)
        return expected[:, 0], (expected + looseness * expected**2)[:, 0] + doubt

    def _odd_days(self, observed: Floats, expected: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """A factor that gives way to a day whose readings rule its expectation out, as a closure's do.

        With it comes the variance that this adds to each period.
        """
        variance = _variance(expected, noise, 1)
        pull = np.bincount(self._day, expected / variance * (observed - expected))[self._day]
        weight = np.bincount(self._day, expected**2 / variance)[self._day] + 1e-9
        surprise = (pull**2 / weight / _ODD_DAY**2) ** 4
        trust = surprise / (1 + surprise) * (np.bincount(self._day)[self._day] > 1)
        # The day's periods all err together, which their sum's interval would not otherwise know.
        return (1 + trust * pull / weight).clip(0.01), trust * expected**2 / weight * _DAY_DOUBT

    def shares(
        self, observed: Floats, noise: Floats, parent: Floats, usual: Floats, group: Ints
    ) -> tuple[Floats, Floats]:
        """Each four siblings' shares of their `parent`, and their looseness. A `group` is trusted alike."""
        shares, rest = np.broadcast_to(usual, observed.shape), 1.02 - usual
        for kernel in (self._always, *self._like, *self._near):
            expected = parent * shares
            variance = _variance(expected, noise, rest)
            variance += ((observed - expected) ** 2 - 9 * (variance + (0.3 * expected) ** 2)).clip(0)
            shares = shares * _correction(kernel, observed, expected, variance, rest, group)
            shares /= total(shares.reshape(len(shares), -1, 4)).repeat(4, 1)
        expected = parent * shares
        looseness = _looseness(observed - expected, noise + expected * rest, expected * parent * rest, group)
        return shares.reshape(len(shares), -1, 4), looseness[::4]


def _by_slot(slot: Ints, weights: Floats) -> Kernel:
    gather = csr_array((np.ones(len(slot), np.float32), (slot, np.arange(len(slot)))))
    weights = weights.astype(np.float32)
    return lambda values: (weights @ (gather @ values))[slot] - values


def _fading(decay: float) -> Kernel:
    from scipy.signal import lfilter  # slow to import, and an hourly append never needs it

    def earlier(values: Floats) -> Floats:
        return lfilter(*np.array([[0, decay], [1, -decay]], np.float32), values, axis=0)

    return lambda values: earlier(values) + earlier(values[::-1])[::-1]


def _variance(expected: Floats, noise: Floats, rest: Floats | float) -> Floats:
    return noise + expected * rest + (0.1 * rest * expected) ** 2 + 1e-3


def _correction(
    kernel: Kernel, observed: Floats, expected: Floats, variance: Floats, rest: Floats | float, group: Ints
) -> Floats:
    """The factor by which the other periods say that each expectation is off."""
    pull, weight = expected / variance * (observed - expected), expected**2 / variance
    others_pull, others_weight = kernel(pull), kernel(weight).clip(0)

    def step(spread: Floats) -> Floats:
        return others_pull / (others_weight + 1 / (spread * rest) ** 2)

    losses = [
        np.bincount(group, (tried * (tried * weight - 2 * pull)).sum(0)) for tried in map(step, _SPREADS)
    ]
    best = step(_SPREADS[np.argmin(losses, 0)][group])
    return np.maximum(1 + best, 0.4 * np.exp(1.5 * (best + 0.6).clip(-2, 0)))


def _looseness(residual: Floats, chance: Floats, scale: Floats, group: Ints) -> Floats:
    """For each series, its group's squared error beyond `chance`, in units of `scale`."""
    looseness = np.full(len(group), _USUAL_LOOSENESS, np.float32)
    for _ in range(3):
        variance = chance + looseness * scale + 1e-6
        weight = scale / variance / variance
        excess, worth = (
            np.bincount(group, (weight * term).sum(0))
            for term in (np.minimum(residual**2, 25 * variance) - chance, scale)
        )
        prior = _USUAL_LOOSENESS**-2
        looseness[:] = ((excess + prior * _USUAL_LOOSENESS) / (worth + prior)).clip(2e-4, 0.5)[group]
    return looseness
