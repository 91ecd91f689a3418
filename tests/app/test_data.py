"""The Data page, as a user meets it in Chromium."""

import re

import shapely
from browsing import expect, serve
from gestures import shape_names
from page_support import MARKUP, count_in, expect_figure, figures, upload
from store_support import publish, rows_at

from veilgrid.core.demo import demo_city


def test_data_reads_uploads_asks_about_dates_and_keeps_sessions_apart(app, visit, trips, folder):
    user, other = visit(f"{app}/data"), visit(f"{app}/data")
    expect_figure(user, 2, 2)
    assert sum(figures(user)[:2]) == len(trips)
    expect(user.page.get_by_text("Skipped rows")).to_be_visible()
    user.fill("East", 2)
    west, south, north = (float(user.field(edge).input_value()) for edge in ("West", "South", "North"))
    expect_figure(user, 0, count_in(shapely.box(west, south, 2, north), trips))
    user.settle()
    user.draw((0.5, 0.3), (0.6, 0.6))
    expect(user.field("West")).not_to_have_value(f"{west:g}")
    user.choose("Period", "6h")
    expect_figure(user, 3, 4)

    user.fill("Path", folder / MARKUP)
    expect(user.page.get_by_role("alert")).to_contain_text(MARKUP)
    secret = trips.head(50).assign(time=trips.time.dt.strftime("%d/%m/%Y %H:%M"))
    secret.to_csv(folder / "secret.csv", index=False)
    user.tab("Upload")
    expect(user.page.get_by_label("Path", exact=True)).to_be_hidden()
    upload(user, folder / "secret.csv")
    expect(user.page.get_by_role("status").filter(has_text="04/03/2024")).not_to_contain_text("--")
    user.press("Day first: 31/12/2024")
    expect_figure(user, 0, 50)
    user.press("Explore these rows")
    expect(user.map).to_contain_text("Preview of secret.csv")
    other.go("Explore")
    expect(other.map).to_contain_text("Preview of trips.csv")


