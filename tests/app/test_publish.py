"""The Publish page, as a user meets it in Chromium."""

import re

import pandas as pd
import shapely
from browsing import expect
from page_support import upload

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, demo_city

AREA = {"West": 1.9, "South": 47.9, "East": 2.1, "North": 48.1}


def text(user, words):
    return user.page.get_by_text(words)


def fill(user, fields):
    for label, value in fields.items():
        user.fill(label, value)
        user.idle()


def publish(user, periods):
    expect(user.page.get_by_role("button", name=f"Publish {periods}")).to_be_disabled()
    user.idle()
    text(user, "These choices may be public").click()
    user.press(f"Publish {periods}")
    expect(text(user, f"Published {periods}.")).to_be_visible()
    user.idle()
    expect(user.page.get_by_role("alert")).to_have_count(0)


def begun(trips, path, end):
    span = {"start": "2024-03-04", "end": f"2024-03-04T{end}"}
    veilgrid.publish(trips, path, bounds=tuple(AREA.values()), grid=32, epsilon=2, unit="row", **span)
    return path


def test_a_first_run_takes_the_users_own_area_and_span(app, visit, folder):
    user = visit(f"{app}/data")
    user.fill("East", 2.05)  # a nudged suggestion
    user.settle()
    user.go("Publish")
    for label in (*AREA, "From", "Up to"):
        expect(user.page.get_by_label(label, exact=True)).to_have_value("")
    text(user, "A person, in each period").click()
    expect(text(user, "Still to choose: the column of people's ids, the span, the area.")).to_be_visible()
    user.choose("Column of people's ids", "user")
    expect(text(user, "A low cap drops rows")).to_be_visible()
    user.settle()
    user.draw((0.4, 0.3), (0.6, 0.7))
    fill(user, {"From": "2024-03-04 18:00", "Up to": "2024-03-06"})
    expect(user.page.get_by_role("alert")).to_contain_text("“Up to”")
    expect(user.page.get_by_role("button", name="Publish")).to_have_count(0)
    user.press("Set “Up to” to 2024-03-05 00:00")
    expect(user.page.get_by_role("button", name="Publish 6 periods")).to_be_visible()
    user.fill("Up to", "2024-03-04 22:00")
    expect(user.page.get_by_role("button", name="Publish 4 periods")).to_be_visible()
    expect(user.page.locator(".vg-facts", has_text="Charge")).to_contain_text(
        re.compile("by user.*Forecaster ?Tree")
    )
    drawn = tuple(float(user.page.get_by_label(edge).input_value()) for edge in AREA)
    publish(user, "4 periods")
    expect(text(user, "Spent: ε = 2 in 4 charges")).to_be_visible()
    expect(text(user, "Already released")).to_have_count(0)
    expect(text(user, "ε = 2 for a person present in every period released (4)")).to_be_visible()
    store = veilgrid.open_store(folder / "trips.veilgrid")
    assert store.grid.bounds == drawn and store.parameters.protection.max_per_period == 2
    user.fill("Up to", "2024-03-04 23:00")
    expect(user.page.get_by_role("button", name="Publish 1 period")).to_be_visible()
    expect(text(user, "Published")).to_have_count(0)


def test_a_person_in_all_is_advised_stopped_where_hopeless_and_charged_by_the_run(app, visit, tmp_path):
    demo_city(days=3, points_per_hour=50).to_csv(tmp_path / "days.csv", index=False)
    user = visit(f"{app}/data")
    user.fill("Path", tmp_path / "days.csv")
    expect(user.map).to_contain_text("days.csv")
    user.go("Publish")
    user.fill("Store", tmp_path / "people.veilgrid")
    expect(user.page.get_by_role("radio").first).to_have_accessible_name(re.compile("A person, in all"))
    text(user, "A person, in all").click()
    user.choose("Column of people's ids", "user")
    fill(user, dict(zip(AREA, DEMO_BOUNDS, strict=True)) | {"From": "2024-03-04", "Up to": "2024-03-06"})
    button = user.page.get_by_role("button", name="Publish")

    user.slide(0)
    expect(text(user, "Noise would swamp")).to_be_visible()
    expect(button).to_have_count(0)
    text(user, "Publish all the same").click()
    expect(button).to_be_visible()

    user.slide(1)
    expect(user.page.locator(".vg-figure")).to_contain_text(re.compile(r"\d+%an hour\d+%a day"))
    user.press("Use periods of 1 day")
    expect(text(user, "an hour (as the period)")).to_be_visible()
    expect(text(user, "ε = 10, which brings the ledger to 10")).to_be_visible()
    expect(button).to_be_in_viewport()
    publish(user, "2 periods")
    assert veilgrid.open_store(tmp_path / "people.veilgrid").parameters.protection.in_all

    user.fill("Up to", "2024-03-07")
    expect(text(user, "ε = 10, which brings the ledger to 20")).to_be_visible()
    expect(text(user, "ε = 20 for a person present in every run (2)")).to_be_visible()
    expect(button).to_be_in_viewport()
    publish(user, "1 period")
    expect(text(user, "Spent: ε = 20 in 2 charges")).to_be_visible()


def test_the_page_stops_a_hopeless_release_of_rows_too(app, visit, tmp_path):
    user = visit(f"{app}/publish")
    user.fill("Store", tmp_path / "night.veilgrid")
    text(user, "Each row").click()
    fill(user, AREA | {"East": 1.98, "From": "2024-03-04 03:00", "Up to": "2024-03-04 04:00"})
    expect(user.page.get_by_role("button", name="Publish 1 period")).to_be_visible()
    user.slide(0)
    expect(text(user, "Noise would swamp")).to_be_visible()
    expect(user.page.get_by_role("button", name="Publish")).to_have_count(0)


