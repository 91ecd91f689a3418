"""Small synthetic files in layouts that people really have. Most hold 12 rows, from 08:05 to 09:55."""

import re
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from trips import GRID, assert_reads_as, count, make_trips

from veilgrid.api.inspecting import inspect, open_data
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.reading.user_tables import read_table
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

CASES = Path(__file__).with_name("cases")
WORLD = Grid(-180, -90, 180, 90, 16)
TWO_HOURS = Periods.parse("2024-03-14T08:00", "2024-03-14T10:00", "1h")
AUSTIN, CHICAGO, MEXICO = (-97.74, 30.27), (-87.65, 41.88), (-99.16, 19.42)
TRIPS = make_trips()
CORNERS = {
    "foursquare.csv": AUSTIN,
    "geojson_cell.csv": AUSTIN,
    "geolife": (116.4, 39.9),
    "mds_trips.json": AUSTIN,
    "movebank.csv": AUSTIN,
    "named_zone.csv": AUSTIN,
    "points.geojson.gz": MEXICO,
    "points.kml": AUSTIN,
    "porto.csv": (-8.61, 41.15),
    "postgis_hex.csv": AUSTIN,
    "r_sf.csv": AUSTIN,
    "records.json": AUSTIN,
    "records.jsonl": AUSTIN,
    "seoul_points.csv": (126.97, 37.55),
    "socrata_address.csv": CHICAGO,
    "takeout_e7.csv": AUSTIN,
    "takeout_records.json": AUSTIN,
    "toronto_trips.csv": (-79.39, 43.65),
    "with_readme.zip": MEXICO,
    "ymd_columns.csv": CHICAGO,
}


@pytest.mark.parametrize("name", CORNERS)
def test_rows_times_and_places(name):
    zones = str(CASES / "station_information.json") if name.startswith("toronto") else None
    zone = "America/Los_Angeles" if name == "named_zone.csv" else None
    found = inspect(CASES / name, reading=ReadOptions(zones=zones), timezone=zone)
    assert found.rows == 12
    assert f"{found.start:%F %R} {found.end:%R}" == "2024-03-14 08:05 09:55"
    assert found.extent[:2] == pytest.approx(CORNERS[name])


@pytest.mark.parametrize(("name", "form"), [("geohash.csv", "geohashes"), ("h3.csv", "H3 cells")])
def test_coded_places_are_refused_by_name(name, form):
    with pytest.raises(VeilgridError, match=form):
        inspect(CASES / name)


def test_the_order_of_a_point():
    assert "is open" in str(inspect(CASES / "geo_point_xy.csv").notes[0])
    stated = inspect(CASES / "geo_point_xy.csv", reading=ReadOptions(point_order="lon-lat"))
    assert (stated.extent[0], stated.notes) == (2.35, [])
    rome = ReadOptions(point="column3", point_order="lat-lon", time="column2")
    assert inspect(CASES / "rome.txt", reading=ReadOptions.from_json(rome.to_json())).extent[0] == 12.49


def test_the_order_that_a_version_1_store_kept_does_not_turn_its_wkt_round():
    kept = ReadOptions.from_json('{"time": "time", "point": "geometry", "point_order": "lat-lon"}')
    assert inspect(CASES / "geojson_cell.csv", reading=kept).extent[:2] == AUSTIN


def test_the_first_point_of_a_line_or_multipoint():
    first = TRIPS.lon.astype(str) + " " + TRIPS.lat.astype(str)
    shapes = np.where(
        TRIPS.user % 2, "LINESTRING (" + first + ", 1 2)", "MULTIPOINT ((" + first + "), (1 2))"
    )
    assert_reads_as(TRIPS[["time"]].assign(geometry=shapes), TRIPS)
    area = TRIPS[["time"]].assign(geometry="POLYGON ((-73.95 40.75, 1 2, 2 1, -73.95 40.75))")
    assert count(area).totals().sum() == 0


@pytest.mark.parametrize("person", ["file", "(file)"])
def test_the_file_is_the_person(person):
    columns = {"lat": "column1", "lon": "column2", "time": "column4", "person": person}
    counts = count(CASES / "one_file_per_cab", WORLD, TWO_HOURS, cap=2, **columns)
    assert counts.totals().tolist() == [4, 0]


