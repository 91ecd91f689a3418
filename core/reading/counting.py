"""From rows to capped counts, as one SQL statement that both DuckDB and Spark run."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from veilgrid.core.reading.database import number
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.rows import IS_TIMED, Problem
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods, parse_zone


def placed(rows: str, options: ReadOptions, grid: Grid, periods: Periods, side: int) -> str:
    """Each row's person, weight, usable stamp, x, y and `slot`: its key in `Counts`, or minus its `Problem`.

    x, y and the key are on a lattice of `side` cells a side over the grid's area.
    """
    edges = periods.edges.as_unit("us").asi8
    zone = parse_zone(options.timezone or periods.timezone)
    # A tally goes as two halves, so that each occurrence of a repeated hour can take one.
    halves = "explode(sequence(0, 1))" if options.count else "0"
    weight = "(weight + half) >> 1" if options.count else "1"
    instant = _instant(zone, periods) if options.time else str(edges[0])
    south, north, width = map(number, (grid.south, grid.north, grid.width))
    height, low, high = (f"sin({lat} * {number(math.pi / 180)})" for lat in ("lat", south, north))
    in_span = f"instant >= {edges[0]} AND instant < {edges[-1]}"
    line = f"({_period(edges)} * {side} + floor(y))"
    is_exact = len(edges) * side**2 < 2**53  # in a double, which saves a cast
    key = (
        f"CAST({line} * {side} + floor(x) AS BIGINT)"
        if is_exact
        else f"CAST({line} AS BIGINT) * {side} + CAST(floor(x) AS BIGINT)"
    )
    # Like a row outside the area, one that is filtered out shows what times the files cover.
    is_dated = (
        f"problem = 0 OR (problem = {Problem.FILTERED} AND {IS_TIMED})" if options.where else "problem = 0"
    )
    return f"""SELECT person, {weight} AS weight, CASE WHEN {is_dated} THEN stamp END AS stamp, x, y, CASE
            WHEN problem = 0 AND x < {side} AND y >= 0 AND y < {side} AND {in_span}
                THEN {key}
            WHEN problem > 0 THEN -problem
            WHEN NOT ({in_span}) THEN -{Problem.OUTSIDE_SPAN}
            WHEN {_eastward("lat", grid)} < {width} AND lon BETWEEN {south} AND {north}
                THEN -{Problem.INSIDE_IF_SWAPPED}
            ELSE -{Problem.OUTSIDE_AREA} END AS slot
        FROM (SELECT *, {instant} AS instant, {_eastward("lon", grid)} / {width} * {side} AS x,
                  (CASE WHEN problem = 0 THEN {height} END - {low}) / ({high} - {low}) * {side} AS y
              FROM (SELECT *, {halves} AS half FROM ({rows})))"""


def one_by_one(placed_rows: str) -> str:
    """A row for each thing that the tallies count."""
    return f"SELECT slot, person, stamp, explode(sequence(1, weight)) FROM ({placed_rows}) WHERE weight > 0"


def capped(placed_rows: str, side: int, cap: int, key: str, in_all: bool) -> str:
    """Each row's slot and stamp, once the rows over a person's cap for a period are set aside.

    With `in_all`, the whole span counts as one period.

    A person's n rows in a period are ranked by (place * cap + draw) mod n, where the draw is a hash of the
    secret `key`, the period and the id. Exactly `cap` rank below `cap`, each row with the same chance.
    Nobody else's rows take part, and rows in the same slot are interchangeable.
    """
    cell_bits = 63 if in_all else 2 * int(math.log2(side))
    visit = "PARTITION BY period, person ORDER BY slot"
    draw = f"hash_of('{key} ' || CAST(period AS STRING) || ' ' || person)"
    return f"""
        SELECT CASE WHEN n <= {cap} OR slot < 0 THEN slot WHEN (place * {cap} + {draw}) % n < {cap} THEN slot
                    ELSE -{Problem.OVER_CAP} END AS slot, stamp, 1 AS weight
        FROM (SELECT *, row_number() OVER ({visit}) AS place,
                  count(*) OVER ({visit} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS n
              FROM (SELECT slot, person, stamp, slot >> {cell_bits} AS period FROM ({placed_rows})))"""


def per_person(placed_rows: str) -> str:
    """A row for each person, whose slot is their number of rows in the area and span."""
    return f"""SELECT CAST(sum(weight) AS BIGINT) AS slot, max(stamp) AS stamp, 1 AS weight
        FROM ({placed_rows}) WHERE slot >= 0 AND weight > 0 GROUP BY person"""


def _eastward(lon: str, grid: Grid) -> str:
    """Degrees east of the area's west edge, from 0 up to 360."""
    offset = f"{lon} - {number(grid.west)}"
    return f"""CASE WHEN {offset} < 0 THEN {offset} + 360
        WHEN {offset} < 360 THEN {offset} ELSE {offset} - 360 END"""


def _instant(zone: ZoneInfo, periods: Periods) -> str:
    """A stamp in microseconds of UTC, without a zone look-up for each row.

    A clock time in a repeated hour goes to either occurrence, by a hash of the row alone. The hash has no
    secret, since two runs must agree on it, or the row could be released twice.
    """
    row = ", ".join(
        f"TRY_CAST({value} AS BIGINT)" for value in ("stamp", "floor(lon * 1e5)", "floor(lat * 1e5)")
    )
    is_first = f"(hash_of(concat_ws(' ', {row}, person)) + half) % 2 = 0"
    margin = pd.Timedelta(days=2)
    first, last = (time.tz_convert("UTC").tz_localize(None) for time in (periods.start, periods.end))
    days = pd.date_range((first - margin).floor("D"), last + margin, freq="D", unit="us")

    def offset(clock: pd.Timestamp) -> int:
        return pd.Timedelta(zone.utcoffset(clock) or 0).value // 1000

    offsets = [offset(day) for day in days]
    changes, shifts = [], [str(offsets[0])]
    for index in np.flatnonzero(np.diff(offsets)).tolist():
        before, after = offsets[index : index + 2]
        minutes = pd.date_range(days[index], days[index + 1], freq="min", unit="us")
        change = (
            minutes[bisect_left(minutes, True, key=lambda minute: offset(minute) != before)].value // 1000
        )
        if after < before:
            changes.append(2 * (change - before + after))
            shifts.append(f"CASE WHEN {is_first} THEN {before} ELSE {after} END")
        changes.append(2 * change)
        shifts.append(str(after))
    clock = [f"(stamp >> 1) - ({shift})" for shift in shifts]
    return f"CASE WHEN stamp & 1 = 1 THEN stamp >> 1 ELSE {_piecewise('stamp', changes, clock)} END"


def _period(edges: np.ndarray) -> str:
    """The period of an instant, by division within each run of equally long periods."""
    lengths = np.diff(edges)
    runs = np.flatnonzero(np.diff(lengths, prepend=0))
    within = [f"({run} + floor((instant - ({edges[run]})) / {number(lengths[run])}))" for run in runs]
    return _piecewise("instant", list(edges[runs[1:]]), within)


def _piecewise(value: str, breaks: Sequence[int], pieces: Sequence[str]) -> str:
    """The piece between whose breaks the value lies, by binary search."""
    if not breaks:
        return pieces[0]
    middle = len(breaks) // 2
    below = _piecewise(value, breaks[:middle], pieces[: middle + 1])
    above = _piecewise(value, breaks[middle + 1 :], pieces[middle + 1 :])
    return f"CASE WHEN {value} < {breaks[middle]} THEN {below} ELSE {above} END"
