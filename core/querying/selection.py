"""Which periods a question is about: one, a span, or a window that recurs within a span."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import Span, Time, from_seconds, second_of, to_seconds
from veilgrid.core.time.window import in_window
from veilgrid.core.wording import Option


@dataclass(frozen=True)
class Selection:
    """Released periods' `starts`, in seconds and in order. Query i is about `starts[first[i]:last[i]]`."""

    starts: Ints
    first: Ints
    last: Ints

    @classmethod
    def same_for_all(cls, starts: Ints, queries: int) -> "Selection":
        return cls(starts, np.zeros(queries, np.int64), np.full(queries, len(starts)))

    @classmethod
    def of_periods(cls, store: Store, starts: Ints) -> "Selection":
        """One period for each query."""
        position, distinct = pd.factorize(starts, sort=True)
        _released(store, distinct, gaps=False)
        return cls(distinct, position, position + 1)

    @property
    def sizes(self) -> Ints:
        return self.last - self.first

    def spans(self) -> Iterator[tuple[slice, Ints]]:
        """Each stretch of `starts` that is asked about, and the queries that ask."""
        keys = self.first * (len(self.starts) + 1) + self.last
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            yield slice(self.first[rows[0]], self.last[rows[0]]), rows

    def groups(self) -> Iterator[Ints]:
        """For each period, the queries that are about it."""
        spans, members = zip(*self.spans(), strict=True)
        first, last = np.array([(span.start, span.stop) for span in spans]).T
        for index in range(len(self.starts)):
            yield np.concatenate([members[at] for at in np.flatnonzero((first <= index) & (index < last))])


@dataclass(frozen=True, kw_only=True)
class When:
    """With no period, start or end, it is all that was released. Times are on the store's clock.

    A span with a period that was never released is refused, as its sum would fall short, unless the
    caller allows `gaps`.
    """

    period: Time | None = None
    start: Time | None = None
    end: Time | None = None
    days: str | None = None
    hours: str | None = None

    def __post_init__(self) -> None:
        if self.period is not None and any(
            x is not None for x in (self.start, self.end, self.days, self.hours)
        ):
            raise VeilgridError(
                "Give either one ",
                Option("period"),
                ", or a span with ",
                Option("start"),
                " and ",
                Option("end"),
                ", which may be limited to some days and hours.",
            )

    @property
    def names_times(self) -> bool:
        return any(time is not None for time in (self.period, self.start, self.end))

    def starts(self, store: Store, *, gaps: bool = False) -> Ints:
        if self.period is not None:
            return Selection.of_periods(store, np.array([period_start(store, self.period)])).starts
        if self.names_times:
            start = store.parameters.start if self.start is None else self.start
            span = Span.parse((start, store.end() if self.end is None else self.end), store.timezone)
            return self.of_spans(store, *np.array([span]).T, gaps=gaps).starts
        released = store.periods()
        starts, ends = (to_seconds(pd.DatetimeIndex(released[edge])) for edge in ("start", "end"))
        starts = starts[self._in_window(store, starts, ends)]
        if not len(starts):
            raise VeilgridError("No released period is on those days and hours.")
        return starts

    def of_spans(self, store: Store, starts: Ints, ends: Ints, *, gaps: bool) -> Selection:
        """A span for each query."""
        whole = Span(int(starts.min()), int(ends.max()))
        first, end = from_seconds(whole, store.timezone)
        if first < store.parameters.start or end > store.end():
            raise VeilgridError(
                f"The store runs from {store.parameters.start.isoformat()} to {store.end().isoformat()}, "
                f"so it cannot answer for {whole.describe(store.timezone)}."
            )
        _refuse(store, starts, ends, ends <= starts, "must end after it starts")
        edges = to_seconds(store.parameters.periods(first, end).edges)
        _refuse(
            store, starts, ends, ~(np.isin(starts, edges) & np.isin(ends, edges)), "cuts through a period"
        )
        open_spans = np.searchsorted(np.sort(starts), edges, "right") - np.searchsorted(
            np.sort(ends), edges, "right"
        )
        asked = np.flatnonzero(open_spans > 0)
        wanted = edges[asked][self._in_window(store, edges[asked], edges[asked + 1])]
        wanted = _released(store, wanted, gaps=gaps)
        selection = Selection(wanted, np.searchsorted(wanted, starts), np.searchsorted(wanted, ends))
        window = " on those days and hours" if self.days or self.hours else ""
        _refuse(store, starts, ends, selection.sizes == 0, f"has no released period{window}")
        return selection

    def _in_window(self, store: Store, starts: Ints, ends: Ints) -> Bools:
        return in_window(starts, ends, store.timezone, store.parameters.period, self.days, self.hours)


def period_start(store: Store, time: Time) -> int:
    """In seconds. A clock time that comes twice names two periods, so it needs its offset."""
    second = second_of(time, store.timezone)
    if pd.Timestamp(time).tz is None:
        clock = from_seconds([second], store.timezone)[0]
        later = clock.tz_localize(None).tz_localize(store.timezone, ambiguous=False)
        if later != clock and store.parameters.last_edge(later) == later:
            raise VeilgridError(
                f"{time} comes twice, as the clocks go back. "
                f"Write {clock.isoformat()} or {later.isoformat()}."
            )
    return second


def _released(store: Store, starts: Ints, *, gaps: bool) -> Ints:
    if not len(starts):
        return starts
    with store.contents() as contents:
        released = np.isin(starts, contents.starts(Span(int(starts[0]), int(starts[-1]) + 1)))
    if not (gaps or released.all()):
        raise store.not_released(int(starts[released.argmin()]))
    return starts[released]


def _refuse(store: Store, starts: Ints, ends: Ints, wrong: Bools, fault: str) -> None:
    if wrong.any():
        span = Span(starts[wrong.argmax()], ends[wrong.argmax()])
        raise VeilgridError(f"The span from {span.describe(store.timezone)} {fault}.")
