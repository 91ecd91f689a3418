"""Sums over a store's periods, and the upkeep of the tallies that it holds for them."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b

import numpy as np

from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.sums import Period, Sums
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.progress import Progress
from veilgrid.core.store.contents import Contents
from veilgrid.core.store.database import connect_to_write, transaction
from veilgrid.core.store.published import MEASURED, MODEL_ASSISTED, answers_from, estimates_from, holding
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import from_seconds, to_seconds

_TALLY_VERSION = 1  # raise it when a tally's contents or bytes change, and stores make theirs again
_TALLIES_AT_ONCE = 400


class StoredSums(Sums):
    """Of the periods that a store held when this was made, numbered as the rows of `Store.periods`.

    A stored tally is named by the very releases that it sums, so it is either right or never asked for.
    """

    def __init__(self, store: Store, *, measurements_only: bool = False) -> None:
        with store.contents() as contents:
            self.starts, self.ends, self._editions, formats, pools, sites = contents.releases().T
        self.basis, self._store = store.basis(measurements_only), store
        self._in_format_1 = formats == 1

        def read(chosen: Ints) -> Iterator[Period]:
            for period in store.read(self.starts[chosen], measurements_only=measurements_only):
                yield Period(period.model, period.pool, period.sites)

        clock = to_seconds(from_seconds(self.starts, store.timezone).tz_localize(None))
        runs = np.unique((pools << 32) + (sites << 1) + self._in_format_1, return_inverse=True)[1]
        super().__init__(store.grid.side, len(self.starts), read, clock, runs)

    def answers(self, moments: Moments) -> Answers:
        """Estimates and intervals, as `veilgrid query` gives them for a sum."""
        return answers_from(moments, self.basis == MODEL_ASSISTED)

    def each(self, series: Moments, chosen: Ints) -> Answers:
        """As `veilgrid query --each` gives them. The first axis of `series` follows `chosen`."""
        return holding(self.estimates(series.mean, chosen), *self.answers(series)[1:])

    def estimates(self, mean: Floats, each: Ints | None = None) -> Floats:
        """Of sums, or of a series that has a row for `each` of some periods.

        A series gives means, since the medians of small counts would not add up to their sum's. But periods
        of format 1 were published as medians, which must not change.
        """
        usual = estimates_from(mean, self.basis == MODEL_ASSISTED)
        if each is None:
            return usual
        return np.where(self._in_format_1[each], usual.T, estimates_from(mean, model_assisted=False).T).T

    def _is_asked_alone(self, period: int) -> bool:
        return bool(self._in_format_1[period])  # which keeps the intervals that it was published with

    def _kept(self, blocks: list[int]) -> Iterator[bytes]:
        if blocks:
            with self._store.contents() as contents:
                yield from contents.tallies(map(self._name, blocks))

    def _name(self, block: int) -> int:
        members = self._blocks.members[block]
        releases = np.array([self.starts[members], self._editions[members]], "<i8").tobytes()
        digest = blake2b(f"{_TALLY_VERSION} {self.basis}".encode() + releases, digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    @cached_property
    def _worth_keeping(self) -> dict[int, int]:
        """Blocks by name. One that holds the last period may be about to grow."""
        blocks = enumerate(self._blocks.members)
        return {self._name(block): block for block, members in blocks if members[-1] < self.count - 1}


def keep_tallies(store: Store, progress: Progress) -> None:
    """Adds those that are missing and drops the outdated. They are made while others may write."""
    done = 0
    while True:
        with store.contents() as contents:
            kept, released = contents.tally_names(), contents.release_count()
        wanted = _wanted(store)
        if kept == wanted.keys():
            return
        missing, made = [name for name in wanted if name not in kept], {}
        for name in missing[:_TALLIES_AT_ONCE]:
            sums, block = wanted[name]
            made[name] = sums._build(block)
            progress("Summing", done + len(made), done + len(missing))
        with connect_to_write(store.path) as database, transaction(database):
            contents = Contents(database)
            if contents.release_count() != released:  # which may have changed some blocks' names
                wanted = _wanted(store)
            contents.keep_tallies(made, set(wanted))
        if len(made) == len(missing):
            return
        done += len(made)


def _wanted(store: Store) -> dict[int, tuple[StoredSums, int]]:
    every = [StoredSums(store, measurements_only=basis == MEASURED) for basis in {store.basis(), MEASURED}]
    return {name: (sums, block) for sums in every for name, block in sums._worth_keeping.items()}
