"""Which periods a run is asked for, and which of them it will draw."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.publishing.options import NOW, PublishOptions
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import Store
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Periods, parse_time
from veilgrid.core.time.spans import Span, spans_of
from veilgrid.core.wording import Option


@dataclass(frozen=True)
class Schedule:
    """`due` has the periods to draw, in order, each with its edition: 1 unless it is released again.

    `periods` run from the first of them to the last, and are None where nothing is due.
    """

    periods: Periods | None
    due: dict[Span, int]
    already_released: int


def schedule(
    store: Store | None, parameters: Parameters, options: PublishOptions, grace: Length, has_time: bool
) -> Schedule:
    periods = _asked(store, parameters, options, grace, has_time)
    if periods is None:
        if not store:
            raise VeilgridError("No period has ended yet, so there is nothing to release.")
        return Schedule(None, {}, 0)
    spans, released = spans_of(periods), Counter[int]()
    if store:
        with store.contents() as contents:
            released = contents.editions(Span(spans[0].start, spans[-1].end))
    due = {span: released[span.start] + 1 for span in spans if options.again or not released[span.start]}
    needed = periods[spans.index(min(due)) : spans.index(max(due)) + 1] if due else None
    if parameters.protection.in_all and needed and len(needed) > len(due):
        raise VeilgridError(
            "A run that protects a person in all is one unbroken span, and this one has released periods "
            "inside it. Fill each gap in a run of its own, with ",
            Option("start"),
            " and ",
            Option("end"),
            ".",
        )
    return Schedule(needed, due, len(spans) - len(due))


def _asked(
    store: Store | None, parameters: Parameters, options: PublishOptions, grace: Length, has_time: bool
) -> Periods | None:
    """None where a run that continues the store finds nothing new."""
    if options.again and has_time and (options.start is None or options.end in (None, NOW)):
        raise VeilgridError(
            Option("again", True),
            " charges periods a second time, so name them with fixed times in ",
            Option("start"),
            " and ",
            Option("end"),
            ".",
        )
    ripe = parameters.last_edge(pd.Timestamp.now("UTC") - grace.times(1))
    if options.start is not None:
        start = parse_time(options.start, parameters.timezone)
    else:
        start = store.end() if store and has_time else parameters.start
    if options.end is not None:
        end = ripe if options.end == NOW else parse_time(options.end, parameters.timezone)
    elif has_time:
        raise VeilgridError("Give ", Option("end"), ": a time, or `now` for every period that has ended.")
    else:
        end = parameters.next_edge(start)
    if end <= start and (options.start is None or options.end == NOW):
        return None
    periods = parameters.periods(start, end)
    if end > ripe:
        waiting = f" with the grace delay of {grace}" if grace else ""
        raise VeilgridError(
            f"The period up to {end.isoformat()} has not ended{waiting}. Stop earlier, as with ",
            Option("end", ripe.isoformat()),
            ".",
        )
    if not has_time and len(periods) > 1:
        raise VeilgridError("Rows with no time make one period, but the span holds several.")
    return periods
