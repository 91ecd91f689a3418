"""What timeline.js is sent."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilgrid.core.arrays import Array
from veilgrid.core.viewing.brush import Brush, Stretch, Timetable


@dataclass(frozen=True)
class Timeline:
    """`index` is the period on show, unless there is a `brush`. Only a `summable` timeline offers one."""

    timetable: Timetable
    volume: Array
    index: int
    brush: Brush | None = None
    summable: bool = False

    def columns(self) -> dict[str, Array]:
        table = self.timetable
        clock = table.clock.tz_localize(None).as_unit("ms").asi8.astype(float)
        return {"clock": clock, "volume": self.volume.astype(np.float32), "start": table.starts.astype(float)}

    def scene(self) -> dict[str, Any]:
        table = self.timetable
        return {
            "index": self.index,
            "id": zlib.crc32(self.volume.tobytes(), zlib.crc32(table.starts.tobytes())),
            "gaps": table.after_gaps.tolist(),
            "minutes": table.length.hours * 60,
            "summable": self.summable,
        } | self._brushed()

    def _brushed(self) -> dict[str, Any]:
        stretch = self.brush and self.timetable.brushed(self.brush)
        if stretch is None:
            return {"brush": None}
        ranges = {"range": _ends(stretch), "before": _ends(self.timetable.compared(self.brush))}
        return {"brush": ranges | {"days": stretch.days, "hours": stretch.hours}}


def _ends(stretch: Stretch | None) -> tuple[int, int] | None:
    return None if stretch is None else (stretch.first, stretch.stop)
