"""What the viewer tells a visitor, and what that costs the server."""

import threading
import tracemalloc

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from store_support import BOUNDS, append, publish

import veilgrid
from veilgrid.core.viewing.brush import Brush
from veilgrid.core.viewing.drawing import Drawing, districts_of
from veilgrid.core.viewing.edition import Edition
from veilgrid.core.viewing.releases import ESTIMATE, NOISY, Releases
from veilgrid.core.viewing.visit import MAX_VISITOR_SHAPES
from veilgrid.ui import charts

BOX, DISC = shapely.box(-30.02, 44.99, -29.98, 45.02), shapely.Point(-30, 45).buffer(0.02, quad_segs=4)
STRIPS = [shapely.box(west, 44.97, west + 0.01, 45.03) for west in np.arange(-30.04, -29.965, 0.01)]
ANSWER = ["estimate", "low", "high"]


def edition_of(path, districts=()):
    return Edition(Releases(veilgrid.open_store(path)), districts)


@pytest.fixture(scope="module")
def gapped(tmp_path_factory):
    """Of people, from 06:00 to 09:00 and from 11:00 to 12:00."""
    path = tmp_path_factory.mktemp("viewing") / "gap.veilgrid"
    people = {"unit": "person", "person": "user", "max_per_period": 2, "epsilon": 0.5}
    publish(path, start="2024-03-04T06:00", end="2024-03-04T09:00", **people)
    append(path, "2024-03-04T12:00", start="2024-03-04T11:00")
    return edition_of(path)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """From a Thursday to the end of a Saturday: a surveyed run, and then some periods more."""
    path = tmp_path_factory.mktemp("viewing") / "long.veilgrid"
    publish(path, start="2024-03-07", end="2024-03-09T12:00", period="2h")
    append(path, "2024-03-10")
    return edition_of(path, STRIPS)


def drawn(*geometries):
    shapes = Drawing()
    shapes.load([("", geometry) for geometry in geometries])
    return list(shapes.by_id.values())


def brush(start, end, days="", hours="", *before):
    start, end, *before = (int(pd.Timestamp(time).timestamp()) for time in (start, end, *before))
    return Brush(start, end, days, hours, *before)


def inquiry(edition, shapes, view=ESTIMATE):
    return edition.visit().inquiry(edition.source(view), shapes)


@pytest.mark.parametrize("view", [ESTIMATE, NOISY])
def test_answers_are_those_of_a_query_and_say_what_they_are(gapped, view):
    period = gapped.timetable.period(3)
    table = inquiry(gapped, drawn(BOX, DISC), view).ranking(period).sort_index()
    table = table.assign(**gapped.source(view).columns(period))
    for answer, where in zip(table.itertuples(), (BOX.bounds, DISC), strict=True):
        (asked,) = veilgrid.query(
            gapped.releases.store, where, period="2024-03-04T11:00", measurements_only=view == NOISY
        ).itertuples()
        for column in (*ANSWER, "basis"):
            assert getattr(answer, column) == getattr(asked, column)
        assert (answer.period, answer.period_end) == (
            "2024-03-04T11:00:00+00:00",
            "2024-03-04T12:00:00+00:00",
        )
        assert (answer.epsilon, answer.unit, answer.note) == (0.5, "person", "")
        assert "at most 2 rows of each person" in answer.counted
    note = gapped.panel(view, period).note
    assert "at most 2 rows of each person" in note and "ε = 0.5" in note


@pytest.mark.parametrize("view", [ESTIMATE, NOISY])
@pytest.mark.parametrize("window", [("", ""), ("fri,sat", "22:00-04:00")])
def test_sums_and_changes_are_those_of_a_query(long, view, window):
    shown, before, *_ = long.timetable.times(
        0, brush("2024-03-08T12:00", "2024-03-10", *window, "2024-03-07T02:00", "2024-03-08T12:00")
    )
    districts = districts_of([("", strip) for strip in STRIPS])
    for shapes, where in (drawn(BOX), BOX.bounds), (drawn(DISC), DISC), (districts, gpd.GeoSeries(STRIPS)):
        table = inquiry(long, shapes, view).ranking(shown, before).sort_index()
        options = shown.when | {"measurements_only": view == NOISY}
        asked = veilgrid.query(long.releases.store, where, **options)
        assert table[ANSWER].to_numpy().tolist() == asked[ANSWER].to_numpy().tolist()
        if not any(window):
            asked = veilgrid.query(long.releases.store, where, before=tuple(before.times), **options)
            changes = table[["before", "change", "change_low", "change_high"]].to_numpy()
            assert changes.tolist() == asked[["before", *ANSWER]].to_numpy().tolist()
    panel = long.panel(view, shown)
    assert f"Sum of {len(shown.periods)} periods" in panel.when and "summed" in panel.view.legend
    whole = veilgrid.query(long.releases.store, **options).estimate[0]
    assert next(iter(panel.view.numbers.values())).sum() == pytest.approx(whole, abs=1)


