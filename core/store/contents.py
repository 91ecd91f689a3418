"""The tables of a store, and every statement that reads or writes them."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.sites import Sites
from veilgrid.core.store.database import Damaged, create_tables, one_row, tables
from veilgrid.core.store.packing import pack_mask, unpack_mask
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.pools import PackedPool
from veilgrid.core.store.schema import FORMAT_VERSION, STORE_TABLES, TALLIES
from veilgrid.core.time.spans import Span


@dataclass(frozen=True, eq=False)
class Identity:
    """What never changes after a store's first release. `ledger_id` is empty until then."""

    id: str
    parameters: Parameters
    support: Bools | None
    ledger_id: str


class RunDefaults(NamedTuple):
    """What a later run need not repeat.

    `ledger_path` leads from the store's folder to a shared ledger. `zones` are the zones' ids and sites.
    """

    reading: str
    grace: str
    ledger_path: str | None
    timezone_stated: bool
    zones: bytes | None


class PackedRelease(NamedTuple):
    span: Span
    regions: int
    measurements: bytes
    belief: bytes | None
    sites: bytes | None = None
    pool: int | None = None

    def sites_on(self, grid: Grid) -> Sites | None:
        return Sites.from_bytes(self.sites, grid) if self.sites else None


class Contents:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run = database.execute

    def identity(self) -> Identity | None:
        """None where the file holds no store."""
        if "store" not in tables(self._database):
            return None
        store_id, text, mask, ledger_id = one_row(self._database, "SELECT * FROM store")
        with understood("parameters"):
            parameters = Parameters.from_json(text)
        return Identity(store_id, parameters, mask and unpack_mask(mask, parameters.grid.side), ledger_id)

    def create(self, identity: Identity, history: list[tuple[int, int, bytes]]) -> None:
        create_tables(self._database, STORE_TABLES)
        mask = None if identity.support is None else pack_mask(identity.support)
        row = identity.id, identity.parameters.to_json(), mask, identity.ledger_id
        self._run("INSERT INTO store VALUES (?, ?, ?, ?)", row)
        self._database.executemany("INSERT INTO public_history VALUES (?, ?, ?)", history)

    def run_defaults(self) -> RunDefaults:
        return RunDefaults(*one_row(self._database, "SELECT * FROM run_defaults"))

    def keep_run_defaults(self, defaults: RunDefaults) -> None:
        self._run("DELETE FROM run_defaults")
        self._run("INSERT INTO run_defaults VALUES (?, ?, ?, ?, ?)", defaults)

    def periods(self) -> Ints:
        """Rows of start, end, number of regions and number of releases, in order."""
        query = """SELECT start, end, regions,
                       1 + (SELECT count(*) FROM superseded WHERE start = periods.start)
                   FROM periods ORDER BY start"""
        return np.array(self._run(query).fetchall(), np.int64).reshape(-1, 4)

    def editions(self, span: Span) -> Counter[int]:
        """By its start, how often each period of a span has been released."""
        earlier = self._run("SELECT start FROM superseded WHERE start >= ? AND start < ?", span)
        return Counter([start for (start,) in earlier] + self.starts(span))

    def starts(self, span: Span) -> list[int]:
        query = "SELECT start FROM periods WHERE start >= ? AND start < ? ORDER BY start"
        return [start for (start,) in self._run(query, span)]

    def releases(self) -> Ints:
        """Rows of start, end, edition, the format that was current, pool and sites, or 0 for none."""
        query = """SELECT start, end, 1 + (SELECT count(*) FROM superseded WHERE start = periods.start),
                       format, ifnull(pool, 0), ifnull(sites, 0), releases.start ISNULL
                   FROM periods LEFT JOIN releases USING (start) ORDER BY start"""
        rows = np.array(self._run(query).fetchall(), np.int64).reshape(-1, 7)
        known = [[0, *(id for (id,) in self._run(f"SELECT id FROM {table}"))] for table in ("pools", "sites")]
        if rows[:, 6].any() or not all(np.isin(*pair).all() for pair in zip(rows.T[4:6], known, strict=True)):
            raise Damaged
        return rows[:, :6]

    def release_count(self) -> int:
        """Every release adds one, a period's second too."""
        query = "SELECT (SELECT count(*) FROM periods) + (SELECT count(*) FROM superseded)"
        return int(one_row(self._database, query)[0])

    def require_whole(self) -> None:
        """Every period has its release, pool and sites, and every release its period."""
        query = "SELECT (SELECT count(*) FROM releases) = (SELECT count(*) FROM periods)"
        if not (len(self.releases()) and one_row(self._database, query)[0]):
            raise Damaged

    def last_period(self) -> Span:
        return Span(*one_row(self._database, "SELECT start, end FROM periods ORDER BY start DESC LIMIT 1"))

    def release(self, start: int) -> PackedRelease:
        """A period's latest."""
        query = """SELECT end, regions, measurements, belief, packed, pool
                   FROM periods JOIN releases USING (start) LEFT JOIN sites ON id = releases.sites
                   WHERE start = ?"""
        end, *rest = one_row(self._database, query, start)
        return PackedRelease(Span(start, end), *rest)

    def add(self, release: PackedRelease, edition: int) -> None:
        """A period's earlier release, if there is one, is kept aside: people may have seen it."""
        span, regions, measurements, belief, sites, pool = release
        if edition > 1:
            earlier = "SELECT start, ?, measurements, belief, sites, pool FROM releases WHERE start = ?"
            self._run(f"INSERT INTO superseded {earlier}", (edition - 1, span.start))
            self._unlearn(span)
        row = span.start, measurements, belief, sites and self._sites_id(sites), pool
        self._run("INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?)", (*span, regions, FORMAT_VERSION))
        self._run("INSERT OR REPLACE INTO releases VALUES (?, ?, ?, ?, ?)", row)

    def add_pool(self, pool: PackedPool) -> int:
        return self._run("INSERT INTO pools VALUES (NULL, ?, ?, ?, ?)", pool).lastrowid or 0

    def pool(self, number: int) -> PackedPool:
        return PackedPool(*one_row(self._database, "SELECT * FROM pools WHERE id = ?", number)[1:])

    def caps(self) -> list[int]:
        """The cap of each run that protected a person in all, in the order of their release."""
        with understood("pools"):
            runs = [json.loads(facts) for (facts,) in self._run("SELECT facts FROM pools ORDER BY id")]
            return [facts["scale_up"]["cap"] for facts in runs if facts["scale_up"]]

    def _sites_id(self, packed: bytes) -> int:
        known = self._run("SELECT id FROM sites WHERE packed = ?", (packed,)).fetchone()
        return (
            known[0] if known else self._run("INSERT INTO sites VALUES (NULL, ?)", (packed,)).lastrowid or 0
        )

    def outages(self) -> list[Span]:
        return [Span(*row) for row in self._run("SELECT * FROM outages ORDER BY start")]

    def add_outage(self, outage: Span) -> None:
        if self._run("INSERT OR IGNORE INTO outages VALUES (?, ?)", outage).rowcount:
            self._unlearn(outage)

    def lift_outages(self, span: Span) -> None:
        for outage in self.outages():
            if outage.overlaps(*span):
                self._run("DELETE FROM outages WHERE start = ? AND end = ?", outage)
                for start, end in ((outage.start, span.start), (span.end, outage.end)):
                    if start < end:
                        self._run("INSERT OR IGNORE INTO outages VALUES (?, ?)", (start, end))

    def _unlearn(self, span: Span) -> None:
        """Drops the forecaster's states that may have learnt from a span."""
        self._run("DELETE FROM forecaster WHERE learnt_until > ?", (span.start,))

    def history(self) -> Iterator[tuple[int, int, bytes]]:
        """Rows of start, end and exact counts, which the user declared public."""
        return self._run("SELECT * FROM public_history ORDER BY start")

    def history_span(self) -> Span | None:
        span = Span(*self._run("SELECT min(start), max(end) FROM public_history").fetchone())
        return None if span.start is None else span

    def state(self, version: str, until: int) -> tuple[int, bytes] | None:
        """The forecaster's latest state of this version not beyond `until`, after how far it learnt."""
        query = """SELECT learnt_until, state FROM forecaster WHERE version = ?1 AND learnt_until =
                   (SELECT max(learnt_until) FROM forecaster WHERE version = ?1 AND learnt_until <= ?2)"""
        return self._run(query, (version, until)).fetchone()

    def keep_state(self, version: str, learnt_until: int, state: bytes) -> None:
        self._run("DELETE FROM forecaster WHERE version != ? OR learnt_until = ?", (version, learnt_until))
        self._run("INSERT INTO forecaster VALUES (?, ?, ?)", (version, learnt_until, state))

    def drop_states(self, but: set[int]) -> None:
        self._run(f"DELETE FROM forecaster WHERE learnt_until NOT IN ({', '.join('?' * len(but))})", [*but])

    def tallies(self, names: Iterable[int]) -> Iterator[bytes]:
        """No bytes for one that is not kept."""
        any_kept = "tallies" in tables(self._database)
        for name in names:
            rows = any_kept and self._run("SELECT packed FROM tallies WHERE name = ?", (name,)).fetchall()
            yield rows[0][0] if rows else b""

    def tally_names(self) -> set[int]:
        if "tallies" not in tables(self._database):
            return set()
        return {name for (name,) in self._run("SELECT name FROM tallies")}

    def keep_tallies(self, made: dict[int, bytes], wanted: set[int]) -> None:
        """Of those that are there and those just `made`, only the `wanted` stay."""
        self._run(f"CREATE TABLE IF NOT EXISTS tallies {TALLIES}")
        outdated = [(name,) for name in self.tally_names() - wanted]
        self._database.executemany("DELETE FROM tallies WHERE name = ?", outdated)
        rows = [row for row in made.items() if row[0] in wanted]
        self._database.executemany("INSERT OR REPLACE INTO tallies VALUES (?, ?)", rows)

    def mean_release_bytes(self) -> float:
        query = "SELECT avg(length(measurements) + ifnull(length(belief), 0)) FROM releases"
        pooled = """SELECT total(length(measurements) + length(survey) + length(texture))
                    / (SELECT count(*) FROM periods) FROM pools"""
        return sum(float(self._run(part).fetchone()[0] or 0) for part in (query, pooled))


@contextmanager
def understood(what: str) -> Iterator[None]:
    """Around the decoding of stored JSON, in which a later version may have put more."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise Damaged from error
    except (TypeError, KeyError, AttributeError) as error:
        raise VeilgridError(
            f"This version does not understand the store's {what}. Upgrade Veilgrid, or if the store was "
            "edited, go back to a sound copy."
        ) from error
