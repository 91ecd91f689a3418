"""Every gesture of docs/map.md, performed in Chromium on each page that has the map."""

import numpy as np
import pytest
from browsing import expect, serve
from gestures import Finger, Mouse, camera, selected_box, selected_name, shape_names
from page_support import place_of_pixel

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, demo_city


@pytest.fixture(scope="module")
def viewer(folder):
    path, span = folder / "public.veilgrid", {"start": "2024-03-04T06:00", "end": "2024-03-04T10:00"}
    veilgrid.publish(demo_city(days=1), path, bounds=DEMO_BOUNDS, grid=64, epsilon=1, unit="row", **span)
    with serve(path) as url:
        yield url


@pytest.fixture
def user(request, visit):
    """On the page that the test's parameter names."""
    user = visit(request.getfixturevalue("viewer" if request.param == "Viewer" else "app"))
    user.settle()
    if request.param == "Data":
        user.go("Data")
        expect(selected_name(user)).to_have_text("Area")
        user.settle()
    return user


def on(*pages):
    return pytest.mark.parametrize("user", pages, indirect=True)


by_hand = pytest.mark.parametrize("hand", [Mouse, Finger])


@on("Explore", "Data", "Viewer")
@by_hand
def test_the_map_pans_zooms_and_turns(user, hand):
    hand, whole = hand(user), camera(user)
    start, end = user.at(0.5, 0.55), user.at(0.7, 0.7)
    pixel = 360 / 512 / 2 ** whole["zoom"]
    held = place_of_pixel(user, *start)
    hand.drag(start, end)
    assert camera(user)["zoom"] == whole["zoom"]
    assert place_of_pixel(user, *end) == pytest.approx(held, abs=5 * pixel)

    hand.zoom_in(end)
    zoom = camera(user)["zoom"]
    assert zoom > whole["zoom"] + 0.5
    assert place_of_pixel(user, *end) == pytest.approx(held, abs=7 * pixel)
    for button, step in ("Zoom in", 0.5), ("Zoom out", 0):
        user.press(button)
        assert camera(user)["zoom"] == pytest.approx(zoom + step)

    user.press("3-D")
    assert camera(user)["pitch"] > 30
    hand.turn(start)
    assert abs(camera(user)["bearing"]) > 10
    user.press("3-D")
    user.press("Show the whole area")
    assert camera(user) == whole


@on("Explore", "Viewer")
@by_hand
def test_shapes_are_drawn_moved_resized_and_selected(user, hand):
    hand, whole = hand(user), camera(user)
    first, second = user.at(0.35, 0.35), user.at(0.65, 0.75)
    user.press("Draw a rectangle")
    hand.drag(first, second)
    expect(selected_name(user)).to_have_text("Rectangle 1")
    drawn = selected_box(user)
    assert drawn == pytest.approx([*first, *second], abs=1)

    hand.drag(user.at(0.5, 0.5), np.add(user.at(0.5, 0.5), (20, 30)))
    assert selected_box(user) - drawn == pytest.approx([20, 30, 20, 30], abs=1)
    hand.drag(np.add(second, (20, 30)), np.add(second, (50, 10)))
    assert selected_box(user) - drawn == pytest.approx([20, 30, 50, 10], abs=1)

    user.press("Draw a polygon")
    for corner in (0.45, 0.5), (0.62, 0.5), (0.55, 0.7), (0.45, 0.5):
        hand.tap(user.at(*corner))
    expect(selected_name(user)).to_have_text("Polygon 2")
    assert selected_box(user) == pytest.approx([*user.at(0.45, 0.5), *user.at(0.62, 0.7)], abs=1)

    # The polygon lies wholly inside the rectangle.
    for at, name in ((0.66, 0.7), "Rectangle 1"), ((0.54, 0.57), "Polygon 2"):
        hand.tap(user.at(*at))
        expect(user.page.locator(f"input[value='{name}']").first).to_be_visible()
        user.settle()
    assert camera(user) == whole

    before = selected_box(user)
    hand.zoom_in(user.at(0.54, 0.57))
    assert camera(user)["zoom"] > whole["zoom"] + 0.5
    user.press("Show the whole area")
    assert camera(user) == whole and selected_box(user) == pytest.approx(before)

    def press(name):
        box = user.page.get_by_role("button", name=name).first.bounding_box()
        hand.tap((box["x"] + 10, box["y"] + 10))

    press("Draw a polygon")
    hand.tap(user.at(0.2, 0.8))
    expect(user.page.locator(".vg-draft").first).to_be_attached()
    press("Draw a polygon")
    expect(user.page.locator(".vg-draft")).to_have_count(0)
    press("Delete")
    expect(shape_names(user)).not_to_contain_text(["Polygon 2"])
    press("Undo")
    expect(selected_name(user)).to_have_text("Polygon 2")