def test_one_added_row_changes_nothing_in_the_store_but_noise(app, visit, trips, tmp_path):
    """The row lies far off, later than all others, and is the only one that shows the order of dates."""
    rows = trips.iloc[::10].assign(time=trips.time.dt.strftime("%m/%d/%Y %H:%M"))
    added = pd.DataFrame([{"time": "03/14/2024 10:00", "lon": 2.3, "lat": 48.2, "user": 1}])
    boundary, stored = tmp_path / "city.geojson", []
    boundary.write_text(shapely.to_geojson(shapely.box(*AREA.values())))
    for name, table in (("without", rows), ("with", pd.concat([rows, added]))):
        (tmp_path / name).mkdir()
        table.to_csv(tmp_path / name / "rows.csv", index=False)
        user = visit(f"{app}/data")
        user.fill("Path", tmp_path / name / "rows.csv")
        expect(text(user, "03/04/2024")).to_be_visible()
        user.go("Publish")
        if name == "without":
            user.press("Month first")
        user.fill("Store", tmp_path / name / "s.veilgrid")
        text(user, "Each row").click()
        text(user, "Boundary").last.click()
        upload(user, boundary)
        expect(text(user, "Boundary: chosen")).to_be_visible()
        user.idle()
        fill(user, {"From": "2024-03-04 08:00", "Up to": "2024-03-04 10:00"})
        if name == "with":  # the preview's guess is not carried over
            user.press("Month first")
        publish(user, "2 periods")
        store = veilgrid.open_store(tmp_path / name / "s.veilgrid")
        periods = store.periods()[["start", "end"]].to_dict()
        stored.append((store.parameters, store.run_defaults, store.support.tobytes(), periods))
        assert str(tmp_path).encode() not in store.path.read_bytes()
    assert stored[0] == stored[1]


def test_a_gap_is_announced_exported_across_and_filled(app, visit, trips, tmp_path):
    user = visit(f"{app}/publish")
    user.fill("Store", begun(trips, tmp_path / "gap.veilgrid", "03:00"))
    expect(text(user, "This store runs from")).to_be_visible()
    fill(user, {"From": "2024-03-04 05:00", "Up to": "2024-03-04 07:00"})
    expect(text(user, "This leaves a gap from 2024-03-04 03:00 to 2024-03-04 05:00")).to_be_visible()
    publish(user, "2 periods")
    for count in (4, 1, 4):
        user.page.get_by_label("Latest periods to export").fill(str(count))
        assert pd.read_csv(user.download("Regions as CSV")).period.nunique() == count
    user.press("Fill the gap")
    publish(user, "2 periods")
    expect(text(user, "Spent: ε = 14 in 7 charges")).to_be_visible()
    expect(text(user, "Fill the gap")).to_have_count(0)


def test_released_periods_are_drawn_again_only_when_asked(app, visit, trips, tmp_path):
    user = visit(f"{app}/publish")
    user.fill("Store", begun(trips, tmp_path / "late.veilgrid", "03:00"))
    expect(text(user, "This store runs from")).to_be_visible()
    fill(user, {"From": "2024-03-04 01:00", "Up to": "2024-03-04 04:00"})
    expect(text(user, "Already released")).to_contain_text("2 periods")
    expect(text(user, "ε = 2, which brings the ledger to 8")).to_be_visible()
    text(user, "Release them again").click()
    expect(text(user, "ε = 6, which brings the ledger to 12")).to_be_visible()
    publish(user, "3 periods")
    expect(text(user, "Spent: ε = 12 in 6 charges")).to_be_visible()
    expect(user.page.get_by_role("checkbox", name="Release them again")).not_to_be_checked()


def test_a_visitor_publishes_the_demo_to_a_store_of_their_own(app, visit, folder):
    user = visit(f"{app}/publish", token=None)
    text(user, "Each row").click()
    user.fill("Up to", "2024-03-04 02:00")
    publish(user, "2 periods")
    assert len(veilgrid.open_store(user.download("Download the store")).periods()) == 2
    assert not list(folder.glob("synthetic*")) and "/veilgrid-" not in user.page.inner_text("body")


def test_a_column_of_counts_is_asked_about_and_a_file_can_be_a_person(app, visit, trips, tmp_path):
    for name in ("ann", "bob"):
        trips.iloc[::20].assign(count=3).to_csv(tmp_path / f"{name}.csv", index=False)
    user = visit(f"{app}/data")
    user.fill("Path", tmp_path / "*.csv")
    expect(user.map).to_contain_text("*.csv")
    user.choose("Period", "0min", typed=True)
    expect(user.page.get_by_role("alert")).to_contain_text("at least a minute")
    user.choose("Period", "6h")
    user.settle()
    user.draw((0.4, 0.3), (0.6, 0.7))
    user.go("Publish")
    text(user, "A person, in each period").click()
    user.choose("Column of people's ids", "None: each file is one person")
    fill(user, {"From": "2024-03-04 06:00", "Up to": "2024-03-04 12:00"})
    user.choose("Count, if a row is a tally", "count")
    text(user, "Publish all the same").click()  # two people are too few
    expect(user.page.locator(".vg-facts", has_text="Charge")).to_contain_text(
        re.compile("count: count.*Each file is one")
    )
