"""A browser, servers and synthetic trips, for the tests of pages."""

import sys
from urllib.parse import urlsplit

import pytest
from browsing import Visitor, chromium, serve

from veilgrid.core.demo import demo_city


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its script as `__main__`, which later tests' child processes would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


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