@on("Data")
@by_hand
def test_the_area_is_drawn_and_resized(user, hand):
    hand = hand(user)
    hand.zoom_in(user.at(0.5, 0.5))
    camera(user)
    first, second = user.at(0.35, 0.35), user.at(0.6, 0.7)
    user.press("Draw a rectangle")
    hand.drag(first, second)
    assert selected_box(user) == pytest.approx([*first, *second], abs=3)  # an area is rounded
    hand.drag(second, further := user.at(0.7, 0.8))
    assert selected_box(user) == pytest.approx([*first, *further], abs=3)


@on("Explore", "Viewer")
def test_no_slip_loses_a_shape(user):
    mouse, keys = Mouse(user), user.page.keyboard
    user.draw((0.3, 0.4), (0.4, 0.5))
    user.draw((0.5, 0.5), (0.7, 0.7))
    both, whole, drawn = ["Rectangle 1", "Rectangle 2"], camera(user), selected_box(user)

    def escape():
        keys.press("Escape")
        user.page.mouse.move(*user.at(0.2, 0.8))

    mouse.drag(user.at(0.6, 0.6), user.at(0.4, 0.8), before_lifting=escape)
    user.press("Draw a rectangle")
    mouse.drag(user.at(0.8, 0.4), user.at(0.9, 0.5), before_lifting=escape)
    assert selected_box(user) == pytest.approx(drawn) and camera(user) == whole

    user.press("Draw a polygon")
    mouse.tap(user.at(0.8, 0.4))
    keys.press("Escape")
    user.press("Draw a polygon")
    for corner in (0.2, 0.6), (0.4, 0.6), (0.9, 0.8):
        mouse.tap(user.at(*corner))
    keys.press("Backspace")
    mouse.tap(user.at(0.3, 0.8))
    keys.press("Enter")
    expect(shape_names(user)).to_have_count(3)
    assert selected_box(user) == pytest.approx([*user.at(0.2, 0.6), *user.at(0.4, 0.8)], abs=1)

    keys.press("Delete")
    keys.press("Delete")
    user.settle()
    assert sorted(shape_names(user).all_text_contents()) == both
    mouse.tap(user.at(0.6, 0.6))
    user.settle()
    delete = user.page.get_by_role("button", name="Delete").bounding_box()
    for _ in range(2):  # as slow a double click as there can be
        mouse.tap((delete["x"] + 20, delete["y"] + 10))
        expect(shape_names(user)).to_have_text(["Rectangle 1"])
        user.settle()
    keys.press("Escape")

    keys.press("Control+z")
    expect(selected_name(user)).to_have_text("Rectangle 2")
    assert selected_box(user) == pytest.approx(drawn)
    user.press("Undo")
    expect(selected_name(user)).to_have_text("Polygon 3")
    expect(shape_names(user)).to_have_count(3)


@on("Explore", "Data", "Viewer")
@by_hand
def test_each_map_reads_out_the_place_that_is_pointed_at(user, hand):
    at = user.at(0.5, 0.52)
    hand(user).tap(at)
    lon, lat = place_of_pixel(user, *at)
    for pane in user.page.locator(".vg-pane:visible").all():
        shown = pane.locator(".vg-tooltip:visible small").inner_text()
        assert [float(part) for part in shown.split(",")] == pytest.approx([lat, lon], abs=5e-4)


@on("Explore", "Viewer")
def test_a_tooltip_follows_the_period_during_play(user):
    at, tooltip = user.at(0.5, 0.52), user.page.get_by_role("tooltip").first
    user.page.get_by_role("slider", name="Period").fill("1")
    user.settle()
    user.page.mouse.move(*at)
    first = tooltip.text_content()
    user.page.get_by_role("button", name="Play").press("Enter")
    expect(tooltip).not_to_have_text(first)
    expect(tooltip).to_be_visible()


@on("Explore")
def test_the_camera_is_kept_across_reruns_and_pages(user):
    whole = camera(user)
    Mouse(user).drag(user.at(0.5, 0.5, pane=1), user.at(0.3, 0.6, pane=1))
    Mouse(user).zoom_in(user.at(0.4, 0.5, pane=1))
    moved = camera(user)
    assert moved["zoom"] > whole["zoom"] and moved["longitude"] > whole["longitude"]
    user.press("Previous period")
    user.slide(0.2)
    user.settle()
    assert camera(user) == moved
    user.go("Data")
    expect(selected_name(user)).to_have_text("Area")
    user.go("Explore")
    expect(user.page.locator(".vg-pane:visible")).to_have_count(2)
    assert camera(user) == moved
