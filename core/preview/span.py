"""A preview's span, where the user leaves it open. It comes from the rows, so it is not public."""

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import Inspection, Source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Calendar, Periods, parse_time
from veilgrid.core.time.spans import Time

_INSTANT = pd.Timedelta(microseconds=1)
_STRAY_SHARE = 0.05  # of the rows, at each end
_USUAL_GAP = 4  # days, such as a long weekend


def suggest_periods(
    source: Source,
    found: Inspection,
    length: Length,
    timezone: str,
    start: Time | None,
    end: Time | None,
    most: int,
) -> Periods:
    """At most `most` whole periods. An open start or end goes where the bulk of the rows starts or ends."""
    first, last = (parse_time(time, timezone) if time else None for time in (start, end))
    if not (first and last):
        begins, ends = _rows_between(source, found, length, timezone, first, last, most)
        if last:
            back = Calendar(last, length)
            first = back.edge(max(min(back.index(begins), -1), -most))
        first = first or begins
        last = last or max(ends, first + _INSTANT)
    if last <= first:
        raise VeilgridError(f"The end ({last}) must come after the start ({first}).")
    if (last - first) / length.nominal > most:
        last = Calendar(first, length).edge(most)
    return Periods.covering(first, last, length, timezone)[:most]


def _rows_between(
    source: Source,
    found: Inspection,
    length: Length,
    timezone: str,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
    most: int,
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """From the midnight before the bulk of the rows, up to their end.

    Monthly periods stand in for days, since the rows' times may give no day.
    """
    assert found.start and found.end and found.bounds
    date, close = parse_time(found.start, timezone).date(), parse_time(found.end, timezone) + _INSTANT
    origin, day = (date.replace(day=1), length) if length.months else (date, Length.parse("1d"))
    days = Periods.covering(origin.isoformat(), close, day, timezone)
    volume = source.count(Grid(*found.bounds, 16), days).totals()
    volume *= (days.edges[1:] > (start or days.start)) & (days.starts < (end or days.end))
    bulk = _bulk(volume, max(1, int(most * length.hours / day.hours)))
    return days.edges[bulk.start], min(days.edges[bulk.stop], close)


def _bulk(volume: Ints, most: int) -> range:
    """The latest stretch of at most `most` days that is well filled, without strays at its ends."""
    days = np.flatnonzero(volume)
    if not len(days):
        return range(len(volume))
    before = np.concatenate([[0], volume.cumsum()])
    held = before[days + 1] - before[(days + 1 - most).clip(0)]
    last = days[held >= held.max() / 2][-1]
    days = days[(days > last - most) & (days <= last)]
    running, gaps = volume[days].cumsum(), np.diff(days)
    low, high = np.searchsorted(running, running[-1] * np.array([_STRAY_SHARE, 1 - _STRAY_SHARE]))
    # Strays are the few rows beyond a gap much longer than any among the others.
    breaks = np.flatnonzero(gaps > 2 * gaps[low:high].max(initial=_USUAL_GAP / 2)) + 1
    low, high = breaks[breaks <= low].max(initial=0), breaks[breaks > high].min(initial=len(days))
    return range(days[low], days[high - 1] + 1)
