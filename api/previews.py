"""Simulations for the data's holder. They write no store."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from veilgrid.core.evaluation import caps
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.time.spans import Time

if TYPE_CHECKING:
    pass


def preview_caps(
    data: Any,
    *,
    person: str,
    bounds: tuple[float, float, float, float],
    start: Time,
    end: Time,
    epsilon: float,
    period: str = "60min",
    timezone: str = "UTC",
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """The bias and the noise for each `max_per_period`. It is exact, so it is for the data's holder alone."""
    source = open_source(data, replace(reading or ReadOptions(), person=person), guess=True)
    return caps.preview_caps(
        source.points(Grid(*bounds), Periods.parse(start, end, period, timezone)), epsilon
    )
