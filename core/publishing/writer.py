"""Adds periods to a store, so that each draw commits together with its charge."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from veilgrid.core.answers.pool import ScaleUp
from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.privacy.noise import ReleaseCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.progress import Progress
from veilgrid.core.publishing.learner import Learner
from veilgrid.core.publishing.run_counts import RunCounts
from veilgrid.core.space.sites import Sites
from veilgrid.core.store.contents import Contents, Identity, RunDefaults
from veilgrid.core.store.database import connect, connect_to_write, transaction
from veilgrid.core.store.ledger import Account, Ledger
from veilgrid.core.time.spans import Span
from veilgrid.core.wording import Option

BATCH_PERIODS = 256  # the forecaster's state is far larger than a release, so it is written once a batch
_SURVEY_PERIODS = 2250  # a quarter's hours. All that share a survey are held in memory until the last


class Rows(NamedTuple):
    """What a run draws from. `protection` has what is left of the budget, and the cap of `counts`."""

    counts: RunCounts
    protection: Protection
    scale_up: ScaleUp | None
    surveyed: bool


class CreatedMeanwhile(Exception):
    """Another run created the store after this one looked for it."""


@dataclass(frozen=True, kw_only=True)
class Writer:
    """One run's writing. The store, and a ledger that is new, are created with the first batch."""

    path: Path
    shared_ledger: Path | None
    identity: Identity
    defaults: RunDefaults
    limits: Limits
    sites: Sites | None
    outages: list[Span]
    history: list[tuple[int, int, bytes]]

    @property
    def account(self) -> Account:
        kept = self.identity.parameters
        return Account(self.identity.id, self.path.name, kept.protection, kept.calendar)

    def check_budget(self, due: dict[Span, int]) -> float:
        """Refuses a whole run that the limits leave no room for, and writes nothing. Gives what is spent."""
        ledger_path = self.shared_ledger or self.path
        if ledger_path.exists():
            with connect(ledger_path) as database:
                database.execute("BEGIN")
                ledger = Ledger(database)
                if self._is_in_use(ledger):
                    self._check(ledger, self._uncharged(ledger, due))
                    return ledger.spent
        self._require_new_store()
        bill = self.account.bill(list(due))
        self.limits.check(bill, bill[:0], 0, self.account.timezone)
        return 0

    def declare(self) -> None:
        """Keeps the run's limits, outages and defaults, where it has no period to release."""
        with self._open() as (database, ledger), transaction(database):
            self._set_up(Contents(database), ledger)
            self._keep_outages(Contents(database), {})

    def write(
        self, due: dict[Span, int], rows: Rows, new_method: Callable[[], Veilgrid], progress: Progress
    ) -> list[Span]:
        """Releases the editions that no other run has, and returns their periods."""
        released: list[Span] = []
        editions, size = list(due.items()), _batch_size(len(due), rows)
        with self._open() as (database, ledger):
            contents = Contents(database)
            learner = Learner(contents, self.identity.parameters, new_method, progress)
            for at in range(0, len(due), size):
                with transaction(database, lambda: progress("Waiting for another run to finish", 0, 0)):
                    self._set_up(contents, ledger)
                    batch = self._still_due(contents, ledger, dict(editions[at : at + size]))
                    self._keep_outages(contents, batch)
                    if not batch:
                        continue
                    spans = list(batch)
                    self._check(ledger, spans)
                    curator = SpanCurator(rows.counts.of(spans), rows.protection, ReleaseCurator)
                    releases = learner.release(spans, curator, self.sites, rows.scale_up, rows.surveyed)
                    for done, release in enumerate(releases, at + 1):
                        contents.add(release, batch[release.span])
                        progress("Publishing", done, len(due))
                    ledger.charge(self.account, batch)
                    learner.save()
                released += batch
        return released

    @contextmanager
    def _open(self) -> Iterator[tuple[sqlite3.Connection, Ledger]]:
        with connect_to_write(
            self.path, self.shared_ledger, create_ledger=not self.identity.ledger_id
        ) as database:
            yield database, Ledger(database, "shared" if self.shared_ledger else "main")

    def _set_up(self, contents: Contents, ledger: Ledger) -> None:
        stored = contents.identity()
        if stored and stored.id != self.identity.id:
            raise CreatedMeanwhile
        if not self._is_in_use(ledger):
            self._require_new_store()
            ledger.create(self.account.protection.unit)
        if not stored:
            contents.create(replace(self.identity, ledger_id=ledger.id), self.history)
            if self._history_span:
                ledger.declare_public(self._history_span)
        ledger.tighten(self.limits)
        contents.keep_run_defaults(self.defaults)

    def _keep_outages(self, contents: Contents, batch: dict[Span, int]) -> None:
        """A period that is released again has its rows now, unless this run says otherwise."""
        for span, edition in batch.items():
            if edition > 1:
                contents.lift_outages(span)
        for outage in self.outages:
            contents.add_outage(outage)

    def _still_due(self, contents: Contents, ledger: Ledger, batch: dict[Span, int]) -> dict[Span, int]:
        released = contents.editions(_whole(batch))
        due = {span: edition for span, edition in batch.items() if released[span.start] < edition}
        if self._uncharged(ledger, due) != list(due):
            raise VeilgridError(
                f"The ledger shows that some of these periods were released, so {self.path} is an older "
                "copy of the store. Publish to the newest copy."
            )
        return due

    def _uncharged(self, ledger: Ledger, due: dict[Span, int]) -> list[Span]:
        if not due:
            return []
        charged = ledger.editions(self.account, list(due))
        return [span for span, times in zip(due, charged, strict=True) if times < due[span]]

    def _is_in_use(self, ledger: Ledger) -> bool:
        if not (ledger.id or ledger.is_blank):
            raise VeilgridError(f"{self.shared_ledger} keeps its ledger in another file. Name that one.")
        if ledger.id and self.identity.ledger_id not in ("", ledger.id):
            raise VeilgridError(f"{self.shared_ledger} is not the ledger that this store was created with.")
        return bool(ledger.id)

    def _require_new_store(self) -> None:
        if self.identity.ledger_id:
            raise VeilgridError(
                f"The store's ledger is not at {self.shared_ledger}, and nothing is released without it. "
                "If it has moved, say where with ",
                Option("ledger"),
                ".",
            )

    def _check(self, ledger: Ledger, spans: list[Span]) -> None:
        ledger.check(self.account, spans, self.limits)
        # A store holds its public history exactly, which would undo another store's noise for that time.
        if self._history_span and len(ledger.charges(self._history_span)):
            raise VeilgridError("The public history overlaps what another store of this ledger released.")
        if spans and (public := ledger.public_span(Span(spans[0].start, spans[-1].end))):
            raise VeilgridError(
                f"Another store of this ledger declared {public.describe(self.account.timezone)} public, "
                "so noise would protect nobody then. Release other periods."
            )

    @property
    def _history_span(self) -> Span | None:
        return Span(self.history[0][0], self.history[-1][1]) if self.history else None


def _batch_size(periods: int, rows: Rows) -> int:
    if rows.protection.in_all:
        return periods  # or a run that was killed could bring a second sample of a person into its charge
    return math.ceil(periods / math.ceil(periods / _SURVEY_PERIODS)) if rows.surveyed else BATCH_PERIODS


def _whole(due: dict[Span, int]) -> Span:
    return Span(min(due).start, max(due).end)
