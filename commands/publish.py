"""`veilgrid publish`"""

from typing import Any

import click

import veilgrid
from veilgrid.commands.options import (
    area_options,
    files_argument,
    period_options,
    reading_options,
    report_skipped,
)
from veilgrid.commands.store_options import progress_bars
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.caps import PREVIEW_NOTICE
from veilgrid.core.publishing.advice import HOW_ROUGH, Advice
from veilgrid.core.publishing.options import DEFAULT_METHOD, PUBLISHABLE
from veilgrid.core.publishing.run import Publication, RunPlan
from veilgrid.core.reading.source import ENGINES
from veilgrid.core.store.guarantee import BUDGETS_ADD_UP
from veilgrid.core.time.length import Length
from veilgrid.core.wording import counted


@click.command("publish")
@files_argument
@click.option("--out", metavar="STORE", help="The store to create or add to.")
@area_options
@period_options
@click.option(
    "--total-epsilon", type=float, metavar="E", help="The privacy budget of each --person, for the whole run."
)
@click.option(
    "--max-per-person",
    type=int,
    metavar="K",
    help="The most rows kept of one person in the run.  [default: chosen by noisy counts]",
)
@click.option("--epsilon", type=float, metavar="E", help="The privacy budget of each period.")
@click.option(
    "--unit", type=click.Choice(["row", "person"]), help="What is protected. --person implies person."
)
@click.option("--max-per-period", type=int, metavar="K", help="The most rows kept of one person in a period.")
@click.option(
    "--preview-caps", "preview", is_flag=True, help="Show each K's bias and noise, and release nothing."
)
@click.option(
    "--dry-run", is_flag=True, help="Show the error to expect and the promise, and release nothing."
)
@click.option("--method", metavar="NAME", help=f"{' or '.join(PUBLISHABLE)}.  [default: {DEFAULT_METHOD}]")
@click.option("--forecaster", metavar="NAME", help="Another forecaster than the method's own.")
@click.option("--grace", metavar="LENGTH", help="How long after a period's end to wait for late rows.")
@click.option("--allow-empty", is_flag=True, help="Release the span even if the rows do not cover it.")
@click.option("--allow-noisy", is_flag=True, help="Release the run even if noise would swamp it.")
@click.option("--again", is_flag=True, help="Release periods again, with late rows. They are charged again.")
@click.option(
    "--outage", "outages", multiple=True, metavar="START/END", help="A time of missing rows, not learnt from."
)
@click.option("--ledger", metavar="FILE", help="A ledger to share with other stores of this data.")
@click.option("--window", metavar="LENGTH", help="The rolling window of --window-budget, such as 24h.")
@click.option("--window-budget", type=float, metavar="E", help="The most to spend in any one window.")
@click.option("--lifetime-budget", type=float, metavar="E", help="The most to spend in all.")
@click.option("--boundary", metavar="FILE", help="Public polygons: no count is placed outside them.")
@click.option("--water", metavar="FILE", help="Public polygons: no count is placed inside them.")
@click.option("--stations", metavar="FILE", help="Public points: counts are placed only at them.")
@click.option("--public-history", multiple=True, metavar="FILE", help="Earlier rows that you declare public.")
@click.option("--history-span", metavar="START/END", help="The part of --public-history that is public.")
@click.option("--engine", type=click.Choice(ENGINES), default=ENGINES[0], help="What counts the rows.")
@reading_options
def command(
    files: tuple[str, ...],
    out: str | None,
    side: int | None,
    preview: bool,
    dry_run: bool,
    public_history: tuple[str, ...],
    **options: Any,
) -> None:
    """Release a private count map for every period from --start up to --end.

    A new store needs --bounds, --start, --end, and a unit: --person with --total-epsilon, or --epsilon
    with either --unit row or --person and --max-per-period. It remembers its choices, so a later run needs
    only --end, which may be `now`. Periods that were released earlier are skipped, unless --again is given.
    """
    if preview:
        _preview(list(files), options)
        return
    if out is None:
        raise VeilgridError("Name the store to write with --out.")
    options |= {"grid": side, "public_history": list(public_history) or None}
    with progress_bars() as progress:
        run = veilgrid.plan if dry_run else veilgrid.publish
        outcome = run(list(files), out, progress=progress, **options)
    report_skipped(outcome.skipped)
    click.echo("\n".join(_forecast(outcome) if isinstance(outcome, RunPlan) else _report(outcome)), err=True)


def _forecast(plan: RunPlan) -> list[str]:
    return [
        f"Nothing was released. The run would release {counted(plan.due, 'period')} and charge "
        f"ε = {plan.charge:g}, which brings the ledger to {plan.total:g}.",
        *(f"{heading}: {text}" for heading, text in plan.guarantee.items()),
        *_advice(plan.advice, plan.parameters.period),
    ]


def _advice(advice: Advice | None, period: Length) -> list[str]:
    if not advice:
        return []
    errors = ", ".join(f"{error} for {span}" for span, error in advice.figures(period).items())
    return [
        f"Error to expect in a typical place's count: {errors}. {HOW_ROUGH} For your eyes only.",
        advice.verdict,
    ]


def _report(done: Publication) -> list[str]:
    store, periods = done.store, counted(done.released, "period")
    lines = [f"Released {periods} to {store.path}, which now runs to {store.end().isoformat()}."]
    if not done.released:
        lines = [f"Nothing new to release: {store.path} runs to {store.end().isoformat()}."]
    if done.again:
        lines.append(f"Released again, and charged again: {counted(done.again, 'period')}.")
    if done.already_released:
        lines.append(
            f"Not drawn again: {counted(done.already_released, 'period')} released earlier. "
            "If rows came late, --again releases them anew, and charges for it."
        )
    if done.empty:
        lines.append(
            f"{counted(done.empty, 'period')} had no row. If rows were missing, declare an --outage."
        )
    if done.released and (gaps := store.gaps()):
        start, end = (time.isoformat() for time in gaps[-1])
        lines.append(
            f"The store has {counted(len(gaps), 'gap')}. Fill the last with --start {start} --end {end}."
        )
    if done.created or (done.released and store.parameters.protection.in_all):
        lines += [f"{heading}: {text}" for heading, text in veilgrid.guarantee(store).items()]
        lines.append(f"{BUDGETS_ADD_UP} See --ledger.")
    return lines + _advice(done.advice, store.parameters.period)


def _preview(files: list[str], options: dict[str, Any]) -> None:
    asked = {
        name: options[name] for name in ("bounds", "start", "end", "epsilon", "period", "timezone", "reading")
    }
    table = veilgrid.preview_caps(files, person=options["reading"].person, **asked)
    shares = dict.fromkeys(["rows_dropped", "people_capped"], "{:.1%}".format)
    click.echo(table.to_string(index=False, formatters=shares, float_format="{:.2f}".format))
    click.echo(
        "Bias, noise and error are in rows, for one period's count of a sixteenth of the area. "
        f"The error is least with --max-per-period {table.cap.iloc[table.error.argmin()]}.\n{PREVIEW_NOTICE}",
        err=True,
    )
