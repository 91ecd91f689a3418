"""Times, coordinates and column names in their many forms, and the messages for those left open."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner
from pyproj import Transformer
from trips import GRID, assert_reads_as, count, make_trips

from veilgrid.cli import main
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import DateOrderError, ReadOptions, names, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

TRIPS = make_trips()
TIMES, LON, LAT = TRIPS[["time"]], TRIPS.lon.astype(str), TRIPS.lat.astype(str)
SECONDS = TRIPS.time.dt.as_unit("s").astype("int64")
AWARE = TRIPS.time.dt.tz_localize("UTC")


def written(pattern):
    return TRIPS.time.dt.strftime(pattern)


TIME_FORMS = {
    "iso": written("%Y-%m-%dT%H:%M:%S.000"),
    "zulu": written("%Y-%m-%dT%H:%MZ"),
    "utc": written("%Y-%m-%d %H:%M:%S UTC"),
    "changing offsets": AWARE.dt.tz_convert("America/New_York").astype(str),
    "spaced offset": AWARE.dt.tz_convert("Asia/Kolkata").dt.strftime("%Y-%m-%d %H:%M:%S %z"),
    "aware": AWARE.dt.tz_convert("Asia/Tokyo"),
    "nanosecond type": TRIPS.time.dt.as_unit("ns"),
    "twelve hours": written("%Y-%m-%d %I:%M %p"),
    "slashes": written("%Y/%m/%d %H:%M"),
    "month name": written("%d-%b-%y %H:%M"),
    "long": written("%A, %B %d, %Y %I:%M:%S %p"),
    "mail": written("%a, %d %b %Y %H:%M:%S GMT"),
    "chinese": written("%Y年%m月%d日 %H时%M分"),
    "basic": written("%Y%m%dT%H%M%SZ"),
    "digits": written("%Y%m%d%H%M%S").astype(int),
    "seconds": SECONDS,
    "seconds as text": (SECONDS + 0.25).astype(str),
    "milliseconds": SECONDS * 1000,
    "microseconds": SECONDS * 10**6,
    "nanoseconds": SECONDS * 10**9,
    "spreadsheet days": SECONDS / 86400 + 25569,
}


@pytest.mark.parametrize("form", TIME_FORMS)
def test_times(form):
    assert_reads_as(TRIPS.assign(time=TIME_FORMS[form]), TRIPS)


@pytest.mark.parametrize(
    ("pattern", "order"),
    [
        ("%m/%d/%Y %I:%M:%S %p", "mdy"),
        ("%d/%m/%Y %H:%M", "dmy"),
        ("%m/%d/%y %H:%M", "mdy"),
        ("%d.%m.%y %H:%M:%S", "dmy"),
        ("%m-%d-%Y %H:%M", "mdy"),
        ("%d.%m.%Y, %H.%M", "dmy"),
    ],
)
def test_a_release_needs_the_date_order_even_where_other_rows_settle_it(pattern, order):
    times = written(pattern)
    frame = TRIPS.assign(time=times.str.replace(r"0(\d/)", r"\1", regex=True))
    with pytest.raises(DateOrderError, match="`date_order="):
        open_source(frame)
    assert_reads_as(frame, TRIPS, date_order=order)
    if "%Y" in pattern:
        assert open_source(frame, guess=True).options.date_order == order


@pytest.mark.parametrize(
    "dates", [["3/4/2024", "3/5/2024"], ["13/4/2024", "4/13/2024"], ["24-03-01", "24-03-02"]]
)
def test_a_preview_asks_when_the_rows_do_not_settle_the_date_order(dates):
    with pytest.raises(DateOrderError):
        open_source(TRIPS[:2].assign(time=dates), guess=True)


def test_a_wrong_or_late_date_order_stops_the_run():
    with pytest.raises(DateOrderError, match="fine with `date_order='dmy'`"):
        count(TRIPS.assign(time=written("%d/%m/%Y %H:%M")), date_order="mdy")
    with pytest.raises(DateOrderError, match="10 rows"):
        count(TRIPS.assign(time=[*written("%Y-%m-%d %H:%M")[:50], *written("%d/%m/%Y %H:%M")[50:]]))


def test_a_run_of_placeholders_is_only_skipped():
    assert_reads_as(pd.concat([make_trips(3000).assign(lon=999, lat=999), TRIPS]), TRIPS)


@pytest.mark.parametrize(
    ("date", "time"),
    [
        (written("%Y-%m-%d"), written("%H:%M")),
        (TRIPS.time.dt.normalize(), TRIPS.time.dt.time),
        (written("%Y-%m-%dT00:00:00.000"), written("%I:%M %p")),
        (written("%Y%m%d").astype(int), written("%H%M%S")),
        (written("%Y-%m-%d"), written("%Y-%m-%d %H:%M")),
    ],
)
def test_separate_date_and_time(date, time):
    assert_reads_as(TRIPS[["lon", "lat"]].assign(**{"CRASH DATE": date, "CRASH TIME": time}), TRIPS)


def sexagesimal(degrees, letter):
    return [f"{int(d)}°{int(d * 60 % 60)}'{d * 3600 % 60:.4f}\"{letter}" for d in degrees.abs()]


PLACE_FORMS = {
    "wkt": {"the_geom": "POINT (" + LON + " " + LAT + ")"},
    "3-d ewkt": {"geometry": "SRID=4326;POINT Z(" + LON + " " + LAT + " 12)"},
    "pair": {"Location": "(" + LAT + ", " + LON + ")"},
    "pair named lon first": {"lng_lat": LON + "," + LAT},
    "pair with decimal commas": {"coordinates": (LAT + "; " + LON).str.replace(".", ",")},
    "shapely objects": {"geometry": shapely.points(TRIPS.lon, TRIPS.lat).tolist()},
    "hemispheres": {"lon": LON.str[1:] + "° W", "lat": "N" + LAT},
    "minutes and seconds": {"lon": sexagesimal(TRIPS.lon, "W"), "lat": sexagesimal(TRIPS.lat, "N")},
    "typeset minus": {"lon": LON.str.replace("-", "−"), "lat": LAT + "\xa0"},
    "brackets": {"lon": "(" + LON.str[1:] + ")", "lat": LAT.str.replace("4", "４")},
    "0 to 360": {"lon": TRIPS.lon + 360, "lat": TRIPS.lat},
    "x and y": {"X": TRIPS.lon, "Y": TRIPS.lat},
}


@pytest.mark.parametrize("form", PLACE_FORMS)
def test_places(form):
    assert_reads_as(TIMES.assign(**PLACE_FORMS[form]), TRIPS)


def test_projected_coordinates_need_their_crs():
    x, y = Transformer.from_crs(4326, 2263, always_xy=True).transform(TRIPS.lon, TRIPS.lat)
    frame = TIMES.assign(x_coord=[f"{value:,.2f}" for value in x], y_coord=y)
    with pytest.raises(VeilgridError, match=r"look projected.*`crs`"):
        open_source(frame)
    assert_reads_as(frame, TRIPS, crs="EPSG:2263")


def test_swapped_coordinates_are_named():
    swapped = TRIPS.rename(columns={"lon": "lat", "lat": "lon"})
    with pytest.raises(VeilgridError, match=r"swapped.*`lon='lat'` `lat='lon'`"):
        count(swapped)
    with pytest.raises(VeilgridError, match=r"swapped.*`lon='lat'` `lat='lon'`"):
        open_source(swapped.assign(lat=116.4))
    assert "swapped" in str(open_source(swapped).inspect().notes[0])


def test_across_the_antimeridian():
    trips = TRIPS.assign(lon=((TRIPS.lon + 73.95) * 10 + 360) % 360 - 180)
    west, _, east, _ = bounds = open_source(trips).inspect().bounds
    assert 179 < west < 180 and -180 < east < -179
    assert_reads_as(trips, trips, Grid(*bounds, 32))


def test_zones(tmp_path):
    rides = TIMES.assign(DOLocationID=9, PULocationID=TRIPS.user.astype(float))
    centres = TRIPS.groupby("user")[["lon", "lat"]].first()
    squares = shapely.box(*(centres.to_numpy() - 1e-6).T, *(centres.to_numpy() + 1e-6).T)
    zones = geopandas.GeoDataFrame({"OBJECTID": 0, "LocationID": centres.index}, geometry=squares, crs=4326)
    zones.to_crs(2263).to_file(tmp_path / "zones.shp.zip")
    centres.drop(1).rename_axis("code").to_csv(tmp_path / "stations.csv")
    placed = TRIPS[["time", "user"]].join(centres, on="user")
    with pytest.raises(VeilgridError, match=r"zone ids \(PULocationID\).*`zones`"):
        open_source(rides)
    assert_reads_as(rides, placed, zones=str(tmp_path / "zones.shp.zip"))
    counts = assert_reads_as(rides, placed[placed.user > 1], zones=str(tmp_path / "stations.csv"))
    assert counts.skipped == {"a zone that is not in the zones file": (TRIPS.user == 1).sum()}


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("dropoff_time pickup_time dropoff_lat dropoff_lng pickup_lat pickup_lng",
         "pickup_time pickup_lng pickup_lat"),
        ("ended_at started_at end_lat end_lng start_lat start_lng", "started_at start_lng start_lat"),
        ("trip_time_in_secs timezone eventTime decimalLatitude decimalLongitude",
         "eventTime decimalLongitude decimalLatitude"),
        ("下车时间 上车时间 下车经度 下车纬度 上车经度 上车纬度", "上车时间 上车经度 上车纬度"),
        ("year month day dep_time hour minute lon lat", "year lon lat"),
        ("year month day hour updated_at lon lat", "year lon lat"),
        ("year month day hour created_at lon lat", "created_at lon lat"),
        ("plate flat gallon date long lat", "date long lat"),
        ("sentiment candidate timestamp latency lon lat", "timestamp lon lat"),
    ],
)  # fmt: skip
def test_columns_are_proposed_from_names(header, chosen):
    columns = dict.fromkeys(header.split(), "VARCHAR")
    assert [*names.times(columns)[0].values(), *names.places(columns)[0].values()] == chosen.split()


def test_only_a_preview_takes_columns_from_values():
    frame = TRIPS.assign(time=written("%Y-%m-%d %H:%M")).rename(columns={"time": "wann"})
    with pytest.raises(VeilgridError, match=r"`time='wann'` \(or `no_time=True`\)"):
        open_source(frame)
    options = ReadOptions.from_json(open_source(frame, guess=True).options.to_json())
    assert options == ReadOptions(time="wann", lon="lon", lat="lat")


def test_a_file_with_no_time_is_one_period():
    frame = TRIPS.drop(columns="time")
    assert count(frame, periods=Periods.single()).totals().tolist() == [60]
    with pytest.raises(VeilgridError, match="no time column"):
        count(frame)


@pytest.mark.parametrize(
    "options",
    [{"crs": "nowhere"}, {"timezone": "Mars"}, {"encoding": "hex"}, {"time": "when"}, {"zone": "user"}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(VeilgridError):
        count(TRIPS, **options)


def test_outliers_do_not_stretch_the_suggested_area():
    strays = TRIPS[:2].assign(lon=[-72.1, 2.35], lat=[42.1, 48.8])
    found = open_source(pd.concat([TRIPS, strays])).inspect()
    assert found.bounds == GRID.bounds
    assert found.extent[2:] == (2.35, 48.8)


def test_inspect_accounts_for_every_row(tmp_path):
    bad = {
        "2024-03-09 08:00,,,1": "no coordinates",
        "2024-03-09 08:00,west,40.7,1": "coordinates that cannot be read as a point",
        "2024-03-09 08:00,0,0,1": "coordinates of (0, 0), a placeholder",
        "2024-03-09 08:00,-739,40.7,1": "coordinates out of range",
        ",-73.9,40.7,1": "no time",
        "2024-02-30 08:00,-73.9,40.7,1": "a time that cannot be read",
        "3/9/2024 08:00,-73.9,40.7,1": "a date whose day/month order is not stated",
        "2024-03-09 08:00,-73.9,40.7,NA": "no id for the person",
        "2024-03-09 08:00,-73,9,40,7,1": "more fields than the header has",
        '"2024-03-09 08:00,-73.9,40.7,1': "a quote that is not closed",
    }
    path = tmp_path / "trips.csv"
    path.write_text(TRIPS.to_csv(index=False) + "\n".join(bad))
    report = json.loads(CliRunner().invoke(main, ["inspect", str(path), "--json", "--person", "USER"]).stdout)
    assert report["rows"] == 60
    assert (report["start"], report["end"]) == (TRIPS.time.min().isoformat(), TRIPS.time.max().isoformat())
    assert np.allclose(report["bounds"], GRID.bounds)
    assert report["columns"] == {"time": "time", "lon": "lon", "lat": "lat", "person": "user"}
    assert {rows["reason"]: rows["rows"] for rows in report["skipped"]} == dict.fromkeys(bad.values(), 1)
    assert "2024-02-30 08:00 | -73.9, 40.7" in CliRunner().invoke(main, ["inspect", str(path)]).stdout
    assert count(path, person="user").skipped == dict.fromkeys(bad.values(), 1)
