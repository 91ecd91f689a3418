"""`veilgrid compare`: the evaluation, on the user's own file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd
from tqdm import tqdm

from veilgrid.catalog import create_method
from veilgrid.commands import options
from veilgrid.core import evaluation
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation import Progress, Protocol
from veilgrid.core.methods import METHODS
from veilgrid.core.reading import ReadOptions, Source, open_source
from veilgrid.core.space.grid import DEFAULT_SIDE, Grid
from veilgrid.core.time.periods import Periods, parse_length, parse_time
from veilgrid.models import FORECASTERS

_DEFAULT = Protocol()


@click.command()
@options.files_argument
@options.area_options
@options.period_options
@click.option(
    "--epsilon", "epsilons", type=float, multiple=True, help="Repeat for several.  [default: 0.1, 0.5, 1]"
)
@click.option(
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    help="Repeat for several.  [default: all]",
)
@click.option("--forecaster", type=click.Choice(FORECASTERS), help="Replaces the methods' own forecasters.")
@click.option(
    "--max-per-period", "cap", type=click.IntRange(1), metavar="K", help="The cap on each --person's rows."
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
    help="Also find the epsilon that gives this mean relative error, such as 0.2.",
)
@click.option(
    "--forecasters",
    "rank_forecasters",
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
    bounds: tuple[float, float, float, float] | None,
    side: int | None,
    start: str | None,
    end: str | None,
    period: str | None,
    timezone: str | None,
    epsilons: tuple[float, ...],
    methods: tuple[str, ...],
    forecaster: str | None,
    cap: int | None,
    target: float | None,
    rank_forecasters: bool,
    out: Path,
    **sampling: int,
) -> None:
    """Measure every method's error on FILE, by query size and epsilon.

    The area and the span default to the file's. Nothing is published and no budget is spent: the results
    come from exact counts, and are for the data's holder alone.
    """
    epsilons = epsilons or (evaluation.EPSILON_LADDER if target else _DEFAULT.epsilons)
    protocol = Protocol(epsilons=epsilons, sensitivity=cap or 1, **sampling)
    if bool(cap) != bool(reading.person):
        raise VeilgridError("Give --person and --max-per-period together, or neither to protect single rows.")
    source = open_source(list(files), reading, guess=True)
    grid, periods = _extent(source, bounds, side, start, end, period, timezone, protocol.max_periods)
    points, counts = source.points(grid, periods), source.count(grid, periods, cap)
    options.report_skipped(counts.skipped)
    times = f", {periods.start:%Y-%m-%d %H:%M} to {periods.end:%Y-%m-%d %H:%M} ({len(periods):,} periods)"
    span = times if len(periods) > 1 else ""
    click.echo(f"Comparing on {len(points):,} points in {','.join(map(str, grid.bounds))}{span}.", err=True)
    protocol.schedule(points)  # refuses an empty span before a folder is made for it
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)

    with _progress_bar("Methods") as progress:
        summary = evaluation.compare(
            points,
            create_method,
            methods or list(METHODS),
            protocol,
            progress,
            counts=counts,
            forecaster=forecaster,
        )
    tables = {"errors": summary}
    _show_errors(summary)
    if target:
        tables["epsilon"] = needed = evaluation.epsilon_needed(summary, target)
        _show(
            f"Least epsilon from {min(epsilons):g} to {max(epsilons):g} for a relative error of {target:g}",
            _by_size(needed, "epsilon"),
        )
    if rank_forecasters:
        with _progress_bar("Forecasters") as progress:
            at_one_epsilon = replace(protocol, epsilons=(max(epsilons),))
            tables["forecasters"] = scores = evaluation.compare_forecasters(
                points, create_method, list(FORECASTERS), at_one_epsilon, progress, counts=counts
            )
        _show(f"Forecasters at epsilon {max(epsilons):g}", scores.set_index("forecaster"))

    from veilgrid.core.evaluation import charts  # Altair is slow to import

    with _writing(out):
        for name, table in tables.items():
            table.to_csv(out / f"{name}.csv", index=False)
        charts.save_report(summary, out / "charts.html")
    names = ", ".join(f"{name}.csv" for name in tables)
    click.echo(
        f"Wrote {names} and charts.html in {out}. They come from exact counts: not for sharing.", err=True
    )


def _extent(
    source: Source,
    bounds: tuple[float, float, float, float] | None,
    side: int | None,
    start: str | None,
    end: str | None,
    period: str | None,
    timezone: str | None,
    most: int,
) -> tuple[Grid, Periods]:
    """The grid and the last `most` periods, taking from the file whatever the user left open."""
    if not bounds or (source.has_time and not (start and end)):
        found = source.inspect(timezone)
        bounds = bounds or found.bounds
        if not (found.rows and bounds):
            raise VeilgridError("The file has no usable row. `veilgrid inspect` shows why.")
        if found.start and found.end:
            start, end = _span(
                found.start, found.end, start, end, period or options.DEFAULT_PERIOD, timezone or "UTC", most
            )
    periods = options.periods_for(source, start, end, period, timezone)
    return Grid(*bounds, DEFAULT_SIDE if side is None else side), periods[-most:]


def _span(
    first: pd.Timestamp,
    last: pd.Timestamp,
    start: str | None,
    end: str | None,
    period: str,
    timezone: str,
    most: int,
) -> tuple[str, str]:
    """Fills in a missing start or end, with at most `most` whole periods that reach the rows at that end."""
    length = parse_length(period)
    on_clock = length > pd.Timedelta(hours=1)  # as `Periods` counts them

    def steady(time: pd.Timestamp | str) -> pd.Timestamp:
        local = parse_time(time, timezone)
        return local.tz_localize(None) if on_clock else local

    if start and end:
        return start, end
    if end:
        count = -((steady(first) - steady(end)) // length)
        return (steady(end) - min(max(count, 1), most) * length).isoformat(), end
    origin = steady(start or parse_time(first, timezone).date().isoformat())
    before, count = (steady(first) - origin) // length, max((steady(last) - origin) // length + 1, 1)
    skipped = max(count - most, 0 if start else before)
    return (origin + skipped * length).isoformat(), (origin + count * length).isoformat()


def _show_errors(summary: pd.DataFrame) -> None:
    for (metric, epsilon), rows in summary.groupby(["metric", "epsilon"], sort=False):
        _show(f"Mean {metric} error at epsilon {epsilon:g}", _by_size(rows, "error"))
    gains = evaluation.gains(summary).dropna().rename(_shown_name)
    if len(gains):
        _show("Gain: the best private rival's error over each method's (above 1 is better)", gains)


def _by_size(rows: pd.DataFrame, values: str) -> pd.DataFrame:
    return (
        rows.pivot(index="method", columns="size", values=values)
        .loc[rows.method.unique()]
        .rename(_shown_name)
    )


def _shown_name(method: str) -> str:
    return method if METHODS[method].private else f"{method} (not private)"


def _show(title: str, table: pd.DataFrame) -> None:
    text = table.to_string(
        float_format=lambda value: f"{value:,.{3 if value < 10 else 1}f}", na_rep="-", index_names=False
    )
    click.echo(f"{title}\n{text}\n")


@contextmanager
def _progress_bar(title: str) -> Iterator[Progress]:
    with tqdm(desc=title, unit=" periods", leave=False, mininterval=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VeilgridError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder with --out."
        ) from error
