"""What Explore's maps show of a sum over many periods."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.evaluation.sample import rows_of
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.panels import RAW_VIEWS, merged_partition, panel, privacy_badge, raw_panel
from veilgrid.core.preview.released import Feed, Run
from veilgrid.core.preview.showing import Showing
from veilgrid.core.reading.counts import Points
from veilgrid.core.space import quadtree
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.summed import as_sum, scale_for
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import RAW_BADGE, Panel, Scale

PLANS = ("predicted", "differ")  # views of one period's plan, which has no sum


def plan_panel(showing: Showing, key: str) -> Panel:
    first = showing.timetable.period(showing.shown.period)
    showing.basis(first)
    shown = panel(showing.simulation, key, showing.shown)
    when = f"Not a sum: each period has its own plan. This is the first, {first}."
    view = replace(shown.view, legend=f"first period: {shown.view.legend}")
    return shown._replace(view=view, note=f"{when} {shown.note}", when=when)


def summed_panel(showing: Showing, part: str, key: str, stretch: Stretch) -> Task[Panel] | None:
    """For a `part` of the page. It is None until the periods that it needs have been released."""
    dataset, trial = showing.simulation.dataset, showing.shown._replace(method=key)
    scale, source = scale_for(stretch, dataset.scale), showing.source(stretch)

    def true(_: Task[Any]) -> Panel:
        return as_sum(raw_panel(key, scale, _true_raster(dataset.points, stretch.periods)), stretch)

    def rival(task: Task[Any]) -> Panel:
        name = "Forecast" if key == "forecast" else "Noisy count"
        view = scale.cells(showing.rivals.work_out(trial, stretch, task).density, name)
        note = f"Each period's own release, at ε = {trial.epsilon:g}"
        return as_sum(Panel(key, view, note, *privacy_badge(METHODS[key])), stretch)

    if key in RAW_VIEWS:
        return showing.visit.work(part, (key, stretch), true)
    if key in METHODS:
        asked = trial, stretch, showing.simulation.training.paper
        return showing.visit.work(part, asked, rival, slow=not showing.rivals.known(trial, stretch))
    if not source:
        return None
    released, about = showing.basis(stretch), source.about
    assert isinstance(released, Run | Feed)
    return showing.visit.work(
        part,
        (key, stretch, source),
        lambda _: as_sum(_own(key, released, dataset.points, stretch, scale, about), stretch),
    )


def _own(key: str, released: Run | Feed, points: Points, stretch: Stretch, scale: Scale, about: str) -> Panel:
    if key == "noisy":
        view = scale.cells(released.noisy.density(stretch.periods), "Noisy count")
        return Panel(
            key, view, f"Each period's noisy counts over its own regions, {about}", *privacy_badge(Veilgrid)
        )
    density = released.estimates.density(stretch.periods)
    if key == "estimate":
        note = f"What the public would see, {about}"
        return Panel(key, scale.cells(density, "Estimate"), note, *privacy_badge(Veilgrid))
    truth = _true_raster(points, stretch.periods)
    merged = merged_partition(truth)
    view = scale.errors(merged, merged.totals(density), merged.totals(truth))
    return Panel(key, view, f"The estimate {about} minus the true count, in merged regions", RAW_BADGE, True)


def _true_raster(points: Points, periods: Ints) -> Ints:
    side, unbroken = points.grid.side, np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1)
    parts = [rows_of(points, range(run[0], run[-1] + 1)) for run in unbroken]
    x, y = (np.concatenate([axis[part].astype(np.int32) for part in parts]) for axis in (points.x, points.y))
    return quadtree.cell_counts(x, y, side)
