"""From rows to releases in a store. Every refusal that can be made comes before any noise is drawn."""

import os
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import survey
from veilgrid.core.estimation.capping import choose_cap
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.paths import expanded
from veilgrid.core.privacy.noise import ReleaseCurator
from veilgrid.core.privacy.people_curator import PeopleCurator
from veilgrid.core.progress import Progress
from veilgrid.core.publishing.advice import Advice, advise
from veilgrid.core.publishing.kept_reading import Opened, open_rows
from veilgrid.core.publishing.learner import publishable_method
from veilgrid.core.publishing.missing_rows import Coverage
from veilgrid.core.publishing.options import NOW, PublishOptions, changed
from veilgrid.core.publishing.public_history import read_public_history
from veilgrid.core.publishing.run_counts import RunCounts
from veilgrid.core.publishing.schedule import schedule
from veilgrid.core.publishing.support import build_support, lay_sites
from veilgrid.core.publishing.writer import CreatedMeanwhile, Rows, Writer
from veilgrid.core.reading import ReadOptions, Source
from veilgrid.core.store.contents import Identity, RunDefaults
from veilgrid.core.store.guarantee import describe_guarantee
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.store.stored_sums import keep_tallies
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import DEFAULT_TIMEZONE
from veilgrid.core.time.spans import Span, gaps_between
from veilgrid.core.wording import Option

Times = tuple[pd.Timestamp, pd.Timestamp]


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """What a run would do, as things stand.

    It draws `due` periods, which lie in `span`, and `again` of them were released before. It leaves alone
    the `already_released`. `gaps`, the ledger's `total` and the `guarantee` are as they would be afterwards.
    `skipped` rows, `empty` periods and the `advice` come from raw data: for its holder, never stored. A later
    run that takes no survey gets no advice, since its error depends on what the store has learnt.
    """

    parameters: Parameters
    reading: ReadOptions
    creates: bool
    due: int
    span: Times | None
    again: int
    already_released: int
    gaps: list[Times]
    charge: float
    total: float
    guarantee: dict[str, str]
    skipped: dict[str, int]
    empty: int
    advice: Advice | None


@dataclass(frozen=True)
class Publication:
    """What a run did. `skipped`, `empty` and `advice` come from raw data: for its holder, never stored."""

    store: Store
    created: bool
    released: int
    already_released: int
    skipped: dict[str, int] = field(default_factory=dict)
    empty: int = 0
    again: int = 0
    advice: Advice | None = None


