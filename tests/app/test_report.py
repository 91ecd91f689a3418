"""A report, opened from its file with no network. All data here is synthetic."""

import json
import re

import geopandas as gpd
import pytest
import shapely
from browsing import Visitor, serve
from playwright.sync_api import expect
from report_support import numbers
from store_support import publish

import veilgrid

MARKUP = "</script><img src=x onerror=document.title='ran'>"
DISTRICTS = gpd.GeoDataFrame(
    {"name": [MARKUP, "Zone 10", "Abroad", "Zone 9"]},
    geometry=[shapely.Point(lon, 45).buffer(0.02) for lon in (-30, -30.05, 20, -29.95)],
    crs=4326,
)


@pytest.fixture(scope="module")
def store(folder):
    return publish(folder / "city.store", end="2024-03-07", period="3h").store


@pytest.fixture(scope="module")
def report(store, folder):
    veilgrid.report(store, folder / "report.html", districts=DISTRICTS, title=MARKUP)
    return folder / "report.html"


@pytest.fixture
def reader(browser, report):
    user = Visitor(browser, "about:blank", token=None)
    user.page.context.set_offline(True)
    user.page.on("console", lambda message: message.type == "error" and user.errors.append(message.text))
    user.page.goto(report.as_uri())
    expect(user.page.locator("html")).to_have_attribute("data-ready", "true")
    expect(user.map).to_have_attribute("data-settled", "true")
    yield user
    title, images = user.page.title(), user.page.locator("img").count()
    user.close()
    assert (title, images, user.errors) == (MARKUP, 0, [])
    assert [url for url in user.requests if not url.startswith("blob:")] == [report.as_uri()]


def camera(user):
    return json.loads(user.map.get_attribute("data-camera"))


def test_the_map_pans_zooms_and_gives_a_cells_answer(reader, store):
    reader.map.scroll_into_view_if_needed()
    expect(reader.page.locator(".vg-legend").first).to_contain_text("count per km²")
    reader.page.mouse.move(*reader.at(0.52, 0.52))
    expect(tooltip := reader.page.get_by_role("tooltip")).to_contain_text("90%")
    lat, lon = map(float, tooltip.locator("small").last.inner_text().split(","))
    cells = veilgrid.cells(store)
    (cell,) = cells[cells.contains(shapely.Point(lon, lat))].itertuples()
    shown = [float(text.replace(",", "")) for text in tooltip.locator("b").all_inner_texts()[:3]]
    assert shown == [cell.estimate, cell.low, cell.high]
    for gesture, moves in (
        (lambda: reader.page.mouse.wheel(0, -300), "zoom"),
        (lambda: reader.drag(reader.at(0.7, 0.7), reader.at(0.4, 0.7)), "longitude"),
    ):
        before = camera(reader)[moves]
        gesture()
        reader.page.wait_for_function(
            f"JSON.parse(document.querySelector('.vg-map').dataset.camera).{moves} > {before}"
        )


def test_districts_sort_and_lead_to_the_map_and_their_names_stay_text(reader, store):
    ranking = reader.page.locator("#districts")
    shown = ranking.locator("td.name")
    answers = veilgrid.ask(store, DISTRICTS).to_frame().sort_values("estimate", ascending=False)
    ranked = answers.name.tolist()
    expect(shown).to_contain_text(ranked)
    for heading, order in (
        ("Estimate", ranked),
        ("Estimate", [*ranked[2::-1], "Abroad"]),
        ("District", [MARKUP, "Abroad", "Zone 9", "Zone 10"]),
    ):
        ranking.get_by_role("button", name=heading).click()
        expect(shown).to_contain_text(order)
    reader.press(MARKUP)
    expect(reader.map).to_have_attribute("data-shows", re.compile("^districts"))
    expect(reader.page.locator(".vg-chosen text").first).to_have_text(MARKUP)
    reader.page.mouse.move(*reader.at(0.5, 0.5))
    expect(tooltip := reader.page.get_by_role("tooltip")).to_contain_text(MARKUP)
    expect(tooltip).to_contain_text(f"{answers.estimate[0]:,.0f}")
    reader.press("Density")
    expect(reader.map).to_have_attribute("data-shows", re.compile("^cells"))


def test_charts_give_intervals_and_the_page_fits_a_phone(reader, store):
    reader.page.set_viewport_size({"width": 360, "height": 700})
    expect(reader.page.locator(".chart svg")).to_have_count(3)
    reader.page.wait_for_function("document.documentElement.scrollWidth <= 360")
    reader.page.locator("#chart-day .mark-symbol.role-mark path").first.hover()
    (first,) = veilgrid.query(store, end="2024-03-05").itertuples()
    for number in first.estimate, first.low, first.high:
        expect(reader.page.locator("#vg-tooltip-element")).to_contain_text(f"{number:,.0f}")


def test_the_viewers_report_and_layer_follow_the_brush(visit, store):
    with serve(store.path) as url:
        user = visit(url)
        user.settle()
        user.press("Sum a range")
        user.settle()
        user.press("Tue")
        user.settle()
        user.tab("Download")
        page = user.download("Report").read_text("utf-8")
        cells = gpd.read_file(user.download("GeoJSON"))
    (answer,) = veilgrid.query(store, days="tue").itertuples()
    assert numbers(page)[0] == [answer.estimate, answer.low, answer.high] and "city.store" not in page
    assert cells["count"].sum() == pytest.approx(answer.estimate, abs=1) and set(cells.periods) == {8}


def test_a_report_of_some_days_and_hours_names_them(browser, tmp_path):
    store = publish(tmp_path / "week.store", start="2024-03-04", end="2024-03-12", period="2h").store
    veilgrid.report(store, page := tmp_path / "mornings.html", days="mon", hours="08:00-14:00")
    user = Visitor(browser, page.as_uri(), token=None)
    expect(user.page.locator("html")).to_have_attribute("data-ready", "true")
    typical, series = user.page.locator("#typical").text_content(), user.page.locator("#chart-period svg")
    assert "Of these days and hours alone, a weekday peaks" in typical and "09:00" in typical
    assert " Mar" in series.text_content()
    user.close()


def test_a_report_that_is_still_drawing_does_not_blame_the_browser(browser, report):
    slow = "Response.prototype.text = () => new Promise(() => {})"
    user = Visitor(browser, report.as_uri(), token=None, script=slow)
    assert user.page.locator(".still").inner_text() == "Drawing the map and the charts…"
    user.close()
