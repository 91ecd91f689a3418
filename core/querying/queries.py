"""Answers to a table of questions: single periods, sums over many, and differences between two spans."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.arrays import Array
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress
from veilgrid.core.querying.questions import Questions
from veilgrid.core.querying.selection import Selection, When
from veilgrid.core.store.published import MODEL_ASSISTED, answers_from, estimates_from, symmetric_interval
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import Span, SpanLike, from_seconds
from veilgrid.core.wording import counted

MAX_ANSWERS = 20_000_000


class AnswerWarning(UserWarning):
    """An answer is given, but may not mean what it seems to."""


@dataclass(frozen=True, kw_only=True)
class AnswerOptions:
    """How to answer. `before` is a span to compare with, and `each` gives every period a row of its own."""

    when: When
    before: SpanLike | None = None
    each: bool = False
    measurements_only: bool = False
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.each and self.before:
            raise VeilgridError("--before compares sums, so it cannot go with --each.")


def answer(
    store: Store, questions: Questions, asking: AnswerOptions, progress: Progress
) -> tuple[Questions, pd.DataFrame]:
    """The questions, repeated for each period if so asked, and a row of answers for each."""
    selection = questions.selection(store, asking.when)
    if outside := int(questions.places.outside().sum()):
        _warn(f"The answer is 0 for {counted(outside, 'place')} with no part in the area that was published.")
    columns: dict[str, Array | pd.DatetimeIndex] = {}
    sizes = selection.last - selection.first
    if asking.each:
        if sizes.sum() > MAX_ANSWERS:
            raise VeilgridError(f"That is {sizes.sum():,} answers, and the limit is {MAX_ANSWERS:,}.")
        index = np.repeat(selection.last - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        questions = questions.take(np.arange(len(sizes)).repeat(sizes))
        selection = Selection(selection.starts, index, index + 1)
        columns["period"] = from_seconds(selection.starts[index], store.timezone)
    elif asking.when.period is None and not questions.names_periods:
        columns["periods"] = sizes

    assisted = store.basis(asking.measurements_only) == MODEL_ASSISTED
    moments = _summed(store, questions.places, selection, asking, progress)
    if asking.before:
        earlier = _selection_before(store, asking, selection)
        baseline = _summed(store, questions.places, earlier, asking, progress)
        columns |= _difference(moments, baseline, sizes / len(earlier.starts), asking.intervals)
    elif asking.intervals:
        columns |= answers_from(moments, assisted)._asdict()
    else:
        columns["estimate"] = estimates_from(moments.mean, assisted)
    return questions, pd.DataFrame(columns)


def _summed(
    store: Store, places: Places, selection: Selection, asking: AnswerOptions, progress: Progress
) -> Moments:
    """Reads each period once, and holds one at a time."""
    starts = selection.starts
    if outages := int(store.in_outage(starts, starts + int(store.parameters.period.total_seconds())).sum()):
        _warn(
            f"The answers include {counted(outages, 'period')} of a declared outage, when rows were missing."
        )
    keys = selection.first * (len(starts) + 1) + selection.last
    order = np.argsort(keys, kind="stable")
    distinct, begins = np.unique(keys[order], return_index=True)
    members, (first, last) = np.split(order, begins[1:]), np.divmod(distinct, len(starts) + 1)
    total = np.zeros((3, len(places)))
    with threadpool_limits(1, "blas"):
        for index, period in enumerate(store.read(starts, measurements_only=asking.measurements_only)):
            rows = np.concatenate(
                [members[group] for group in np.flatnonzero((first <= index) & (index < last))]
            )
            if asking.intervals:
                summed = Moments(*total[:, rows]) + places.take(rows).moments(period.model)
                total[:, rows] = summed.mean, summed.variance, summed.shared
            else:
                total[0, rows] += places.take(rows).means(period.model)
            progress("Answering", index + 1, len(starts))
    return Moments(*total)


def _selection_before(store: Store, asking: AnswerOptions, after: Selection) -> Selection:
    assert asking.before
    start, end = from_seconds(Span.parse(asking.before, store.timezone), store.timezone)
    starts = replace(asking.when, period=None, start=start, end=end).starts(store)
    if np.isin(starts, after.starts).any():
        raise VeilgridError("The two spans overlap. Give the later one with --start and --end.")
    return Selection.same_for_all(starts, len(after.first))


def _difference(after: Moments, before: Moments, scale: Array, intervals: bool) -> dict[str, Array]:
    """`before` is scaled to `after`'s length. A model's bias may differ in the two, so none cancels."""
    earlier, later = ((mean.round() + 0.0) for mean in (scale * before.mean, after.mean))
    columns = {"before": earlier, "after": later, "estimate": later - earlier}
    if intervals:
        variance = after.variance + scale**2 * before.variance
        columns["low"], columns["high"] = symmetric_interval(later - earlier, variance)
    return columns


def _warn(message: str) -> None:
    warnings.warn(message, AnswerWarning, stacklevel=4)
