"""The public calendar of periods."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError

MAX_PERIODS = 250_000
FIRST_YEAR, LAST_YEAR = 1900, 2199
_HOUR = pd.Timedelta(hours=1)
_MINUTES_IN = {"m|mins?|minutes?": 1, "h|hrs?|hours?": 60, "d|days?": 1440, "w|weeks?": 10080}


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if name.lower() == "utc" else name)
    except (KeyError, ValueError, OSError):
        raise VeilgridError(f"{name!r} is not a time zone. Use a name such as Europe/Paris or UTC.") from None


def on_clock(naive: datetime, zone: ZoneInfo) -> pd.Timestamp:
    """A repeated clock time is its first occurrence, and a skipped one is read as if clocks had not moved."""
    offset = zone.utcoffset(pd.Timestamp(naive).to_pydatetime(warn=False))
    return (pd.Timestamp(naive) - pd.Timedelta(offset or 0)).tz_localize("UTC").tz_convert(zone)


def parse_time(time: str | datetime, timezone: str = "UTC") -> pd.Timestamp:
    """An ISO time in a zone. One with no offset is on that zone's clock."""
    zone = parse_zone(timezone)
    try:
        parsed = pd.Timestamp(datetime.fromisoformat(time.strip()) if isinstance(time, str) else time)
    except ValueError:
        raise VeilgridError(f"{time!r} is not a time. Write it as 2024-03-01 or 2024-03-01T08:00.") from None
    if not FIRST_YEAR <= parsed.year <= LAST_YEAR:
        raise VeilgridError(f"{time} is not in the years {FIRST_YEAR} to {LAST_YEAR}.")
    return parsed.tz_convert(zone) if parsed.tz else on_clock(parsed, zone)


def parse_length(period: str) -> pd.Timedelta:
    # pandas alone would take "60" for nanoseconds and "1M", a month, for a minute.
    for unit, minutes in _MINUTES_IN.items():
        found = re.fullmatch(rf"(\d{{1,6}}(?:\.\d+)?) ?(?:{unit})", period.strip(), re.IGNORECASE)
        if found and not period.endswith("M") and float(found[1]) * minutes < 1e8:
            return pd.Timedelta(minutes=float(found[1]) * minutes)
    raise VeilgridError(f"{period!r} is not a period. Use minutes, hours, days or weeks: 10min, 1h, 1d, 1w.")


@dataclass(frozen=True)
class Periods:
    """Back-to-back periods from `start` up to `end`, which is exclusive. Both are aware, in one time zone.

    Periods of up to an hour run on elapsed time, so a day has 23, 24 or 25 hours' worth of them. Longer
    ones keep to the local clock, so a daily period always starts at the same time of day.
    """

    start: pd.Timestamp
    end: pd.Timestamp
    length: pd.Timedelta

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise VeilgridError(f"The end ({self.end}) must come after the start ({self.start}).")
        if self.length <= pd.Timedelta(0) or self.length % pd.Timedelta(minutes=1):
            raise VeilgridError("A period must be a whole number of minutes, and at least one.")
        if (count := (self.end - self.start) // self.length) > MAX_PERIODS:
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
        cls, start: str | datetime, end: str | datetime, period: str, timezone: str = "UTC"
    ) -> "Periods":
        return cls(parse_time(start, timezone), parse_time(end, timezone), parse_length(period))

    @classmethod
    def single(
        cls, start: str | datetime | None = None, end: str | datetime | None = None, timezone: str = "UTC"
    ) -> "Periods":
        """One period, for rows that have no time. It is a day, from 1970-01-01, unless told otherwise."""
        first = parse_time(start or "1970-01-01", timezone)
        last = parse_time(end or first.tz_localize(None) + pd.Timedelta(days=1), timezone)
        on_the_clock = last.tz_localize(None) - first.tz_localize(None)
        return cls(first, last, on_the_clock if last - first > _HOUR else last - first)

    @property
    def timezone(self) -> str:
        return str(self.start.tz)

    @cached_property
    def edges(self) -> pd.DatetimeIndex:
        """Every period's start, then the last one's end."""
        if self.length <= _HOUR:
            count = -((self.start - self.end) // self.length)
            return pd.date_range(self.start, periods=count + 1, freq=self.length, unit="us")
        clock = pd.date_range(
            self.start.tz_localize(None) + self.length,
            self.end.tz_localize(None) + self.length + _HOUR,
            freq=self.length,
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
        return self.length / _HOUR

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
        periods = object.__new__(Periods)
        edges = self.edges[first : end + 1]
        vars(periods).update(start=edges[0], end=edges[-1], length=self.length, edges=edges)
        return periods
