"""The sets of periods that are summed ahead, so that any long selection is made of few parts."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Ints

FEWEST_PERIODS = 7  # in a block
_HOUR, _DAY = 3600, 86400
_SEASON_DAYS = 98  # longer than any surveyed run of hours


def days_and_weeks(clock: Ints) -> tuple[Ints, Ints]:
    """The numbers of those that hold times, in seconds on the local clock. Weeks begin on Monday."""
    return clock // _DAY, (clock // _DAY + 3) // 7


class Cover(NamedTuple):
    """The blocks and the single periods that make up a selection."""

    blocks: list[int]
    alone: Ints


class Blocks:
    """Weeks and days, for ranges, and each hour of the week through a season, for windows that recur.

    A block lies within one of the `runs`. `members` has each block's periods; a week follows its days.
    """

    def __init__(self, clock: Ints, runs: Ints) -> None:
        day, week = days_and_weeks(clock)
        self._week, self._season = week, (day - day[:1]) // _SEASON_DAYS
        season = self._season.copy()
        for run in np.unique(runs):
            if np.ptp(day[runs == run]) < _SEASON_DAYS:
                season[runs == run] = 0
        self.members: list[Ints] = []
        days, weeks, hours = (
            self._add(key * (runs.max(initial=0) + 1) + runs)
            for key in (day, week, 168 * season + clock // _HOUR % 168)
        )
        self._sizes = np.array([*map(len, self.members), 0])
        self._kinds = weeks, days, hours

    def cover(self, chosen: Ints, below: int | None = None) -> Cover:
        """With any blocks, or with those numbered `below`."""
        taken = []
        for blocks in self._kinds:
            found, sizes = np.unique(blocks[chosen], return_counts=True)
            whole = found[(sizes == self._sizes[found]) & (below is None or found < below)]
            taken += whole.tolist()
            chosen = chosen[~np.isin(blocks[chosen], whole)]
        return Cover(taken, chosen)

    def pieces(self, cover: Cover) -> list[Ints]:
        """Its blocks by season and its single periods by week. Most stay the same when a range is moved."""
        seasons = defaultdict(list)
        for members in (self.members[block] for block in cover.blocks):
            seasons[self._season[members[0]]].append(members)
        weeks = self._week[cover.alone]
        blocks = [np.sort(np.concatenate(members)) for members in seasons.values()]
        return blocks + [cover.alone[weeks == week] for week in np.unique(weeks)]

    def _add(self, keys: Ints) -> Ints:
        """Gives each period's block, or -1."""
        blocks, order = np.full(len(keys), -1), np.argsort(keys, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if len(members) >= FEWEST_PERIODS:
                blocks[members] = len(self.members)
                self.members.append(members)
        return blocks
