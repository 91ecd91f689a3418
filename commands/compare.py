"""`veilgrid compare`: the evaluation, on the user's own file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import pandas as pd

import veilgrid
from veilgrid.api.comparing import Comparison
from veilgrid.commands import options
from veilgrid.commands.store_options import progress_bars
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.comparison import ENTRANTS
from veilgrid.core.evaluation.protocol import EPSILON_LADDER, METRICS, PAPER_EPSILONS, Protocol
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.querying.writing import write_csv
from veilgrid.core.reading import ReadOptions
from veilgrid.core.wording import counted
from veilgrid.models import FORECASTERS

_DEFAULT = Protocol()
_OPTIONAL = ("spans", "epsilon", "forecasters")  # tables
_SPANS = """\
Places that have rows, by epsilon and span: mean absolute errors, beside two rivals tuned on the truth.
gain: the better rival's error over Veilgrid's. share: Veilgrid's error over the true count.
coverage: how often its 90% intervals hold."""


@click.command()
@options.files_argument
@options.area_options
@options.period_options
@click.option(
    "--epsilon",
    "epsilons",
    type=float,
    multiple=True,
    help=f"Of each period. Repeat for several.  [default: {', '.join(map('{:g}'.format, PAPER_EPSILONS))}]",
)
@click.option(
    "--total-epsilon",
    "totals",
    type=float,
    multiple=True,
    metavar="E",
    help="Of each --person, for the whole span. Repeat for several.",
)
@click.option(
    "--max-per-person",
    type=int,
    metavar="K",
    help="The most rows kept of one person in the span.  [default: chosen by noisy counts]",
)
@click.option(
    "--method",
    "methods",
    type=click.Choice(ENTRANTS),
    multiple=True,
    help="Repeat for several.  [default: all]",
)
@click.option("--forecaster", type=click.Choice(FORECASTERS), help="Replaces the methods' own forecasters.")
@click.option(
    "--max-per-period", type=click.IntRange(1), metavar="K", help="The cap on each --person's rows."
)
@click.option("--queries", default=_DEFAULT.queries, show_default=True, help="Rectangles of each size.")
@click.option("--repeats", default=_DEFAULT.repeats, show_default=True, help="Draws of queries and noise.")
@click.option(
    "--scored-periods", default=_DEFAULT.scored_periods, show_default=True, help="From the last quarter."
)
@click.option(
    "--max-periods", default=_DEFAULT.max_periods, show_default=True, help="Earlier ones are left out."
)
@click.option("--seed", default=_DEFAULT.seed, show_default=True)
@click.option(
    "--target",
    type=click.FloatRange(0, min_open=True),
    metavar="ERROR",
    help="Also find the epsilon that gives this mean relative error, such as 0.2, where there are rows.",
)
@click.option(
    "--forecasters",
    is_flag=True,
    help="Also compare the forecasters, at the largest epsilon.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="comparison",
    show_default=True,
    help="The folder for CSV files and charts.",
)
@options.reading_options
def command(
    files: tuple[str, ...],
    reading: ReadOptions,
    side: int | None,
    epsilons: tuple[float, ...],
    totals: tuple[float, ...],
    target: float | None,
    out: Path,
    **choices: Any,
) -> None:
    """Measure every method's error on FILE, by query size and epsilon, and over longer spans.

    The area and the span default to the file's. Nothing is published and no budget is spent: the results
    come from exact counts, and are for the data's holder alone.
    """

    def begin(dataset: Dataset, used: range) -> None:
        options.report_skipped(dataset.counts.skipped)
        rows = counted(int((dataset.points.period >= used.start).sum()), "row")
        click.echo(f"Comparing on {rows} of {dataset.subject(used)}.", err=True)
        with _writing(out):
            out.mkdir(parents=True, exist_ok=True)

    if target and not (epsilons or totals):
        epsilons = EPSILON_LADDER
    with progress_bars(" parts") as progress:
        found = veilgrid.compare(
            list(files),
            reading=reading,
            grid=side,
            epsilon=epsilons or None,
            total_epsilon=totals or None,
            progress=progress,
            on_start=begin,
            **choices,
        )
    epsilons = tuple(protection.epsilon for protection in found.protections)
    tables = {"errors": found.summary}
    _show_errors(found)
    if found.spans is not None:
        tables["spans"] = found.spans
        _show(_SPANS, found.spans.set_index(["epsilon", "span"]).loc[:, :"coverage"])
    if target:
        tables["epsilon"] = needed = found.epsilon_needed(target)
        span = f"from {min(epsilons):g} to {max(epsilons):g}"
        title = f"Least epsilon {span} for a relative error of {target:g}, in rectangles that hold rows"
        _show(title, _by_size(needed, "epsilon"))
    if found.forecasters is not None:
        tables["forecasters"] = found.forecasters
        scores = tables["forecasters"].set_index("forecaster").loc[:, :"seconds"]
        _show(f"Forecasters at epsilon {max(epsilons):g}", scores)

    with _writing(out):
        for name, table in tables.items():
            with (out / f"{name}.csv").open("wb") as file:
                write_csv(table, file)
        (out / "charts.html").write_text(found.charts(), encoding="utf-8")
    names = ", ".join(f"{name}.csv" for name in tables)
    click.echo(
        f"Wrote {names} and charts.html in {out}. They come from exact counts: not for sharing.", err=True
    )
    if older := [
        f"{name}.csv" for name in _OPTIONAL if name not in tables and (out / f"{name}.csv").exists()
    ]:
        click.echo(f"An earlier run, not this one, wrote {' and '.join(older)}.", err=True)


def _show_errors(found: Comparison) -> None:
    click.echo(f"{found.about}\n")
    for (metric, epsilon), rows in found.summary.groupby(["metric", "epsilon"], sort=False):
        _show(f"Mean {metric} error at epsilon {epsilon:g}", _by_size(rows, "error"))
    gains = found.gains.rename(_shown_name)
    if len(gains):
        _show("Gain: the best private rival's error over each method's (above 1 is better)", gains)
    for metric in METRICS:
        if sentences := found.verdict(metric):
            click.echo("\n".join([*sentences, ""]))


def _by_size(rows: pd.DataFrame, values: str) -> pd.DataFrame:
    return (
        rows.pivot(index="method", columns="size", values=values)
        .loc[rows.method.unique()]
        .rename(_shown_name)
    )


def _shown_name(method: str) -> str:
    return method if ENTRANTS[method].method.private else f"{method} (not private)"


def _show(title: str, table: pd.DataFrame) -> None:
    text = table.to_string(
        float_format=lambda value: f"{value:,.{3 if value < 10 else 1}f}", na_rep="-", index_names=False
    )
    click.echo(f"{title}\n{text}\n")


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VeilgridError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder with --out."
        ) from error
