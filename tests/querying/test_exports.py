import csv
import errno
import io
from html.parser import HTMLParser

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely
from store_support import BOUNDS, append, publish, run

import veilgrid
from veilgrid import Store, VeilgridError
from veilgrid.core.querying import answer_table, exports

SUFFIXES = [".geojson", ".parquet", ".gpkg", ".csv"]
TEXTS = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "-2+3",
    "@SUM(A1)",
    'a "b", c',
    "<script>x</script>",
    "朝阳区",
    "-1.5",
    "007",
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "store"
    people = {"unit": None, "person": "user", "max_per_period": 2}
    outages = ["2024-03-04T09:00/2024-03-04T10:00"]
    publish(
        path,
        end="2024-03-04T10:00",
        start="2024-03-04T07:00",
        timezone="Europe/Paris",
        outages=outages,
        **people,
    )
    return path


def read_back(path):
    if path.suffix == ".csv":
        table = pd.read_csv(path)
        return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries.from_wkt(table.geometry), crs=4326)
    return gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path)


def test_regions_tile_the_area_and_tell_measurements_from_estimates(store):
    regions, alone = veilgrid.regions(store), veilgrid.regions(store, measurements_only=True)
    area = shapely.box(*BOUNDS).area
    for _, period in regions.groupby("period"):
        assert shapely.area(period.geometry.to_numpy()).sum() == pytest.approx(area)
        assert period.union_all().area == pytest.approx(area)
    assert (set(regions.basis), set(alone.basis)) == ({"model-assisted"}, {"measurements alone"})
    assert alone.noisy_count.equals(regions.noisy_count)
    periods = [Store(store).period(start) for start in regions.period.unique()]
    unbiased = np.concatenate([period.measured.unbiased for period in periods])
    assert (alone.estimate == unbiased.clip(0).round(2)).all() and not regions.estimate.equals(alone.estimate)
    assert ((regions.low <= regions.estimate) & (regions.estimate <= regions.high)).all()
    assert regions.groupby("period").outage.all().tolist() == [False, False, True]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_holds_the_same_table(store, tmp_path, suffix):
    out = tmp_path / f"map{suffix}"
    out.write_text("an earlier export")
    assert run("export", store, "--out", out, "--start", "2024-03-04T08:00").exit_code == 0
    table, expected = read_back(out), veilgrid.regions(store, start="2024-03-04T08:00")
    assert table.crs.equals(4326) and table.geom_equals_exact(expected.geometry, 1e-9, align=False).all()
    assert pd.to_datetime(table.period).tolist() == expected.period.tolist()
    numbers = ["noisy_count", "noise_scale", "estimate", "low", "high", "outage"]
    np.testing.assert_allclose(table[numbers].astype(float), expected[numbers].astype(float))
    parameters = table[["epsilon", "unit", "max_per_period", "method"]].drop_duplicates()
    assert parameters.to_numpy().tolist() == [[1, "person", 2, "veilgrid"]]
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["new!map", "hello!/map", "a;b?/map"])
def test_any_name_is_written_where_it_says(store, tmp_path, monkeypatch, name, suffix):
    monkeypatch.chdir(tmp_path)
    out = tmp_path / f"{name}{suffix}"
    out.parent.mkdir(exist_ok=True)
    veilgrid.export(store, out)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [out]
    assert len(read_back(out.rename(f"plain{suffix}"))) == len(veilgrid.regions(store))


def test_users_text_stays_text(store, tmp_path):
    districts = gpd.GeoDataFrame({"=name": TEXTS}, geometry=[shapely.box(*BOUNDS)] * len(TEXTS), crs=4326)
    districts.to_file(tmp_path / "districts.geojson")
    asking = "query", store, "--districts", tmp_path / "districts.geojson"
    cells = [row[0] for row in csv.reader(io.StringIO(run(*asking).stdout))]
    assert cells == ["'=name", *(f"'{text}" for text in TEXTS[:4]), *TEXTS[4:]]
    for name in ("answers.gpkg", "answers.geojson", "answers.parquet"):
        run(*asking, "--out", tmp_path / name)
        assert read_back(tmp_path / name)["=name"].tolist() == TEXTS


def test_the_statement_says_what_is_promised_and_shows_a_title_as_text(store, tmp_path):
    tags, words, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), words.append
    title = "</title><script>alert(1)</script> & {sections}"
    run("export", store, "--out", tmp_path / "statement.html", "--title", title)
    parser.feed((tmp_path / "statement.html").read_text("utf-8"))
    assert title in words and not tags & {"script", "link", "img"}
    for fact in (
        "3 of 1 hour",
        "Europe/Paris",
        "at most 2 rows",
        "ε = 25",
        "25-hour day",
        "missing in 1 period",
    ):
        assert fact in " ".join(words)


