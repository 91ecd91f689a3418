"""The map, as a user meets it in Chromium."""

import io
import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from browsing import expect, serve
from gestures import Mouse, camera, selected_box, selected_name, shape_names
from page_support import (
    MARKUP,
    count_in,
    drawn_shapes,
    expect_figure,
    in_period_shown,
    place_of_pixel,
    upload,
)
from PIL import Image, ImageDraw
from store_support import EXACT, publish, rows_at

from veilgrid.core.space.grid import Grid

# So large and so far north that the equal-area grid and the tiles' Mercator are plainly different.
NORTHERN = Grid(10, 50, 40, 70, 32)
LANDMARK = tuple(map(float, NORTHERN.unproject(14.5, 17.5)))


def type_bounds(user, *bounds):
    user.press("Shapes")
    for edge, degrees in zip(("West", "South", "East", "North"), bounds, strict=True):
        user.page.get_by_label(edge, exact=True).fill(str(degrees))
    user.press("Add this rectangle")
    expect(user.page.get_by_text("Add this rectangle")).to_be_hidden()


def test_explore_shapes_are_typed_moved_named_and_kept_between_pages(app, visit, trips, folder):
    user = visit(app, scheme="dark")
    user.settle()
    expect(user.map).to_have_attribute("data-theme", "dark")
    rows = in_period_shown(user, trips)
    type_bounds(user, 1.98, 47.99, 2.02, 48.02)
    expect_figure(user, 0, count_in(shapely.box(1.98, 47.99, 2.02, 48.02), rows))
    user.fill("Name", MARKUP)
    expect(user.page.locator(".vg-overlay text").first).to_have_text(MARKUP)
    user.drag(user.at(0.5, 0.5), user.at(0.4, 0.6))
    user.settle()

    user.press("Draw a polygon")
    for corner in (0.5, 0.25), (0.8, 0.3), (0.6, 0.5), (0.5, 0.25):
        user.page.mouse.click(*user.at(*corner, pane=1))
    user.settle()
    user.go("Data")
    user.go("Explore")
    moved, triangle = drawn_shapes(user).geometry
    assert moved.bounds[0] < 1.97 and moved.area == pytest.approx(0.04 * 0.03, rel=1e-3)
    expect_figure(user, 0, count_in(triangle, rows))

    districts = [shapely.box(1.95, 47.97, 2, 48.03), shapely.Point(2.03, 48).buffer(0.02)]
    gpd.GeoDataFrame({"name": ["=West", "Round"]}, geometry=districts, crs=4326).to_file(
        folder / "wards.geojson"
    )
    user.press("Delete")
    expect(shape_names(user)).to_have_text([MARKUP])
    user.press("Shapes")
    upload(user, folder / "wards.geojson")
    expect(shape_names(user)).to_have_count(3)
    user.press("Shapes")
    user.choose("Selected shape", "Round")
    user.page.keyboard.press("Escape")
    for tab in ("Over time", "By ε"):
        user.tab(tab)
        expect(user.page.get_by_text("90% interval" if tab == "Over time" else "Means of")).to_be_visible()
        expect(user.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    user.tab("All shapes")
    table = pd.read_csv(user.download("Every method's answers"))
    assert list(table.name) == [MARKUP, "'=West", "Round"]
    assert list(table.true) == [count_in(shape, rows) for shape in (moved, *districts)]


def test_refusals_are_in_plain_sight_and_a_download_of_shapes_can_be_edited(app, visit, tmp_path):
    user = visit(app)
    user.settle()
    alert = user.page.get_by_role("alert")
    type_bounds(user, 2.02, 47.99, 1.98, 48.02)
    expect(alert).to_contain_text("Are they swapped?")
    (tmp_path / "stops.geojson").write_text(json.dumps(shapely.Point(2, 48).__geo_interface__))
    user.press("Shapes")
    for edge, typed in ("West", "2.02000"), ("East", "1.98000"):
        expect(user.field(edge)).to_have_value(typed)
    upload(user, tmp_path / "stops.geojson")
    expect(alert).to_contain_text("polygon")
    expect(user.page.get_by_text("Add this rectangle")).to_be_hidden()

    user.draw((0.4, 0.4), (0.6, 0.6))
    drawn = selected_box(user)
    drawn_shapes(user).to_file(tmp_path / "mine.geojson")
    user.press("Shapes")
    upload(user, tmp_path / "mine.geojson")
    expect(selected_name(user)).to_have_text("Rectangle 1 (2)")
    expect(user.page.get_by_text("Add this rectangle")).to_be_hidden()
    Mouse(user).drag(user.at(0.5, 0.5), np.add(user.at(0.5, 0.5), (40, 0)))
    assert selected_box(user) - drawn == pytest.approx([40, 0, 40, 0], abs=1)
    user.press("Shapes")
    user.choose("Selected shape", "Rectangle 1")
    expect(selected_name(user)).to_have_text("Rectangle 1")
    assert selected_box(user) == pytest.approx(drawn)


def test_a_shape_that_is_added_out_of_sight_is_brought_into_view(app, visit):
    user = visit(app)
    whole = camera(user)
    for _ in range(2):
        Mouse(user).zoom_in(user.at(0.5, 0.5))
    close = camera(user)
    lon, lat = (round(degrees, 4) for degrees in place_of_pixel(user, *user.at(0.5, 0.5)))
    type_bounds(user, lon, lat, lon + 0.03, lat + 0.03)
    expect(selected_name(user)).to_have_text("Rectangle 1")
    assert camera(user) == close != whole
    type_bounds(user, lon + 0.04, lat, lon + 0.05, lat + 0.01)
    expect(selected_name(user)).to_have_text("Rectangle 2")
    assert camera(user) == whole


def test_news_that_arrives_during_a_cancelled_drag_is_shown(app, visit):
    user = visit(app)
    user.settle()
    user.draw((0.4, 0.4), (0.6, 0.6))
    expect(user.page.get_by_text("The forecast learnt from")).to_be_visible()  # no later run will mend it

    user.map.evaluate("""(map) => new MutationObserver(() => (window.scenes = 1))
        .observe(map, { attributeFilter: ["data-shows"] })""")

    def rename_and_cancel():
        user.fill("Name", "Market")
        user.field("Name").blur()
        user.page.wait_for_function("window.scenes > 0")
        user.page.keyboard.press("Escape")

    Mouse(user).drag(user.at(0.5, 0.5), user.at(0.3, 0.7), before_lifting=rename_and_cancel)
    assert selected_name(user).text_content() == "Market"


@pytest.mark.parametrize("width", [1280, 1024, 390])
def test_each_main_view_is_one_click_away_and_fits_its_pane(app, visit, width):
    user = visit(app)
    user.page.set_viewport_size({"width": width, "height": 800})
    user.settle()
    chooser, pane = user.page.get_by_role("group", name="Right map"), user.page.locator(".vg-pane").last
    buttons = chooser.get_by_role("button").all()
    assert len(buttons) >= 3
    for button in buttons:
        box, room = button.bounding_box(), pane.bounding_box()
        assert room["x"] < box["x"] < box["x"] + box["width"] < room["x"] + room["width"]
        assert button.evaluate("button => button.scrollWidth <= button.clientWidth")
        button.click()
        expect(user.map).to_have_attribute("data-shows", re.compile(f", {button.get_attribute('value')} "))
        expect(button).to_have_attribute("aria-pressed", "true")
    chooser.get_by_label("More views").select_option("error")
    expect(user.map).to_have_attribute("data-shows", re.compile(", error "))
    expect(chooser.locator(".vg-more span")).to_have_text("Error")
    expect(chooser.get_by_role("button", pressed=True)).to_have_count(0)


def test_a_map_that_is_first_laid_out_with_no_room_still_opens_on_the_whole_area(app, visit):
    usual = visit(app)
    user = visit(
        app,
        script="""
            window.cramped = new CSSStyleSheet();
            cramped.replaceSync(".vg-map { width: 60px }");
            document.adoptedStyleSheets = [cramped];""",
    )
    cramped = camera(user)
    user.page.evaluate("cramped.disabled = true")
    expect(user.map).not_to_have_attribute("data-camera", json.dumps(cramped, separators=(",", ":")))
    assert camera(user) == camera(usual)


@pytest.fixture(scope="module")
def ringed_tiles():
    """The address template of a server of white tiles, with a black ring round the landmark."""

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            zoom, column, row = map(int, self.path.split("/")[-3:])
            lon, lat = map(math.radians, LANDMARK)
            x = 256 * (2**zoom * (1 + lon / math.pi) / 2 - column)
            y = 256 * (2**zoom * (1 - math.asinh(math.tan(lat)) / math.pi) / 2 - row)
            tile, reach = Image.new("RGB", (256, 256), "white"), 2.5 * 2**zoom
            ImageDraw.Draw(tile).ellipse(
                (x - reach, y - reach, x + reach, y + reach), outline="black", width=5
            )
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Content-Type", "image/png")
            self.end_headers()
            tile.save(self.wfile, "PNG")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/tile/{{z}}/{{x}}/{{y}}"
        server.shutdown()


def ring_and_count(user):
    """The middle pixels of the grey ring and of the darkest cell, once the ring is whole."""
    (left, top), (right, bottom) = np.int_(user.at(0.27, 0.2)), np.int_(user.at(0.73, 0.8))
    for _ in range(200):
        camera(user)
        picture = np.array(Image.open(io.BytesIO(user.page.screenshot())).convert("RGB"), int)
        red, _green, blue = picture[top:bottom, left:right].T
        ring, count = np.argwhere((red == blue) & (red < 200)), np.argwhere((red < 70) & (blue > red + 25))
        if len(ring) and np.ptp(np.hypot(*(ring - ring.mean(0)).T)) < 12:
            return [pixels.mean(0) + np.array([left, top]) + 0.5 for pixels in (ring, count)]
    raise AssertionError("The tiles were never drawn.")


def test_streets_line_up_with_the_counts_and_can_be_switched_off(visit, ringed_tiles, tmp_path):
    path, rows = tmp_path / "north.veilgrid", rows_at(["2024-03-04 00:30"] * 1000, *LANDMARK)
    publish(path, rows, bounds=NORTHERN.bounds, grid=NORTHERN.side, epsilon=EXACT, end="2024-03-04T01:00")
    with serve(path, tiles=ringed_tiles) as url:
        user = visit(url)
        user.settle()
        user.page.add_style_tag(content=".vg-overlay * { display: none }")
        credit = user.page.get_by_text("© OpenStreetMap contributors")
        expect(credit).to_be_visible()
        for moved in (False, True):
            if moved:
                Mouse(user).drag(user.at(0.5, 0.5), user.at(0.55, 0.4))
                user.press("Zoom in")
                user.press("Zoom in")
            ring, count = ring_and_count(user)
            assert ring == pytest.approx(count, abs=2)
            assert place_of_pixel(user, *ring) == pytest.approx(LANDMARK, abs=0.1)

        user.press("Streets")
        user.settle()
        expect(credit).to_be_hidden()
        asked = len(user.requests)
        Mouse(user).zoom_in(user.at(0.5, 0.5))
        camera(user)
        user.tab("Privacy")
        expect(user.page.locator(".vg-facts")).to_be_visible()
        assert not [url for url in user.requests[asked:] if "/tile/" in url]
