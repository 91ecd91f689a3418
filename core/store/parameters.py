"""The public choices that a store is created with, and keeps to."""

import json
from dataclasses import asdict, dataclass

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods, parse_time
from veilgrid.core.time.spans import describe_length, from_seconds

_HOUR = pd.Timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """`start` is the first period's. `max_per_period` is None where the protected unit is a row."""

    grid: Grid
    start: pd.Timestamp
    period: pd.Timedelta
    timezone: str
    epsilon: float
    max_per_period: int | None
    method: str
    forecaster: str

    def __post_init__(self) -> None:
        if self.period <= pd.Timedelta(0):
            raise VeilgridError("A period must last at least a minute.")
        if self.start != self.start.replace(microsecond=0, nanosecond=0):
            raise VeilgridError("The start must be a whole second.")
        self.protection  # noqa: B018

    @property
    def unit(self) -> str:
        return "row" if self.max_per_period is None else "person"

    @property
    def protection(self) -> Protection:
        return Protection(epsilon=self.epsilon, max_per_period=self.max_per_period)

    @property
    def clock(self) -> str:
        """The time zone in which the periods are all of one length."""
        return self.timezone if self.period > _HOUR else "UTC"

    def periods(self, start: pd.Timestamp, end: pd.Timestamp) -> Periods:
        """The store's periods in a span, which must begin and end where periods do."""
        if start < self.start:
            raise VeilgridError(f"The store begins at {self.start.isoformat()}, and takes no earlier period.")
        if (edge := self.last_edge(start)) != start:
            raise VeilgridError(
                f"{start.isoformat()} is inside one of the store's periods, which last "
                f"{describe_length(self.period)}. Start at {edge.isoformat()}."
            )
        if self.period <= _HOUR or end <= start:
            return Periods(start, end, self.period)
        calendar = Periods(self.start, end, self.period)
        return calendar[calendar.index(start) :]

    def last_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        """The last boundary between periods at or before a time."""
        return max(edge for edge in self._edges_near(time) if edge <= time)

    def next_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        """The first boundary between periods after a time."""
        return min(edge for edge in self._edges_near(time) if edge > time)

    def _edges_near(self, time: pd.Timestamp) -> list[pd.Timestamp]:
        first, moment = (t.tz_convert(self.clock).tz_localize(None) for t in (self.start, time))
        steps = (moment - first) // self.period
        clock_times = (first + step * self.period for step in range(steps - 1, steps + 3))
        return [parse_time(edge, self.clock).tz_convert(self.timezone) for edge in clock_times]

    def to_json(self) -> str:
        times = {"start": int(self.start.timestamp()), "period": int(self.period.total_seconds())}
        return json.dumps(asdict(self) | times)

    @classmethod
    def from_json(cls, text: str) -> "Parameters":
        kept = json.loads(text)
        kept["grid"], kept["period"] = Grid(**kept["grid"]), pd.Timedelta(seconds=kept["period"])
        kept["start"] = from_seconds([kept["start"]], kept["timezone"])[0]
        return cls(**kept)
