"""How the app is started."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import shapely
from click.testing import CliRunner
from store_support import BOUNDS, publish, run

from veilgrid.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture
def started(monkeypatch):
    """The arguments that Streamlit would have been started with."""
    arguments = []
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("streamlit.web.cli.main_run", lambda given, **_: arguments.extend(given))
    return arguments


def test_both_ways_of_starting_keep_to_loopback_without_statistics(started):
    assert CliRunner().invoke(main, ["app"]).exit_code == 0
    assert Path(started[0]).name == "app.py"
    assert {"--server.address=127.0.0.1", "--browser.gatherUsageStats=false"} <= set(started)
    config = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    assert (config["server"]["address"], config["browser"]["gatherUsageStats"]) == ("127.0.0.1", False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.csv"], "no file"),
        (["--host", "0.0.0.0"], "raw data"),
        (["--tiles", "streets"], "{z}"),
        (["--districts", "wards.geojson"], "for a store"),
    ],
)
def test_mistakes_are_refused_before_a_server_starts(started, arguments, cause):
    result = CliRunner().invoke(main, ["app", *arguments])
    assert result.exit_code == 1 and cause in result.stderr and not started


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[:60] + (99).to_bytes(4) + whole[64:], "Upgrade"),
        (lambda whole: whole[:5000], "damaged"),
        (lambda whole: whole[:80], "damaged"),
        (lambda whole: whole[:100] + bytes(len(whole) - 100), "damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_not_taken_for_rows(started, tmp_path, spoil, cause):
    (tmp_path / "s").write_bytes(spoil((ROOT / "tests/stores/version_1.store").read_bytes()))
    result = CliRunner().invoke(main, ["app", str(tmp_path / "s")])
    assert result.exit_code == 1 and cause in result.stderr and not started


@pytest.mark.parametrize(("entry", "absent"), [("app", "torch"), ("viewer", "veilgrid.ui.session")])
def test_entry_points_load_no_more_than_they_need(entry, absent):
    check = f"import sys, veilgrid.{entry}; assert {absent!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_viewer_gets_its_districts_names_and_outlines_if_any_lies_in_the_area(
    started, tmp_path, monkeypatch
):
    monkeypatch.setattr("veilgrid.commands.app.GIVEN_DISTRICTS", given := [])
    publish(store := tmp_path / "city.veilgrid", end="2024-03-04T01:00")
    (wards := tmp_path / "wards.csv").write_text(f'name,wkt\nFar,"{shapely.box(0, 0, 1, 1)}"\n')
    assert "No district" in run("app", store, "--districts", wards).stderr and not started
    wards.write_text(f'{wards.read_text()}Near,"{shapely.box(*BOUNDS)}"\n')
    assert run("app", store, "--districts", wards).exit_code == 0
    assert [(shape.name, shape.fixed) for shape in given] == [("Far", True), ("Near", True)]
