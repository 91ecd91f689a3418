"""Releasing periods."""

from typing import Any

from veilgrid.catalog import create_method
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.publishing import run
from veilgrid.core.publishing.options import PublishOptions
from veilgrid.core.store.store import PathLike


def publish(data: Any, out: PathLike, *, progress: Progress = no_progress, **options: Any) -> run.Publication:
    """Releases every period of a span into the store at `out`, creating it if need be.

    `data` is a path, a glob, a list of paths, a DataFrame or a GeoDataFrame. `options` are the fields of
    `PublishOptions`. A new store needs `bounds`, `start`, `end`, and a unit: `person` with
    `total_epsilon`, or `epsilon` with either `unit="row"` or `person` and `max_per_period`. A later run
    needs only `end`. The noise has no seed.
    """
    return run.publish(data, out, PublishOptions(**options), create_method, progress)


def plan(data: Any, out: PathLike, *, progress: Progress = no_progress, **options: Any) -> run.RunPlan:
    """What `publish` would do. It reads the rows and makes the same refusals, but draws no noise.

    Its `advice` has the error to expect, and the period that suits the rows.
    """
    return run.Run(data, out, PublishOptions(**options), create_method, progress).plan()
