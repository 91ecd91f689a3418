"""Answers to a table of questions: single periods, sums over many, and differences between two spans."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.answers.sums import moments_of
from veilgrid.core.arrays import Array, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying.answer_table import AnswerTable
from veilgrid.core.querying.questions import Questions
from veilgrid.core.querying.selection import Selection, When
from veilgrid.core.store.published import difference
from veilgrid.core.store.store import Store
from veilgrid.core.store.stored_sums import StoredSums
from veilgrid.core.time.spans import Span, SpanLike, from_seconds, to_seconds
from veilgrid.core.wording import Option, counted

MAX_ANSWERS = 20_000_000
_MANY_SPANS, _PERIODS_FOR_A_SPAN = 100, 12  # a span of its own takes about as long as asking so many periods


@dataclass(frozen=True, kw_only=True)
class AnswerOptions:
    """`before` is a span to compare with, and `each` gives every period a row of its own."""

    when: When
    before: SpanLike | None = None
    each: bool = False
    measurements_only: bool = False
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.each and self.before:
            raise VeilgridError(
                Option("before"), " compares sums, so it cannot go with ", Option("each"), "."
            )


def answer(store: Store, questions: Questions, options: AnswerOptions, progress: Progress) -> AnswerTable:
    selection = questions.selection(store, options.when, gaps=options.each)
    sizes, released = selection.sizes, store.periods()
    released.index = pd.Index(to_seconds(pd.DatetimeIndex(released.start)))
    asked, used = np.arange(len(sizes)), selection.starts
    columns: dict[str, Array | pd.DatetimeIndex] = {}
    if options.each:
        if sizes.sum() > MAX_ANSWERS:
            raise VeilgridError(f"That is {sizes.sum():,} answers, and the limit is {MAX_ANSWERS:,}.")
        asked = asked.repeat(sizes)
        starts = selection.starts[np.arange(len(asked)) - _first_answers(selection)[asked]]
        columns["period"] = from_seconds(starts, store.timezone)
    elif options.when.period is None and not questions.names_periods:
        columns["periods"] = sizes

    sums = StoredSums(store, measurements_only=options.measurements_only)
    each = sums.starts.searchsorted(starts) if options.each else None
    moments = _summed(store, sums, questions.places, selection, options, progress)
    if options.before:
        earlier = _selection_before(store, options, selection)
        baseline = _summed(store, sums, questions.places, earlier, options, progress)
        scale = _seconds(released, selection) / _seconds(released, earlier)
        columns |= difference(moments, baseline, scale, options.intervals)
        used = np.append(used, earlier.starts)
    elif not options.intervals:
        columns["estimate"] = sums.estimates(moments.mean, each)
    else:
        columns |= (sums.answers(moments) if each is None else sums.each(moments, each))._asdict()

    answers = pd.DataFrame(columns, copy=False)
    notes = _notes(store, len(np.unique(asked[answers.estimate.isna()])), released.outage[used].sum())
    releases = int(released.releases[used].max())
    return AnswerTable(questions, asked, answers, store.parameters.protection, sums.basis, releases, notes)


def _summed(
    store: Store,
    sums: StoredSums,
    places: Places,
    selection: Selection,
    options: AnswerOptions,
    progress: Progress,
) -> Moments:
    """The moments of each answer."""
    spans = [] if options.each else list(selection.spans())
    if not 0 < len(spans) <= max(_MANY_SPANS, len(selection.starts) / _PERIODS_FOR_A_SPAN):
        return _period_by_period(store, places, selection, options, progress)
    total, numbers = Moments.zeros(len(places)), sums.starts.searchsorted(selection.starts)
    for done, (span, rows) in enumerate(spans, 1):
        within = progress if len(spans) == 1 else no_progress
        total[rows] = sums.moments(places.take(rows), numbers[span], within, variances=options.intervals)
        progress("Answering", done, len(spans))
    return total


def _period_by_period(
    store: Store, places: Places, selection: Selection, options: AnswerOptions, progress: Progress
) -> Moments:
    """It reads each period once, for all the queries that are about it, and holds one at a time."""
    first = _first_answers(selection)
    total = Moments.zeros(selection.sizes.sum() if options.each else len(places))
    periods = store.read(selection.starts, measurements_only=options.measurements_only)
    numbered = zip(periods, selection.groups(), itertools.count(), strict=False)
    with threadpool_limits(1, "blas"):
        for (pool, sites), together in itertools.groupby(numbered, lambda at: (at[0].pool, at[0].sites)):
            surveyed = pool.surveyed(places, sites) if options.intervals else None
            summed, sizes = Moments.zeros(len(places)), np.zeros(len(places))
            for period, rows, index in together:
                found = moments_of(places.take(rows), period.model, sites, options.intervals)
                if options.each:
                    total[first[rows] + index] = pool.settle(found, 1, surveyed and surveyed[rows])
                else:
                    summed[rows] += found
                    sizes[rows] += 1
                progress("Answering", index + 1, len(selection.starts))
            if len(rows := np.flatnonzero(sizes)):
                total[rows] += pool.settle(summed[rows], sizes[rows], surveyed and surveyed[rows])
    return total


def _first_answers(selection: Selection) -> Ints:
    """With a row for each period, query i has its answer for period j in the row that is this plus j."""
    return selection.sizes.cumsum() - selection.last


def _selection_before(store: Store, options: AnswerOptions, after: Selection) -> Selection:
    assert options.before
    start, end = from_seconds(Span.parse(options.before, store.timezone), store.timezone)
    starts = replace(options.when, period=None, start=start, end=end).starts(store)
    if np.isin(starts, after.starts).any():
        raise VeilgridError(
            "The two spans overlap. Give the later one with ", Option("start"), " and ", Option("end"), "."
        )
    return Selection.same_for_all(starts, len(after.first))


def _seconds(released: pd.DataFrame, selection: Selection) -> Ints:
    """How long each query's periods last. Months differ."""
    ends = to_seconds(pd.DatetimeIndex(released.end[selection.starts]))
    elapsed = np.append(0, (ends - selection.starts).cumsum())
    return elapsed[selection.last] - elapsed[selection.first]


def _notes(store: Store, blank: int, outages: int) -> list[str]:
    notes = []
    if blank:
        sites = ", or at none of its zones or stations" if store.latest_sites() else ""
        notes.append(
            f"The answer is blank for {counted(blank, 'place')} "
            f"with no part in the area that was published{sites}."
        )
    if outages:
        notes.append(
            f"The answers include {counted(outages, 'period')} of a declared outage, when rows were missing."
        )
    return notes
