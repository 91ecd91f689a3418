"""Times as a store keeps them, in whole seconds since 1970, and as messages show them."""

from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.periods import Periods, parse_time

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

    def times(self, timezone: str) -> tuple[pd.Timestamp, pd.Timestamp]:
        start, end = from_seconds(self, timezone)
        return start, end

    def describe(self, timezone: str) -> str:
        return " to ".join(time.isoformat() for time in self.times(timezone))


def spans_of(periods: Periods) -> list[Span]:
    return [Span(*edges) for edges in pairwise(to_seconds(periods.edges).tolist())]


def gaps_between(spans: list[Span]) -> list[Span]:
    """The stretches between the first and the last of some periods that none of them covers."""
    return [Span(one.end, next_.start) for one, next_ in pairwise(sorted(spans)) if one.end < next_.start]


def second_of(time: Time, timezone: str) -> int:
    return int(parse_time(time, timezone).timestamp() // 1)


def to_seconds(times: pd.DatetimeIndex) -> Ints:
    return times.to_numpy("datetime64[s]").astype(np.int64)


def from_seconds(seconds: ArrayLike, timezone: str) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(seconds, np.int64).astype("datetime64[s]"), tz="UTC").tz_convert(
        timezone
    )
