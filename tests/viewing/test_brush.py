"""Which periods a brush takes, and the shapes that come from a map or from the holder."""

import numpy as np
import pandas as pd
import pytest
import shapely

from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying.insights import hot_spots
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.brush import Brush, Timetable
from veilgrid.core.viewing.drawing import Drawing, districts_of
from veilgrid.ui import charts

# The clocks go forward on its Sunday.
WEEK = Timetable.of(Periods.parse("2024-03-04", "2024-03-11", "1h", "America/New_York"))
WHOLE = {"start": "first", "end": "last"}
BOX = shapely.box(0, 0, 1, 1)


def times(**fields):
    return WEEK.times(0, Brush.parse(WHOLE | fields))


def test_days_and_hours_are_on_the_local_clock():
    evening = times(days="fri", hours="17:00-22:00").shown
    assert WEEK.clock[evening.periods].strftime("%a %H").tolist() == [f"Fri {hour}" for hour in range(17, 22)]
    assert str(evening) == "5 periods, Fri 17:00-22:00, from 2024-03-04 00:00 to 2024-03-11 00:00"
    assert len(times(days="sun").shown.periods) == 23


def test_a_brush_survives_being_written_as_text_and_keeps_its_open_ends():
    brush = Brush.parse(
        {"start": WEEK.starts[24], "end": "last", "before": "first", "before_end": WEEK.starts[24]}
    )
    text = {name: str(value) for name, value in brush.fields().items()}
    assert Brush.parse(text) == brush and (text["before"], text["end"]) == ("first", "last")
    shown, before, *_ = WEEK.times(0, brush)
    assert (before.first, before.stop, shown.first, shown.stop) == (0, 24, 24, 167)


@pytest.mark.parametrize(
    "fields", [{"end": "first"}, {"start": "soon"}, {"end": None}, {"start": 1e30}, {"before": 5}]
)
def test_a_range_that_is_not_one_is_refused(fields):
    with pytest.raises(VeilgridError, match="needs a start"):
        Brush.parse(WHOLE | fields)


def test_what_cannot_be_shown_or_compared_says_why():
    assert "does not name days" in times(days="someday").refusal
    assert "cannot be split" in times(hours="07:30-09:00").refusal
    assert "No period" in times(end=WEEK.starts[24], days="fri").refusal
    assert "overlap" in times(before="first", before_end=WEEK.starts[3]).no_change
    assert (
        "No period"
        in times(start=WEEK.starts[24], days="fri", before="first", before_end=WEEK.starts[3]).no_change
    )
    assert WEEK.fitting(Brush(0, 100)) is None


def test_hot_spots_are_centred_on_the_fullest_places_and_lie_apart():
    grid, density = Grid(0, 0, 1, 1, 128), np.zeros((128, 128))
    density[[20, 90, 91, 127], [30, 60, 61, 0]] = 50, 40, 40, 9
    names, boxes = zip(*hot_spots(density, grid), strict=True)
    assert names == ("Hot spot 1", "Hot spot 2", "Hot spot 3")
    x0, y0, x1, y1 = grid.to_boxes([box.bounds for box in boxes]).round().astype(int).T
    assert [density[y0[at] : y1[at], x0[at] : x1[at]].sum() for at in range(3)] == [80, 50, 9]
    assert (x0[1], y0[1], x1[1], y1[1]) == (28, 18, 33, 23)
    assert hot_spots(0 * density, grid) == []


def test_the_holders_districts_outlast_all_that_a_visitor_does():
    districts = districts_of([("Ward", BOX), ("Ward", BOX)])
    shapes = Drawing(1, districts)
    shapes.draw(BOX)
    shapes.rename(districts[0].id, "Mine")
    shapes.move(districts[0].id, shapely.box(5, 5, 6, 6))
    shapes.delete(districts[0].id)
    shapes.delete_all()
    assert list(shapes.by_id.values()) == districts
    assert [shape.name for shape in districts] == ["Ward", "Ward (2)"]


def test_hot_spots_replace_the_earlier_ones_and_never_count_as_drawn():
    shapes = Drawing(3)
    shapes.draw(BOX)
    for found in ("Monday", "Tuesday"):
        shapes.load([("Hot spot 1", BOX), ("Hot spot 2", BOX)], found=found, replacing=shapes.hot_spots)
    assert [(shape.name, shape.found) for shape in shapes.hot_spots] == [
        (f"Hot spot {n}", "Tuesday") for n in (1, 2)
    ]
    assert [shape.name for shape in shapes.drawn] == ["Rectangle 1"]


def test_each_step_of_the_volume_spans_its_period():
    edges = pd.date_range("2024-03-04", periods=3, freq="D", tz="UTC")
    chart = charts.volume(edges, np.array([5, 7]))
    assert chart.mark.interpolate == "step-after"
    assert (chart.data.time.tolist(), chart.data.rows.tolist()) == (edges.tolist(), [5, 7, 7])
