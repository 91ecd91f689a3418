"""Each page of the app, and the viewer, as a user meets them in Chromium."""

import http.client
import io
import json
import math
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from browsing import Visitor, chromium, expect, serve
from PIL import Image

from veilgrid import api
from veilgrid.core.demo import DEMO_BOUNDS, demo_city

ROOT = Path(__file__).parents[1]
STREAMLIT = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]
MARKUP = "<img src=x> *=A1* [a](b) :smile:"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def trips(folder):
    """A day of synthetic trips, also saved as trips.csv with two unusable rows."""
    trips = demo_city(days=1, points_per_hour=400, seed=3)
    trips = trips.assign(lon=trips.lon + 32, lat=trips.lat + 3)
    (folder / "trips.csv").write_text(trips.to_csv(index=False) + "2024-03-04 10:00:00,,,1\n" * 2)
    return trips


@pytest.fixture(scope="module")
def tiles():
    """A tile server on this machine. It yields its address template."""
    picture = io.BytesIO()
    Image.new("RGB", (256, 256), "grey").save(picture, "PNG")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Content-Type", "image/png")
            self.end_headers()
            self.wfile.write(picture.getvalue())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/tile/{{z}}/{{x}}/{{y}}.png"
        server.shutdown()


@pytest.fixture(scope="module")
def app(folder, trips):
    with serve(folder / "trips.csv", cwd=folder) as url:
        yield url


@pytest.fixture
def visit(browser):
    """Opens sessions, and checks afterwards that none met an error or asked anything of another machine."""
    visitors = []

    def visit(url, **options):
        visitors.append(Visitor(browser, url, **options))
        return visitors[-1]

    yield visit
    for visitor in visitors:
        text = visitor.page.inner_text("body")
        visitor.close()
        assert not visitor.errors
        assert "Traceback" not in text and "Something went wrong" not in text
        assert {urlsplit(url).hostname for url in visitor.requests if url.startswith("http")} == {"127.0.0.1"}


def figures(visitor):
    return [int(text.replace(",", "")) for text in visitor.page.locator(".vg-figure b").all_inner_texts()]


def expect_figure(visitor, index, count):
    expect(visitor.page.locator(".vg-figure b").nth(index)).to_have_text(f"{count:,}")


def in_period_shown(visitor, trips):
    start = pd.Timestamp(visitor.page.locator(".vg-when").inner_text())
    return trips[trips.time.between(start, start + pd.Timedelta("1h"), "left")]


def place_of_pixel(visitor, x, y):
    """The longitude and latitude under a pixel of the left map, by the Web Mercator formulas."""
    camera = json.loads(visitor.map.get_attribute("data-camera"))
    middle = visitor.at(0.5, 0.5)
    radians = 2 * math.pi / (512 * 2 ** camera["zoom"])
    north = math.asinh(math.tan(math.radians(camera["latitude"]))) - (y - middle[1]) * radians
    return camera["longitude"] + math.degrees((x - middle[0]) * radians), math.degrees(
        math.atan(math.sinh(north))
    )


def drawn_shapes(visitor):
    visitor.press("Shapes")
    shapes = gpd.read_file(io.BytesIO(visitor.download("Download as GeoJSON").read_bytes()))
    visitor.page.keyboard.press("Escape")
    expect(visitor.page.get_by_text("Add this rectangle")).to_be_hidden()
    visitor.idle()
    return shapes


def count_in(shape, trips):
    return int(shapely.contains_xy(shape, trips.lon, trips.lat).sum())


def upload(visitor, path):
    visitor.page.locator("input[type=file]").set_input_files(path)


