"""`veilgrid export`"""

from typing import Any

import click

import veilgrid
from veilgrid.commands.store_options import answering_options, progress_bars, store_argument


@click.command("export")
@store_argument
@click.option(
    "--out", required=True, metavar="FILE", help="Ends in .geojson, .parquet, .gpkg, .csv or .html."
)
@answering_options
@click.option("--summed", is_flag=True, help="Sum the periods into one layer of cells that do not overlap.")
@click.option("--title", metavar="TEXT", help="The statement's heading.  [default: the store's name]")
def command(store: str, out: str, **options: Any) -> None:
    """Write the released regions, or a one-page privacy statement (.html).

    Each region has its polygon, noisy count, estimate, 90% interval and the privacy parameters.
    With --summed, each cell has its count, density and interval, for QGIS or kepler.gl.
    """
    with progress_bars() as progress:
        veilgrid.export(store, out, progress=progress, **options)
    click.echo(f"Wrote {out}.", err=True)
