"""The public calendar of periods."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.length import Length, LengthLike

DEFAULT_PERIOD, DEFAULT_TIMEZONE = "60min", "UTC"
MAX_PERIODS = 250_000
FIRST_YEAR, LAST_YEAR = 1900, 2199
_HOUR = pd.Timedelta(hours=1)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if name.lower() == "utc" else name)
    except (KeyError, ValueError, OSError):
        raise VeilgridError(f"{name!r} is not a time zone. Use a name such as Europe/Paris or UTC.") from None


def on_clock(naive: datetime, zone: ZoneInfo) -> pd.Timestamp:
    """A repeated clock time is its first occurrence, and a skipped one is read as if clocks had not moved."""
    offset = zone.utcoffset(pd.Timestamp(naive).to_pydatetime(warn=False))
    return (pd.Timestamp(naive) - pd.Timedelta(offset or 0)).tz_localize("UTC").tz_convert(zone)


def parse_time(time: str | datetime, timezone: str = DEFAULT_TIMEZONE) -> pd.Timestamp:
    """An ISO time in a zone. One with no offset is on that zone's clock."""
    zone = parse_zone(timezone)
    try:
        parsed = pd.Timestamp(datetime.fromisoformat(time.strip()) if isinstance(time, str) else time)
    except ValueError:
        raise VeilgridError(f"{time!r} is not a time. Write it as 2024-03-01 or 2024-03-01T08:00.") from None
    if not FIRST_YEAR <= parsed.year <= LAST_YEAR:
        raise VeilgridError(f"{time} is not in the years {FIRST_YEAR} to {LAST_YEAR}.")
    return parsed.tz_convert(zone) if parsed.tz else on_clock(parsed, zone)


@dataclass(frozen=True)
class Calendar:
    """Periods without end, before and after an `origin` at which one starts. It is aware.

    Periods of up to an hour run on elapsed time, so a day has 23, 24 or 25 hours' worth of them. Longer
    ones keep to the local clock, so a daily period always starts at the same time of day.
    """

    origin: pd.Timestamp
    length: Length

    @property
    def clock(self) -> str:
        """The time zone on whose clock the periods are measured."""
        return str(self.origin.tz) if self.length.on_clock else "UTC"

    def edge(self, index: int) -> pd.Timestamp:
        """A period's start. The origin's period has the index 0."""
        time = self._on_clock(self.origin) + self.length.times(index)
        return on_clock(time, parse_zone(self.clock)).tz_convert(self.origin.tz) if index else self.origin

    def index(self, time: pd.Timestamp) -> int:
        """Of the period that holds a time."""
        near = (self._on_clock(time) - self._on_clock(self.origin)) // self.length.nominal
        return max(index for index in range(near - 2, near + 3) if self.edge(index) <= time)

    def last_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        """The last boundary between periods at or before a time."""
        return self.edge(self.index(time))

    def next_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        """The first boundary between periods after a time."""
        return self.edge(self.index(time) + 1)

    def _on_clock(self, time: pd.Timestamp) -> pd.Timestamp:
        return time.tz_convert(self.clock).tz_localize(None)


@dataclass(frozen=True)
class Periods:
    """The periods of a `Calendar` from `start` up to `end`, which is exclusive. Both are in one time zone."""

    start: pd.Timestamp
    end: pd.Timestamp
    length: Length

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise VeilgridError(f"The end ({self.end}) must come after the start ({self.start}).")
        if (count := (self.end - self.start) // self.length.nominal) > MAX_PERIODS:
            raise VeilgridError(
                f"That is {count:,} periods, and one run takes at most {MAX_PERIODS:,}. "
                "Use a longer period or a shorter span."
            )
        if self.edges[-1] != self.end:
            raise VeilgridError(
                f"The span must be a whole number of periods. End it at {self.edges[-1].isoformat()}."
            )

    @classmethod
    def parse(
        cls, start: str | datetime, end: str | datetime, period: LengthLike, timezone: str = DEFAULT_TIMEZONE
    ) -> "Periods":
        return cls(parse_time(start, timezone), parse_time(end, timezone), Length.parse(period))

    @classmethod
    def covering(
        cls, start: str | datetime, end: str | datetime, period: LengthLike, timezone: str = DEFAULT_TIMEZONE
    ) -> "Periods":
        """The fewest whole periods from `start` that reach `end`, and at least one."""
        calendar = Calendar(parse_time(start, timezone), Length.parse(period))
        last = calendar.index(parse_time(end, timezone) - pd.Timedelta(microseconds=1))
        return cls(calendar.origin, calendar.edge(max(last, 0) + 1), calendar.length)

    @classmethod
    def between(cls, edges: pd.DatetimeIndex, length: Length) -> "Periods":
        """With exactly these edges, which ascend."""
        periods = object.__new__(cls)
        vars(periods).update(start=edges[0], end=edges[-1], length=length, edges=edges)
        return periods

    @classmethod
    def single(
        cls,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        timezone: str = DEFAULT_TIMEZONE,
    ) -> "Periods":
        """One period, for rows that have no time. It is a day, from 1970-01-01, unless told otherwise."""
        first = parse_time(start or "1970-01-01", timezone)
        last = parse_time(end or first.tz_localize(None) + pd.Timedelta(days=1), timezone)
        on_the_clock = last.tz_localize(None) - first.tz_localize(None)
        if last <= first:
            raise VeilgridError(f"The end ({last}) must come after the start ({first}).")
        return cls(first, last, Length.parse(on_the_clock if last - first > _HOUR else last - first))

    @property
    def timezone(self) -> str:
        return str(self.start.tz)

    @cached_property
    def edges(self) -> pd.DatetimeIndex:
        """Every period's start, then the last one's end."""
        step = self.length.nominal
        count = -((self.start - self.end) // step)
        if not self.length.on_clock:
            return pd.date_range(self.start, periods=count + 1, freq=step, unit="us")
        if self.length.months:
            edges = pd.DatetimeIndex(list(map(Calendar(self.start, self.length).edge, range(count + 2))))
            return edges[: edges.searchsorted(self.end) + 1].as_unit("us")
        clock = pd.date_range(
            self.start.tz_localize(None) + step,
            self.end.tz_localize(None) + step + _HOUR,
            freq=step,
            unit="us",
        )
        later = clock.tz_localize(self.start.tz, ambiguous="NaT", nonexistent="NaT").to_series()
        for index in np.flatnonzero(later.isna()).tolist():
            later.iloc[index] = on_clock(clock[index], parse_zone(self.timezone))
        edges = pd.DatetimeIndex(later).insert(0, self.start).unique()
        return edges[: edges.searchsorted(self.end) + 1]

    @property
    def starts(self) -> pd.DatetimeIndex:
        return self.edges[:-1]

    @property
    def hours(self) -> float:
        return self.length.hours

    def clock(self, index: int) -> datetime:
        """A period's start on the local clock, as methods and forecasters take it."""
        return self.edges[index].tz_localize(None).to_pydatetime()

    def index(self, time: str | datetime) -> int:
        """The period that holds a time."""
        moment = parse_time(time, self.timezone)
        if not self.start <= moment < self.end:
            raise VeilgridError(f"{time} is outside the span from {self.start} to {self.end}.")
        return int(self.edges.searchsorted(moment, side="right")) - 1

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, part: slice) -> "Periods":
        first, end, _ = part.indices(len(self))
        if end <= first:
            raise VeilgridError("The span holds no period.")
        # The edges are handed over, since a start in a skipped hour would shift those worked out from it.
        return Periods.between(self.edges[first : end + 1], self.length)
