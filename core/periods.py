"""The public calendar of periods."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from veilgrid.core.errors import VeilgridError


@dataclass(frozen=True)
class Periods:
    """Back-to-back periods from `start` up to `end`, which is exclusive. Both are aware, in one time zone.

    Periods of up to an hour run on elapsed time, so a day has 23, 24 or 25 hours' worth of them. Longer
    ones keep to the local clock, so a daily period always starts at the same time of day.
    """

    start: pd.Timestamp
    end: pd.Timestamp
    length: pd.Timedelta

    @classmethod
    def parse(cls, start: str, end: str, period: str, timezone: str = "UTC") -> "Periods":
        first, last = (pd.Timestamp(text) for text in (start, end))
        first, last = (t.tz_convert(timezone) if t.tz else t.tz_localize(timezone) for t in (first, last))
        if last <= first:
            raise VeilgridError("The end must come after the start.")
        return cls(first, last, pd.Timedelta(period))

    @cached_property
    def edges(self) -> pd.DatetimeIndex:
        """Every period's start, then the last one's end."""
        return pd.date_range(self.start, self.end, freq=self.length)

    @property
    def starts(self) -> pd.DatetimeIndex:
        return self.edges[:-1]

    @property
    def hours(self) -> float:
        return self.length / pd.Timedelta(hours=1)

    def clock(self, index: int) -> datetime:
        """A period's start on the local clock, as methods and forecasters take it."""
        return self.edges[index].tz_localize(None).to_pydatetime()

    def __len__(self) -> int:
        return len(self.edges) - 1
