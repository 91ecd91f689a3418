"""Explore's sums over many periods, without Streamlit."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from veilgrid.api import previews
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.methods import METHODS
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.preview.showing import Showing
from veilgrid.core.preview.simulation import Trial
from veilgrid.core.preview.summed_panels import plan_panel, summed_panel
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.drawing import Shape

DISC = Shape("1", "Disc", shapely.Point(-30, 45.01).buffer(0.013))


@pytest.fixture(scope="module")
def trips():
    return demo_city(days=1, points_per_hour=400)


@pytest.fixture(scope="module", params=[False, True], ids=["row", "person"])
def showing(request, trips):
    source, day = (
        open_source(trips, ReadOptions(person="user")),
        Periods.parse("2024-03-04", "2024-03-05", "2h"),
    )
    dataset = Dataset.read(source, Grid(*DEMO_BOUNDS, 64), day, "trips.csv")
    showing = Showing(previews.simulation(dataset, in_all=request.param))
    showing.follow(Trial("veilgrid", 2, Protection(epsilon=3, in_all=request.param)))
    result(showing.simulation.ladder.task)
    return showing


def result(task):
    task.wait(120)
    assert not task.running and not task.error
    return task.result


def summed_map(showing, key, stretch):
    panel = result(summed_panel(showing, "map", key, stretch))
    assert f"Sum of {stretch}" in panel.when and panel.when in panel.note and "summed" in panel.view.legend
    return next(iter(panel.view.numbers.values()))


def releases(showing, method, stretch):
    trials = (showing.shown._replace(method=method, period=period) for period in stretch.periods.tolist())
    return [showing.simulation.release(trial) for trial in trials]


def test_a_summed_map_adds_up_the_maps_of_its_periods(showing, trips):
    stretch = Stretch(showing.timetable, 1, 12, hours="04:00-20:00")
    assert summed_map(showing, "cells", stretch).sum() == trips.time.dt.hour.between(4, 19).sum()
    own = releases(showing, "veilgrid", stretch)
    estimate = sum(release.density for release in own).ravel()
    assert summed_map(showing, "estimate", stretch) == pytest.approx(estimate, rel=0.02, abs=0.02)
    noisy = sum(one.pool.factor * one.partition.spread(one.noisy) for one in own).ravel()
    assert summed_map(showing, "noisy", stretch) == pytest.approx(noisy, rel=1e-4, abs=1e-4)
    error = estimate.sum() - summed_map(showing, "merged", stretch).sum()
    assert summed_map(showing, "error", stretch).sum() == pytest.approx(error, abs=2)
    assert plan_panel(showing, "predicted").note.startswith("Not a sum")


def test_a_rivals_sum_is_of_its_own_releases_however_the_brush_came_there(showing):
    for method in {"ag", "forecast"} & set(showing.simulation.methods):
        for first, stop in (2, 9), (3, 11), (0, 2):
            stretch = Stretch(showing.timetable, first, stop)
            expected = sum(release.density for release in releases(showing, method, stretch))
            assert summed_map(showing, method, stretch) == pytest.approx(expected.ravel(), abs=1e-9)


def test_a_download_has_every_finished_sum_and_says_what_it_is_for(showing, trips):
    stretch, shapes = Stretch(showing.timetable, 4, 7), [DISC, Shape("2", "Out", shapely.box(0, 0, 1, 1))]
    source, rivals = showing.source(stretch), {"ug", "ag-smoothed"} & set(showing.simulation.methods)
    for method in rivals:
        summed_map(showing, method, stretch)
    ranking = showing.visit.inquiry(source, shapes).ranking(stretch).assign(**source.columns(stretch))
    table = showing.every_method(ranking, [*map(showing.visit.laid, shapes)], stretch)
    inside, outside = (table.iloc[row] for row in (0, 1))
    rows = trips[trips.time.dt.hour.between(8, 13)]
    assert inside.true == shapely.contains_xy(DISC.geometry, rows.lon, rows.lat).sum()
    assert inside[["veilgrid", *rivals]].tolist() == pytest.approx([inside.true] * (1 + len(rivals)), rel=0.4)
    assert np.isnan(inside.hb) and "hb" in inside.pending and not rivals & set(inside.pending.split())
    assert outside["true":"hb"].isna().all() and outside.note == "outside the area"
    about = inside[["data", "start", "periods", "epsilon", "history_epsilon", "model"]].tolist()
    assert about == ["trips.csv", "2024-03-04T08:00:00+00:00", 3, 3, 3, "tree"]


def test_one_periods_download_has_every_method(showing):
    period = showing.timetable.period(2)
    ranking = showing.visit.inquiry(showing.source(period), [DISC]).ranking(period)
    table = showing.every_method(ranking, [showing.visit.laid(DISC)], period)
    assert {*table} & {*METHODS} == {*showing.simulation.methods} and table.notna().all(axis=None)


def test_a_sum_never_rests_on_a_larger_epsilon_and_marks_a_stand_in(showing, monkeypatch):
    later, whole = Showing(showing.simulation), showing.timetable.whole
    monkeypatch.setattr(showing.simulation, "follow", lambda shown: None)  # so nothing more is learnt

    def source_at(epsilon):
        later.follow(showing.shown._replace(protection=replace(showing.shown.protection, epsilon=epsilon)))
        return later.source(whole)

    assert source_at(3).about == "at ε = 3" and later.final
    assert source_at(5).about == "at ε = 3 (a stand-in)" and not later.final
    assert source_at(0.005) is None and not later.final
    assert source_at(2) is None or later.basis(whole).epsilon <= 2
