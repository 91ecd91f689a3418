"""`veilgrid query`"""

import sys
from pathlib import Path
from typing import Any

import click

import veilgrid
from veilgrid.commands.store_options import answering_options, progress_bars, store_argument
from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying.writing import TABLE_FORMATS, check_destination
from veilgrid.core.reading import ReadOptions
from veilgrid.core.reading.options import DATE_ORDERS


@click.command("query")
@store_argument
@click.option(
    "--queries", metavar="FILE", help="A table: west, south, east, north, and period or start and end."
)
@click.option("--rectangle", "rectangles", multiple=True, metavar="W,S,E,N", help="A rectangle, in degrees.")
@click.option("--districts", metavar="FILE", help="Polygons, or the zones or stations that were published.")
@answering_options
@click.option("--each", is_flag=True, help="Give each period its own row, instead of the sum.")
@click.option("--before", metavar="START/END", help="Estimate the change since this earlier span.")
@click.option("--intervals/--no-intervals", default=True, help="Estimates alone are quicker.")
@click.option(
    "--out", metavar="FILE", type=Path, help="Write to a file, with polygons, in its extension's format."
)
@click.option("--date-order", type=click.Choice(DATE_ORDERS), help="For dates such as 4/1/2014 in --queries.")
@click.option("--encoding", metavar="NAME", help="Of --queries, such as cp1251.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet or GeoPackage's layer.")
def command(
    store: str,
    queries: str | None,
    rectangles: tuple[str, ...],
    districts: str | None,
    out: Path | None,
    **options: Any,
) -> None:
    """Estimate counts, with 90% intervals, from a store. It costs no budget.

    The answer is CSV: the rows asked, in order, plus estimate, low and high. With no place it is for the
    whole area, and with no time it is the sum of all periods.
    """
    if bool(queries) + bool(rectangles) + bool(districts) > 1:
        raise VeilgridError("Give the places one way: --queries, --rectangle or --districts.")
    if out:
        check_destination(out, list(TABLE_FORMATS))
    reading = ReadOptions(**{name: options.pop(name) for name in ("date_order", "encoding", "sheet")})
    where = queries or districts or [text.strip("[]() ").split(",") for text in rectangles] or None
    with progress_bars() as progress:
        answers = veilgrid.ask(store, where, reading=reading, progress=progress, **options)
    if out:
        answers.to_file(out)
    else:
        answers.to_csv(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    click.echo("\n".join([*answers.notes, answers.describe()]), err=True)
