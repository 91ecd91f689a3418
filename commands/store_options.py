"""What the commands on stores share: choosing periods, and showing progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from tqdm import tqdm

from veilgrid.core.progress import Progress

store_argument = click.argument("store", type=click.Path(dir_okay=False))


def answering_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        click.option("--period", metavar="TIME", help="One period, by its start."),
        click.option("--start", metavar="TIME", help="A span's start.  [default: the store's]"),
        click.option(
            "--end", metavar="TIME", help="A span's end, which is exclusive.  [default: the store's]"
        ),
        click.option("--days", metavar="DAYS", help="Only these: weekdays, weekends, mon-thu, fri,sat."),
        click.option("--hours", metavar="FROM-TO", help="Only this part of each day, such as 07:00-09:00."),
        click.option(
            "--measurements-only", is_flag=True, help="Answer from the noisy counts, with no forecast."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@contextmanager
def progress_bars(unit: str = " periods") -> Iterator[Progress]:
    """A bar for each stage on a terminal. A log gets only the stages that hold a run up."""
    bars: dict[str, Any] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total, unit=unit, disable=None, leave=False, delay=0.5)
            if stage.startswith(("Waiting", "Relearning")) or not (total or bars[stage].disable):
                click.echo(f"{stage}...", err=True)
        if total:
            bars[stage].update(done - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    try:
        yield show
    finally:
        close()
