"""The stretch of time that a user has brushed, and the periods that it takes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Periods
from veilgrid.core.time.spans import from_seconds, to_seconds
from veilgrid.core.time.window import in_window
from veilgrid.core.wording import counted

# An open end follows a growing store, and keeps the dates of the first and last rows out of a link.
_OPEN_ENDS = {"first": -(10**10), "last": 10**10}
_PERIODS_AROUND = 72
_LONGEST_WINDOW = 40  # characters


@dataclass(frozen=True)
class Brush:
    """From `start` up to `end`, in seconds, on some `days` and `hours` as `veilgrid query` spells them.

    From `before` up to `before_end` is a range to compare it with.
    """

    start: int
    end: int
    days: str = ""
    hours: str = ""
    before: int | None = None
    before_end: int | None = None

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> "Brush | None":
        """From the timeline's action, or from the text of `fields`. With no start there is no brush."""
        if fields.get("start") is None:
            return None
        names = ["start", "end", *["before", "before_end"] * (fields.get("before") is not None)]
        try:
            times = [_OPEN_ENDS.get(fields[name]) or int(fields[name]) for name in names]
        except (KeyError, TypeError, ValueError, OverflowError):
            times = [0, 0]
        first, last = _OPEN_ENDS.values()
        if not all(first <= a < b <= last for a, b in zip(times[::2], times[1::2], strict=True)):
            raise VeilgridError("A range of time needs a start, and an end that comes after it.")
        days, hours = (str(fields.get(name) or "")[:_LONGEST_WINDOW] for name in ("days", "hours"))
        return cls(times[0], times[1], days, hours, *times[2:])

    def fields(self) -> dict[str, int | str]:
        words = {time: word for word, time in _OPEN_ENDS.items()}
        return {
            name: words.get(value, value) for name, value in asdict(self).items() if value not in (None, "")
        }


@dataclass(frozen=True)
class Stretch:
    """The `periods` that are summed, by number: those from `first` up to `stop` on the `days` and `hours`.

    `missing` counts the periods that belong with them, but were never released.
    """

    timetable: "Timetable"
    first: int
    stop: int
    days: str = ""
    hours: str = ""

    @cached_property
    def periods(self) -> Ints:
        table, part = self.timetable, slice(self.first, self.stop)
        return self.first + self._in_window(table.starts[part], table.ends[part])

    @cached_property
    def missing(self) -> int:
        table = self.timetable
        starts, ends = table.unreleased
        inside = (table.starts[self.first] <= starts) & (ends <= table.ends[self.stop - 1])
        return len(self._in_window(starts[inside], ends[inside]))

    @property
    def is_sum(self) -> bool:
        return self.stop - self.first > 1

    @property
    def seconds(self) -> int:
        return int((self.timetable.ends - self.timetable.starts)[self.periods].sum())

    @property
    def times(self) -> pd.DatetimeIndex:
        """Its start and its end."""
        table = self.timetable
        return from_seconds([table.starts[self.first], table.ends[self.stop - 1]], table.timezone)

    @property
    def unnarrowed(self) -> "Stretch":
        return replace(self, days="", hours="")

    def joined(self, other: "Stretch | None") -> "Stretch":
        """From the first of the two to the last."""
        other = other or self
        return replace(self, first=min(self.first, other.first), stop=max(self.stop, other.stop))

    @property
    def when(self) -> dict[str, Any]:
        """As the options of a query or an export."""
        start, end = self.times
        if not self.is_sum:
            return {"period": start}
        return {"start": start, "end": end, "days": self.days or None, "hours": self.hours or None}

    @property
    def gap(self) -> str:
        """A sentence, if the sum falls short."""
        return f"It leaves out {counted(self.missing, 'period')} never released." if self.missing else ""

    def __str__(self) -> str:
        start, end = self.times
        window = " ".join(filter(None, [self.days.title(), self.hours]))
        span = f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
        if not self.is_sum:
            return span
        return f"{counted(len(self.periods), 'period')}{f', {window}' * bool(window)}, from {span}"

    def columns(self) -> dict[str, Any]:
        """For a table of answers."""
        start, end = (time.isoformat() for time in self.times)
        window = {"days": self.days, "hours": self.hours}
        return {
            "start": start,
            "end": end,
            **window,
            "periods": len(self.periods),
            "periods_missing": self.missing,
        }

    def _in_window(self, starts: Ints, ends: Ints) -> Ints:
        table = self.timetable
        return np.flatnonzero(in_window(starts, ends, table.timezone, table.length, self.days, self.hours))


