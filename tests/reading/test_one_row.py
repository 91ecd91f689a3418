"""In every format, adding a row moves the counts by that row alone, or stops the run with the cause."""

import gzip
import json
import random
import zipfile

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
from trips import assert_reads_as, count, expected, make_trips

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import open_source
from veilgrid.core.time.periods import Periods

SEED, ADDED_ROWS = 0, 5
WEEK = Periods.parse("2024-03-09", "2024-03-16", "1w")
TRIPS = make_trips(20)
# Long ids that differ only in their last digits, which a float would lose.
ROWS = [
    {"time": str(row.time), "lon": row.lon, "lat": row.lat, "user": 2**60 + index, "note": "ok"}
    for index, row in enumerate(TRIPS.itertuples())
]
USABLE = {"time": "2024-03-10 08:00:00", "lon": -73.95, "lat": 40.75, "user": 1, "note": ""}
ODD_VALUES = [
    '"fragile', 'box 12"', '"', '"a" "b"', ' "a', "1;2;3;4;5;6", "a\tb\tc\td\te\tf\tg", "a,b,c",
    "é", "lat", "time", "13/3/2024", "2024-03",
    "2024-03-10 08:00 Mars/Olympus", "2024-03-10T08:00+09:00", "", 7.5, 1e300, -1, True,
]  # fmt: skip
ODD_NAMES = ["Time", " time", "start_time", "pickup_lon", "Lat", "date", "hour", "geometry", "User"]
LONE_QUOTES = [{"note": '"fragile'}, {"note": 'box 12"'}, {"note": '"one\ntwo"'}]


def as_text(rows, header=True, mark=","):
    """As a program writes it that knows nothing of quoting."""
    lines = [mark.join(str(row[name]) for name in USABLE) for row in rows]
    return "\n".join([mark.join(USABLE)] * header + lines) + "\n"


def as_features(rows):
    return [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
            "properties": {name: value for name, value in row.items() if name not in ("lon", "lat")},
        }
        for row in rows
    ]


def as_frame(rows):
    return pd.DataFrame([[str(row[name]) for name in USABLE] for row in rows], columns=list(USABLE))


def as_shapes(rows):
    frame = as_frame(rows)
    lon, lat = (
        pd.to_numeric(frame.pop(axis), errors="coerce").fillna(0).clip(-400, 400) for axis in ("lon", "lat")
    )
    return geopandas.GeoDataFrame(frame, geometry=geopandas.points_from_xy(lon, lat), crs=4326)


def as_kml(rows):
    def placemark(row):
        data = "".join(
            f'<Data name="{name}"><value>{value}</value></Data>'
            for name, value in row.items()
            if name != "lon"
        )
        point = f"<Point><coordinates>{row['lon']},{row['lat']}</coordinates></Point>"
        return f"<Placemark><ExtendedData>{data}</ExtendedData>{point}</Placemark>"

    document = f"<Document>{''.join(map(placemark, rows))}</Document>"
    return f'<kml xmlns="http://www.opengis.net/kml/2.2">{document}</kml>'


def as_gpx(rows):
    point = '<wpt lat="{lat}" lon="{lon}"><time>{time}</time><name>{user}</name></wpt>'.format_map
    return f'<gpx version="1.1">{"".join(point(row).replace(" 0", "T0") for row in rows)}</gpx>'


def write_zip(path, rows):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", as_text(rows[:9]))
        archive.writestr("b.csv", as_text(rows[9:]))


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [
        list(USABLE),
        *([str(row[name]) if name == "user" else row[name] for name in USABLE] for row in rows),
    ]:
        book.active.append(row)
    book.save(path)


def written(spell, encoding="utf-8"):
    return lambda path, rows: path.write_text(spell(rows), encoding)


WRITERS = {
    "t.csv": written(as_text),
    "t.tsv": written(lambda rows: as_text(rows, mark="\t"), "utf-16"),
    "title.csv": written(lambda rows: "Trips\n\n" + as_text(rows, mark=";"), "cp1252"),
    "bare.csv": written(lambda rows: as_text(rows, header=False)),
    "t.csv.gz": lambda path, rows: path.write_bytes(gzip.compress(as_text(rows).encode())),
    "t.zip": write_zip,
    "t.xlsx": write_workbook,
    "t.parquet": lambda path, rows: as_frame(rows).to_parquet(path),
    "t.json": written(lambda rows: json.dumps({"data": {"trips": rows}})),
    "t.jsonl": written(lambda rows: "\n".join(map(json.dumps, rows))),
    "t.geojson": written(
        lambda rows: json.dumps({"type": "FeatureCollection", "features": as_features(rows)})
    ),
    "t.geojsonl": written(lambda rows: "\n".join(map(json.dumps, as_features(rows)))),
    "t.kml": written(as_kml),
    "t.gpx": written(as_gpx),
    **dict.fromkeys(["t.gpkg", "t.shp", "t.fgb"], lambda path, rows: as_shapes(rows).to_file(path)),
}
COLUMNS = {
    "bare.csv": {"time": "column1", "lon": "column2", "lat": "column3", "person": "column4"},
    "t.gpx": {"person": "name"},
}


