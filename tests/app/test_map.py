"""The map, as a user meets it in Chromium."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from browsing import expect, serve
from page_support import MARKUP, count_in, drawn_shapes, expect_figure, in_period_shown, upload


def test_explore_shapes_are_typed_moved_named_and_kept_between_pages(app, visit, trips, folder):
    user = visit(app, scheme="dark")
    user.settle()
    expect(user.map).to_have_attribute("data-theme", "dark")
    rows = in_period_shown(user, trips)
    user.press("Type bounds")
    for edge, degrees in {"West": 1.98, "South": 47.99, "East": 2.02, "North": 48.02}.items():
        user.page.get_by_label(edge, exact=True).fill(str(degrees))
    user.press("Add this rectangle")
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
    expect(user.page.locator(".vg-chosen text").first).to_have_text(MARKUP)
    user.press("Shapes")
    upload(user, folder / "wards.geojson")
    expect(user.page.locator(".vg-chosen text").first).to_have_text("Round")
    for tab in ("Over time", "By ε"):
        user.tab(tab)
        expect(user.page.get_by_text("90% interval" if tab == "Over time" else "Means of")).to_be_visible()
        expect(user.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    user.tab("All shapes")
    table = pd.read_csv(user.download("Every method's answers"))
    assert list(table.name) == [MARKUP, "'=West", "Round"]
    assert list(table.true) == [count_in(shape, rows) for shape in (moved, *districts)]


def test_streets_are_credited_and_can_be_switched_off(visit, tiles, trips, folder):
    with serve(folder / "trips.csv", tiles=tiles) as url:
        user = visit(url)
        expect(user.page.get_by_text("© OpenStreetMap contributors")).to_be_visible()
        user.press("Streets")
        user.settle()
        expect(user.page.get_by_text("© OpenStreetMap contributors")).to_be_hidden()
        user.requests.clear()
        user.press("Zoom in")
        user.press("Zoom in")
        user.go("Data")
        user.settle()
        assert not [url for url in user.requests if "/tile/" in url]