def test_uploads_are_deleted_when_the_app_stops(visit, trips, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serve(folder / "trips.csv") as url:
        user = visit(f"{url}/data")
        user.tab("Upload")
        (folder / "few.csv").write_text(trips.head(7).to_csv(index=False))
        upload(user, folder / "few.csv")
        expect_figure(user, 0, 7)
        assert list(tmp_path.rglob("few.csv"))
    assert not list(tmp_path.iterdir())


def test_leaving_the_data_page_while_a_file_opens_changes_no_choice(visit, folder):
    rows = demo_city(days=20)
    rows.assign(lon=rows.lon + 32, lat=rows.lat - 3).to_csv(folder / "slow.csv", index=False)
    with serve(cwd=folder) as url:
        user = visit(url)
        user.settle()
        user.go("Data")
        user.tab("Path")
        user.fill("Path", folder / "slow.csv")
        expect(user.page.get_by_text("Columns", exact=True)).to_be_visible()
        user.press("Explore these rows")
        expect(user.map).to_contain_text("Preview of slow.csv")
        user.go("Data")
        expect_figure(user, 3, 20 * 24)


def test_a_second_upload_joins_the_first_only_when_asked_and_removing_unloads(app, visit, trips, tmp_path):
    user = visit(f"{app}/data", token=None)
    user.tab("Upload")
    for name, rows in (("five.csv", 5), ("seven.csv", 7)):
        (tmp_path / name).write_text(trips.head(rows).to_csv(index=False))
        upload(user, tmp_path / name)
        expect_figure(user, 0, rows)
    user.page.get_by_text("Read all 2 files as one data set").click()
    expect_figure(user, 0, 12)
    user.press("Remove seven.csv")
    expect_figure(user, 0, 5)
    user.press("Remove five.csv")
    expect(user.map).to_contain_text("Synthetic city")

    (tmp_path / "broken.zip").write_text("not a zip")
    upload(user, tmp_path / "broken.zip")
    expect(user.page.get_by_role("alert")).to_have_text(re.compile(r"^broken\.zip [^/]*$"))


def test_a_file_that_grew_is_read_again(app, visit, trips, tmp_path):
    path, first = tmp_path / "live.csv", trips.iloc[::40]
    first.to_csv(path, index=False)
    user = visit(f"{app}/data")
    user.fill("Path", path)
    expect(user.map).to_contain_text("live.csv")
    user.idle()
    before = figures(user)
    first.to_csv(path, index=False, header=False, mode="a")
    user.choose("Period", "6h")
    expect_figure(user, 3, 4)
    assert figures(user)[:2] == [2 * rows for rows in before[:2]]


def test_the_span_and_area_outlast_other_changes_and_rows_left_out_are_explained(app, visit, trips):
    def set_hour(label, hour):
        user.page.get_by_role("group", name=label).get_by_role("spinbutton", name="hour").click()
        user.page.keyboard.type(f"{hour:02}")
        user.page.get_by_text("Columns", exact=True).click()

    user = visit(f"{app}/data")
    user.fill("East", 2.01)
    set_hour("Up to", 6)
    expect_figure(user, 3, 30)
    set_hour("From", 12)
    expect_figure(user, 3, 18)
    expect_figure(user, 4, int((trips.time.dt.hour < 12).sum()))
    expect(user.page.get_by_text("outside the span. The rows run from 2024-03-04 00:")).to_be_visible()
    user.choose("Period", "3h")
    expect_figure(user, 3, 6)
    user.choose("Time", "user")
    expect(user.page.get_by_text("Skipped rows")).to_be_visible()
    expect(user.page.get_by_text("outside the span. The rows run from 2024")).to_be_hidden()
    user.idle()
    user.choose("Time", "automatic")
    expect_figure(user, 3, 6)
    user.idle()
    expect(user.page.get_by_role("combobox", name="Time", exact=True)).to_have_attribute(
        "placeholder", "time (automatic)"
    )
    expect(user.field("East")).to_have_value("2.01")


def test_times_that_give_only_the_month_lead_to_monthly_periods(app, visit, trips, tmp_path):
    trips.head(9).assign(time=["2024-01", "2024-02", "2024-03"] * 3).to_csv(tmp_path / "m.csv", index=False)
    user = visit(f"{app}/data")
    user.fill("Path", tmp_path / "m.csv")
    user.press("1month")
    expect_figure(user, 3, 3)


def test_the_area_is_never_on_show_twice_while_the_controls_above_it_change(app, visit, folder):
    user = visit(f"{app}/data")
    user.settle()
    user.page.evaluate("""() => {
        const fields = () => [...document.querySelectorAll("[aria-label=West]")];
        const shown = () => fields().filter((field) => field.checkVisibility());
        window.most = 0;
        new MutationObserver(() => (most = Math.max(most, shown().length)))
            .observe(document.body, { subtree: true, childList: true, attributes: true });
    }""")
    for demo in ("taxis", "bike stations"):
        user.tab("Demo")
        user.page.get_by_text(f"Synthetic city: {demo}", exact=True).click()
        expect(user.field("West").first).to_have_value("-30.08")
        user.settle()
        user.tab("Path")
        user.fill("Path", folder / "trips.csv")
        expect_figure(user, 2, 2)
        user.settle()
    assert user.page.evaluate("most") == 1


def test_a_mistyped_area_can_be_drawn_again(app, visit):
    user = visit(f"{app}/data")
    user.settle()
    user.fill("West", 3)
    expect(user.page.get_by_role("alert")).to_contain_text("Are they swapped?")
    user.idle()
    assert user.map.is_visible() and not shape_names(user).count()
    user.draw((0.4, 0.4), (0.6, 0.6))
    expect(shape_names(user)).to_have_text(["Area"])
    expect(user.page.get_by_role("alert")).to_be_hidden()


def test_the_column_that_gives_the_places_is_in_plain_sight(app, visit, trips, tmp_path):
    rows = trips.head(9)
    places = shapely.to_wkt(shapely.points(rows.lon, rows.lat))
    rows[["time"]].assign(geometry=places).to_csv(tmp_path / "wkt.csv", index=False)
    user = visit(f"{app}/data")
    user.fill("Path", tmp_path / "wkt.csv")
    expect_figure(user, 0, 9)
    user.idle()
    hints = [box.get_attribute("placeholder") for box in user.page.get_by_role("combobox").all()]
    assert "geometry (automatic)" in hints and "none" not in hints


def test_a_store_is_not_taken_for_rows(app, visit, tmp_path):
    publish(tmp_path / "city.veilgrid", rows_at(["2024-03-04 00:30"]), end="2024-03-04T01:00")
    user = visit(f"{app}/data")
    user.fill("Path", tmp_path / "city.veilgrid")
    alert = user.page.get_by_role("alert")
    expect(alert).to_contain_text("city.veilgrid")
    assert "is a store" in alert.inner_text()
    expect(user.map).to_contain_text("trips.csv")


def test_a_filter_is_chosen_on_data_and_confirmed_on_publish(app, visit, trips, folder):
    rows = trips.assign(kind=["bike", MARKUP, "bike"] * (len(trips) // 3) + ["bike"] * (len(trips) % 3))
    rows.loc[rows.index[-1], "kind"] = "Ann's own"
    rows.to_csv(folder / "kinds.csv", index=False)
    user, others = visit(f"{app}/data"), int((rows.kind != MARKUP).sum())
    user.fill("Path", folder / "kinds.csv")
    expect_figure(user, 2, 0)
    user.page.get_by_text("Keep only some rows").click()
    user.choose("By the column", "kind")
    user.open_list(user.page.get_by_role("combobox", name="Values"))
    expect(user.page.get_by_role("option", name="bike (")).to_be_visible()
    expect(user.page.get_by_role("option", name="Ann's own")).to_have_count(0)
    user.page.get_by_role("option", name=MARKUP).click()
    expect_figure(user, 4, others)
    user.choose("And a column", "user")
    user.open_list(user.page.get_by_role("combobox", name="Values").nth(1))
    user.page.keyboard.type("nobody")
    user.page.get_by_role("option", name="nobody").click()
    expect(user.page.get_by_role("alert")).to_contain_text("The commonest values of user are")
    user.page.get_by_role("button", name="Clear all").last.click()
    expect_figure(user, 4, others)

    user.go("Publish")
    user.page.get_by_text("Each row", exact=True).click()
    fields = {
        "West": 1.9,
        "South": 47.9,
        "East": 2.1,
        "North": 48.1,
        "From": "2024-03-04",
        "Up to": "2024-03-05",
    }
    for label, value in fields.items():
        user.fill(label, value)
        user.idle()
    expect(user.page.locator(".vg-facts", has_text="kinds.csv")).to_contain_text(f"kind is “{MARKUP}”")
    user.page.get_by_text("These choices may be public").click()
    user.idle()
    expect(user.page.get_by_role("button", name="Publish 24 periods")).to_be_disabled()
    user.page.get_by_text("The filter's values are known").click()
    expect(user.page.get_by_role("button", name="Publish 24 periods")).to_be_enabled()
