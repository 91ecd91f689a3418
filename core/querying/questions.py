"""What the user asks about: rectangles or polygons, each perhaps with its own period or span."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.places import Boxes, Places, Polygons, as_rectangles
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying.selection import Selection, When, period_start
from veilgrid.core.reading import ReadOptions, names
from veilgrid.core.reading.user_tables import read_numbers, read_table, read_times, wkt_column
from veilgrid.core.store.store import Store

EDGES = ("west", "south", "east", "north")


@dataclass(frozen=True)
class Questions:
    """`table` is the user's own. `times` has its periods' starts, or its starts and ends, in seconds."""

    table: pd.DataFrame
    places: Places
    rectangles: Floats | None
    times: Ints

    @property
    def names_periods(self) -> bool:
        return len(self.times) == 1

    def selection(self, store: Store, when: When, *, gaps: bool) -> Selection:
        if not len(self.times):
            return Selection.same_for_all(when.starts(store, gaps=gaps), len(self.table))
        if when.names_times or (self.names_periods and (when.days or when.hours)):
            raise VeilgridError(
                "The queries name their own periods, so leave out the options that choose periods."
            )
        if self.names_periods:
            return Selection.of_periods(store, *self.times)
        return when.of_spans(store, *self.times, gaps=gaps)


def read_questions(store: Store, where: Any, reading: ReadOptions) -> Questions:
    table = _as_table(store, where, reading)
    if table.empty:
        raise VeilgridError("There are no queries: the table has no rows.")
    columns = _known_columns(table)
    times = [columns["period"]] if "period" in columns else []
    if not times and {"start", "end"} <= columns.keys():
        times = [columns["start"], columns["end"]]
    seconds = np.array([_seconds(store, column, reading) for column in times], np.int64).reshape(
        -1, len(table)
    )
    if hasattr(table, "active_geometry_name"):
        return Questions(
            table, Polygons.of(store.grid, table.geometry.to_numpy(), store.support), None, seconds
        )
    if missing := [edge for edge in EDGES if edge not in columns]:
        raise VeilgridError(
            f"The queries have no column named {' or '.join(missing)}. They need west, south, east and "
            f"north, or polygons. Their columns are {', '.join(map(str, table.columns))[:500]}."
        )
    rectangles = read_numbers([columns[edge] for edge in EDGES])
    return Questions(table, Boxes.of(store.grid, rectangles), rectangles, seconds)


def _as_table(store: Store, where: Any, reading: ReadOptions) -> pd.DataFrame:
    """Points are places only where stations were published."""
    sited = store.latest_sites() is not None
    if isinstance(where, str | os.PathLike):
        # Naming two of the columns tells the header from a title above it.
        where, file = read_table(Path(where), replace(reading, lon="west", lat="south"))
        if file.geometry or (not _has_edges(where) and wkt_column(where)):
            from veilgrid.core.reading.polygons import shapes_in

            return shapes_in(where, file, points=sited)
    elif hasattr(type(where), "__geo_interface__"):
        from veilgrid.core.reading.polygons import read_shapes

        return read_shapes(where, points=sited)
    if isinstance(where, pd.DataFrame):
        return _as_stations(where) if sited and not _has_edges(where) else where
    return pd.DataFrame(as_rectangles(store.grid.bounds if where is None else where), columns=list(EDGES))


def _has_edges(table: pd.DataFrame) -> bool:
    return _known_columns(table).keys() >= set(EDGES)


def _as_stations(table: pd.DataFrame) -> pd.DataFrame:
    """A table with longitudes and latitudes, as points."""
    import geopandas as gpd  # slow to import, and rectangles answered as CSV never need it

    from veilgrid.core.reading.polygons import read_shapes

    for place in names.places(map(str, table.columns)):
        if "lon" in place:
            points = gpd.points_from_xy(*read_numbers([table[place["lon"]], table[place["lat"]]]).T)
            return read_shapes(gpd.GeoDataFrame(table, geometry=points), points=True)
    return table


def _known_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    known: dict[str, pd.Series] = {}
    for name, column in table.items():
        role = str(name).strip().lower()
        if role in known:
            raise VeilgridError(f"The queries have two columns named {role}.")
        if role in (*EDGES, "period", "start", "end"):
            known[role] = column
    return known


def _seconds(store: Store, column: pd.Series, reading: ReadOptions) -> Ints:
    times, position = read_times(column, reading.date_order)
    return np.array([period_start(store, time) for time in times])[position]
