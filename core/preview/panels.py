"""Everything that a map can show of a simulated release, by name."""

import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.estimation import merging
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.core.reading import Inspection, Source
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.partition import Partition
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.views import RAW_BADGE, Panel, Scale, difference
from veilgrid.core.wording import counted

# The panels' keys and titles, in groups. The first follows the pipeline from the rows to what is published.
CHOICES = {
    "The pipeline": {
        "truth": "True density",
        "merged": "Merged partition",
        "predicted": "Predicted partition",
        "noisy": "Noisy counts",
        "estimate": "Estimate",
    },
    "In detail": {
        "cells": "True counts",
        "forecast": "Forecast",
        "differ": "Predicted against merged",
        "error": "Error",
    },
    "Other methods": {
        name: method.label for name, method in METHODS.items() if method.family() != Veilgrid.name
    },
}
RAW_VIEWS = ("truth", "cells", "merged")
_FORECAST_VIEWS = ("forecast", "predicted", "differ")
_SPARSE = 0.01  # of the cells


def choices(simulation: Simulation) -> dict[str, dict[str, str]]:
    """Those of `CHOICES` that it can show."""
    lacking = {*METHODS} - {*simulation.methods, *_FORECAST_VIEWS}
    lacking |= set() if simulation.forecasts else {"forecast"}
    return {
        group: {key: title for key, title in views.items() if key not in lacking}
        for group, views in CHOICES.items()
    }


def panel(simulation: Simulation, key: str, trial: Trial) -> Panel:
    """`trial` is Veilgrid's."""
    scale, truth = simulation.dataset.scale, simulation.dataset.counts.raster(trial.period)
    if key in RAW_VIEWS:
        return raw_panel(key, scale, truth)
    if key in _FORECAST_VIEWS:
        return _forecast_panel(simulation, key, trial, truth)
    method = METHODS.get(key, Veilgrid)
    release = simulation.release(trial._replace(method=method.name))
    partition = release.partition
    if key == "estimate":
        view = scale.cells(release.density, "Estimate")
        return Panel(
            key,
            view,
            f"What the public would see: {_basis(simulation, trial)}",
            *privacy_badge(Veilgrid),
        )
    if key == "error":
        view = scale.errors(partition, partition.totals(release.density), partition.totals(truth))
        return Panel(key, view, "The estimate minus the true count, in each measured region", RAW_BADGE, True)
    if len(partition) == truth.size:
        view = scale.cells(release.density, "Noisy count")
    else:
        view = scale.regions(partition, release.pool.factor * release.noisy, "Noisy count", {})
    note = f"{counted(len(partition), 'region')}, each counted with noise"
    note += ", and scaled up to all rows" * (release.pool.factor > 1)
    if method.learns_exact_counts:
        note += f". Model: {simulation.training.paper.about}"
    return Panel(key, view, note, *privacy_badge(method))


def raw_panel(key: str, scale: Scale, truth: Ints) -> Panel:
    if key == "cells":
        note = f"{counted(truth.sum(), 'row')}, cell by cell"
        return Panel(key, scale.cells(truth, "True count"), note, RAW_BADGE, True)
    return (truth_panel if key == "truth" else merged_panel)(scale, truth)


def overview_panel(source: Source, found: Inspection, grid: Grid) -> Panel:
    """All the rows at once, whatever their time."""
    always = Periods.single()
    if found.start and found.end:
        first, last = (time.tz_localize(None).normalize() for time in (found.start, found.end))
        always = Periods.single(first - pd.Timedelta(days=1), last + pd.Timedelta(days=2))
    rows = source.count(grid, always).raster(0)
    scale, is_sparse = Scale.fitting(rows, grid.cell_km2), (rows > 0).mean() < _SPARSE
    return Panel(
        "overview", scale.smoothed(rows) if is_sparse else scale.cells(rows, "Rows"), "", RAW_BADGE, True
    )


def privacy_badge(method: type[Method]) -> tuple[str, bool]:
    """A panel's `badge` and `raw`."""
    return (
        ("Preview: private end to end", False) if method.private else ("Not private: uses exact counts", True)
    )


def truth_panel(scale: Scale, truth: Ints) -> Panel:
    return Panel(
        "truth", scale.smoothed(truth), f"{counted(truth.sum(), 'row')}, lightly smoothed", RAW_BADGE, True
    )


def merged_panel(scale: Scale, truth: Ints) -> Panel:
    merged = merged_partition(truth)
    view = scale.regions(merged, merged.totals(truth), "True count", {})
    return Panel(
        "merged",
        view,
        f"{counted(len(merged), 'region')}, merged wherever the rows lie evenly",
        RAW_BADGE,
        True,
    )


def difference_panel(truth: Ints, predicted: Partition) -> Panel:
    note = "Where the predicted regions are smaller or larger than the merged ones"
    return Panel("differ", difference(merged_partition(truth), predicted), note, RAW_BADGE, True)


def _basis(simulation: Simulation, trial: Trial) -> str:
    if not simulation.settled(trial):
        return "a rough stand-in, until the work below is done"
    return f"{'forecast' if simulation.forecasts else 'survey'} and noisy counts combined"


def _forecast_panel(simulation: Simulation, key: str, trial: Trial, truth: Ints) -> Panel:
    scale = simulation.dataset.scale
    if simulation.forecasts:
        predicted, forecast = simulation.predicted(trial)
        density, name = forecast.density(), "Forecast"
    else:  # a run keeps the regions that it planned, but not its forecasts
        release = simulation.release(trial)
        assert release.measurements
        predicted = Partition.from_nodes(release.measurements.planned, len(truth))
        density, name = release.density, "Estimate"
    if key == "differ":
        return difference_panel(truth, predicted)
    if key == "predicted":
        view = scale.regions(predicted, predicted.totals(density), name, {})
        return Panel(
            key,
            view,
            f"{counted(len(predicted), 'region')}, chosen from the forecast and ε alone",
            *privacy_badge(Veilgrid),
        )
    view = scale.cells(density, name)
    return Panel(
        key, view, "Learnt from earlier releases, before any look at this period", *privacy_badge(Veilgrid)
    )


def merged_partition(truth: Ints) -> Partition:
    return Partition.from_nodes(merging.merge(truth), len(truth))
