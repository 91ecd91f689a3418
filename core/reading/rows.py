"""One SQL relation of all the input's rows, and the reasons why a row cannot be used."""

import enum
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyproj import CRS, Transformer

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import filters, names, times, values
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.options import FILE_AS_PERSON, ReadOptions
from veilgrid.core.reading.tables import Table
from veilgrid.core.time.periods import FIRST_YEAR, LAST_YEAR
from veilgrid.core.wording import Option


class Problem(enum.IntEnum):
    """Why a row is left out: `FILTERED`, or else the first that applies."""

    reason: str

    def __new__(cls, code: int, reason: str = "") -> "Problem":
        member = int.__new__(cls, code)
        member._value_, member.reason = code, reason
        return member

    NO_PLACE = 1, "no coordinates"
    BAD_PLACE = 2, "coordinates that cannot be read as a point"
    UNKNOWN_ZONE = 3, "a zone that is not in the zones file"
    ZERO = 4, "coordinates of (0, 0), a placeholder"
    SWAPPED = 5, "a latitude beyond 90 degrees"
    OUT_OF_RANGE = 6, "coordinates out of range"
    NO_TIME = 7, "no time"
    OPEN_DATE = 8, "a date whose day/month order is not stated"
    BAD_TIME = 9, "a time that cannot be read"
    NO_PERSON = 10, "no id for the person"
    BAD_COUNT = 11, "a count that cannot be read as a whole number"
    HUGE_COUNT = 12, "a count over the limit"
    OUTSIDE_SPAN = 13, "outside the span"
    INSIDE_IF_SWAPPED = 14, "outside the area, but inside it with longitude and latitude swapped"
    OUTSIDE_AREA = 15, "outside the area"
    OFF_THE_MAP = 16, "outside the boundary, in water or at no station"
    OVER_CAP = 17, "over the person's cap"
    FILTERED = 18, "a value that the filter does not keep"


