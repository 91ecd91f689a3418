"""`veilgrid report`"""

from typing import Any

import click

import veilgrid
from veilgrid.commands.store_options import answering_options, progress_bars, store_argument


@click.command("report")
@store_argument
@click.option("--out", required=True, metavar="FILE", help="Ends in .html.")
@click.option("--districts", metavar="FILE", help="Polygons to rank, or the zones or stations published.")
@answering_options
@click.option("--title", metavar="TEXT", help="The heading, such as what was counted and where.")
def command(store: str, out: str, **options: Any) -> None:
    """Write a report that opens offline in a browser. It costs no budget.

    It has a map, the series, the typical day, the districts' ranking, hot spots and the privacy statement.
    """
    with progress_bars() as progress:
        veilgrid.report(store, out, progress=progress, **options)
    click.echo(f"Wrote {out}.", err=True)
