"""The Python interface. docs/python.md has examples."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from veilgrid.catalog import create_method
from veilgrid.core import caps, publishing, queries
from veilgrid.core.errors import VeilgridError
from veilgrid.core.grid import Grid
from veilgrid.core.periods import Periods
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.publish_options import PublishOptions
from veilgrid.core.questions import read_questions
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.selection import When
from veilgrid.core.statement import statement_html
from veilgrid.core.store.guarantee import describe_guarantee
from veilgrid.core.store.spending import Spending, read_spending
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.store.times import SpanLike, Time
from veilgrid.core.writing import TABLE_FORMATS, check_destination, replacing, write_table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def publish(
    data: Any, out: PathLike, *, progress: Progress = no_progress, **options: Any
) -> publishing.Publication:
    """Releases every period of a span into the store at `out`, creating it if need be.

    `data` is a path, a glob, a list of paths, a DataFrame or a GeoDataFrame. `options` are the fields of
    `PublishOptions`. A new store needs `bounds`, `start`, `end`, `epsilon`, and either `unit="row"` or
    `person` with `max_per_period`; a later run needs only `end`. The noise has no seed.
    """
    return publishing.publish(data, out, PublishOptions(**options), create_method, progress)


def open_store(store: Store | PathLike) -> Store:
    return store if isinstance(store, Store) else Store(store)


def query(
    store: Store | PathLike,
    where: Any = None,
    *,
    before: SpanLike | None = None,
    each: bool = False,
    measurements_only: bool = False,
    intervals: bool = True,
    reading: ReadOptions | None = None,
    progress: Progress = no_progress,
    **when: Any,
) -> "GeoDataFrame":
    """The rows of `where`, in order, with `estimate` and a 90% interval from `low` to `high`.

    `where` is (west, south, east, north), a table or file with those columns, a polygon, a GeoDataFrame
    or a file of polygons; None is the whole area. `when` is `period`, or any of `start`, `end`, `days`
    and `hours`, whose periods are summed unless `each` is set. With `before`, a span, the estimate is
    the change since then.
    """
    store = open_store(store)
    asking = queries.Asking(
        when=When(**when), before=before, each=each, measurements_only=measurements_only, intervals=intervals
    )
    questions = read_questions(store, where, reading or ReadOptions())
    questions, answers = queries.answer(store, questions, asking, progress)
    return questions.with_geometry(
        questions.with_answers(answers.assign(basis=store.basis(measurements_only)))
    )


def regions(
    store: Store | PathLike, *, measurements_only: bool = False, progress: Progress = no_progress, **when: Any
) -> "GeoDataFrame":
    """Each period's regions, with their noisy counts, estimates, intervals and privacy parameters."""
    from veilgrid.core.exports import region_table  # geopandas is slow to import

    return region_table(open_store(store), When(**when), measurements_only, progress)


def export(store: Store | PathLike, out: PathLike, *, title: str | None = None, **options: Any) -> None:
    """Writes `regions(store, **options)` in the format that `out` ends in, or the statement to .html."""
    store, path = open_store(store), Path(out).expanduser()
    check_destination(path, [*TABLE_FORMATS, ".html"])
    if path.suffix.lower() in TABLE_FORMATS:
        write_table(regions(store, **options), path)
        return
    if any(value for name, value in options.items() if name != "progress"):
        raise VeilgridError("The statement describes the whole store, so it takes no choice of periods.")
    with replacing(path) as draft:
        draft.write_text(statement_html(store, title), "utf-8")


def ledger(store: Store | PathLike) -> Spending:
    """What has been spent, by a store and by all that share its ledger. A shared ledger's path does too."""
    return read_spending(store)


def guarantee(store: Store | PathLike) -> dict[str, str]:
    """What the store promises, in plain sentences by heading."""
    store = open_store(store)
    return describe_guarantee(store.parameters, len(store.periods()))


def preview_caps(
    data: Any,
    *,
    person: str,
    bounds: tuple[float, float, float, float],
    start: Time,
    end: Time,
    epsilon: float,
    period: str = "60min",
    timezone: str = "UTC",
    reading: ReadOptions | None = None,
) -> pd.DataFrame:
    """The bias and the noise for each `max_per_period`. It is exact, so it is for the data's holder alone."""
    source = open_source(data, replace(reading or ReadOptions(), person=person), guess=True)
    return caps.preview_caps(
        source.points(Grid(*bounds), Periods.parse(start, end, period, timezone)), epsilon
    )
