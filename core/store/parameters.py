"""The public choices that a store is created with, and keeps to."""

import json
from dataclasses import asdict, dataclass

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Calendar, Periods
from veilgrid.core.time.spans import from_seconds
from veilgrid.core.wording import Option


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """`start` is the first period's."""

    grid: Grid
    start: pd.Timestamp
    period: Length
    timezone: str
    protection: Protection
    method: str
    forecaster: str

    def __post_init__(self) -> None:
        if self.start != self.start.replace(microsecond=0, nanosecond=0):
            raise VeilgridError("The start must be a whole second.")

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.start, self.period)

    def periods(self, start: pd.Timestamp, end: pd.Timestamp) -> Periods:
        """The store's periods in a span, which must begin and end where periods do."""
        if start < self.start:
            raise VeilgridError(f"The store begins at {self.start.isoformat()}, and takes no earlier period.")
        if (edge := self.last_edge(start)) != start:
            raise VeilgridError(
                f"{start.isoformat()} is inside one of the store's periods, which last {self.period}. "
                "Start at its beginning: ",
                Option("start", edge.isoformat()),
                ".",
            )
        if not self.period.on_clock or end <= start:
            return Periods(start, end, self.period)
        since_the_first = Periods(self.start, end, self.period)
        return since_the_first[since_the_first.index(start) :]

    def last_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        return self.calendar.last_edge(time)

    def next_edge(self, time: pd.Timestamp) -> pd.Timestamp:
        return self.calendar.next_edge(time)

    def to_json(self) -> str:
        # A cap may be one of numpy's integers.
        protection = {name: value for name, value in asdict(self.protection).items() if name != "share"}
        times = {"start": int(self.start.timestamp()), "period": str(self.period)}
        return json.dumps(asdict(self) | times | {"protection": protection}, default=int)

    @classmethod
    def from_json(cls, text: str) -> "Parameters":
        kept = json.loads(text)
        kept["grid"], kept["period"] = Grid(**kept["grid"]), Length.parse(kept["period"])
        kept["start"] = from_seconds([kept["start"]], kept["timezone"])[0]
        return cls(**kept | {"protection": Protection(**kept["protection"])})
