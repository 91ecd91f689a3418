"""Maps and answers for any selection of periods."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from veilgrid.core.answers.blocks import FEWEST_PERIODS, Blocks, Cover, days_and_weeks
from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Model, Places
from veilgrid.core.answers.pool import ALONE, Pool
from veilgrid.core.answers.tally import Tally
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.space.sites import Sites

_TALLIES_HELD = 128  # each takes up to half a megabyte
_FEW_PARTS = 30  # are added up afresh, so that they do not crowd out the sums of many
_MONDAY = 4 * 86400


class Period(NamedTuple):
    model: Model
    pool: Pool = ALONE
    sites: Sites | None = None


class Sums:
    """Over periods that are numbered from 0, and that `read` gives by their numbers. Threads may share it.

    A selection is an array of such numbers, in order, and no other period is read for it. Counts are of all
    rows: pools are settled. `clock` has the periods' starts, in seconds on the local clock; by default they
    are hours. Periods with the same number in `runs` share a pool and sites; by default all do.
    """

    def __init__(
        self,
        side: int,
        count: int,
        read: Callable[[Ints], Iterable[Period]],
        clock: Ints | None = None,
        runs: Ints | None = None,
    ) -> None:
        self.side, self.count, self._read = side, count, read
        self._clock = _MONDAY + 3600 * np.arange(count) if clock is None else clock
        self._runs = np.zeros(count, np.int64) if runs is None else runs
        self._built: dict[int, bytes] = {}
        self._recent = lru_cache(_TALLIES_HELD)(self._add_up)

    def warm(self, progress: Progress = no_progress) -> None:
        """Sums every block now, which otherwise waits until a selection first holds it."""
        for block in range(count := len(self._blocks.members)):
            self._build(block)
            progress("Summing", block + 1, count)

    def density(self, chosen: Ints) -> Floats:
        """Expected counts by cell, indexed [row, column] from the south-west."""
        density = np.zeros((self.side, self.side))
        for like, (members,) in self._by_run([chosen]):
            density += like.pool.factor * self._tally(members).model(like.model).density
        return density

    def totals(self, chosen: Ints | None = None) -> Floats:
        """The expected count in the whole area, of each period or of each that is chosen."""
        chosen, totals = np.arange(self.count) if chosen is None else chosen, np.zeros(self.count)
        for members, tally in self._parts(self._blocks.cover(chosen)):
            totals[members] = tally.periods[:, 0]
        return totals[chosen]

    def moments(self, places: Places, chosen: Ints, progress: Progress = no_progress, **how: bool) -> Moments:
        """Of each place's sum. `how` is as for `grouped`."""
        return self.grouped(places, [chosen], progress, **how)[0]

    def series(self, places: Places, chosen: Ints, progress: Progress = no_progress) -> Moments:
        """A row of the places' counts for each period. It reads every one: `steps` is for long spans."""
        return self.grouped(places, list(chosen[:, None]), progress)

    def steps(self, chosen: Ints, most: int) -> list[Ints]:
        """A selection cut into at most so many: single periods, days, weeks, or as few weeks as will do."""
        day, week = days_and_weeks(self._clock[chosen])
        weeks = (week - week[:1]) // (np.ptp(week) // most + 1) if len(week) else week
        cuts = (np.flatnonzero(np.diff(step)) + 1 for step in (chosen, day, week, weeks))
        return np.split(chosen, next(at for at in cuts if len(at) < most)) if len(chosen) else []

    def grouped(
        self,
        places: Places,
        groups: Sequence[Ints],
        progress: Progress = no_progress,
        *,
        variances: bool = True,
        by_site: bool = True,
    ) -> Moments:
        """A row of the places' sums for each selection. Without `by_site`, places take cells by area."""
        total, done = Moments(*np.zeros((3, len(groups), len(places)))), 0
        steps = sum(map(len, groups))
        for like, parts in self._by_run(groups):
            sites = like.sites if by_site else None
            surveyed = like.pool.surveyed(places, sites) if variances else None
            for row, members in enumerate(parts):
                found: list[Moments] = []
                for model, periods in self._models(members, like, variances):
                    found = [reduce(add, found, moments_of(places, model, sites, variances))]
                    progress("Answering", done := done + periods, steps)
                if found:
                    total[row] += like.pool.settle(found[0], len(members), surveyed)
        return total

    def _models(self, members: Ints, like: Period, variances: bool) -> Iterator[tuple[Model, int]]:
        """Those that add up to some periods of one run, and how many each stands for."""
        if len(members) >= FEWEST_PERIODS and not (variances and self._is_asked_alone(members[0])):
            yield self._tally(members).model(like.model), len(members)
        elif len(members):
            yield from ((period.model, 1) for period in self._read(members))

    def _is_asked_alone(self, period: int) -> bool:
        """Whether the intervals of a period's run must come from each of its periods in turn."""
        return False

    def _by_run(self, groups: Sequence[Ints]) -> Iterator[tuple[Period, list[Ints]]]:
        """For each run that they touch, one of its periods, and its part of each selection."""
        every = np.concatenate([np.empty(0, np.int64), *groups])
        for run, first in zip(*np.unique(self._runs[every], return_index=True), strict=True):
            (like,) = self._read(every[first : first + 1])
            yield like, [chosen[self._runs[chosen] == run] for chosen in groups]

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self._clock, self._runs)

    def _tally(self, chosen: Ints) -> Tally:
        return self._recent(chosen.astype(np.int64).tobytes())

    def _add_up(self, chosen: bytes) -> Tally:
        cover = self._blocks.cover(np.frombuffer(chosen, np.int64))
        if (
            len(cover.blocks) + len(cover.alone) > _FEW_PARTS
            and len(pieces := self._blocks.pieces(cover)) > 1
        ):
            return Tally.summed(((piece, self._tally(piece)) for piece in pieces), self.side)
        return Tally.summed(self._parts(cover), self.side)

    def _parts(self, cover: Cover) -> Iterator[tuple[Ints, Tally]]:
        for packed, block in zip(self._kept(cover.blocks), cover.blocks, strict=True):
            tally = Tally.from_bytes(packed) or Tally.from_bytes(self._build(block))
            assert tally
            yield self._blocks.members[block], tally
        if len(cover.alone):
            for period, number in zip(self._read(cover.alone), cover.alone[:, None], strict=True):
                yield number, Tally.of(period.model, period.pool.factor)

    def _kept(self, blocks: list[int]) -> Iterable[bytes]:
        """Their tallies, where they were made earlier."""
        return [b""] * len(blocks)

    def _build(self, block: int) -> bytes:
        if block not in self._built:
            cover = self._blocks.cover(self._blocks.members[block], below=block)
            self._built[block] = Tally.summed(self._parts(cover), self.side).to_bytes()
        return self._built[block]


def moments_of(places: Places, model: Model, sites: Sites | None, variances: bool) -> Moments:
    """Of the rows kept, for a pool to settle."""
    if variances:
        return places.moments(model, sites)
    return replace(Moments.zeros(len(places)), mean=places.means(model, sites))
