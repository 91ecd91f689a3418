"""Maps and answers for any selection of periods."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Model, Places
from veilgrid.core.answers.pool import ALONE, Pool
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space.sites import Sites


class Period(NamedTuple):
    model: Model
    pool: Pool = ALONE
    sites: Sites | None = None


class Sums:
    """Over periods that are numbered from 0, and that `read` gives by their numbers. Threads may share it.

    A selection is an array of such numbers, in order. Counts are of all rows: pools are settled.
    """

    def __init__(self, side: int, count: int, read: Callable[[Ints], Iterable[Period]]) -> None:
        self.side, self.count, self._read = side, count, read

    @classmethod
    def of(cls, side: int, periods: Sequence[Period]) -> "Sums":
        return cls(side, len(periods), lambda chosen: (periods[index] for index in chosen))

    def density(self, chosen: Ints) -> Floats:
        """Expected counts by cell, indexed [row, column] from the south-west."""
        parts = (period.pool.factor * period.model.density for period in self._read(chosen))
        return sum(parts, np.zeros((self.side, self.side)))

    def totals(self) -> Floats:
        """Each period's expected count in the whole area."""
        every = self._read(np.arange(self.count))
        return np.array([period.pool.factor * period.model.density.sum() for period in every])

    def moments(self, places: Places, chosen: Ints) -> Moments:
        """Of each place's sum."""
        total = Moments.zeros(len(places))
        for (pool, sites), periods in groupby(self._read(chosen), lambda period: period[1:]):
            found = [places.moments(period.model, sites) for period in periods]
            total += pool.settle(sum(found[1:], found[0]), len(found), pool.surveyed(places, sites))
        return total

    def grouped(self, places: Places, groups: Sequence[Ints]) -> Moments:
        """A row of the places' sums for each selection."""
        found = [self.moments(places, chosen) for chosen in groups]
        rows = np.reshape([[one.mean, one.variance, one.shared] for one in found], (-1, 3, len(places)))
        return Moments(*rows.swapaxes(0, 1))

    def series(self, places: Places, chosen: Ints) -> Moments:
        """A row of the places' counts for each period."""
        return self.grouped(places, list(chosen[:, None]))
