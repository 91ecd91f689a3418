"""Released regions as a table with polygons."""

import geopandas as gpd
import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress
from veilgrid.core.querying.selection import When
from veilgrid.core.space import quadtree
from veilgrid.core.space.coverage import rectangle_polygons
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import from_seconds

MAX_REGIONS = 5_000_000
_DIGITS = 8  # of a degree: about a millimetre


def region_table(store: Store, when: When, measurements_only: bool, progress: Progress) -> gpd.GeoDataFrame:
    """A row for each region of each period. docs/queries.md describes the columns."""
    starts = when.starts(store)
    periods = store.periods().set_index("start").loc[from_seconds(starts, store.timezone)]
    if periods.regions.sum() > MAX_REGIONS:
        raise VeilgridError(
            f"These periods have {periods.regions.sum():,} regions, and one export takes at most "
            f"{MAX_REGIONS:,}. Choose fewer with --start and --end."
        )
    tables, nodes = [], []
    for done, period in enumerate(store.read(starts, measurements_only=measurements_only), 1):
        tables.append(period.regions())
        nodes.append(period.measured.nodes)
        progress("Exporting", done, len(starts))
    # The same regions come back period after period, so each polygon is made once.
    position, distinct = pd.factorize(np.concatenate(nodes))
    rectangles = store.grid.to_rectangles(quadtree.boxes(distinct, store.grid.side)).round(_DIGITS)
    kept = store.parameters
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "period", periods.index.repeat(periods.regions))
    table.insert(1, "period_end", pd.DatetimeIndex(periods.end).repeat(periods.regions))
    table = table.assign(
        basis=store.basis(measurements_only),
        outage=periods.outage.to_numpy().repeat(periods.regions),
        epsilon=kept.epsilon,
        unit=kept.unit,
        max_per_period=pd.array([kept.max_per_period], "Int64").repeat(len(table)),
        method=kept.method,
    )
    return gpd.GeoDataFrame(table, geometry=rectangle_polygons(rectangles)[position], crs=4326)
