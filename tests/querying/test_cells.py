"""A sum as one layer of cells. All data here is synthetic."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from store_fixture import FOLDER
from store_support import BOUNDS, EXACT, append, publish, rows_at, run

import veilgrid
from veilgrid.core.querying import summed

ANSWERS = ["estimate", "low", "high"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A surveyed run, a gap of two hours, and some hours more."""
    path = tmp_path_factory.mktemp("cells") / "store"
    publish(path, end="2024-03-05T06:00", timezone="Europe/Paris")
    append(path, "2024-03-05T11:00", start="2024-03-05T08:00")
    return path


def check_layer(store, **when):
    cells = veilgrid.cells(store, **when)
    area = shapely.box(*veilgrid.Store(store).grid.bounds)
    assert cells.union_all().symmetric_difference(area).area < 1e-6 * area.area
    assert shapely.area(cells.geometry.to_numpy()).sum() == pytest.approx(area.area)
    assert cells.km2.to_numpy() == pytest.approx(cells.to_crs("+proj=cea +R=6371007").area / 1e6, rel=1e-4)
    assert cells.density.to_numpy() == pytest.approx(cells["count"] / cells.km2, rel=1e-4)
    whole = veilgrid.query(store, **when).iloc[0]
    assert cells["count"].sum() == pytest.approx(whole.estimate, abs=1)
    assert set(cells.basis) == {whole.basis} and set(cells.periods) == {whole.get("periods", 1)}
    return cells


@pytest.mark.parametrize(
    "when",
    [
        {},
        {"period": "2024-03-04T08:00"},
        {"days": "tue", "hours": "05:00-10:00"},
        {"end": "2024-03-04T12:00", "measurements_only": True},
    ],
    ids=str,
)
def test_cells_tile_the_area_add_up_and_have_the_answers_of_a_query(store, when):
    cells = check_layer(store, **when)
    grid = veilgrid.Store(store).grid
    exact = grid.to_rectangles(grid.to_boxes(cells.bounds).round())
    assert len(cells) > 3
    assert np.abs(veilgrid.query(store, exact, **when)[ANSWERS] - cells[ANSWERS]).max(axis=None) <= 1


@pytest.mark.filterwarnings("ignore:The answers include")
@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_format_has_cells(tmp_path, version):
    check_layer(shutil.copy(FOLDER / f"version_{version}.store", tmp_path))


def test_the_limit_on_cells_keeps_the_busiest_places_finest(store, monkeypatch):
    monkeypatch.setattr(summed, "MAX_CELLS", 100)
    cells = check_layer(store)
    assert len(cells) == 100 and cells.km2[cells.density.idxmax()] == cells.km2.min() < cells.km2.max()


def test_cells_say_what_they_sum_and_what_is_missing(store):
    (row,) = veilgrid.cells(store, start="2024-03-05", hours="05:00-07:00").head(1).itertuples()
    assert (row.start, row.end) == ("2024-03-05T00:00:00+01:00", "2024-03-05T11:00:00+01:00")
    assert (row.days, row.hours, row.periods, row.periods_missing) == ("all", "05:00-07:00", 1, 1)
    assert (row.counted, row.epsilon, row.unit) == ("rows", 1, "row")


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv", ".parquet"])
def test_the_command_writes_one_layer_of_polygons(store, tmp_path, suffix):
    out = tmp_path / f"layer{suffix}"
    assert run("export", store, "--summed", "--days", "mon", "--out", out).exit_code == 0
    cells = veilgrid.cells(store, days="mon")
    if suffix == ".parquet":
        read = gpd.read_parquet(out)
    elif suffix == ".csv":
        read = pyogrio.read_dataframe(out, AUTODETECT_TYPE="YES", GEOM_POSSIBLE_NAMES="geometry")
    else:
        assert pyogrio.list_layers(out).tolist() == [["layer", "Polygon"]]
        read = pyogrio.read_dataframe(out)
        assert read.crs == 4326
    assert shapely.equals(read.geometry.to_numpy(), cells.geometry.to_numpy()).all()
    pd.testing.assert_frame_equal(read[["count", "density"]], cells[["count", "density"]])
    if suffix == ".geojson":
        json.loads(out.read_text("utf-8"), parse_constant=pytest.fail)  # a browser refuses NaN


def test_a_sum_is_not_a_statement(store, tmp_path):
    result = run("export", store, "--summed", "--out", tmp_path / "sum.html")
    assert result.exit_code == 1 and ".geojson" in result.stderr and not list(tmp_path.iterdir())


def test_cells_across_the_antimeridian_stay_within_it(tmp_path):
    rows = rows_at(["2024-03-04T00:30"] * 40, lon=[179.99, -179.5] * 20)
    bounds = (179.3, BOUNDS[1], -179, BOUNDS[3])
    publish(tmp_path / "store", rows, "2024-03-04T01:00", bounds=bounds, epsilon=EXACT)
    cells = veilgrid.cells(tmp_path / "store")
    assert cells.total_bounds[[0, 2]].tolist() == [-180, 180] and cells.is_valid.all()
    assert cells["count"].sum() == pytest.approx(40, abs=1)