class Run:
    """Making one reads the rows and makes every check. Only `publish` draws noise or writes."""

    def __init__(
        self, data: Any, out: PathLike, options: PublishOptions, create: CreateMethod, progress: Progress
    ) -> None:
        self._path, self._options, self._progress = expanded(out), options, progress
        self._store = store = Store.find(self._path)
        if store:
            options.require_same(store.parameters)
            with store.contents() as contents:
                contents.require_whole()
        else:
            options.require_choices(self._path)
        self._skipped: dict[str, int] = {}
        self._empty = 0
        self._people: tuple[Ints, Ints] | None = None
        self._advice: Advice | None = None
        with open_rows(data, options.read_options, store) as opened:
            self._identity = _identity(store, options, opened.source)
            self._parameters = self._identity.parameters
            latest = store.latest_sites() if store else None
            grid, support = self._parameters.grid, self._identity.support
            self._siting = lay_sites(grid, support, opened.source, options.stations, latest)
            self._reading = ReadOptions.from_json(opened.reading)
            self._writer = self._make_writer(opened)
            grace = Length.parse_delay(self._writer.defaults.grace)
            self._schedule = schedule(store, self._parameters, options, grace, opened.source.has_time)
            self._spent = self._writer.check_budget(self._schedule.due)
            self._new_method = partial(publishable_method, self._identity, create)
            if self._schedule.due:
                self._source, self._surveyed = opened.source, self._takes_a_survey()
                progress("Reading", 0, 0)
                self._counts = self._read()
                if self._surveyed or not store:
                    self._advice = self._advise()

    def plan(self) -> RunPlan:
        due, timezone = self._schedule.due, self._parameters.timezone
        releases, caps = dict(due), []
        if self._store:
            with self._store.contents() as contents:
                releases = {Span(start, end): n for start, end, _, n in contents.periods().tolist()} | due
                caps = contents.caps()
        charge = self._parameters.protection.charge(len(due))
        return RunPlan(
            parameters=self._parameters,
            reading=self._reading,
            creates=self._store is None,
            due=len(due),
            span=Span(min(due).start, max(due).end).times(timezone) if due else None,
            again=sum(edition > 1 for edition in due.values()),
            already_released=self._schedule.already_released,
            gaps=[gap.times(timezone) for gap in gaps_between(list(releases))],
            charge=round(charge, 9),
            total=round(self._spent + charge, 9),
            guarantee=describe_guarantee(
                self._parameters,
                np.array([releases[at] for at in sorted(releases)]),
                [*caps, *[self._parameters.protection.max_per_person] * bool(due)],
            ),
            skipped=self._skipped,
            empty=self._empty,
            advice=self._advice,
        )

    def publish(self) -> Publication:
        due, released = self._schedule.due, []
        if due:
            with threadpool_limits(1, "blas"):
                released = self._writer.write(due, self._rows(), self._new_method, self._progress)
        else:
            self._writer.declare()
        untouched = self._schedule.already_released + len(due) - len(released)
        again = sum(due[span] > 1 for span in released)
        created, store = self._store is None, Store(self._path)
        # The releases stand whatever becomes of this, and the next run makes up for it.
        with suppress(VeilgridError):
            keep_tallies(store, self._progress)
        return Publication(
            store,
            created,
            len(released),
            untouched,
            self._skipped,
            self._empty,
            again,
            self._advice,
        )

    def _make_writer(self, opened: Opened) -> Writer:
        options, store, parameters = self._options, self._store, self._parameters
        kept = store.run_defaults if store else RunDefaults("", "0", None, False, None)
        shared_ledger = _shared_ledger(store, self._path, options)
        zone_stated = (
            options.timezone or opened.source.options.timezone or parameters.timezone != DEFAULT_TIMEZONE
        )
        return Writer(
            path=self._path,
            shared_ledger=shared_ledger,
            identity=self._identity,
            defaults=RunDefaults(
                opened.reading,
                str(Length.parse_delay(kept.grace if options.grace is None else options.grace)),
                os.path.relpath(shared_ledger, self._path.resolve().parent) if shared_ledger else None,
                bool(kept.timezone_stated or zone_stated),
                opened.zones,
            ),
            limits=options.limits,
            outages=[Span.parse(outage, parameters.timezone) for outage in options.outages],
            history=read_public_history(options, parameters, opened.source.options, store, self._siting),
            sites=self._siting.sites,
        )

    def _takes_a_survey(self) -> bool:
        """Public facts alone decide."""
        known = len(self._writer.history)
        if self._store:
            with self._store.contents() as contents:
                known = len(contents.periods()) + len(list(contents.history()))
        # Each run of a person in all samples the rows in its own way, so earlier ones are a poor guide.
        wanted = self._parameters.protection.in_all or survey.is_worth_taking(len(self._schedule.due), known)
        return self._new_method().takes_surveys and wanted

    def _count(self, cap: int | None) -> RunCounts:
        grid, snap, periods = self._parameters.grid, self._siting.snap, self._schedule.periods
        assert periods
        fine = replace(grid, side=survey.survey_side(grid.side)) if self._surveyed and not snap else grid
        in_all = self._parameters.protection.in_all
        counts = self._source.count(fine, periods, cap, self._options.engine, snap, in_all)
        return RunCounts(counts, grid.side, None if snap else self._identity.support, range(len(periods)))

    def _rows(self) -> Rows:
        """For a person in all, noisy counts choose the cap, so the rows are capped only now."""
        protection = self._parameters.protection
        if not protection.in_all:
            return Rows(self._counts, protection, None, self._surveyed)
        assert self._people
        protection, scale_up = choose_cap(PeopleCurator(*self._people, protection, ReleaseCurator))
        counts = self._count(scale_up.cap)
        self._skipped = counts.tally()[1]
        return Rows(counts, protection, scale_up, self._surveyed)

    def _read(self) -> RunCounts:
        options, parameters, source = self._options, self._parameters, self._source
        due, read = list(self._schedule.due), self._count(parameters.protection.max_per_period)
        counts = read.counts
        if options.end == NOW and counts.has_clock_times and not self._writer.defaults.timezone_stated:
            raise _unstated_zone(new_store=self._store is None)
        if parameters.protection.in_all:
            self._people = source.rows_per_person(parameters.grid, counts.periods, options.engine)
        rows, self._skipped = read.of(due).tally()
        kept = dict(zip(due, rows, strict=True))
        outages = self._writer.outages
        if self._store and not options.again:
            with self._store.contents() as contents:
                outages = outages + contents.outages()
        kept = {span: rows for span, rows in kept.items() if not any(gap.holds(span) for gap in outages)}
        self._empty = Counter(kept.values())[0]
        if not options.allow_empty:
            exact = replace(source, precision=pd.Timedelta(0))  # dates alone may be compared over any stretch
            Coverage(
                counts=counts,
                kept=kept,
                outages=outages,
                recount=lambda others: exact.count(parameters.grid, others, None, options.engine).totals(),
            ).require_rows(self._skipped, new_store=self._store is None)
        return read

    def _advise(self) -> Advice:
        due, period, protection = self._schedule.due, self._parameters.period, self._parameters.protection
        finest = self._source.precision if self._source.has_time else None
        raster = self._counts.of(list(due)).summed()
        advice = advise(raster, len(due), period, finest, protection, self._people)
        # One run spends all of a person's budget. A series of periods can still be made good by later ones.
        if advice.swamped and protection.in_all and not (self._store or self._options.allow_noisy):
            raise VeilgridError(
                advice.verdict,
                " Nothing was released. To release it all the same, insist with ",
                Option("allow_noisy", True),
                ".",
            )
        return advice


