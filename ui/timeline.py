"""What timeline.js is sent."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Array
from veilgrid.core.time.spans import to_seconds
from veilgrid.core.viewing.brush import Brush, Stretch, Timetable


@dataclass(frozen=True)
class Timeline:
    """`gaps` are the periods that do not begin where the one before them ends.

    With a `timetable` of the same periods it can be brushed. `index` is on show while it is not.
    """

    starts: pd.DatetimeIndex
    volume: Array
    index: int
    gaps: Sequence[int] = ()
    timetable: Timetable | None = None
    brush: Brush | None = None

    def columns(self) -> dict[str, Array]:
        clock = self.starts.tz_localize(None).as_unit("ms").asi8.astype(float)
        return {"clock": clock, "volume": self.volume.astype(np.float32)} | (
            {"start": to_seconds(self.starts).astype(float)} if self.timetable else {}
        )

    def scene(self) -> dict[str, Any]:
        scene = {"index": self.index, "id": zlib.crc32(self.volume.tobytes()), "gaps": list(self.gaps)}
        if not (table := self.timetable):
            return scene
        stretch = table.brushed(self.brush) if self.brush else None
        brush = stretch and {
            "range": _ends(stretch),
            "before": _ends(table.compared(self.brush)),
            "days": stretch.days,
            "hours": stretch.hours,
        }
        return scene | {"minutes": round(table.length.hours * 60), "brush": brush}


def _ends(stretch: Stretch | None) -> tuple[int, int] | None:
    return stretch and (stretch.first, stretch.stop)
