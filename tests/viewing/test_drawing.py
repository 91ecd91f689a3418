"""Drawn and loaded shapes."""

import numpy as np
import pytest
import shapely

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.polygons import read_districts
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import (
    MAX_CORNERS,
    MAX_SHAPES,
    Drawing,
    area_of,
    polygon,
    rectangle,
    typed_rectangle,
)
from veilgrid.core.viewing.laid_shape import LaidShape

CITY, DATELINE = Grid(0, 0, 10, 10, 16), Grid(179, -1, -179, 1, 16)
BOX, TRIANGLE = shapely.box(1, 1, 2, 2), polygon([[3, 3], [5, 3], [4, 6]])


def contents(shapes):
    selected = shapes.selected and shapes.selected.name
    return [(shape.name, shape.geometry) for shape in shapes.by_id.values()], selected


def test_every_change_is_undone_in_turn_back_to_what_the_page_began_with():
    shapes = Drawing()
    shapes.add(BOX, "Downtown")
    changes = [
        lambda: shapes.draw(TRIANGLE),
        lambda: shapes.move("2", shapely.box(7, 7, 8, 9)),
        lambda: shapes.rename("2", "Park"),
        lambda: shapes.load([("East", BOX), ("West", TRIANGLE)]),
        lambda: shapes.delete("4"),
        shapes.delete_all,
    ]
    before = []
    for change in changes:
        before.append(contents(shapes))
        change()
        assert contents(shapes) != before[-1]
    for earlier in reversed(before):
        shapes.undo()
        assert contents(shapes) == earlier
    assert not shapes.undoable


def test_undo_does_not_reach_the_shapes_of_other_data():
    shapes = Drawing()
    shapes.draw(BOX)
    shapes.delete("1")
    shapes.clear()
    shapes.undo()
    shapes.undo()
    assert contents(shapes) == ([], None)


def test_deleting_twice_deletes_one_shape_and_is_undone_once():
    shapes = Drawing()
    shapes.load([("Kept", BOX), ("Gone", TRIANGLE)])
    shapes.delete("2")
    shapes.delete("2")
    assert contents(shapes) == ([("Kept", BOX)], None)
    shapes.undo()
    assert contents(shapes) == ([("Kept", BOX), ("Gone", TRIANGLE)], "Gone")


def test_no_two_shapes_have_one_name():
    shapes = Drawing()
    shapes.load([("Ward", BOX), ("Ward ", BOX), ("Rectangle 4", BOX)])
    shapes.draw(BOX)
    shapes.rename("4", "Rectangle 4")
    shapes.rename("3", "Ward")
    shapes.rename("1", "Ward")
    names = [shape.name for shape in shapes.by_id.values()]
    assert names == ["Ward", "Ward (2)", "Ward (3)", "Rectangle 4 (2)"]


def test_downloaded_shapes_come_back_as_they_were_and_can_be_edited(tmp_path):
    drawn, loaded, path = Drawing(), Drawing(), tmp_path / "shapes.geojson"
    drawn.load([("Café", BOX), ("", TRIANGLE), ("", rectangle(179.5, 0, -179.5, 1))])
    path.write_text(drawn.to_geojson(), "utf-8")
    loaded.load(read_districts(path))
    for before, after in zip(drawn.by_id.values(), loaded.by_id.values(), strict=True):
        assert after.movable and after.geometry.equals(before.geometry)
        assert (after.name, after.is_rectangle) == (before.name, before.is_rectangle)


def test_a_shape_that_editing_would_spoil_is_fixed():
    intricate = shapely.Point(5, 5).buffer(1, quad_segs=MAX_CORNERS)
    shapes = Drawing()
    shapes.load([("", shape) for shape in (BOX | TRIANGLE, shapely.box(0, 0, 9, 9) - BOX, intricate)])
    assert not any(shape.movable for shape in shapes.by_id.values())


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda shapes: shapes.move("1", polygon([[0, 0], [1, 1], [1, 0], [0, 1]])), "do not cross"),
        (lambda shapes: shapes.draw(polygon([[0, 0], [400, 0], [1, 1]])), "edge of the world"),
        (lambda shapes: shapes.draw(polygon(np.zeros((MAX_CORNERS + 1, 2)))), "corners"),
        (lambda shapes: shapes.draw(rectangle(0, 2, 1, 1)), "south that is below"),
        (lambda shapes: shapes.load([("ward", BOX)] * MAX_SHAPES), "at most 500"),
    ],
)
def test_a_bad_shape_is_refused_and_loses_nothing(attempt, cause):
    shapes = Drawing()
    shapes.add(BOX)
    with pytest.raises(VeilgridError, match=cause):
        attempt(shapes)
    assert contents(shapes) == ([("Rectangle 1", BOX)], "Rectangle 1") and not shapes.undoable


@pytest.mark.parametrize(
    ("west", "east", "within"),
    [(6, 4, CITY), (6, 4, None), (179.8, 179.5, DATELINE), (-179.5, 179.5, DATELINE)],
)
def test_swapped_west_and_east_are_refused(west, east, within):
    with pytest.raises(VeilgridError, match="swapped"):
        typed_rectangle(west, 0, east, 1, within)


@pytest.mark.parametrize("within", [DATELINE, None])
def test_typed_bounds_may_cross_the_antimeridian(within):
    typed = typed_rectangle(179.5, 0, -179.5, 1, within)
    assert typed.bounds == (179.5, 0, 180.5, 1) and area_of(typed) == (179.5, 0, -179.5, 1)


def test_typed_bounds_beyond_the_antimeridian_land_on_the_map():
    assert typed_rectangle(-179.5, 0, -179.25, 1, DATELINE).bounds == (180.5, 0, 180.75, 1)


@pytest.mark.parametrize(
    ("shape", "note"),
    [
        (BOX, ""),
        (shapely.box(*CITY.bounds), ""),
        (shapely.box(-1, 1, 1, 2), "only the part inside the area"),
        (shapely.box(11, 1, 12, 2), "outside the area"),
        (polygon([[9, 12], [12, 12], [12, 9]]), "outside the area"),
    ],
)
def test_a_shape_knows_how_it_lies_to_the_area(shape, note):
    place = LaidShape(CITY, shape)
    assert (place.note, place.outside) == (note, note == "outside the area")


def test_numbers_go_on_from_those_of_like_shapes_alone():
    shapes = Drawing()
    shapes.load([("North", BOX), ("", BOX)], district=True)
    shapes.load([("Hot spot 1", BOX)], found="Monday")
    shapes.add(BOX, "Downtown")
    shapes.draw(BOX)
    shapes.load([("Polygon 7", BOX), ("", BOX)])
    names = [shape.name for shape in shapes.by_id.values()]
    assert names == [
        "North",
        "District 1",
        "Hot spot 1",
        "Downtown",
        "Rectangle 1",
        "Polygon 7",
        "Rectangle 8",
    ]
