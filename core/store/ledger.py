"""The budget ledger: every charge against one data set, in a store's own file or in one that stores share."""

import math
import sqlite3
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.store.database import create_tables, one_row, tables
from veilgrid.core.store.schema import LEDGER_TABLES
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Calendar
from veilgrid.core.time.spans import Span

_SLACK_SECONDS = 4 * 86400  # months and changes of the clock make a window longer than its nominal length
_FOREVER = Span(-(2**62), 2**62)


@dataclass(frozen=True)
class Account:
    """A store, as its ledger knows it."""

    store_id: str
    name: str
    protection: Protection
    calendar: Calendar

    @property
    def timezone(self) -> str:
        return str(self.calendar.origin.tz)

    def charged(self, editions: dict[Span, int]) -> dict[Span, int]:
        """A charge for each period, or for a person in all one for the run, in its last edition."""
        if not (self.protection.in_all and editions):
            return editions
        return {Span(min(editions).start, max(editions).end): editions[max(editions)]}

    def bill(self, spans: list[Span]) -> pd.DataFrame:
        periods = pd.DataFrame(list(self.charged(dict.fromkeys(spans, 1))), columns=["start", "end"])
        return periods.assign(epsilon=self.protection.charge(1), clock=self.calendar.clock)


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
        return str(one_row(self._database, "SELECT id FROM ledger")[0])

    @property
    def unit(self) -> str:
        return str(one_row(self._database, "SELECT unit FROM ledger")[0])

    @property
    def limits(self) -> Limits:
        query = "SELECT window_length, window_budget, lifetime_budget, aligned FROM ledger"
        length, in_window, in_all, aligned = one_row(self._database, query)
        window = Length.parse(length) if length else None
        return Limits(window=window, window_budget=in_window, lifetime_budget=in_all, aligned=bool(aligned))

    @property
    def spent(self) -> float:
        # No running total is kept, as its rounding would show how the periods were grouped into runs.
        return math.fsum(epsilon for (epsilon,) in self._database.execute("SELECT epsilon FROM charges"))

    def charges(self, span: Span = _FOREVER) -> pd.DataFrame:
        """The charges of all stores whose periods overlap a span."""
        query = """SELECT store_id, name, clock, start, end, epsilon, edition
                   FROM charges JOIN accounts USING (account) WHERE end > ? AND start < ?
                   ORDER BY end, account, edition"""
        kinds = {"start": "int64", "end": "int64", "epsilon": "float64", "edition": "int64"}
        rows = self._database.execute(query, span)
        return pd.DataFrame(rows.fetchall(), columns=[name for name, *_ in rows.description]).astype(kinds)

    def create(self, unit: str) -> None:
        create_tables(self._database, LEDGER_TABLES, self._schema)
        self._database.execute("INSERT INTO ledger (id, unit) VALUES (?, ?)", (uuid.uuid4().hex, unit))

    def tighten(self, asked: Limits) -> None:
        limits = self.limits.tightened(asked)
        self._database.execute(
            "UPDATE ledger SET window_length = ?, window_budget = ?, lifetime_budget = ?",
            (limits.window and str(limits.window), limits.window_budget, limits.lifetime_budget),
        )

    def declare_public(self, span: Span) -> None:
        self._database.execute("INSERT INTO public_spans VALUES (?, ?)", span)

    def public_span(self, within: Span) -> Span | None:
        """A span of public history that overlaps this one."""
        row = self._database.execute(
            "SELECT * FROM public_spans WHERE end > ? AND start < ?", within
        ).fetchone()
        return row and Span(*row)

    def editions(self, account: Account, spans: list[Span]) -> Ints:
        """How often each of a store's periods, given in order, has been charged."""
        charges = self.charges(Span(spans[0].start, spans[-1].end))
        own, starts = charges[charges.store_id == account.store_id], [span.start for span in spans]
        begun, ended = (np.searchsorted(np.sort(own[edge]), starts, "right") for edge in ("start", "end"))
        return begun - ended

    def check(self, account: Account, spans: list[Span], asked: Limits) -> None:
        """Refuses periods, given in order, that the ledger's limits or the `asked` ones leave no room for."""
        if (unit := account.protection.unit) != self.unit:
            raise VeilgridError(
                f"The ledger counts ε for each {self.unit}, so a store that protects each {unit} "
                "cannot share it."
            )
        limits = self.limits.tightened(asked)
        if spans:
            reach = int(limits.window.nominal.total_seconds()) + _SLACK_SECONDS if limits.window else 0
            nearby = self.charges(Span(spans[0].start - reach, spans[-1].end + reach))
            limits.check(account.bill(spans), nearby, self.spent, account.timezone)

    def charge(self, account: Account, editions: dict[Span, int]) -> None:
        """Must be in the same transaction as `check` and the releases."""
        self._database.execute(
            "INSERT OR IGNORE INTO accounts (store_id, name, clock) VALUES (?, ?, ?)",
            (account.store_id, account.name, account.calendar.clock),
        )
        (number,) = one_row(
            self._database, "SELECT account FROM accounts WHERE store_id = ?", account.store_id
        )
        epsilon = account.protection.charge(1)
        rows = [
            (span.end, number, edition, span.start, epsilon)
            for span, edition in account.charged(editions).items()
        ]
        self._database.executemany("INSERT INTO charges VALUES (?, ?, ?, ?, ?)", rows)