def odd_row(rng):
    changes = {
        rng.choice([*USABLE, "note", "note"]): rng.choice(ODD_VALUES) for _ in range(rng.randint(1, 2))
    }
    if rng.random() < 0.4:
        return {rng.choice(ODD_NAMES): USABLE["time"]} | USABLE | changes
    return USABLE | rng.choice([changes, changes, *LONE_QUOTES])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_each_added_row_adds_itself_or_nothing(tmp_path_factory, name):
    """Rows pile up, so that later ones meet the earlier odd ones. A row that stops the run is taken out."""

    def read(rows):
        path = tmp_path_factory.mktemp("rows") / name
        WRITERS[name](path, rows)
        return count(path, periods=WEEK, cap=30, **COLUMNS.get(name, {"person": "user"})).raster(0)

    rng, rows = random.Random(f"{name} {SEED}"), ROWS
    before, steps = read(rows), 0
    assert np.array_equal(before, expected(TRIPS, periods=WEEK)[0])
    for _ in range(ADDED_ROWS):
        place = rng.choice([0, 0, rng.randrange(len(rows)), len(rows)])
        more = [*rows[:place], added := odd_row(rng), *rows[place:]]
        try:
            after = read(more)
        except VeilgridError:
            continue
        assert (after - before).min() == 0 and (after - before).sum() <= 1, (place, added)
        rows, before, steps = more, after, steps + 1
    assert steps


def with_notes(notes, trips=TRIPS):
    return as_text(
        [USABLE | row._asdict() | {"note": notes.get(row.Index, "")} for row in trips.itertuples()]
    )


@pytest.mark.parametrize("closing", [1, 1010])
@pytest.mark.parametrize("opening", ['"fragile', 'one,too,"many'])
def test_two_stray_quotes_stop_the_run(tmp_path, opening, closing):
    (tmp_path / "t.csv").write_text(with_notes({0: opening, closing: 'box 12"'}, make_trips(1011)))
    with pytest.raises(VeilgridError, match=f"stray quote.*swallows {closing:,} row"):
        count(tmp_path / "t.csv")


@pytest.mark.parametrize("position", [0, 2, 4])
def test_real_line_breaks_are_read_in_any_column(tmp_path, position):
    frame = TRIPS.copy()
    frame.insert(position, "address", "1 Main St, Flat 2, 3, 4, 5\r\n\nTown, IL 60601")
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert assert_reads_as(tmp_path / "t.csv", TRIPS).skipped == {}


def test_a_bad_quote_in_one_file_leaves_another_alone(tmp_path):
    (tmp_path / "a.csv").write_text(with_notes({1: '"a" "b"', 2: '"a"  ', 3: ' "a,b"', 4: '  "a'}))
    assert_reads_as(tmp_path, TRIPS)
    (tmp_path / "b.csv").write_text(as_text([USABLE | {"note": '"open'}]))
    assert assert_reads_as(tmp_path, TRIPS).skipped == {"a quote that is not closed": 1}


def test_a_first_row_does_not_choose_the_delimiter_or_the_width(tmp_path):
    columns = {"time": "column1", "lon": "column2", "lat": "column3"}
    (tmp_path / "a.csv").write_text("x,1,2,1;2;3;4\n" + as_text(ROWS, header=False))
    with pytest.raises(VeilgridError, match="delimiter=','"):
        count(tmp_path, **columns)
    (tmp_path / "a.csv").write_text("x,1,2\n" * 60 + as_text(ROWS, header=False))
    assert_reads_as(tmp_path, TRIPS, **columns)


def test_a_later_row_is_not_taken_for_the_header(tmp_path):
    pairs = [f'"{row.lat}, {row.lon}",a,b' for row in TRIPS.itertuples()]
    (tmp_path / "a.csv").write_text("\n".join(["location,name,kind", *pairs[:9], "lon,lat,x", *pairs[9:]]))
    assert count(tmp_path, periods=Periods.single()).totals().sum() == 20


def collection(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_one_feature_with_a_time_stops_the_run(tmp_path):
    rows = [{"lon": row["lon"], "lat": row["lat"]} for row in ROWS]
    path = collection(tmp_path / "t.geojson", as_features([*rows, USABLE]))
    with pytest.raises(VeilgridError, match="no_time=True"):
        open_source(path)
    assert count(path, periods=Periods.single(), no_time=True).totals().sum() == 21


def test_long_ids_keep_their_digits_and_other_entries_are_reported(tmp_path):
    path = collection(tmp_path / "t.geojson", [*as_features([USABLE | {"user": 7.5}, *ROWS]), 5, {"a": 1}])
    counts = count(path, periods=WEEK, cap=1, person="user")
    assert (counts.totals().sum(), counts.skipped) == (21, {"an entry that is not a record or a feature": 2})


def test_blanks_around_an_id_make_no_new_person():
    ids = ["ann", "ann\t", " ann", "\tann\r", "ann\xa0"] * 4
    assert count(TRIPS.assign(user=ids), periods=WEEK, cap=1, person="user").totals().sum() == 1


@pytest.mark.parametrize("twin", ["t.csv.gz", "t.parquet", "archive.zip"])
def test_a_copy_in_another_format_is_not_counted_again(tmp_path, twin):
    TRIPS.to_csv(tmp_path / "t.csv")
    if twin == "archive.zip":
        TRIPS.to_csv(tmp_path / twin, compression={"method": "zip", "archive_name": "t.csv"})
    else:
        WRITERS[twin](tmp_path / twin, ROWS)
    for data in (f"{tmp_path}/*", list(tmp_path.iterdir()), tmp_path):
        with pytest.raises(VeilgridError, match="same rows twice"):
            open_source(data)


def test_a_hard_link_is_the_same_file(tmp_path):
    TRIPS.to_csv(tmp_path / "t.csv")
    (tmp_path / "latest.csv").hardlink_to(tmp_path / "t.csv")
    assert_reads_as(tmp_path, TRIPS)