def test_the_file_is_the_person_in_any_format_and_folder(tmp_path):
    for folder in ("march", "april"):
        (tmp_path / folder).mkdir()
    TRIPS.to_parquet(tmp_path / "march" / "cab.1.parquet")
    TRIPS.to_json(tmp_path / "april" / "cab.1.jsonl", orient="records", lines=True, date_format="iso")
    TRIPS.assign(note="a\nb").to_csv(tmp_path / "cab.2.csv.gz")
    TRIPS.to_excel(tmp_path / "cab.3.xlsx")
    week = Periods.parse("2024-03-09", "2024-03-16", "1w")
    assert count(tmp_path, periods=week, cap=5, person="file").totals().sum() == 15


def test_date_and_hour_columns():
    assert count(CASES / "date_and_hour.csv", WORLD, TWO_HOURS).totals().tolist() == [6, 6]
    twelve = TRIPS.assign(date=TRIPS.time.dt.date, hour=TRIPS.time.dt.strftime("%I %p")).drop(columns="time")
    assert_reads_as(twelve, TRIPS)
    whole = TRIPS.assign(hour=TRIPS.time.dt.hour).rename(columns={"time": "date"})
    assert inspect(whole).start == TRIPS.time.min()


@pytest.mark.parametrize("name", ["time", "timestamp", "datetime", "started_at", "Date"])
@pytest.mark.parametrize("parts", ["month", "year month", "year month day", "year month day hour", "hour"])
def test_a_whole_time_is_preferred_to_the_parts_beside_it(tmp_path, name, parts):
    pieces = {part.title(): getattr(TRIPS.time.dt, part) for part in parts.split()}
    pd.DataFrame(pieces).join(TRIPS.rename(columns={"time": name})).to_csv(tmp_path / "t.csv", index=False)
    found = open_source(tmp_path / "t.csv").inspect()
    assert (found.rows, found.start, found.end) == (len(TRIPS), TRIPS.time.min(), TRIPS.time.max())
    assert found.columns.get("date") != "Month"


def test_a_whole_time_needs_no_hour_beside_it():
    assert_reads_as(TRIPS.rename(columns={"time": "date"}).assign(hour=np.nan), TRIPS)


def test_a_time_of_day_is_not_put_on_the_first_of_its_month():
    frame = TRIPS.assign(time=TRIPS.time.dt.strftime("%H:%M"), month="2024-03")
    with pytest.raises(VeilgridError, match="time='month'"):
        open_source(frame)


def test_months_are_counted_by_month():
    months = Periods.parse("2024-01-01", "2024-04-01", "1month")
    assert count(CASES / "uk_police.csv", WORLD, months).totals().tolist() == [6, 4, 2]


def coarse(pattern):
    return TRIPS.assign(time=TRIPS.time.dt.strftime(pattern))


@pytest.mark.parametrize(
    ("data", "period", "unit"),
    [
        (CASES / "uk_police.csv", "1d", "month"),
        (CASES / "date_and_hour.csv", "10min", "hour"),
        (coarse("%Y-%m"), "1w", "month"),
        (coarse("%b %Y"), "1d", "month"),
        (coarse("%Y%m"), "1d", "month"),
        (TRIPS.drop(columns="time").assign(Year=2024, Month=3), "1d", "month"),
        (coarse("%Y-%m-%d")[:1], "6h", "day"),
        (coarse("%Y-%m-%dT00:00:00.000"), "1h", "day"),
        (TRIPS.assign(time=TRIPS.time.dt.normalize()), "1h", "day"),
    ],
    ids=range(9),
)
def test_coarse_times_stop_a_run_and_a_preview(data, period, unit):
    periods = Periods.parse("2024-03-01", "2024-03-22", period)
    for read in (open_source(data).count, open_data(data).points):
        with pytest.raises(VeilgridError, match=f"give only the {unit}.*`period="):
            read(GRID, periods)


def test_the_first_of_the_month_is_a_day_like_any_other():
    days = Periods.parse("2024-03-01", "2024-03-03", "1d")
    assert count(coarse("2024-03-01"), periods=days).totals().tolist() == [60, 0]


