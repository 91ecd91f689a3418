"""Released regions, or a sum's cells, as a table with polygons. docs/reports.md describes the columns."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from veilgrid.core.arrays import Array, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress
from veilgrid.core.querying.geo_writing import write_table
from veilgrid.core.querying.selection import When
from veilgrid.core.querying.summed import Summed
from veilgrid.core.querying.writing import BATCH_ROWS
from veilgrid.core.space import quadtree
from veilgrid.core.space.coverage import rectangle_polygons
from veilgrid.core.space.grid import Grid
from veilgrid.core.store.published import meaning
from veilgrid.core.store.store import Store
from veilgrid.core.time.spans import from_seconds, to_seconds
from veilgrid.core.wording import Option

MAX_REGIONS = 5_000_000
_DIGITS = 8  # of a degree: about a millimetre


def region_table(store: Store, when: When, measurements_only: bool, progress: Progress) -> gpd.GeoDataFrame:
    """A row for each region of each period."""
    periods = _periods(store, when)
    if periods.regions.sum() > MAX_REGIONS:
        raise VeilgridError(
            f"These periods have {periods.regions.sum():,} regions, and a table in memory takes at most "
            f"{MAX_REGIONS:,}. Choose fewer with ",
            Option("start"),
            " and ",
            Option("end"),
            ", or export them to a file.",
        )
    return pd.concat(_batches(store, periods, measurements_only, progress), ignore_index=True)


def write_regions(store: Store, path: Path, when: When, measurements_only: bool, progress: Progress) -> None:
    # A region across the antimeridian is in two parts, and only the whole area is sure to be like it.
    shapes = rectangle_polygons(np.array([(0, 0, 1, 1), store.grid.bounds]))
    write_table(_batches(store, _periods(store, when), measurements_only, progress), path, shapes)


def cell_table(summed: Summed) -> gpd.GeoDataFrame:
    """A row for each cell of one layer."""
    boxes, table = summed.cells()
    # Rounding the running total keeps thousands of small errors from adding up.
    table["count"] = np.diff(table["count"].cumsum().round(2), prepend=0).round(2) + 0.0
    table["density"] = table["count"] / table.km2
    for name in ("density", "km2"):
        table[name] = [float(f"{value:.6g}") for value in table[name]]
    polygons = _polygons(summed.store.grid, boxes)
    return gpd.GeoDataFrame(table.assign(**summed.meaning), geometry=polygons, crs=4326)


def write_cells(summed: Summed, path: Path) -> None:
    table = cell_table(summed)
    write_table([table], path, table.geometry.to_numpy())


def _polygons(grid: Grid, boxes: Ints) -> Array:
    return rectangle_polygons(grid.to_rectangles(boxes).round(_DIGITS))


def _periods(store: Store, when: When) -> pd.DataFrame:
    starts = from_seconds(when.starts(store, gaps=True), store.timezone)
    return store.periods().set_index("start").loc[starts]


def _batches(
    store: Store, periods: pd.DataFrame, measurements_only: bool, progress: Progress
) -> Iterator[gpd.GeoDataFrame]:
    done, kept = 0, store.parameters
    for _, some in periods.groupby(periods.regions.cumsum() // BATCH_ROWS):
        tables, nodes = [], []
        for period in store.read(
            to_seconds(pd.DatetimeIndex(some.index)), measurements_only=measurements_only
        ):
            tables.append(period.regions())
            nodes.append(period.measured.nodes)
            progress("Exporting", done := done + 1, len(periods))
        # The same regions come back period after period, so each polygon is made once.
        position, distinct = pd.factorize(np.concatenate(nodes))
        polygons = _polygons(store.grid, quadtree.boxes(distinct, store.grid.side))
        table, sizes = pd.concat(tables, ignore_index=True), list(map(len, tables))
        table.insert(0, "period", some.index.repeat(sizes))
        table.insert(1, "period_end", pd.DatetimeIndex(some.end).repeat(sizes))
        table = table.assign(
            **meaning(
                kept.protection, store.basis(measurements_only), some.releases.to_numpy().repeat(sizes)
            ),
            max_per_period=pd.array([kept.protection.max_per_period], "Int64").repeat(len(table)),
            method=kept.method,
        )
        table.insert(list(table).index("basis") + 1, "outage", some.outage.to_numpy().repeat(sizes))
        yield gpd.GeoDataFrame(table, geometry=polygons[position], crs=4326)