def test_an_export_never_overwrites_a_store_or_leaves_half_a_file(store, tmp_path, monkeypatch):
    (tmp_path / "store.gpkg").write_bytes(store.read_bytes())
    for name, message in (
        ("store.gpkg", "never be overwritten"),
        ("map.xyz", "must end in"),
        ("a/b.csv", "no folder"),
    ):
        with pytest.raises(VeilgridError, match=message):
            veilgrid.export(store, tmp_path / name)

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "map.parquet").write_text("earlier")
    monkeypatch.setattr(pq.ParquetWriter, "write_batch", fill_the_disk)
    with pytest.raises(VeilgridError, match="No space left"):
        veilgrid.export(store, tmp_path / "map.parquet")
    assert (tmp_path / "map.parquet").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_too_many_regions_are_refused(store, monkeypatch):
    monkeypatch.setattr(exports, "MAX_REGIONS", 2)
    with pytest.raises(VeilgridError, match="Choose fewer"):
        veilgrid.regions(store)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_written_in_batches_is_the_whole_table_and_says_what_it_estimates(
    store, tmp_path, monkeypatch, suffix
):
    for module in (exports, answer_table):
        monkeypatch.setattr(module, "BATCH_ROWS", 2)
    shapes = [shapely.Point(-30, 45).buffer(0.03), shapely.box(0, 0, 1, 1) | shapely.box(2, 2, 3, 3)]
    districts = gpd.GeoDataFrame({"note": pd.Series([None, "x"], dtype=object)}, geometry=shapes, crs=4326)
    answers = veilgrid.ask(store, districts, each=True)
    answers.to_file(tmp_path / f"answers{suffix}")
    veilgrid.export(store, tmp_path / f"regions{suffix}")
    for name, expected in (("answers", answers.to_frame()), ("regions", veilgrid.regions(store))):
        table = read_back(tmp_path / f"{name}{suffix}")
        np.testing.assert_array_equal(table.estimate, expected.estimate)
        assert table.geom_equals(expected.geometry).all() and set(table) == set(expected)
        meaning = table[["counted", "epsilon", "unit"]].drop_duplicates().to_numpy().tolist()
        assert meaning == [["rows, at most 2 rows of each person in a period", 1, "person"]]


def test_the_command_says_what_it_estimates_beside_the_csv(store):
    result = run("query", store)
    assert result.stdout.startswith("west,south,east,north,periods,estimate,low,high\n")
    assert "at most 2 rows of each person" in result.stderr and "ε = 1 a period" in result.stderr


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_column_is_lost_to_its_name(store, tmp_path, suffix):
    names = ["fid", "geom", "OGC_FID", "id", "Name", "name", "Estimate", "unit"]
    districts = gpd.GeoDataFrame({name: [f"{name}!"] for name in names}, geometry=[shapely.box(*BOUNDS)])
    answers = veilgrid.ask(store, districts, each=True)
    answers.to_file(tmp_path / f"answers{suffix}")
    table = read_back(tmp_path / f"answers{suffix}")
    assert [value for value in table.iloc[2] if str(value).endswith("!")] == [f"{name}!" for name in names]
    assert (table.fid[0], table.name[0], table.unit[0]) == ("fid!", "name!", "person")
    assert table.estimate.tolist() == answers.to_frame().estimate.tolist()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_that_is_stopped_leaves_the_earlier_file(store, tmp_path, monkeypatch, suffix):
    def stop(_stage, done, total):
        if done == total:
            raise KeyboardInterrupt

    monkeypatch.setattr(exports, "BATCH_ROWS", 2)
    (out := tmp_path / f"map{suffix}").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        veilgrid.export(store, out, progress=stop)
    assert out.read_text() == "earlier" and list(tmp_path.iterdir()) == [out]


def test_exports_and_series_pass_over_a_gap_and_sums_do_not(tmp_path):
    publish(store := tmp_path / "store", end="2024-03-04T02:00")
    append(store, "2024-03-04T05:00", start="2024-03-04T04:00")
    span = {"start": "2024-03-04T01:00", "end": "2024-03-04T05:00"}
    veilgrid.export(store, tmp_path / "map.parquet", **span)
    assert set(read_back(tmp_path / "map.parquet").period.dt.hour) == {1, 4}
    assert veilgrid.query(store, each=True, **span).period.dt.hour.tolist() == [1, 4]
    with pytest.raises(VeilgridError, match="No released period starts at 2024-03-04T02:00"):
        veilgrid.query(store, **span)
    with pytest.raises(VeilgridError, match="has no released period"):
        veilgrid.regions(store, start="2024-03-04T02:00", end="2024-03-04T04:00")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_disk_that_fills_at_the_last_byte_leaves_the_earlier_file(store, tmp_path, suffix):
    resource, out = pytest.importorskip("resource"), tmp_path / f"map{suffix}"
    veilgrid.export(store, out)
    earlier, limits = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) - 1, limits[1]))
        with pytest.raises(VeilgridError, match="could not be written"):
            veilgrid.export(store, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == earlier
