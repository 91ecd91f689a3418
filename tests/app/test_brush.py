"""Sums over time, districts and hot spots, as a user meets them in Chromium."""

import re
from itertools import combinations

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from browsing import expect, serve
from gestures import Finger, Mouse, selected_name, shape_names
from page_support import count_in, drawn_shapes, expect_figure, figures, ranked, upload
from store_support import append, publish

import veilgrid

PERIODS = 36


@pytest.fixture(scope="module")
def store(folder):
    """In periods of two hours, from Thursday 7 March to the end of Saturday."""
    publish(folder / "days.veilgrid", start="2024-03-07", end="2024-03-10", period="2h")
    return folder / "days.veilgrid"


@pytest.fixture(scope="module")
def wards(folder):
    strips = [shapely.box(west, 44.97, west + 0.02, 45.03) for west in (-30.05, -30.03, -30.01, -29.99)]
    gpd.GeoDataFrame({"name": list("ABCD")}, geometry=strips, crs=4326).to_file(folder / "strips.geojson")
    return folder / "strips.geojson"


@pytest.fixture(scope="module")
def viewer(store, wards):
    with serve(store, "--districts", wards) as url:
        yield url


def on_track(user, period, periods=PERIODS):
    box = user.page.locator(".vg-track").bounding_box()
    return box["x"] + box["width"] * period / periods, box["y"] + box["height"] / 2


def expect_range(user, start, end):
    """Days and hours of March, as the row under the timeline and the map's own caption give them."""
    start, end = (f"2024-03-{time}:00" for time in (start, end))
    expect(user.map.locator(".vg-note").first).to_contain_text(f"from {start} to {end}")
    for label, time in ("Range from", start), ("Range to", end):
        expect(user.field(label)).to_have_value(time.replace(" ", "T"))
    user.settle()


def summing(user):
    user.settle()
    user.press("Sum a range")
    user.settle()
    return user


@pytest.mark.parametrize("hand", [Mouse, Finger])
def test_a_range_is_drawn_moved_resized_and_cleared(visit, viewer, hand):
    user = summing(visit(viewer))
    hand, before = hand(user), user.map.get_attribute("data-shows")
    expect_range(user, "07 00", "10 00")
    hand.drag(on_track(user, 6), on_track(user, 12))
    expect_range(user, "07 12", "08 00")
    assert user.map.get_attribute("data-shows") != before
    hand.drag(on_track(user, 9), on_track(user, 21))
    expect_range(user, "08 12", "09 00")
    hand.drag(np.add(on_track(user, 24), (2, 0)), on_track(user, 30))
    expect_range(user, "08 12", "09 12")
    expect(user.page.locator(".vg-when")).to_have_text("Sum of 12 periods")
    user.press("Previous period")
    expect_range(user, "07 12", "08 12")
    user.press("Clear the range")
    expect(user.map.locator(".vg-note").first).not_to_contain_text("Sum of")
    expect(user.page.get_by_role("slider", name="Period")).to_be_visible()


def test_a_range_by_the_keyboard_and_by_a_drag_with_shift(visit, viewer):
    user = visit(viewer)
    user.settle()
    user.page.keyboard.down("Shift")
    Mouse(user).drag(on_track(user, 12), on_track(user, 18))
    user.page.keyboard.up("Shift")
    expect_range(user, "08 00", "08 12")
    user.page.get_by_role("slider", name="Start of the range").press("ArrowLeft")
    expect_range(user, "07 22", "08 12")
    for key in ("Tab", "PageUp", "Tab", "End"):
        user.page.keyboard.press(key)
    expect_range(user, "08 22", "10 00")
    user.field("Range from").fill("2024-03-09T06:00")
    expect_range(user, "09 06", "10 00")
    user.page.reload()
    expect_range(user, "09 06", "10 00")
    user.page.get_by_role("slider", name="The range", exact=True).press("Escape")
    expect(user.page.get_by_role("button", name="Sum a range")).to_be_focused()
    expect(user.map.locator(".vg-note").first).not_to_contain_text("Sum of")


