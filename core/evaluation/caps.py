"""A preview of what each cap on a person's rows costs in bias and in noise. It reads exact data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points
from veilgrid.core.wording import Option

CAPS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
PREVIEW_NOTICE = (
    "This preview is worked out from the exact rows. It is for the data's holder alone: do not publish it."
)
_BLOCKS = 4  # a side


def weigh_caps(points: Points, protection: Protection) -> pd.DataFrame:
    """A row for each cap, up to the first that drops nothing.

    `rows_dropped` and `people_capped` are shares. `bias`, `noise` and `error` are root mean squares, in
    rows, for one noisy count of a sixteenth of the area in one period, among those that hold any row.
    """
    if points.person is None or not (known := points.person >= 0).any():
        raise VeilgridError("No row in the area and span has a person's id. Check ", Option("person"), ".")
    period, person = points.period[known].astype(np.int64), points.person[known]
    visit, _ = pd.factorize(period * (int(person.max()) + 1) + person)
    x, y = ((axis[known] * _BLOCKS / points.grid.side).astype(np.int64) for axis in (points.x, points.y))
    block, _ = pd.factorize((period * _BLOCKS + y) * _BLOCKS + x)
    visit_rows = np.bincount(visit)
    own_rows = visit_rows[visit]
    table = []
    for cap in CAPS[: np.searchsorted(CAPS, visit_rows.max()) + 1]:
        noise = np.sqrt(noise_variance(replace(protection, max_per_period=cap).scale))
        dropped = (1 - cap / own_rows).clip(0)
        bias = np.sqrt(np.mean(np.bincount(block, dropped) ** 2))
        table.append((cap, dropped.mean(), np.mean(visit_rows > cap), bias, noise, np.hypot(bias, noise)))
    return pd.DataFrame(table, columns=["cap", "rows_dropped", "people_capped", "bias", "noise", "error"])