def publish(
    data: Any, out: PathLike, options: PublishOptions, create: CreateMethod, progress: Progress
) -> Publication:
    try:
        return Run(data, out, options, create, progress).publish()
    except CreatedMeanwhile:
        return Run(data, out, options, create, progress).publish()


def _identity(store: Store | None, options: PublishOptions, source: Source) -> Identity:
    parameters = store.parameters if store else options.new_parameters(source.has_time)
    maps, support = (options.boundary, options.water, options.stations), None
    if any(given is not None for given in maps):
        support = build_support(parameters.grid, *maps)
        if store and (store.support is None or not np.array_equal(support, store.support)):
            kept = "every cell" if store.support is None else f"{store.support.sum():,} cells"
            raise changed("map of usable cells", kept, f"these {support.sum():,}")
    return store.identity if store else Identity(uuid.uuid4().hex, parameters, support, "")


def _shared_ledger(store: Store | None, path: Path, options: PublishOptions) -> Path | None:
    ledger = expanded(options.ledger) if options.ledger else store.ledger_path if store else path
    for file in (path, ledger):
        if not file.resolve().parent.is_dir():
            raise VeilgridError(f"There is no folder {file.parent} to hold {file.name}.")
    shared = None if ledger.resolve() == path.resolve() else ledger.resolve()
    if store and shared and not store.run_defaults.ledger_path:
        raise VeilgridError(
            f"{path} keeps its own ledger. Other stores can share that one: ",
            Option("ledger", str(path)),
            ".",
        )
    return shared


def _unstated_zone(new_store: bool) -> VeilgridError:
    # Reading an existing store's rows in another zone would put rows that it released into a second period.
    remedy = ("Name their zone with ", Option("timezone"), ", even if it is UTC.")
    if not new_store:
        remedy = (
            "If they are in UTC, as the store took them to be, confirm it once with ",
            Option("timezone", DEFAULT_TIMEZONE),
            ". If not, publish to a new store in their zone.",
        )
    return VeilgridError(
        "The rows' times have no offset and no time zone was stated, so which periods are over by now is "
        "unknown. Nothing was released. ",
        *remedy,
    )