# pyproj keeps state for each Python thread, and crashes on DuckDB's, whose state lasts for one call.
_PROJ_THREAD = ThreadPoolExecutor(1)
_EARLIEST, _LATEST = (2 * pd.Timestamp(year, 1, 1).value // 1000 for year in (FIRST_YEAR, LAST_YEAR + 1))
IS_TIMED = f"stamp BETWEEN {_EARLIEST} AND {_LATEST}"


def most_in_a_row(options: ReadOptions) -> int:
    """The limit on a tally. A cap ranks a person's things one by one, so theirs is lower."""
    return 100_000 if options.person else 1_000_000_000


def spelt(table: Table, options: ReadOptions) -> dict[str, str]:
    """Each role's column, as the table spells it."""
    found = {}
    for role, wanted in options.columns.items():
        is_file = role == "person" and names.words(wanted) == "file"
        is_file &= wanted == FILE_AS_PERSON or not names.find(wanted, table.types)
        found[role] = FILE_AS_PERSON if is_file else column_for(table, wanted, role)
    return found


def column_for(table: Table, wanted: str, option: str) -> str:
    if (name := names.find(wanted, table.types)) is None:
        listed = ", ".join(table.types)[:500]
        raise VeilgridError(
            f"{table.label} has no column {wanted!r} for ", Option(option), f". It has: {listed}."
        )
    return name


def filtered(table: Table, options: ReadOptions) -> dict[str, list[str]]:
    """The filter's values, by column as the table spells it."""
    return {column_for(table, column, "where"): wanted for column, wanted in options.filter.columns.items()}


def is_kept(table: Table, options: ReadOptions) -> str:
    """SQL for whether the filter keeps a row of the table's scan."""
    columns = filtered(table, options).items()
    tests = [filters.matches(table.alias(name), table.types[name], wanted) for name, wanted in columns]
    return " AND ".join(tests) or "true"


def locate(table: Table, options: ReadOptions) -> dict[str, tuple[str, str]]:
    """Each role's column in a scan of the table, and its type."""
    return {
        role: (table.file_name, "VARCHAR")
        if name == FILE_AS_PERSON
        else (table.alias(name), table.types[name])
        for role, name in spelt(table, options).items()
    }


def time_parts(table: Table, options: ReadOptions) -> dict[str, str]:
    """The columns that the time is put together from, if it is not one column."""
    named = spelt(table, options)
    is_whole = not options.time or (times.is_moment(table.types[named["time"]]) and not options.date)
    return {} if is_whole else names.time_parts(named["time"], named.get("date"), table.types)


def crs_of(table: Table, options: ReadOptions) -> str | None:
    """The CRS to reproject from, if any."""
    is_own = options.point and names.find(options.point, table.types) == table.geometry
    crs = None if options.zone else options.crs or (table.crs if is_own else None)
    return crs if crs and not CRS(crs).to_2d().equals("EPSG:4326", ignore_axis_order=True) else None


def select(
    table: Table, scan: str, options: ReadOptions, reproject: str | None = None, is_alone: bool = False
) -> str:
    """A table's rows as lon, lat, stamp, person, weight and `Problem` or 0, with the texts they came from.

    `reproject` names a function from `define_reprojection`. Zones need the table `zones`. With no place
    or no time chosen, every row gets a usable one. Ids are text, so as to match other tables', but whole
    numbers, which are quicker, stay so where the table `is_alone`.
    """
    columns = locate(table, options)
    x, y, place_text = "1e0", "1e0", "''"
    if options.zone:
        # The same text, or else the same number: 007 is 7, and 5379.1 is 5379.10.
        zone, number = values.identifier(*columns["zone"]), "TRY_CAST({} AS DECIMAL(38, 9))".format
        scan += f""" LEFT JOIN zones z1 ON z1.zone_id = {zone} LEFT JOIN zones z2
            ON {number("z2.zone_number")} = {number(f"CASE WHEN z1.zone_id IS NULL THEN {zone} END")}"""
        x, y = (f"coalesce(z1.zone_{axis}, z2.zone_{axis})" for axis in ("lon", "lat"))
        place_text = values.text(columns["zone"][0])
    elif options.point:
        point = values.point(*columns["point"], options.point_order, names.point_order(options.point))
        scan = f"(SELECT *, {point} AS pair FROM {scan})"
        x, y = (values.coordinate(f"nullif(pair.{axis}, '')", "VARCHAR") for axis in "xy")
        place_text = values.geometry_text(*columns["point"])
    elif options.lon:
        x, y = (values.coordinate(*columns[role], projected=bool(reproject)) for role in ("lon", "lat"))
        if (scale := names.scale(options.lon)) > 1:
            x, y = f"{x} / {scale}", f"{y} / {scale}"
        lon_text, lat_text = (f"coalesce({values.text(columns[role][0])}, '')" for role in ("lon", "lat"))
        place_text = f"{lon_text} || ', ' || {lat_text}"
    if reproject:
        scan = f"(SELECT *, {reproject}({x}, {y}) AS degrees FROM {scan})"
        x, y = "degrees.lon", "degrees.lat"

    stamp, time_text, is_open_date = "CAST(1 AS BIGINT)", "''", "false"
    if options.time:
        time, kind = columns["time"]
        if parts := time_parts(table, options):
            moment = times.joined({part: table.alias(name) for part, name in parts.items()})
            scan = f"(SELECT *, {moment} AS moment FROM {scan})"
            time, kind = "moment", "VARCHAR"
        stamp, time_text = times.stamp(time, kind, options.date_order), values.text(time)
        if kind == "VARCHAR" and not options.date_order:
            is_open_date = f"regexp_matches({time}, '{times.OPEN_DATE}')"
    person = values.identifier(*columns["person"]) if options.person else "''"
    if options.person and is_alone and values.is_integer(columns["person"][1]):
        person = columns["person"][0]
    tally = values.tally(*columns["count"]) if options.count else "1"
    is_tally = "tally >= 0 AND tally < 1e18 AND tally = floor(tally)"

    # The texts are spelt out inside the CASE, so that they are made only for the rows that fail.
    is_usable = f"""is_kept AND lon BETWEEN -180 AND 360 AND lat BETWEEN -90 AND 90 AND (lon <> 0 OR lat <> 0)
        AND {IS_TIMED} AND person IS NOT NULL AND {is_tally} AND tally <= {most_in_a_row(options)}"""
    problem = f"""CASE WHEN {is_usable} THEN 0
        WHEN NOT is_kept THEN {Problem.FILTERED}
        WHEN lon IS NULL OR lat IS NULL OR isnan(lon) OR isnan(lat) THEN
            CASE WHEN {_is_blank(place_text)} THEN {Problem.NO_PLACE}
            ELSE {Problem.UNKNOWN_ZONE if options.zone else Problem.BAD_PLACE} END
        WHEN lon = 0 AND lat = 0 THEN {Problem.ZERO}
        WHEN abs(lon) <= 90 AND abs(lat) > 90 AND abs(lat) <= 180 THEN {Problem.SWAPPED}
        WHEN lon < -180 OR lon > 360 OR abs(lat) > 90 THEN {Problem.OUT_OF_RANGE}
        WHEN {IS_TIMED} THEN CASE WHEN person IS NULL THEN {Problem.NO_PERSON}
            WHEN {is_tally} THEN {Problem.HUGE_COUNT} ELSE {Problem.BAD_COUNT} END
        WHEN {_is_blank(time_text)} THEN {Problem.NO_TIME}
        WHEN {is_open_date} THEN {Problem.OPEN_DATE}
        ELSE {Problem.BAD_TIME} END"""
    return f"""SELECT lon, lat, stamp, person, {problem} AS problem,
            CAST(CASE WHEN {is_usable} THEN tally ELSE 1 END AS BIGINT) AS weight,
            {place_text} AS place_text, {time_text} AS time_text,
            CASE WHEN is_kept AND NOT coalesce({is_usable}, false)
                THEN left(concat_ws(' | ', nullif({time_text}, ''), {place_text}), 200) END AS example
        FROM (SELECT *, {x} AS lon, {y} AS lat, {stamp} AS stamp, {person} AS person, {tally} AS tally,
                  {is_kept(table, options)} AS is_kept
              FROM {scan})"""


def _is_blank(text: str) -> str:
    """Whether a value, or either of a pair, is missing."""
    return (
        f"length(regexp_extract(', ' || lower(coalesce({text}, '')) || ', ', ', *(nan|na|null)? *, ', 0)) > 0"
    )


def define_reprojection(connection: Connection, crs: str) -> str:
    """The name of a new SQL function from x and y to a struct of lon and lat."""

    def reproject(x: Any, y: Any) -> pa.Array:
        x, y = (np.asarray(axis, float) for axis in (x, y))
        moved = _PROJ_THREAD.submit(lambda: to_degrees(crs)(x, y)).result()
        # A placeholder stays one, rather than becoming the projection's origin.
        degrees = np.where((x == 0) & (y == 0), 0, moved)
        return pa.StructArray.from_arrays(list(degrees), ["lon", "lat"])

    name = f"reproject_{uuid.uuid4().hex}"
    double, pair = connection.type("DOUBLE"), connection.type("STRUCT(lon DOUBLE, lat DOUBLE)")
    connection.create_function(name, reproject, [double, double], pair, type="arrow")  # type: ignore[call-overload]
    return name


@lru_cache
def to_degrees(crs: str) -> Callable[..., Any]:
    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
