"""The tables of a store, and every statement that reads or writes them."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.store.database import create_tables, tables
from veilgrid.core.store.packing import pack_mask, unpack_mask
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.time.spans import Span

# Large values have tables of their own, so that listing periods reads few pages.
_TABLES = """
CREATE TABLE store (id TEXT NOT NULL, parameters TEXT NOT NULL, support BLOB, ledger_id TEXT NOT NULL);
CREATE TABLE habits (reading TEXT NOT NULL, grace_seconds INTEGER NOT NULL, ledger_path TEXT);
CREATE TABLE periods (start INTEGER PRIMARY KEY, end INTEGER NOT NULL, regions INTEGER NOT NULL);
CREATE TABLE releases (start INTEGER PRIMARY KEY REFERENCES periods, measurements BLOB NOT NULL, belief BLOB);
CREATE TABLE outages (start INTEGER NOT NULL, end INTEGER NOT NULL, PRIMARY KEY (start, end)) WITHOUT ROWID;
CREATE TABLE public_history (start INTEGER PRIMARY KEY, end INTEGER NOT NULL, counts BLOB NOT NULL);
CREATE TABLE forecaster (version TEXT NOT NULL, learnt_until INTEGER NOT NULL, state BLOB NOT NULL)
"""


@dataclass(frozen=True, eq=False)
class Identity:
    """What never changes after a store's first release. `ledger_id` is empty until then."""

    id: str
    parameters: Parameters
    support: Bools | None
    ledger_id: str


class RunDefaults(NamedTuple):
    """What a later run need not repeat. `ledger_path` leads from the store's folder to a shared ledger."""

    reading: str
    grace_seconds: int
    ledger_path: str | None


class PackedRelease(NamedTuple):
    span: Span
    regions: int
    measurements: bytes
    belief: bytes | None


class Contents:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run = database.execute

    def identity(self) -> Identity | None:
        """None where the file holds no store."""
        if "store" not in tables(self._database):
            return None
        store_id, text, mask, ledger_id = self._run("SELECT * FROM store").fetchone()
        parameters = Parameters.from_json(text)
        return Identity(store_id, parameters, mask and unpack_mask(mask, parameters.grid.side), ledger_id)

    def create(self, identity: Identity, history: list[tuple[int, int, bytes]]) -> None:
        create_tables(self._database, _TABLES)
        mask = None if identity.support is None else pack_mask(identity.support)
        row = identity.id, identity.parameters.to_json(), mask, identity.ledger_id
        self._run("INSERT INTO store VALUES (?, ?, ?, ?)", row)
        self._database.executemany("INSERT INTO public_history VALUES (?, ?, ?)", history)

    def habits(self) -> RunDefaults:
        return RunDefaults(*self._run("SELECT * FROM habits").fetchone())

    def keep_habits(self, habits: RunDefaults) -> None:
        self._run("DELETE FROM habits")
        self._run("INSERT INTO habits VALUES (?, ?, ?)", habits)

    def periods(self) -> Ints:
        """Rows of start, end and number of regions, in order."""
        rows = self._run("SELECT * FROM periods ORDER BY start")
        return np.array(rows.fetchall(), np.int64).reshape(-1, 3)

    def starts(self, span: Span) -> list[int]:
        query = "SELECT start FROM periods WHERE start >= ? AND start < ? ORDER BY start"
        return [start for (start,) in self._run(query, span)]

    def end(self) -> int:
        return int(self._run("SELECT end FROM periods ORDER BY start DESC LIMIT 1").fetchone()[0])

    def release(self, start: int) -> PackedRelease:
        query = """SELECT end, regions, measurements, belief
                   FROM periods JOIN releases USING (start) WHERE start = ?"""
        end, *rest = self._run(query, (start,)).fetchone()
        return PackedRelease(Span(start, end), *rest)

    def add(self, releases: list[PackedRelease]) -> None:
        for span, regions, measurements, belief in releases:
            self._run("INSERT INTO periods VALUES (?, ?, ?)", (*span, regions))
            self._run("INSERT INTO releases VALUES (?, ?, ?)", (span.start, measurements, belief))

    def outages(self) -> list[Span]:
        return [Span(*row) for row in self._run("SELECT * FROM outages ORDER BY start")]

    def add_outage(self, outage: Span) -> None:
        """Drops the forecaster's state if it may have learnt from the outage."""
        if self._run("INSERT OR IGNORE INTO outages VALUES (?, ?)", outage).rowcount:
            self._run("DELETE FROM forecaster WHERE learnt_until > ?", (outage.start,))

    def history(self) -> Iterator[tuple[int, int, bytes]]:
        """Rows of start, end and exact counts, which the user declared public."""
        return self._run("SELECT * FROM public_history ORDER BY start")

    def history_span(self) -> Span | None:
        span = Span(*self._run("SELECT min(start), max(end) FROM public_history").fetchone())
        return None if span.start is None else span

    def state(self, version: str, until: int) -> tuple[int, bytes] | None:
        """How far the forecaster has learnt and its state, if of this version and not beyond `until`."""
        query = "SELECT learnt_until, state FROM forecaster WHERE version = ? AND learnt_until <= ?"
        return self._run(query, (version, until)).fetchone()

    def keep_state(self, version: str, learnt_until: int, state: bytes) -> None:
        self._run("DELETE FROM forecaster")
        self._run("INSERT INTO forecaster VALUES (?, ?, ?)", (version, learnt_until, state))

    def mean_release_bytes(self) -> float:
        query = "SELECT avg(length(measurements) + ifnull(length(belief), 0)) FROM releases"
        return float(self._run(query).fetchone()[0])
