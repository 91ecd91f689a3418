"""Each format, and each way that people save a table, gives the clean file's counts."""

import csv
import gzip
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
from trips import assert_reads_as, count, make_trips

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import DateOrderError, ReadOptions, columns_of, files, open_source
from veilgrid.core.reading.database import connect
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

RAW = Path(__file__).parents[3] / "shared" / "data" / "raw"
TRIPS = make_trips()
CSV = TRIPS.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()
SHAPES = geopandas.GeoDataFrame(
    TRIPS[["time"]], geometry=geopandas.points_from_xy(TRIPS.lon, TRIPS.lat), crs=4326
)


def headed(header):
    return "\n".join([header, *LINES])


SAVED = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": TRIPS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TRIPS.to_csv(index=False, decimal=","),
    "all quoted": TRIPS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces after commas": CSV.replace(",", ", "),
    "title": "Trips by time and location, March\nExported 2024-03-20, 08:00\n\n" + CSV,
    "padded title": "Trips,,,\n,,,\n" + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "comments": "# source: city, 2024-03-01, 10.5\n" + CSV,
    "blank rows": CSV.replace("\n", "\n\n,,,\n"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 7),
    "trailing commas": CSV.replace("\n", ",\n"),
    "short rows": headed(HEADER + ",note"),
    "index column": TRIPS.to_csv(),
    "repeated header": "\n".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "line breaks in cells": TRIPS.assign(note='a "b",\nc').iloc[:, ::-1].to_csv(index=False),
    "wrapped headings": headed('"Pickup\ntime","Pickup\r\nlongitude","Pickup\nlatitude",user'),
    "upper case": headed("TIME,LON,LAT,USER"),
    "quotes in names": headed('"time\'); --","lon ""deg""",lat (deg),user'),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 with no bom": CSV.encode("utf-16-le"),
    "cp1252 header": headed("Heure de départ,Längengrad,Breitengrad,N°").encode("cp1252"),
    "cp1252 rows": TRIPS.assign(place="Café “Zoë”").to_csv(index=False).encode("cp1252"),
    "chinese": headed("上车时间,上车经度,上车纬度,车辆"),
    "gbk": headed("时间,经度,纬度,车辆").encode("gbk"),
    "short gbk": TRIPS.iloc[:, :3].to_csv(index=False, header=["时间", "经度", "纬度"]).encode("gbk"),
    "gbk with a title": ("出租车订单\n" + headed("上车时间,上车经度,上车纬度,id")).encode("gbk"),
    "cp1251": headed("Время,Долгота,Широта,Номер").encode("cp1251"),
    "shift-jis": headed("日時,経度,緯度,番号").encode("cp932"),
    "gzip": gzip.compress(CSV.encode()),
    "gzip of utf-16": gzip.compress(CSV.encode("utf-16")),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(tmp_path, form):
    path = tmp_path / "it's [1].csv"
    path.write_bytes(SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode())
    assert_reads_as(path, TRIPS)