class Times(NamedTuple):
    """What is `shown`, and the stretch `before` it to compare with.

    A `refusal` says why nothing can be shown, and `no_change` why nothing can be compared.
    """

    shown: Stretch
    before: Stretch | None = None
    refusal: str = ""
    no_change: str = ""


@dataclass(frozen=True, eq=False)
class Timetable:
    """The periods on a timeline, in seconds. A store's may have gaps between them."""

    starts: Ints = field(repr=False)
    ends: Ints = field(repr=False)
    timezone: str
    length: Length

    @classmethod
    def of(cls, periods: Periods) -> "Timetable":
        edges = to_seconds(periods.edges)
        return cls(edges[:-1], edges[1:], periods.timezone, periods.length)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """The periods' starts."""
        return from_seconds(self.starts, self.timezone)

    @cached_property
    def after_gaps(self) -> Ints:
        """The periods that do not begin where the one before them ends."""
        return 1 + np.flatnonzero(self.starts[1:] > self.ends[:-1])

    @cached_property
    def unreleased(self) -> Ints:
        """A row of the starts of the periods in the gaps, above a row of their ends."""
        parts = [np.empty((2, 0), np.int64)]
        for after in self.after_gaps:
            start, end = from_seconds([self.ends[after - 1], self.starts[after]], self.timezone)
            edges = to_seconds(Periods.covering(start, end, self.length, self.timezone).edges)
            parts.append(np.array([edges[:-1], edges[1:]]))
        return np.hstack(parts)

    @property
    def whole(self) -> Stretch:
        return Stretch(self, 0, len(self))

    def period(self, index: int) -> Stretch:
        return Stretch(self, index, index + 1)

    def around(self, index: int) -> Stretch:
        near = periods_around(index, len(self))
        return Stretch(self, near.start, near.stop)

    def fitting(self, brush: Brush | None) -> Brush | None:
        """None, if it misses every period or there is only one."""
        return brush if brush and len(self) > 1 and self.brushed(brush) else None

    def times(self, index: int, brush: Brush | None) -> Times:
        """With no brush, the period at `index` is shown."""
        if not (brush and (shown := self.brushed(brush))):
            return Times(self.period(index))
        try:
            if not len(shown.periods):
                raise VeilgridError("No period of this range is on those days and hours.")
        except VeilgridError as error:
            return Times(shown.unnarrowed, refusal=str(error))
        before = self.compared(brush)
        if before and before.first < shown.stop and shown.first < before.stop:
            return Times(shown, no_change="The two ranges overlap, so they cannot be compared.")
        if before and not len(before.periods):
            return Times(shown, no_change="No period of the earlier range is on those days and hours.")
        return Times(shown, before)

    def brushed(self, brush: Brush) -> Stretch | None:
        """The periods that it touches, if there are any. Its days and hours may still leave none."""
        first, stop = self.ends.searchsorted(brush.start, "right"), self.starts.searchsorted(brush.end)
        return Stretch(self, int(first), int(stop), brush.days, brush.hours) if first < stop else None

    def compared(self, brush: Brush | None) -> Stretch | None:
        if not brush or brush.before is None or brush.before_end is None:
            return None
        return self.brushed(replace(brush, start=brush.before, end=brush.before_end))


def periods_around(index: int, count: int) -> range:
    """Those that a close-up of a series shows: mostly those before `index`."""
    return range(count)[: max(index + _PERIODS_AROUND // 3, _PERIODS_AROUND)][-_PERIODS_AROUND:]
