"""From rows to capped counts, as one SQL statement that both DuckDB and Spark run."""

import math
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from veilgrid.core.grid import Grid
from veilgrid.core.periods import Periods, parse_zone
from veilgrid.core.reading.database import number
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.rows import USABLE, Problem, problem


def placed(rows: str, options: ReadOptions, grid: Grid, periods: Periods) -> str:
    """Each row's person and `slot`: its key in `Counts`, or minus its `Problem`. Also period, x and y."""
    side, edges = grid.side, periods.edges.as_unit("us").asi8
    zone = parse_zone(options.timezone or periods.timezone)
    instant = _instant(zone, periods) if options.time else str(edges[0])
    low, high = (math.sin(math.radians(lat)) for lat in (grid.south, grid.north))
    x = f"eastward / {number(grid.width)} * {side}"
    y = f"(sin(lat * {number(math.pi / 180)}) - {number(low)}) / {number(high - low)} * {side}"
    in_span = f"instant >= {edges[0]} AND instant < {edges[-1]}"
    in_area = (
        f"eastward < {number(grid.width)} AND lat >= {number(grid.south)} AND lat < {number(grid.north)}"
    )
    in_swapped = f"""{_eastward("lat", grid)} < {number(grid.width)}
        AND lon >= {number(grid.south)} AND lon < {number(grid.north)}"""
    row, column = (f"CAST(floor(least(greatest({axis}, 0), {side - 1})) AS BIGINT)" for axis in (y, x))
    return f"""SELECT person, {x} AS x, {y} AS y, CASE
            WHEN {in_area} AND {in_span} AND {USABLE} THEN ({_period(edges)} * {side} + {row}) * {side} + {column}
            WHEN {USABLE} THEN CASE WHEN NOT ({in_span}) THEN -{Problem.OUTSIDE_SPAN}
                WHEN {in_swapped} THEN -{Problem.INSIDE_IF_SWAPPED} ELSE -{Problem.OUTSIDE_AREA} END
            ELSE -({problem(options)}) END AS slot
        FROM (SELECT *, {_eastward("lon", grid)} AS eastward, {instant} AS instant FROM ({rows}))"""


def counted(placed_rows: str, grid: Grid, cap: int | None, key: str) -> str:
    """The number of rows in each slot, in order.

    Under a cap, a person's rows in a period are ranked by a hash of the secret `key` and of those rows
    alone. Rows in one slot are numbered first, so that each has its own chance.
    """
    if cap is None:
        return f"SELECT slot, count(*) AS n FROM ({placed_rows}) GROUP BY slot ORDER BY slot"
    visit = f"PARTITION BY floor(slot / {grid.side**2}), person"
    draw = f"md5('{key}' || CAST(slot AS STRING) || ' ' || CAST(place AS STRING) || ' ' || person)"
    return f"""
        SELECT CASE WHEN slot < 0 OR turn <= {cap} THEN slot ELSE -{Problem.OVER_CAP} END AS slot, count(*) AS n
        FROM (SELECT slot, row_number() OVER ({visit} ORDER BY {draw}) AS turn
              FROM (SELECT slot, person, row_number() OVER ({visit} ORDER BY slot) AS place FROM ({placed_rows})))
        GROUP BY 1 ORDER BY 1"""


def _eastward(lon: str, grid: Grid) -> str:
    """Degrees east of the area's west edge, from 0 up to 360."""
    offset = f"{lon} - {number(grid.west)}"
    return f"CASE WHEN {offset} < 0 THEN {offset} + 360 WHEN {offset} < 360 THEN {offset} ELSE {offset} - 360 END"


def _instant(zone: ZoneInfo, periods: Periods) -> str:
    """A stamp in microseconds of UTC. It follows `periods.on_clock`, without a zone look-up for each row."""
    margin = pd.Timedelta(days=2)
    first, last = (time.tz_convert("UTC").tz_localize(None) for time in (periods.start, periods.end))
    days = pd.date_range((first - margin).floor("D"), last + margin, freq="D", unit="us")
    offsets = [zone.utcoffset(day) for day in days.to_pydatetime()]
    changes, shifts = [], [offsets[0]]
    for index in np.flatnonzero(np.diff(np.array(offsets, "timedelta64[us]")).astype(bool)):
        minutes = pd.date_range(days[index], days[index + 1], freq="min", unit="us")
        change = next(minute for minute in minutes if zone.utcoffset(minute) != offsets[index])
        changes.append(2 * (change.value // 1000))
        shifts.append(offsets[index + 1])
    clock = [f"(stamp >> 1) - ({pd.Timedelta(shift or 0).value // 1000})" for shift in shifts]
    return f"CASE WHEN stamp & 1 = 1 THEN stamp >> 1 ELSE {_piecewise('stamp', changes, clock)} END"


def _period(edges: np.ndarray) -> str:
    """The period of an instant, by division within each run of equally long periods."""
    lengths = np.diff(edges)
    runs = np.flatnonzero(np.diff(lengths, prepend=0))
    within = [f"({run} + CAST(floor((instant - ({edges[run]})) / {lengths[run]}) AS BIGINT))" for run in runs]
    return _piecewise("instant", list(edges[runs[1:]]), within)


def _piecewise(value: str, breaks: Sequence[int], pieces: Sequence[str]) -> str:
    """The piece between whose breaks the value lies, by binary search."""
    if not breaks:
        return pieces[0]
    middle = len(breaks) // 2
    below = _piecewise(value, breaks[:middle], pieces[: middle + 1])
    above = _piecewise(value, breaks[middle + 1 :], pieces[middle + 1 :])
    return f"CASE WHEN {value} < {breaks[middle]} THEN {below} ELSE {above} END"