def status_of(url, method="GET", path="/", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_explore_answers_a_dragged_rectangle_at_the_epsilon_of_the_slider(app, visit, trips):
    user = visit(app)
    expect(user.page.get_by_text("The forecast learnt from earlier periods' releases")).to_be_visible()
    user.settle()
    user.press("Zoom in")
    user.draw((0.35, 0.3), (0.65, 0.55))
    (drawn,) = drawn_shapes(user).geometry
    corners = *place_of_pixel(user, *user.at(0.35, 0.55)), *place_of_pixel(user, *user.at(0.65, 0.3))
    assert drawn.bounds == pytest.approx(corners, abs=5e-4)
    truth = count_in(drawn, in_period_shown(user, trips))
    assert truth > 100
    expect_figure(user, 0, truth)

    camera, before = (user.map.get_attribute(name) for name in ("data-camera", "data-shows"))
    user.slide(1)
    expect(user.page.get_by_role("button", name="Replay at ε = 10")).to_be_visible()
    expect(user.map).not_to_have_attribute("data-shows", before)
    assert user.map.get_attribute("data-camera") == camera
    assert user.map.get_attribute("data-shows").split(",")[0] == before.split(",")[0]  # the truth
    expect(user.page.locator(".vg-table[aria-busy=false]")).to_be_visible()
    rows = [row.split("\t") for row in user.page.locator(".vg-table tr:has(td)").all_inner_texts()]
    answers = {
        name: [int(cell.replace(",", "").replace("−", "-")) for cell in rest[:2]] for name, *rest in rows
    }
    assert {"Veilgrid", "UG", "AG", "Quad-opt", "Unbalanced Quadtree ⚠", "PrivTree", "HB", "DAWA"} <= set(
        answers
    )
    assert all(answer - truth == error for answer, error in answers.values())
    assert all(abs(answers[name][1]) < 0.15 * truth for name in ("Veilgrid", "UG", "AG"))

    user.press("Replay at ε = 10")
    expect(user.page.get_by_text("earlier periods' releases simulated at ε = 10.")).to_be_visible()
    user.press("Previous period")
    user.settle()
    expect_figure(user, 0, count_in(drawn, in_period_shown(user, trips)))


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


def test_the_demo_paints_every_view_and_plays_when_started_by_streamlit(visit, folder):
    with serve(command=STREAMLIT, port_flag="--server.port", cwd=folder) as url:
        assert status_of(url, Host="example.test") == 400
        user = visit(url)
        user.settle()
        expect(user.map).to_contain_text("Synthetic city")
        pixels = np.array(Image.open(io.BytesIO(user.page.locator(".vg-pane").first.screenshot())), int)
        assert (pixels[..., 0] - pixels[..., 1] > 50).mean() > 0.05  # the scale's reds and purples
        user.page.mouse.move(*user.at(0.6, 0.4))
        expect(user.page.get_by_role("tooltip").last).to_contain_text("Estimate")
        right = user.page.get_by_label("Right map")
        for view in ("merged", "predicted", "differ", "noisy", "error", "hb"):
            right.select_option(view)
            expect(user.map).to_have_attribute("data-shows", re.compile(f", {view} "))
        user.press("3-D")
        expect(user.map).to_have_attribute("data-camera", re.compile('"pitch":50'))
        user.press("3-D")
        period = int(user.page.get_by_label("Period", exact=True).input_value())
        user.press("Play")
        user.page.wait_for_function(f"document.querySelector('.vg-track input').value >= {period + 3}")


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


def test_forecast_trains_scores_and_stops(app, visit):
    user = visit(f"{app}/forecast")
    expect(user.page.get_by_text("Tree network · Trained")).to_be_visible()
    expect(user.map).to_have_attribute("data-shows", re.compile("predicted .*, merged "))
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_be_visible()
    user.choose("Model", "ConvLSTM")
    user.press("Train")
    expect(user.page.get_by_text("ConvLSTM · Trained")).to_be_visible()
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Training loss")
    expect(user.page.get_by_test_id("stDataFrame")).to_contain_text("ConvLSTM")

    user.go("Data")
    user.choose("Period", "10min")
    expect_figure(user, 3, 144)
    user.go("Forecast")
    user.press("Stop")
    expect(user.page.get_by_text(re.compile("Stopped"))).to_be_visible()


def test_compare_charts_errors_and_finds_the_epsilon_for_an_accuracy(app, visit):
    user = visit(f"{app}/compare")
    user.fill("Repeats", 1)
    user.press("Run the comparison")
    expect(user.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Query size")
    table = pd.read_csv(user.download("Table"))
    errors = table[(table.method == "ug") & (table.metric == "absolute")].groupby("epsilon").error.mean()
    assert list(errors.index) == [0.1, 0.5, 1] and errors.is_monotonic_decreasing
    user.tab("Which ε do I need?")
    expect(user.page.get_by_text("Say how accurate")).to_be_visible()
    user.idle()
    user.press("Run the comparison")
    expect(user.page.get_by_text("The least ε that is enough")).to_be_visible()
    user.fill("Answers may be off, on average, by", 1_000_000)
    expect(user.page.get_by_role("row", name="Veilgrid").get_by_text("0.01 or less")).to_have_count(6)


def test_publish_needs_a_unit_and_a_confirmation_and_keeps_a_ledger(app, visit, folder):
    user = visit(f"{app}/publish")
    expect(user.page.get_by_text("Choose what is protected")).to_be_visible()
    user.page.get_by_text("Each person").click()
    user.choose("Column of people's ids", "user")
    expect(user.page.get_by_text("A low cap drops rows")).to_be_visible()
    expect(user.page.get_by_text("ε = 12 for a person present in every period released (24)")).to_be_visible()
    expect(user.page.get_by_role("button", name="Publish 24 periods")).to_be_disabled()
    user.page.get_by_text("These choices may be public").click()
    user.press("Publish 24 periods")
    expect(user.page.get_by_text("Published 24 periods.")).to_be_visible()
    expect(user.page.get_by_text("Spent: ε = 12 over 24 periods")).to_be_visible()
    expect(user.page.get_by_role("button", name="Publish")).to_have_count(0)
    store = api.open_store(folder / "trips.veilgrid")
    assert (store.parameters.epsilon, store.parameters.max_per_period) == (0.5, 2)
    assert len(pd.read_csv(user.download("CSV"))) == store.periods().regions.sum()


def test_publish_adds_only_the_periods_that_a_store_lacks(app, visit, trips, folder):
    path, span = folder / "begun.veilgrid", {"start": "2024-03-04", "end": "2024-03-04T21:00"}
    api.publish(trips, path, bounds=(1.9, 47.9, 2.1, 48.1), grid=32, epsilon=2, unit="row", **span)
    user = visit(f"{app}/publish")
    user.fill("Store", path)
    user.page.get_by_text("These choices may be public").click()
    user.press("Publish 3 periods")
    expect(user.page.get_by_text("Spent: ε = 48 over 24 periods")).to_be_visible()


def test_the_viewer_answers_from_releases_and_has_no_other_page(visit, folder):
    path, span = folder / "public.veilgrid", {"start": "2024-03-04T06:00", "end": "2024-03-04T10:00"}
    api.publish(demo_city(days=1), path, bounds=DEMO_BOUNDS, epsilon=1, unit="row", **span)
    with serve(path) as url:
        user = visit(f"{url}/data")  # the first request of a cold server
        user.settle()
        user.page.keyboard.press("Escape")  # Streamlit's notice that there is no such page
        expect(user.page.get_by_role("dialog")).to_be_hidden()
        expect(user.page.get_by_role("navigation")).to_have_count(0)
        user.draw((0.4, 0.3), (0.6, 0.6))
        period = pd.Timestamp(user.page.locator(".vg-when").inner_text())
        answer = api.query(path, drawn_shapes(user).total_bounds, period=period).iloc[0]
        expect_figure(user, 0, int(answer.estimate))
        expect(user.page.locator(".vg-figure")).to_contain_text(f"{answer.low:,.0f} to {answer.high:,.0f}")
        user.press("Shapes")
        expect(user.page.get_by_text("Add this rectangle")).to_be_visible()
        expect(user.page.locator("input[type=file]")).to_have_count(0)
        assert status_of(url, "PUT", "/_stcore/upload_file/a/b") == 405
        path.unlink()
        user.page.reload()
        expect(user.page.get_by_role("alert")).to_have_text("The releases cannot be read just now.")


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
