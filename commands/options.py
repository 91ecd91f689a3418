"""Options that several commands share: how to read files, the area and the periods."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import click

from veilgrid.core.reading import ReadOptions
from veilgrid.core.reading.options import DATE_ORDERS, POINT_ORDERS
from veilgrid.core.space.grid import DEFAULT_SIDE
from veilgrid.core.time.periods import DEFAULT_PERIOD, DEFAULT_TIMEZONE
from veilgrid.core.wording import counted

Command = Callable[..., Any]


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def _column(name: str, holds: str) -> Callable[[Command], Command]:
    return click.option(f"--{name}", f"read_{name}", metavar="COLUMN", help=f"The column of {holds}.")


def _parse_bounds(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        west, south, east, north = map(float, text.strip("[]() ").split(","))
    except ValueError:
        raise click.BadParameter("give four numbers, as in --bounds=-74.05,40.62,-73.77,40.85") from None
    return west, south, east, north


def _parse_tab(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return "\t" if text in ("tab", r"\t") else text


files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")

timezone_option = click.option(
    "--timezone",
    metavar="ZONE",
    help=f"The periods' time zone, such as America/New_York.  [default: {DEFAULT_TIMEZONE}]",
)

area_options = _together(
    click.option("--bounds", metavar="W,S,E,N", callback=_parse_bounds, help="The area, in degrees."),
    click.option("--grid", "side", type=int, metavar="N", help=f"Cells a side.  [default: {DEFAULT_SIDE}]"),
)

period_options = _together(
    click.option("--start", metavar="TIME", help="The first period's start, such as 2024-03-01T08:00."),
    click.option("--end", metavar="TIME", help="The last period's end, which is exclusive."),
    click.option(
        "--period", metavar="LENGTH", help=f"Such as 10min, 6h, 1d or 1month.  [default: {DEFAULT_PERIOD}]"
    ),
    timezone_option,
)

_reading = _together(
    _column("time", "times"),
    _column("date", "dates, where --time holds only the time of day"),
    click.option("--no-time", "read_no_time", is_flag=True, help="Take all rows as one period."),
    _column("lon", "longitudes or x"),
    _column("lat", "latitudes or y"),
    _column("point", 'geometries, WKT or "lat, lon"'),
    click.option(
        "--point-order",
        "read_point_order",
        type=click.Choice(POINT_ORDERS),
        help="Of the two numbers in --point.",
    ),
    _column("zone", "zone or station ids"),
    click.option("--zones", "read_zones", metavar="FILE", help="The zones' shapes or coordinates."),
    click.option("--zones-key", "read_zones_key", metavar="COLUMN", help="The id column of --zones."),
    _column("person", "people's ids, or `file` if each file is one person"),
    _column("count", "tallies, where a row stands for that many"),
    click.option(
        "--no-count",
        "read_no_count",
        is_flag=True,
        help="Count the rows, though a column looks like a tally.",
    ),
    click.option(
        "--date-order", "read_date_order", type=click.Choice(DATE_ORDERS), help="For dates such as 4/1/2014."
    ),
    click.option("--crs", "read_crs", metavar="CRS", help="Of the coordinates, such as EPSG:2263."),
    click.option(
        "--file-timezone", "read_timezone", metavar="ZONE", help="Of times with no offset, if not --timezone."
    ),
    click.option("--encoding", "read_encoding", metavar="NAME", help="Of text files, such as cp1251."),
    click.option(
        "--delimiter", "read_delimiter", metavar="CHARACTER", callback=_parse_tab, help="Of text files."
    ),
    click.option("--sheet", "read_sheet", metavar="NAME", help="The workbook's sheet or GeoPackage's layer."),
    click.option(
        "--where",
        "read_where",
        metavar="COLUMN=VALUE",
        multiple=True,
        help="Keep only such rows. Repeat it: a row needs one of the values of each column named.",
    ),
)


def reading_options(command: Command) -> Command:
    """Adds the options for reading, and hands them to the command as `reading`."""

    @functools.wraps(command)
    def gather(*args: Any, **options: Any) -> Any:
        chosen = {field.name: options.pop(f"read_{field.name}") for field in fields(ReadOptions)}
        return command(*args, reading=ReadOptions(**chosen), **options)

    return _reading(gather)


def report_skipped(skipped: Mapping[str, int]) -> None:
    for reason, rows in skipped.items():
        click.echo(f"Left out {counted(rows, 'row')}: {reason}.", err=True)
