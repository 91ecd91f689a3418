"""A store, opened for reading."""

import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from veilgrid.core.answers.pool import ALONE, Pool
from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.space.sites import Sites
from veilgrid.core.store.contents import Contents, understood
from veilgrid.core.store.database import connect, tables
from veilgrid.core.store.guarantee import describe_guarantee
from veilgrid.core.store.published import MEASURED, MODEL_ASSISTED, PublishedPeriod
from veilgrid.core.time.spans import Span, Time, from_seconds, gaps_between, second_of

PathLike = str | os.PathLike[str]

# The viewer opens its store again after each run, and the old one may linger.
_POOLS_IN_USE: WeakValueDictionary[Hashable, Pool] = WeakValueDictionary()


class Store:
    """Holds no connection, so threads may share it, and it sees periods that are added later."""

    def __init__(self, path: PathLike) -> None:
        self.path = expanded(path)
        if not self.path.is_file():
            raise VeilgridError(f"There is no store at {path}.")
        with self.contents() as contents:
            identity = contents.identity()
            if identity is None:
                raise VeilgridError(f"{path} holds no release, so it is not a store.")
            self.identity, self.run_defaults = identity, contents.run_defaults()
        self.parameters, self.support = identity.parameters, identity.support
        self.grid, self.timezone = self.parameters.grid, self.parameters.timezone
        # A survey takes tens of megabytes once it is asked. A year of hours has four or five.
        self._pools = {alone: lru_cache(5)(partial(self._read_pool, not alone)) for alone in (False, True)}

    @classmethod
    def find(cls, path: Path) -> "Store | None":
        """None where one may be created: there is no file, or a first run was stopped before it committed."""
        if not path.exists():
            return None
        with connect(path) as database:
            blank = not tables(database)
        return None if blank else cls(path)

    @contextmanager
    def contents(self) -> Iterator[Contents]:
        with connect(self.path) as database:
            yield Contents(database)

    @property
    def ledger_path(self) -> Path:
        shared = self.run_defaults.ledger_path
        return self.path.resolve().parent / shared if shared else self.path

    def revision(self) -> tuple[int, ...]:
        """Changes whenever the store or its ledger does. It reads no table, so it can be polled."""
        files = [path.stat() for path in (self.path, self.ledger_path) if path.exists()]
        return tuple(fact for file in files for fact in (file.st_ino, file.st_size, file.st_mtime_ns))

    def periods(self) -> pd.DataFrame:
        """Each released period's start, end, number of regions, and whether it lies in an outage.

        `releases` is how often it was released. Each was charged, and answers come from the latest.
        """
        with self.contents() as contents:
            starts, ends, regions, releases = contents.periods().T
        times = {"start": from_seconds(starts, self.timezone), "end": from_seconds(ends, self.timezone)}
        outage = self.in_outage(starts, ends)
        return pd.DataFrame(times | {"regions": regions, "outage": outage, "releases": releases})

    def gaps(self) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
        """The start and end of each stretch inside the store that has not been released."""
        with self.contents() as contents:
            spans = [Span(*edges) for edges in contents.periods()[:, :2].tolist()]
        return [gap.times(self.timezone) for gap in gaps_between(spans)]

    def end(self) -> pd.Timestamp:
        """When the last released period ends."""
        with self.contents() as contents:
            return contents.last_period().times(self.timezone)[1]

    def guarantee(self) -> dict[str, str]:
        """What the store promises, in plain sentences by heading."""
        with self.contents() as contents:
            return describe_guarantee(self.parameters, contents.periods()[:, 3], contents.caps())

    def latest_sites(self) -> Sites | None:
        """The zones or stations of the last period."""
        with self.contents() as contents:
            return contents.release(contents.last_period().start).sites_on(self.grid)

    def bytes_per_period(self) -> float:
        """The mean size of a release. The forecaster's state, which does not grow, comes on top."""
        with self.contents() as contents:
            return contents.mean_release_bytes()

    def in_outage(self, starts: Ints, ends: Ints) -> Bools:
        with self.contents() as contents:
            overlaps = [outage.overlaps(starts, ends) for outage in contents.outages()]
        return np.any([np.zeros(len(starts), bool), *overlaps], axis=0)

    def basis(self, measurements_only: bool = False) -> str:
        """What the answers rest on."""
        return MEASURED if measurements_only or self.parameters.method == "predicted" else MODEL_ASSISTED

    def period(self, start: Time, *, measurements_only: bool = False) -> PublishedPeriod:
        second = second_of(start, self.timezone)
        with self.contents() as contents:
            if not contents.starts(Span(second, second + 1)):
                raise self.not_released(second)
        (period,) = self.read([second], measurements_only=measurements_only)
        return period

    def read(self, starts: Iterable[int], *, measurements_only: bool = False) -> Iterator[PublishedPeriod]:
        """Released periods one at a time, by their starts in seconds."""
        with self.contents() as contents:
            for start in starts:
                packed = contents.release(int(start))
                pool = self._pools[measurements_only](packed.pool, packed.sites) if packed.pool else ALONE
                yield PublishedPeriod(self.identity, packed, pool, measurements_only=measurements_only)

    def _read_pool(self, with_survey: bool, number: int, sites: bytes | None) -> Pool:
        support = Sites.from_bytes(sites, self.grid).support if sites else self.support
        with self.contents() as contents, understood("pools"):
            packed = contents.pool(number)
            key = self.identity.id, number, packed, sites, with_survey
            if (pool := _POOLS_IN_USE.get(key)) is None:
                pool = _POOLS_IN_USE[key] = packed.unpacked(self.grid.side, support, with_survey=with_survey)
        return pool

    def not_released(self, start: int) -> VeilgridError:
        time = from_seconds([start], self.timezone)[0]
        edge = self.parameters.last_edge(time)
        hint = f" The period that holds it starts at {edge.isoformat()}." if edge != time else ""
        return VeilgridError(
            f"No released period starts at {time.isoformat()}. "
            f"The store runs from {self.parameters.start.isoformat()} to {self.end().isoformat()}.{hint}"
        )
