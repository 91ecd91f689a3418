"""Times as a store keeps them, in whole seconds since 1970, and as messages show them."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.periods import parse_time
from veilgrid.core.wording import counted

Time = str | datetime
SpanLike = str | tuple[Time, Time]


class Span(NamedTuple):
    """From `start` up to `end`, which is exclusive, in seconds."""

    start: int
    end: int

    @classmethod
    def parse(cls, span: SpanLike, timezone: str) -> "Span":
        """From a pair of times, or text such as 2024-03-01/2024-03-08."""
        times = span.split("/") if isinstance(span, str) else span
        if len(times) != 2:
            raise VeilgridError(f"{span!r} is not a span. Write it as 2024-03-01T08:00/2024-03-02.")
        start, end = (second_of(time, timezone) for time in times)
        if end <= start:
            raise VeilgridError(f"The span {span} must end after it starts.")
        return cls(start, end)

    def overlaps(self, starts: Any, ends: Any) -> Any:
        """For one other span, or for arrays of them."""
        return (starts < self.end) & (ends > self.start)

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def describe(self, timezone: str) -> str:
        return " to ".join(time.isoformat() for time in from_seconds(self, timezone))


def second_of(time: Time, timezone: str) -> int:
    return int(parse_time(time, timezone).timestamp() // 1)


def to_seconds(times: pd.DatetimeIndex) -> Ints:
    return times.to_numpy("datetime64[s]").astype(np.int64)


def from_seconds(seconds: ArrayLike, timezone: str) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(seconds, np.int64).astype("datetime64[s]"), tz="UTC").tz_convert(
        timezone
    )


def describe_length(length: pd.Timedelta) -> str:
    minutes = length // pd.Timedelta(minutes=1)
    size, unit = next(pair for pair in ((1440, "day"), (60, "hour"), (1, "minute")) if minutes % pair[0] == 0)
    return counted(minutes // size, unit)
