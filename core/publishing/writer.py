"""Adds periods to a store, so that each is drawn once and commits together with its charge."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.privacy.noise import ReleaseCurator
from veilgrid.core.progress import Progress
from veilgrid.core.publishing.learner import Learner
from veilgrid.core.store.contents import Contents, Identity, RunDefaults
from veilgrid.core.store.database import attach, connect, transaction
from veilgrid.core.store.ledger import Account, Ledger
from veilgrid.core.time.spans import Span

BATCH_PERIODS = 256  # the forecaster's state is far larger than a release, so it is written once a batch


class CreatedMeanwhile(Exception):
    """Another run created the store after this one looked for it."""


@dataclass(frozen=True, kw_only=True)
class Writer:
    """One run's writing. The store, and a ledger that is new, are created with the first batch."""

    path: Path
    shared_ledger: Path | None
    identity: Identity
    habits: RunDefaults
    limits: Limits
    outages: list[Span]
    history: list[tuple[int, int, bytes]]
    began: int  # taken before the data is read, since the time that reading takes depends on the data

    @property
    def account(self) -> Account:
        kept = self.identity.parameters
        return Account(self.identity.id, self.path.name, kept.unit, kept.clock, kept.timezone, kept.epsilon)

    def check_budget(self, spans: list[Span]) -> None:
        """Refuses a whole run that the limits leave no room for, before anything is read or created."""
        ledger_path = self.shared_ledger or self.path
        if ledger_path.exists():
            with connect(ledger_path) as database:
                database.execute("BEGIN")
                ledger = Ledger(database)
                if self._is_in_use(ledger):
                    self._check(ledger, ledger.uncharged(self.account, spans))
                    return
        self._require_new_store()
        bill = self.account.bill(spans)
        self.limits.check(bill, bill[:0], 0, self.account.timezone)

    def declare(self) -> None:
        """Keeps the run's limits, outages and habits, where it has no period to release."""
        with self._open() as (database, ledger), transaction(database):
            self._set_up(Contents(database), ledger)

    def write(
        self, spans: list[Span], raster: Callable[[Span], Ints], method: Veilgrid, progress: Progress
    ) -> int:
        """Releases those of the periods that no other run has, and returns how many."""
        released, learner = 0, None
        with self._open() as (database, ledger):
            contents = Contents(database)
            for at in range(0, len(spans), BATCH_PERIODS):
                with transaction(database, lambda: progress("Waiting for another run to finish", 0, 0)):
                    self._set_up(contents, ledger)
                    batch = self._still_due(contents, ledger, spans[at : at + BATCH_PERIODS])
                    if not batch:
                        continue
                    self._check(ledger, batch)
                    learner = learner or Learner(contents, self.identity.parameters, method, progress)
                    releases = []
                    for done, span in enumerate(batch, at + 1):
                        curator = ReleaseCurator(raster(span), self.identity.parameters.protection)
                        releases.append(learner.release(span, curator))
                        progress("Publishing", done, len(spans))
                    contents.add(releases)
                    ledger.charge(self.account, batch, self.began)
                    learner.save()
                released += len(batch)
        return released

    @contextmanager
    def _open(self) -> Iterator[tuple[sqlite3.Connection, Ledger]]:
        with connect(self.path, create=True) as database:
            if self.shared_ledger:
                attach(database, self.shared_ledger, "shared", create=not self.identity.ledger_id)
            yield database, Ledger(database, "shared" if self.shared_ledger else "main")

    def _set_up(self, contents: Contents, ledger: Ledger) -> None:
        stored = contents.identity()
        if stored and stored.id != self.identity.id:
            raise CreatedMeanwhile
        if not self._is_in_use(ledger):
            self._require_new_store()
            ledger.create(self.account.unit)
        if not stored:
            contents.create(replace(self.identity, ledger_id=ledger.id), self.history)
            if self._history_span:
                ledger.declare_public(self._history_span)
        ledger.tighten(self.limits)
        contents.keep_habits(self.habits)
        for outage in self.outages:
            contents.add_outage(outage)

    def _still_due(self, contents: Contents, ledger: Ledger, spans: list[Span]) -> list[Span]:
        released = set(contents.starts(Span(spans[0].start, spans[-1].end)))
        due = [span for span in spans if span.start not in released]
        if ledger.uncharged(self.account, due) != due:
            raise VeilgridError(
                f"The ledger shows that some of these periods were released, so {self.path} is an older "
                "copy of the store. Publish to the newest copy: a period is never drawn twice."
            )
        return due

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
                "If it has moved, say where with --ledger."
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