def test_a_month_column_that_is_no_time():
    frame = TRIPS.drop(columns="time").assign(month="June")
    assert not open_data(frame).has_time
    with pytest.raises(VeilgridError, match="no_time=True"):
        open_source(frame)


def test_a_count_column_is_asked_about():
    with pytest.raises(VeilgridError, match=r"count='People Count'.*no_count=True"):
        open_source(CASES / "counter.csv")
    assert "People Count" in str(inspect(CASES / "counter.csv").notes[0])
    for options, totals in [({"count": "people count"}, [210, 570]), ({"no_count": True}, [6, 6])]:
        assert count(CASES / "counter.csv", WORLD, TWO_HOURS, **options).totals().tolist() == totals
    assert_reads_as(TRIPS.assign(passenger_count=2, county="Kings"), TRIPS)


@pytest.mark.parametrize(
    "form", [("1}", "1,}"), ("48.5", "48.5, 30, 1710403500"), ("Point", "point"), ("^(.*)$", r"jsonp(\1);")]
)
def test_lax_geojson(tmp_path, form):
    geometry = '{"type": "Point", "coordinates": [2.5, 48.5]}'
    feature = '{"type": "Feature", "properties": {"a": "b,]", "n": 1}, "geometry": ' + geometry + "}"
    path = tmp_path / "a.geojson"
    path.write_text(re.sub(*form, '{"type": "FeatureCollection", "features": [' + feature + "]}"))
    assert inspect(path).extent == (2.5, 48.5, 2.5, 48.5)
    assert read_table(path, ReadOptions())[0].a.tolist() == ["b,]"]


def test_gpx(tmp_path):
    points = "".join(
        f'<trkpt lat="{row.lat}" lon="{row.lon}"><time>{row.time:%FT%TZ}</time></trkpt>'
        for row in TRIPS.itertuples()
    )
    (tmp_path / "a.gpx").write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')
    assert_reads_as(tmp_path / "a.gpx", TRIPS)


def test_esri_json_and_topojson(tmp_path):
    (tmp_path / "esri.json").write_text("""{"geometryType": "esriGeometryPoint",
        "spatialReference": {"wkid": 4326}, "fields": [{"name": "n", "type": "esriFieldTypeInteger"}],
        "features": [{"attributes": {"n": 1}, "geometry": {"x": 2.5, "y": 48.5}}]}""")
    (tmp_path / "topo.json").write_text("""{"type": "Topology", "arcs": [], "objects": {"a":
        {"type": "GeometryCollection", "geometries": [{"type": "Point", "coordinates": [2.5, 48.5]}]}}}""")
    for path in tmp_path.iterdir():
        assert inspect(path).extent == (2.5, 48.5, 2.5, 48.5)


@pytest.mark.parametrize("name", ["a!b.geojson", "a!b.gpkg", "in!here/a;b.shp"])
def test_marks_in_a_path(tmp_path, name):
    points = geopandas.points_from_xy(TRIPS.lon, TRIPS.lat)
    shapes = geopandas.GeoDataFrame(TRIPS[["time"]].astype(str), geometry=points, crs=4326).to_crs(2263)
    path = tmp_path / name
    shapes.to_file(tmp_path / f"plain{path.suffix}")
    path.parent.mkdir(exist_ok=True)
    for part in tmp_path.glob("plain.*"):
        part.rename(path.with_suffix(part.suffix))
    assert_reads_as(path, TRIPS)


def test_a_table_of_districts_keeps_its_numbers(tmp_path):
    pd.DataFrame({"code": ["007"], "people": [1200]}).to_json(tmp_path / "a.json", orient="records")
    assert read_table(tmp_path / "a.json", ReadOptions())[0].to_numpy().tolist() == [["007", 1200]]
    TRIPS.to_csv(tmp_path / "a.csv", index=False)
    TRIPS.to_parquet(tmp_path / "a.parquet")
    for name in ("a.csv", "a.parquet"):
        assert list(read_table(tmp_path / name, ReadOptions())[0]) == list(TRIPS)
