"""Reads what a page shows, for the tests of pages."""

import http.client
import io
import json
import math
import sys
from pathlib import Path
from urllib.parse import urlsplit

import geopandas as gpd
import pandas as pd
import shapely
from browsing import expect

ROOT = Path(__file__).parents[1]
STREAMLIT = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]
MARKUP = "<img src=x> *=A1* [a](b) :smile:"


def figures(visitor):
    return [int(text.replace(",", "")) for text in visitor.page.locator(".vg-figure b").all_inner_texts()]


def expect_figure(visitor, index, count):
    expect(visitor.page.locator(".vg-figure b").nth(index)).to_have_text(f"{count:,}")


def ranked(visitor, column=1):
    """A column of the ranking, from the text that stands in for its canvas."""
    return visitor.page.locator(f'[data-testid^="glide-cell-{column}-"]')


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
    visitor.page.locator("input[type=file]").first.set_input_files(path)


def status_of(url, method="GET", path="/", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status
