"""What timeline.js is sent."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Array
from veilgrid.core.time.spans import from_seconds, to_seconds
from veilgrid.core.viewing.brush import Brush, Stretch, Timetable


@dataclass(frozen=True)
class Timeline:
    """With a `timetable` of the same periods it can be brushed. `index` is on show while it is not."""

    starts: pd.DatetimeIndex
    volume: Array
    index: int
    timetable: Timetable | None = None
    brush: Brush | None = None

    def columns(self) -> dict[str, Array]:
        clock = to_seconds(self.starts.tz_localize(None))
        offset = (clock - to_seconds(self.starts)).astype(np.int32)
        return {"clock": 1000.0 * clock, "offset": offset, "volume": self.volume.astype(np.float32)}

    def scene(self) -> dict[str, Any]:
        scene = {"index": self.index, "id": zlib.crc32(self.volume.tobytes()), "gaps": []}
        if not (table := self.timetable):
            return scene
        # Any other period ends where the next begins.
        stops = np.append(table.after_gaps, len(table))
        ends = to_seconds(from_seconds(table.ends[stops - 1], table.timezone).tz_localize(None))
        return scene | {
            "gaps": table.after_gaps.tolist(),
            "ends": dict(zip(stops.tolist(), (1000 * ends).tolist(), strict=True)),
            "minutes": round(table.length.hours * 60),
            **self._brushed(table),
        }

    def _brushed(self, table: Timetable) -> dict[str, Any]:
        if not (self.brush and (stretch := table.brushed(self.brush))):
            return {}
        times, summed = table.times(self.index, self.brush), np.zeros(len(table), np.int8)
        summed[times.shown.periods] = not times.refusal
        ranges = {"range": _ends(stretch), "before": _ends(table.compared(self.brush))}
        return {"brush": ranges | {"days": stretch.days, "hours": stretch.hours}, "summed": summed}


def _ends(stretch: Stretch | None) -> tuple[int, int] | None:
    return (stretch.first, stretch.stop) if stretch else None
