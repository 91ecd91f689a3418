"""A view survives its query, and no other query does harm."""

from dataclasses import replace
from urllib.parse import parse_qs

import pandas as pd
import pytest
import shapely
from page_support import MARKUP

from veilgrid.core.errors import VeilgridError
from veilgrid.core.viewing.brush import Brush
from veilgrid.core.viewing.drawing import Drawing, polygon, rectangle
from veilgrid.ui.link import MAX_QUERY, Link


def parsed(query):
    return Link.parse(parse_qs(query))


def test_a_view_comes_back_from_its_query():
    shapes = Drawing()
    shapes.add(rectangle(179.5, -0.000001, -179.25, 10), f"{MARKUP} &shape=~é")
    shapes.add(polygon([(0, 0), (100, 0.123456), (-20, 30)]))
    link = Link(
        epsilon=0.015,
        unit="person",
        draw=3,
        layers=("noisy", "error"),
        period=pd.Timestamp("2024-11-03 01:30-05:00"),
        brush=Brush(1_700_000_000, 10**10, "fri,sat", "17-22", 5, 6),
        streets=False,
    ).with_shapes(shapes.drawn, shapes.selected)
    back = parsed(link.query())
    assert replace(back, shapes=()) == replace(link, shapes=()) and back.selected == "Polygon 1"
    for (name, geometry), shape in zip(back.shapes, shapes.drawn, strict=True):
        assert name == shape.name and geometry.equals(shape.geometry)


def test_districts_and_hot_spots_stay_out_of_a_link():
    shapes = Drawing()
    shapes.load([("Ward 7", shapely.box(11, 12, 13, 14))], district=True)
    shapes.load([("Busiest", shapely.box(21, 22, 23, 24))], found="a map")
    assert Link().with_shapes(shapes.drawn, shapes.selected).query() == ""


def test_shapes_that_find_no_room_are_left_out_and_the_link_says_so():
    shapes = Drawing()
    for number in range(20):
        shapes.add(polygon(shapely.Point(number, 0).buffer(0.4, 10).exterior.coords[:-1]))
    query = Link().with_shapes(shapes.drawn, shapes.selected).query()
    link = parsed(query)
    assert len(query) < MAX_QUERY and link.more and 1 < len(link.shapes) < 20
    assert link.selected == "Polygon 20"


def test_other_names_in_a_query_make_no_view():
    assert parsed("token=x&utm_source=mail") is None


@pytest.mark.parametrize(
    "query",
    [
        "epsilon=nan",
        "epsilon=1e999",
        "epsilon=٣",
        "unit=everyone",
        "draw=-1",
        "layers=<b>",
        "layers=a,b,c",
        "period=2024-13-01T00:00:00Z",
        "camera=0_0",
        "camera=0_0_NaN_0_0",
        "start=5&end=4",
        "start=5",
        "selected=0",
        "shape=A~1_2_3",
        "shape=A~0_0_0_0",
        "shape=A~0_0_1_1_1_0_0_1",
        "shape=A~0_0_1_95",
        f"shape={'A' * 200}~0_0_1_1",
        "shape=A~0_0_1_1&" * 400,
    ],
    ids=lambda query: query[:30],
)
def test_a_damaged_query_is_refused(query):
    with pytest.raises(VeilgridError, match="damaged"):
        parsed(query)
