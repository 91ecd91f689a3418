"""The Data page, as a user meets it in Chromium."""

import re

import shapely
from browsing import expect, serve
from page_support import MARKUP, count_in, expect_figure, figures, upload

from veilgrid.core.demo import demo_city


def test_data_reads_uploads_asks_about_dates_and_keeps_sessions_apart(app, visit, trips, folder):
    user, other = visit(f"{app}/data"), visit(f"{app}/data")
    expect_figure(user, 2, 2)
    assert sum(figures(user)[:2]) == len(trips)
    expect(user.page.get_by_text("Skipped rows")).to_be_visible()
    user.fill("East", 2)
    west, south, north = (
        float(user.page.get_by_label(edge).input_value()) for edge in ("West", "South", "North")
    )
    expect_figure(user, 0, count_in(shapely.box(west, south, 2, north), trips))
    user.settle()
    user.draw((0.5, 0.3), (0.6, 0.6))
    expect(user.page.get_by_label("West")).not_to_have_value(f"{west:g}")
    user.choose("Period", "6h")
    expect_figure(user, 3, 4)

    user.fill("Path", folder / MARKUP)
    expect(user.page.get_by_role("alert")).to_contain_text(MARKUP)
    secret = trips.head(50).assign(time=trips.time.dt.strftime("%d/%m/%Y %H:%M"))
    secret.to_csv(folder / "secret.csv", index=False)
    user.tab("Upload")
    upload(user, folder / "secret.csv")
    expect(user.page.get_by_text(re.compile("04/03/2024.*Which comes first"))).to_be_visible()
    user.press("The day: 31/12")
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