def test_a_series_and_a_typical_day_are_those_of_queries(long):
    asking, store = inquiry(long, drawn(BOX, DISC)), long.releases.store
    series = asking.series(long.timetable.whole)
    asked = veilgrid.query(store, DISC, each=True)
    assert series[series.name == "Polygon 2"][ANSWER].to_numpy().tolist() == asked[ANSWER].to_numpy().tolist()
    day = asking.typical_day(long.timetable.whole)
    for kind, periods in ("Weekday", 2), ("Weekend", 1):
        asked = veilgrid.query(store, BOX.bounds, days=kind, hours="08:00-10:00")
        found = day.set_index(["name", "day", "hour"]).loc["Rectangle 1", kind, 8]
        assert (found[ANSWER] * periods).tolist() == asked[ANSWER].iloc[0].tolist()
    assert charts.typical_day(day).to_dict()["layer"]


def test_a_long_series_gives_means_by_days(long, monkeypatch):
    monkeypatch.setattr("veilgrid.core.viewing.inquiry._MOST_PERIODS", 5)
    monkeypatch.setattr("veilgrid.core.viewing.inquiry._MOST_MEANS", 5)
    series = inquiry(long, drawn(BOX)).series(long.timetable.whole)
    friday = veilgrid.query(long.releases.store, BOX.bounds, days="fri").iloc[0]
    assert series.periods.tolist() == [12] * 3
    assert (12 * series[ANSWER].iloc[1]).tolist() == pytest.approx(friday[ANSWER].tolist())


def test_a_shape_outside_the_area_has_no_answer_and_says_why(gapped):
    shapes = drawn(shapely.box(1, 1, 2, 2), shapely.Point(5, 5).buffer(1))
    table = inquiry(gapped, shapes).ranking(gapped.timetable.whole)
    assert table[ANSWER].isna().all(axis=None)
    assert set(table.note) == {"outside the area"}


@pytest.mark.parametrize(("most", "hours"), [(9, [6, 7, 8, 11]), (2, [6, 11])])
def test_no_line_or_mean_crosses_a_gap(gapped, monkeypatch, most, hours):
    monkeypatch.setattr("veilgrid.core.viewing.inquiry._MOST_PERIODS", most)
    monkeypatch.setattr("veilgrid.core.viewing.inquiry._MOST_MEANS", most)
    series = inquiry(gapped, drawn(BOX)).series(gapped.timetable.whole)
    assert series.time.dt.hour.tolist() == hours
    assert series.stretch.tolist() == [hour == 11 for hour in hours]
    layers = charts.count_over_time(series).to_dict()["layer"]
    joined = [layer for layer in layers if layer["mark"]["type"] in ("line", "area")]
    assert [layer["encoding"]["detail"]["field"] for layer in joined] == ["stretch"] * 2


@pytest.mark.parametrize(("hours", "missing"), [("", 2), ("10:00-12:00", 1), ("06:00-09:00", 0)])
def test_a_sum_over_a_gap_says_what_it_leaves_out(gapped, hours, missing):
    shown = gapped.timetable.times(0, brush("2024-03-04", "2024-03-05", "", hours)).shown
    assert gapped.source(ESTIMATE).columns(shown)["periods_missing"] == missing
    panel = gapped.panel(ESTIMATE, shown)
    for text in (panel.note, panel.when, gapped.meaning(ESTIMATE, shown)["Sum of"]):
        assert (f"leaves out {missing} period" in text) == bool(missing)


def test_a_visitor_who_keeps_changing_their_mind_has_one_task_at_work(gapped):
    visit, begun, go_on, working = gapped.visit(), threading.Event(), threading.Event(), []

    def work(task):
        working.append(task)
        begun.set()
        return go_on.wait(60)

    first = visit.work("map", "first", work, slow=True)
    begun.wait(60)
    *dropped, last = (visit.work("map", key, work, slow=True) for key in range(5))
    for task in dropped:
        task.wait(60)
    assert working == [first]
    go_on.set()
    last.wait(60)
    assert working == [first, last] and last.result


def test_a_visitor_holds_little_memory_however_many_shapes_they_draw(tmp_path):
    publish(tmp_path / "fine.veilgrid", grid=1024, end="2024-03-04T01:00")
    edition, middle = edition_of(tmp_path / "fine.veilgrid"), shapely.box(*BOUNDS).centroid
    shapes = drawn(
        *(middle.buffer(size, quad_segs=2) for size in np.linspace(0.01, 0.012, 3 * MAX_VISITOR_SHAPES))
    )
    source, period = edition.source(ESTIMATE), edition.timetable.whole
    inquiry(edition, shapes[:1]).ranking(period)  # fills the caches that all visitors share
    tracemalloc.start()
    try:
        visit, held = edition.visit(), []
        for shape in shapes:
            visit.inquiry(source, [shape]).ranking(period)
            held.append(tracemalloc.get_traced_memory()[0])
        del visit
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held[-1] < min(10e6, 1.5 * held[MAX_VISITOR_SHAPES])
    assert left < held[-1] / 3