def test_friday_evenings_and_a_change_are_those_of_a_query(visit, viewer, store):
    user = summing(visit(viewer))
    user.draw((0.4, 0.3), (0.6, 0.6))
    box = drawn_shapes(user).geometry.iloc[-1].bounds
    user.press("Fri")
    user.field("From the hour").select_option("18:00")
    user.field("To the hour").select_option("02:00")
    expect(user.page.locator(".vg-facts")).to_contain_text("4 periods, Fri 18:00-02:00")
    asked = veilgrid.query(store, box, days="fri", hours="18:00-02:00").iloc[0]
    expect_figure(user, 0, round(asked.estimate))
    expect(user.page.locator(".vg-figure")).to_contain_text(f"{asked.low:,.0f} to {asked.high:,.0f}")
    user.page.mouse.move(*user.at(0.5, 0.7))
    expect(user.page.get_by_role("tooltip")).to_contain_text("Sum of 4 periods")
    saved = pd.read_csv(user.download("Answers")).iloc[-1]
    assert saved[["estimate", "days", "hours", "periods"]].tolist() == [
        asked.estimate,
        "fri",
        "18:00-02:00",
        4,
    ]
    user.tab("Typical day")
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Weekend")

    user.press("This day")
    user.press("Fri")
    user.field("From the hour").select_option("00:00")
    user.field("To the hour").select_option("24:00")
    user.field("Range from").fill("2024-03-09T00:00")
    user.field("Range to").fill("2024-03-10T00:00")
    user.press("Compare")
    asked = veilgrid.query(store, box, start="2024-03-09", before="2024-03-08/2024-03-09").iloc[0]
    change = f"{asked.estimate:+,.0f} from {asked.before:,.0f} (90%: {asked.low:+,.0f} to {asked.high:+,.0f})"
    expect(user.page.locator(".vg-change")).to_have_text(change)
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Change, with its 90% interval")
    expect(ranked(user, 2).first).to_have_text(re.compile("^[+-]"))  # the panel shows few columns
    user.press("Mon")
    expect(user.page.locator(".vg-warning")).to_have_text(
        "No period of this range is on those days and hours."
    )
    expect(user.page.locator(".vg-figure")).to_have_count(0)


def test_the_holders_districts_colour_the_map_and_are_ranked(visit, viewer, store, wards):
    user = summing(visit(viewer))
    asked = veilgrid.query(store, wards).sort_values("estimate", ascending=False)
    expect(ranked(user)).to_have_text(list(asked.name))
    user.map.get_by_role("button", name="Districts").click()
    expect(user.map).to_have_attribute("data-shows", re.compile("^districts"))
    user.page.mouse.move(*user.at(0.5, 0.5))
    expect(user.page.get_by_role("tooltip")).to_contain_text(f"{asked.set_index('name').estimate['C']:,.0f}")

    table = user.page.get_by_test_id("stDataFrame")
    table.click(position={"x": 70, "y": 15})
    expect(ranked(user)).to_have_text(list("ABCD"))
    table.click(position={"x": 70, "y": 75})
    expect(selected_name(user)).to_have_text("B")
    expect_figure(user, 0, round(asked.set_index("name").estimate["B"]))
    expect(user.page.get_by_role("button", name="Delete")).to_have_count(0)
    user.choose("Shapes on the chart", "D")
    expect(user.page.get_by_test_id("stVegaLiteChart").locator(".mark-line path")).to_have_count(2)

    user.page.keyboard.press("Escape")
    user.press("Find hot spots")
    expect(ranked(user).first).to_have_text("Hot spot 1")
    expect(shape_names(user).filter(has_text="Hot spot")).to_have_count(10)
    user.press("This day")
    expect(user.page.get_by_text("Found on the map of 36 periods")).to_be_visible()


def test_a_sum_over_a_gap_says_so(visit, tmp_path):
    publish(path := tmp_path / "gap.veilgrid", start="2024-03-04T06:00", end="2024-03-04T08:00")
    append(path, "2024-03-04T12:00", start="2024-03-04T10:00")
    with serve(path) as url:
        user = summing(visit(url))
        expect(user.map.locator(".vg-note").first).to_contain_text("It leaves out 2 periods never released.")
        user.tab("Download")
        expect(user.page.locator(".vg-facts")).to_contain_text("It leaves out 2 periods never released.")
        cells = pd.read_csv(user.download("CSV"))
        assert cells["count"].sum() == pytest.approx(veilgrid.query(path).estimate[0], rel=0.02)