WRITERS = {
    "t.parquet": TRIPS.to_parquet,
    "t.xlsx": TRIPS.to_excel,
    "t.csv.zip": TRIPS.to_csv,
    "geo.parquet": SHAPES.to_parquet,
    "projected.parquet": SHAPES.to_crs(2263).to_parquet,
    "geoarrow.parquet": lambda path: SHAPES.to_parquet(path, geometry_encoding="geoarrow"),
    "t.geojson": SHAPES.to_file,
    "t.gpkg": SHAPES.to_crs(3857).to_file,
    "shapes.shp.zip": SHAPES.to_crs(32618).astype({"time": str}).to_file,
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_reads_as(tmp_path / name, TRIPS)


@pytest.mark.parametrize(
    "frame",
    [TRIPS, TRIPS.set_index("time"), TRIPS.astype(object), TRIPS.astype("category"), SHAPES.to_crs(2263)],
)
def test_frames(frame):
    assert_reads_as(frame, TRIPS)


def test_several_files_are_one_data_set_and_each_counts_once(tmp_path):
    TRIPS[:10].to_csv(tmp_path / "a.csv", index=False)
    TRIPS[10:20].to_csv(tmp_path / "b.csv", index=False)
    TRIPS[20:40].iloc[:, ::-1].rename(columns=str.title).to_csv(tmp_path / "c.csv", sep=";")
    TRIPS[40:].to_parquet(tmp_path / "d.parquet")
    assert_reads_as(tmp_path, TRIPS)
    assert_reads_as([f"{tmp_path}/*.csv", tmp_path / "a.csv", tmp_path / "d.parquet"], TRIPS)
    TRIPS[40:].to_csv(tmp_path / "d.csv.gz")
    with pytest.raises(VeilgridError, match="same rows twice"):
        open_source(tmp_path)
    (tmp_path / "d.csv.gz").unlink()
    TRIPS.drop(columns="lat").to_csv(tmp_path / "e.csv")
    with pytest.raises(VeilgridError, match=r"e\.csv has no column 'lat'"):
        open_source(tmp_path)


def test_a_zip_is_read_without_its_notes(tmp_path):
    with zipfile.ZipFile(tmp_path / "trips.zip", "w") as archive:
        archive.writestr("2024/trips.csv", CSV)
        archive.writestr("__MACOSX/2024/._trips.csv", b"\0\5\x16\7")
        archive.writestr("README.txt", "Trips in March")
    assert_reads_as(tmp_path / "trips.zip", TRIPS)


def test_only_a_readme_or_licence_is_passed_over_by_name(tmp_path):
    TRIPS[:20].to_csv(tmp_path / "licensed_cabs.csv")
    TRIPS[20:40].to_csv(tmp_path / "license_plates_2024.csv")
    TRIPS[40:].to_csv(tmp_path / "other_cabs.csv")
    for name in ("README.csv", "Licence.xlsx", "readme_first.txt"):
        (tmp_path / name).write_text("Trips in March")
    assert_reads_as(tmp_path, TRIPS)


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("March")
    for row in [["Trips"], [], list(TRIPS), *TRIPS.itertuples(index=False)]:
        sheet.append(list(row))
    book.save(tmp_path / "trips.xlsx")
    assert_reads_as(tmp_path / "trips.xlsx", TRIPS)
    book.copy_worksheet(sheet).title = "April"
    book.save(tmp_path / "trips.xlsx")
    with pytest.raises(VeilgridError, match=r"March, April.*`sheet`"):
        open_source(tmp_path / "trips.xlsx")
    assert_reads_as(tmp_path / "trips.xlsx", TRIPS, sheet="April")


def test_no_header(tmp_path):
    path = tmp_path / "trips.csv"
    path.write_text("\n".join(LINES))
    with pytest.raises(VeilgridError, match="`lon='column2'` `lat='column3'` or `lon='column3'`"):
        open_source(path, guess=True)
    assert_reads_as(path, TRIPS, time="column1", lon="column2", lat="column3")
    TRIPS.assign(lon=TRIPS.lon - 40).to_csv(path, header=False, index=False)
    found = open_source(path, guess=True).inspect()
    assert (found.rows, found.columns) == (60, {"time": "column1", "lon": "column2", "lat": "column3"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", bytes(range(256)) * 4, "not in a format"),
        ("a.csv", b"name,fare\nx,3\n", "no columns that look like coordinates.*name, fare"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-40], "cannot be read"),
        ("a.csv.gz", gzip.compress(CSV.encode() * 3000)[:-4000], "cannot be read"),
        ("a.parquet", b"PAR1 cut short", "cannot be read"),
        ("a.xlsx", b"not a workbook", "cannot be read"),
        ("a.zip", b"not a zip", "cannot be read"),
        ("a.geojson", b'{"type": "Feat', "cannot be read"),
    ],
    ids=range(9),
)
def test_broken_files_get_a_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VeilgridError, match=message):
        count(tmp_path / name)


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(VeilgridError, match="no data file"):
        columns_of(tmp_path / "*.csv")
    TRIPS.to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(files, "MAX_BYTES_IN_MEMORY", 100)
    with pytest.raises(VeilgridError, match="over the limit"):
        open_source(tmp_path / "a.xlsx")


def test_duckdb_fetches_no_extension():
    with connect() as connection:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_extensions'"
        assert connection.execute(query).fetchall() == [("false",), ("false",)]


@pytest.mark.skipif(not RAW.exists(), reason="needs the real files")
@pytest.mark.parametrize(
    ("name", "rows", "start", "median"),
    [
        ("yellow_tripdata_2015-01.csv", 293, "2015-01-04 13:44:51", (-73.981, 40.751)),
        ("uber-raw-data-apr14.csv", 299, "2014-04-01 00:11", (-73.981, 40.759)),
        ("lyft_B02510.csv", 299, "2014-08-08 23:44", (-73.981, 40.724)),
        ("201801-fordgobike-tripdata.csv", 299, "2018-01-31 14:23:55.889", (-122.399, 37.784)),
        ("JC-201604-citibike-tripdata.csv", 299, "2016-04-01 00:16:13", (-74.048, 40.724)),
        ("JC-201801-citibike-tripdata.csv", 299, "2018-01-01 02:06", (-74.034, 40.716)),
        ("nyc311_point.csv", 299, "2025-02-27 18:23", (-73.946, 40.746)),
        ("velib_semicolon.csv", 299, None, None),
        ("usgs_all_week.geojson", 300, None, None),
    ],
)
def test_real_files(name, rows, start, median):
    options = ReadOptions()
    if name.startswith("uber"):
        with pytest.raises(DateOrderError):
            open_source(RAW / name, guess=True)
        options = ReadOptions(date_order="mdy")
    source = open_source(RAW / name, options, guess=True)
    found = source.inspect()
    assert found.rows == rows
    assert open_source(RAW / name, source.options).inspect().extent == found.extent
    if median:
        grid = Grid(-180, -90, 180, 90)
        points = source.points(grid, Periods.single("2000-01-01", "2030-01-01"))
        assert found.start == pd.Timestamp(start)
        assert np.median(grid.unproject(points.x, points.y), axis=1) == pytest.approx(median, abs=1e-3)
