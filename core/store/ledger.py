"""The budget ledger: every charge against one data set, in a store's own file or in one that stores share."""

import sqlite3
import uuid
from dataclasses import dataclass

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.store.database import create_tables, tables
from veilgrid.core.time.spans import Span

_TABLES = """
CREATE TABLE {schema}.ledger (
    id TEXT NOT NULL, unit TEXT NOT NULL, window_seconds INTEGER, window_budget REAL, lifetime_budget REAL
);
CREATE TABLE {schema}.accounts (
    account INTEGER PRIMARY KEY, store_id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, clock TEXT NOT NULL,
    spent REAL NOT NULL
);
CREATE TABLE {schema}.charges (
    end INTEGER NOT NULL, account INTEGER NOT NULL REFERENCES accounts, start INTEGER NOT NULL,
    epsilon REAL NOT NULL, charged_at INTEGER NOT NULL, PRIMARY KEY (end, account)
) WITHOUT ROWID;
CREATE TABLE {schema}.public_spans (start INTEGER NOT NULL, end INTEGER NOT NULL)
"""
_CLOCK_CHANGE_SECONDS = 7200
_FOREVER = Span(-(2**62), 2**62)


@dataclass(frozen=True)
class Account:
    """A store, as its ledger knows it."""

    store_id: str
    name: str
    unit: str
    clock: str
    timezone: str
    epsilon: float

    def bill(self, spans: list[Span]) -> pd.DataFrame:
        return pd.DataFrame(spans, columns=["start", "end"]).assign(epsilon=self.epsilon, clock=self.clock)


class Ledger:
    """The ledger tables of a connection, in its main file or an attached one."""

    def __init__(self, database: sqlite3.Connection, schema: str = "main") -> None:
        self._database, self._schema = database, schema

    @property
    def is_blank(self) -> bool:
        """Whether the file holds nothing at all."""
        return not tables(self._database, self._schema)

    @property
    def id(self) -> str:
        """Empty where the file holds no ledger."""
        if "ledger" not in tables(self._database, self._schema):
            return ""
        return str(self._database.execute("SELECT id FROM ledger").fetchone()[0])

    @property
    def unit(self) -> str:
        return str(self._database.execute("SELECT unit FROM ledger").fetchone()[0])

    @property
    def limits(self) -> Limits:
        query = "SELECT window_seconds, window_budget, lifetime_budget FROM ledger"
        seconds, in_window, in_all = self._database.execute(query).fetchone()
        window = pd.Timedelta(seconds=seconds) if seconds else None
        return Limits(window=window, window_budget=in_window, lifetime_budget=in_all)

    @property
    def spent(self) -> float:
        return float(self._database.execute("SELECT total(spent) FROM accounts").fetchone()[0])

    def charges(self, span: Span = _FOREVER) -> pd.DataFrame:
        """The charges of all stores whose periods overlap a span."""
        query = """SELECT store_id, name, clock, start, end, epsilon, charged_at
                   FROM charges JOIN accounts USING (account) WHERE end > ? AND start < ? ORDER BY end"""
        kinds = {"start": "int64", "end": "int64", "epsilon": "float64", "charged_at": "int64"}
        return pd.read_sql(query, self._database, params=tuple(span)).astype(kinds)

    def create(self, unit: str) -> None:
        create_tables(self._database, _TABLES, self._schema)
        self._database.execute("INSERT INTO ledger (id, unit) VALUES (?, ?)", (uuid.uuid4().hex, unit))

    def tighten(self, asked: Limits) -> None:
        limits = self.limits.tightened(asked)
        seconds = int(limits.window.total_seconds()) if limits.window else None
        self._database.execute(
            "UPDATE ledger SET window_seconds = ?, window_budget = ?, lifetime_budget = ?",
            (seconds, limits.window_budget, limits.lifetime_budget),
        )

    def declare_public(self, span: Span) -> None:
        self._database.execute("INSERT INTO public_spans VALUES (?, ?)", span)

    def public_span(self, within: Span) -> Span | None:
        """A span of public history that overlaps this one."""
        row = self._database.execute(
            "SELECT * FROM public_spans WHERE end > ? AND start < ?", within
        ).fetchone()
        return row and Span(*row)

    def uncharged(self, account: Account, spans: list[Span]) -> list[Span]:
        if not spans:
            return []
        charges = self.charges(Span(spans[0].start, spans[-1].end))
        charged = set(charges.start[charges.store_id == account.store_id])
        return [span for span in spans if span.start not in charged]

    def check(self, account: Account, spans: list[Span], asked: Limits) -> None:
        """Refuses periods, given in order, that the ledger's limits or the `asked` ones leave no room for."""
        if account.unit != self.unit:
            raise VeilgridError(
                f"The ledger counts ε for each {self.unit}, so a store that protects each {account.unit} "
                "cannot share it."
            )
        limits = self.limits.tightened(asked)
        if spans:
            # A window in which the clocks go back is longer than its name says.
            reach = int(limits.window.total_seconds()) + _CLOCK_CHANGE_SECONDS if limits.window else 0
            nearby = self.charges(Span(spans[0].start - reach, spans[-1].end + reach))
            limits.check(account.bill(spans), nearby, self.spent, account.timezone)

    def charge(self, account: Account, spans: list[Span], now: int) -> None:
        """Must be in the same transaction as `check` and the releases."""
        (number,) = self._database.execute(
            """INSERT INTO accounts (store_id, name, clock, spent) VALUES (?, ?, ?, ?)
               ON CONFLICT (store_id) DO UPDATE SET spent = spent + excluded.spent RETURNING account""",
            (account.store_id, account.name, account.clock, account.epsilon * len(spans)),
        ).fetchone()
        rows = [(span.end, number, span.start, account.epsilon, now) for span in spans]
        self._database.executemany("INSERT INTO charges VALUES (?, ?, ?, ?, ?)", rows)