@pytest.mark.parametrize("unit", ["Protect each row", "Protect each person, by the ids in user"])
def test_explore_sums_every_method_over_the_brush(visit, app, trips, unit):
    user = visit(app)
    user.settle()
    user.choose("Protect", unit)
    user.slide(1)
    user.draw((0.35, 0.3), (0.65, 0.55))
    (drawn,) = drawn_shapes(user).geometry
    summing(user)
    Mouse(user).drag(on_track(user, 8, 24), on_track(user, 12, 24))
    expect_range(user, "04 08", "04 12")
    expect(user.map.locator(".vg-note").last).to_have_text(re.compile("Sum of 4 periods.* at ε = 10$"))
    truth = count_in(drawn, trips[trips.time.dt.hour.between(8, 11)])
    expect_figure(user, 0, truth)
    sums = user.page.locator(".vg-table[aria-busy=false] td:nth-child(2)")
    expect(sums).to_have_count(6)
    answers = [int(text.replace(",", "")) for text in sums.all_inner_texts()]
    assert answers[0] == figures(user)[1] and answers == pytest.approx([truth] * 6, rel=0.3)
    user.page.get_by_role("group", name="Right map").get_by_role("button", name="Predicted").click()
    expect(user.map.locator(".vg-note").last).to_contain_text("Not a sum")


def test_districts_loaded_in_explore_colour_its_map(visit, app, trips, tmp_path):
    halves = [shapely.box(1.95, 47.97, 2, 48.03), shapely.Point(2.03, 48).buffer(0.02)]
    gpd.GeoDataFrame({"name": ["West", "Round"]}, geometry=halves, crs=4326).to_file(tmp_path / "two.gpkg")
    user = summing(visit(app))
    user.press("Shapes")
    upload(user, tmp_path / "two.gpkg")
    expect(user.map).to_have_attribute("data-shows", re.compile(", districts "))
    expect(ranked(user)).to_have_count(2)
    for name, outline in zip(shape_names(user).all(), user.map.locator(".vg-district").all(), strict=False):
        inside = """(outline, { x, y, width, height }) => outline.isPointInFill(
            new DOMPoint(x + width / 2, y + height / 2).matrixTransform(outline.getScreenCTM().inverse()))"""
        assert outline.evaluate(inside, name.bounding_box())
    expect(shape_names(user)).to_have_text(["West", "Round"])
    truths = dict(zip(ranked(user).all_text_contents(), ranked(user, 3).all_text_contents(), strict=True))
    assert [int(truths[name]) for name in ("West", "Round")] == [count_in(half, trips) for half in halves]
    user.page.get_by_test_id("stDataFrame").click(position={"x": 70, "y": 45})
    expect_figure(user, 0, max(map(int, truths.values())))
    expect(ranked(user)).to_have_count(2)


def test_hot_spots_have_legible_names_and_say_when_they_are_of_another_map(visit, app):
    user = summing(visit(app))
    user.press("Find hot spots")
    expect(ranked(user).first).to_have_text("Hot spot 1")
    user.settle()
    legible = shape_names(user).filter(visible=True)
    boxes = [
        shapely.box(box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]).buffer(-6)  # halo
        for box in (name.bounding_box() for name in legible.all())
    ]
    assert "Hot spot 1" in legible.all_text_contents()
    assert not any(one.intersects(other) for one, other in combinations(boxes, 2))
    expect(user.page.get_by_text("Found on")).to_have_count(0)
    user.press("Redraw noise")
    expect(user.page.get_by_text("Found on the map")).to_contain_text("each row of trips.csv, in draw 1.")
    expect(user.page.get_by_text("a stand-in")).to_have_count(0)
    expect(user.page.get_by_text("Found on the map")).to_be_visible()
