"""What the viewer tells a visitor, and what that costs the server."""

import tracemalloc

import numpy as np
import pytest
import shapely
from store_support import BOUNDS, append, publish

import veilgrid
from veilgrid.core.viewing.drawing import Drawing
from veilgrid.core.viewing.releases import ESTIMATE, NOISY, Releases
from veilgrid.core.viewing.visit import MAX_VISITOR_SHAPES, Visit
from veilgrid.ui.charts import count_over_time

BOX, DISC = shapely.box(-30.02, 44.99, -29.98, 45.02), shapely.Point(-30, 45).buffer(0.02, quad_segs=4)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Of people, from 06:00 to 09:00 and from 11:00 to 12:00."""
    path = tmp_path_factory.mktemp("viewing") / "gap.veilgrid"
    people = {"unit": "person", "person": "user", "max_per_period": 2, "epsilon": 0.5}
    publish(path, start="2024-03-04T06:00", end="2024-03-04T09:00", **people)
    append(path, "2024-03-04T12:00", start="2024-03-04T11:00")
    return Releases(veilgrid.open_store(path))


def drawn(*geometries):
    shapes = Drawing()
    shapes.load([("", geometry) for geometry in geometries])
    return list(shapes.by_id.values())


@pytest.mark.parametrize("view", [ESTIMATE, NOISY])
def test_answers_are_those_of_a_query_and_say_what_they_are(releases, view):
    table = Visit(releases).answers(drawn(BOX, DISC), view, 3)
    for answer, where in zip(table.itertuples(), (BOX.bounds, DISC), strict=True):
        (asked,) = veilgrid.query(
            releases.store, where, period="2024-03-04T11:00", measurements_only=view == NOISY
        ).itertuples()
        for column in ("estimate", "low", "high", "basis"):
            assert getattr(answer, column) == getattr(asked, column)
        assert (answer.period, answer.period_end) == (
            "2024-03-04T11:00:00+00:00",
            "2024-03-04T12:00:00+00:00",
        )
        assert (answer.epsilon, answer.unit, answer.note) == (0.5, "person", "")
        assert "at most 2 rows of each person" in answer.counted
    note = releases.panel(view, 3).note
    assert "at most 2 rows of each person" in note and "ε = 0.5" in note


def test_a_shape_outside_the_area_has_no_answer_and_says_why(releases):
    table = Visit(releases).answers(
        drawn(shapely.box(1, 1, 2, 2), shapely.Point(5, 5).buffer(1)), ESTIMATE, 0
    )
    assert table[["estimate", "low", "high"]].isna().all(axis=None)
    assert set(table.note) == {"outside the area"}


def test_no_line_crosses_a_gap(releases):
    task = Visit(releases).series(*drawn(BOX), ESTIMATE, 0)
    task.wait(120)
    series = task.result
    assert list(zip(series.time.dt.hour, series.stretch, strict=True)) == [(6, 0), (7, 0), (8, 0), (11, 1)]
    layers = count_over_time(series.assign(name="Box")).to_dict()["layer"]
    joined = [layer for layer in layers if layer["mark"]["type"] in ("line", "area")]
    assert [layer["encoding"]["detail"]["field"] for layer in joined] == ["stretch"] * 2


def test_a_visitor_holds_little_memory_however_many_shapes_they_draw(tmp_path):
    publish(tmp_path / "fine.veilgrid", grid=1024, end="2024-03-04T01:00")
    releases = Releases(veilgrid.open_store(tmp_path / "fine.veilgrid"))
    middle = shapely.box(*BOUNDS).centroid
    shapes = drawn(
        *(middle.buffer(size, quad_segs=2) for size in np.linspace(0.01, 0.012, 3 * MAX_VISITOR_SHAPES))
    )
    Visit(releases).answers(shapes[:1], ESTIMATE, 0)  # fills the caches that all visitors share
    tracemalloc.start()
    try:
        visit, held = Visit(releases), []
        for shape in shapes:
            visit.answers([shape], ESTIMATE, 0)
            held.append(tracemalloc.get_traced_memory()[0])
        del visit
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held[-1] < min(10e6, 1.5 * held[MAX_VISITOR_SHAPES])
    assert left < held[-1] / 3
