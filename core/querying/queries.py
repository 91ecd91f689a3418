"""Answers to a table of questions: single periods, sums over many, and differences between two spans."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.arrays import Array, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress
from veilgrid.core.querying.answer_table import AnswerTable
from veilgrid.core.querying.questions import Questions
from veilgrid.core.querying.selection import Selection, When
from veilgrid.core.store.published import (
    MODEL_ASSISTED,
    answers_from,
    estimates_from,
    holding,
    symmetric_interval,
)
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import Span, SpanLike, from_seconds, to_seconds
from veilgrid.core.wording import Option, counted

MAX_ANSWERS = 20_000_000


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

    basis = store.basis(options.measurements_only)
    moments = _summed(store, questions.places, selection, options, progress)
    if options.before:
        earlier = _selection_before(store, options, selection)
        baseline = _summed(store, questions.places, earlier, options, progress)
        scale = _seconds(released, selection) / _seconds(released, earlier)
        columns |= _difference(moments, baseline, scale, options.intervals)
        used = np.append(used, earlier.starts)
    elif options.intervals:
        columns |= answers_from(moments, basis == MODEL_ASSISTED)._asdict()
    else:
        columns["estimate"] = estimates_from(moments.mean, basis == MODEL_ASSISTED)

    if options.each:
        columns |= _adding_up(store, starts, moments.mean, columns)

    answers = pd.DataFrame(columns, copy=False)
    notes = _notes(store, len(np.unique(asked[answers.estimate.isna()])), released.outage[used].sum())
    releases = int(released.releases[used].max())
    return AnswerTable(questions, asked, answers, store.parameters.protection, basis, releases, notes)


def _summed(
    store: Store, places: Places, selection: Selection, options: AnswerOptions, progress: Progress
) -> Moments:
    """The moments of each answer. It reads each period once, and holds one at a time."""
    first = _first_answers(selection)
    total = Moments.zeros(selection.sizes.sum() if options.each else len(places))
    periods = store.read(selection.starts, measurements_only=options.measurements_only)
    numbered = zip(periods, selection.groups(), itertools.count(), strict=False)
    with threadpool_limits(1, "blas"):
        for (pool, sites), together in itertools.groupby(numbered, lambda at: (at[0].pool, at[0].sites)):
            surveyed = pool.surveyed(places, sites) if options.intervals else None
            summed, sizes = Moments.zeros(len(places)), np.zeros(len(places))
            for period, rows, index in together:
                found = period.moments(places.take(rows), options.intervals)
                if options.each:
                    total[first[rows] + index] = pool.settle(found, 1, surveyed and surveyed[rows])
                else:
                    summed[rows] += found
                    sizes[rows] += 1
                progress("Answering", index + 1, len(selection.starts))
            if len(rows := np.flatnonzero(sizes)):
                total[rows] += pool.settle(summed[rows], sizes[rows], surveyed and surveyed[rows])
    return total


def _adding_up(store: Store, starts: Ints, mean: Floats, columns: dict[str, Any]) -> dict[str, Array]:
    """A series gives means, since the medians of small counts would not add up to their sum's."""
    with store.contents() as contents:
        published = np.isin(starts, contents.starts_in_format(1))  # as medians, which must not change
    estimate = np.where(published, columns["estimate"], estimates_from(mean, model_assisted=False))
    if "low" not in columns:
        return {"estimate": estimate}
    return holding(estimate, columns["low"], columns["high"])._asdict()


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


def _difference(after: Moments, before: Moments, scale: Array, intervals: bool) -> dict[str, Array]:
    """`before` is scaled to `after`'s length. A model's bias may differ in the two, so none cancels."""
    earlier, later = ((mean.round() + 0.0) for mean in (scale * before.mean, after.mean))
    columns = {"before": earlier, "after": later, "estimate": later - earlier}
    if intervals:
        variance = after.variance + scale**2 * before.variance
        columns["low"], columns["high"] = symmetric_interval(later - earlier, variance)
    return columns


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
