"""Counts are exact, caps hold, and no row changes how another is read."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from trips import GRID, PERIODS, assert_reads_as, count, expected, make_trips

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, open_source, source
from veilgrid.core.reading import counts as counts_module
from veilgrid.core.time.periods import Periods

TRIPS = make_trips()
WEEK = Periods.parse("2024-03-09", "2024-03-16", "1w")


def test_many_batches_through_a_file_add_up(monkeypatch):
    monkeypatch.setattr(source, "_BATCH_ROWS", 3000)
    monkeypatch.setattr(counts_module, "_BYTES_IN_MEMORY", 1000)
    trips = make_trips(20_000)
    counts = assert_reads_as(trips, trips)
    assert np.array_equal(counts.totals(), expected(trips).sum((1, 2)))
    assert np.array_equal(list(pickle.loads(pickle.dumps(counts))), list(counts))


def test_points_are_the_rows_counted():
    points = open_source(TRIPS, ReadOptions(person="user")).points(GRID, PERIODS)
    assert np.array_equal(list(points.counts()), expected(TRIPS))
    assert sorted(np.bincount(points.person)) == sorted(TRIPS.user.value_counts())
    first = TRIPS.loc[TRIPS.time.idxmin()]
    assert np.isclose(points.of(PERIODS.index(first.time)), GRID.project(first.lon, first.lat)).all(1).any()


def test_the_area_and_span_hold_their_first_edges_only():
    west, south, east, north = GRID.bounds
    start, end = "2024-03-09 00:00", "2024-03-16 00:00"
    rows = [(start, west, south), (start, east, south), (start, west, north), (end, west, south)]
    counts = count(pd.DataFrame(rows, columns=["time", "lon", "lat"]))
    assert counts.raster(0)[0, 0] == counts.totals().sum() == 1
    assert counts.skipped == {"outside the span": 1, "outside the area": 2}


def test_a_cap_holds_across_files_and_spellings_of_an_id(tmp_path):
    TRIPS[:20].to_parquet(tmp_path / "a.parquet")
    TRIPS[20:40].astype({"user": float}).to_csv(tmp_path / "b.csv")
    pd.concat([TRIPS[40:], TRIPS[:2].assign(user=np.nan)]).to_parquet(tmp_path / "c.parquet")
    days = Periods.parse("2024-03-09", "2024-03-16", "1d")
    counts = count(tmp_path, periods=days, cap=2, person="user")
    kept = TRIPS.groupby([TRIPS.time.dt.day, "user"]).size().clip(upper=2)
    assert counts.totals().tolist() == kept.groupby(level=0).sum().tolist()
    assert np.all(list(counts) <= expected(TRIPS, periods=days))
    assert counts.skipped == {
        "no id for the person": 2,
        "over the person's cap": 60 - kept.sum(),
    }


def test_each_of_a_persons_rows_has_the_same_chance():
    # Everyone has one row in the first cell, three alike in another, and one in a third.
    trips = pd.concat([TRIPS.iloc[[0, 1, 1, 1, 2]]] * 4000).assign(user=np.arange(20_000) // 5)
    first, second = (count(trips, periods=WEEK, cap=2, person="user").raster(0) for _ in range(2))
    assert first.sum() == 8000
    assert np.abs(first - 0.4 * expected(trips, periods=WEEK)[0]).max() < 200
    assert second.sum() == 8000


def test_each_run_chooses_anew():
    first, second = (count(make_trips(2000), periods=WEEK, cap=5, person="user").raster(0) for _ in range(2))
    assert not np.array_equal(first, second)


def test_one_persons_rows_do_not_move_anyone_elses(monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "fixed")
    trips = make_trips(500)
    whole, others, alone = (
        count(rows, periods=WEEK, cap=3, person="user").raster(0)
        for rows in (trips, trips[trips.user != 4][::-1], trips[trips.user == 4])
    )
    assert alone.sum() == 3
    assert np.array_equal(whole, others + alone)


def test_a_cap_needs_a_person():
    with pytest.raises(VeilgridError, match="`person`"):
        count(TRIPS, cap=1)


CELLS = st.sampled_from([
    b"2024-03-10 08:00", b"13/3/2024", b"-73.95", b"40.75", b"1e400", b"", b'"', b'"a"b', b"\xe9", b"\0",
    b"a;b", b"time", b"lat", b"7.0", b"99999999999999999999", b"2024-03-10 08:00 Mars", b"\t\t\t\t\t\t",
])  # fmt: skip


@pytest.mark.parametrize("header", ["time,lon,lat,user", "time,x,y,user", "time,location,user"])
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(cells=st.lists(CELLS, max_size=6), position=st.sampled_from([1, 30, 61]))
@example(cells=[b"time", b"lat", b"lon", b"date", b"x", b"y"], position=1)
@example(cells=[b"\0\xff", b"text"], position=1)
def test_any_added_line_adds_at_most_one_row(tmp_path_factory, header, cells, position):
    frame = TRIPS.assign(
        x=TRIPS.lon, y=TRIPS.lat, location=TRIPS.lat.astype(str) + ", " + TRIPS.lon.astype(str)
    )
    lines = frame[header.split(",")].to_csv(index=False).encode().splitlines()
    lines.insert(position, b",".join(cells))
    path = tmp_path_factory.mktemp("rows") / "trips.csv"
    path.write_bytes(b"\n".join(lines))
    added = list(count(path, person="user")) - expected(TRIPS)
    assert added.min() == 0 and added.sum() <= 1


@pytest.mark.parametrize("odd", ["text", 0.5, None, [1], {"a": 1}, True], ids=str)
def test_an_odd_geojson_property_leaves_other_rows_alone(tmp_path, odd):
    def feature(time, lon, lat, user):
        geometry = {"type": "Point", "coordinates": [lon, lat]}
        return {"type": "Feature", "properties": {"time": time, "user": user}, "geometry": geometry}

    features = [feature(row.time.value // 10**6, *row[1:]) for row in TRIPS.itertuples(index=False)]
    path = tmp_path / "trips.geojson"
    path.write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature(odd, 1, 1, odd), *features]})
    )
    assert_reads_as(path, TRIPS, person="user")
    assert count(path, periods=WEEK, cap=1, person="user").totals().sum() == TRIPS.user.nunique()


def test_each_thing_counted_is_a_row(monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "fixed")
    tallies = TRIPS.assign(n=np.arange(60) % 7)
    things = tallies.loc[tallies.index.repeat(tallies.n)]
    assert assert_reads_as(tallies, things, count="n").skipped == {}
    opened = open_source(tallies, ReadOptions(count="n", person="user"))
    assert opened.inspect().rows == len(things)
    assert np.array_equal(list(opened.points(GRID, PERIODS).counts()), expected(things))
    capped, reference = opened.count(GRID, WEEK, 9), count(things, periods=WEEK, cap=9, person="user")
    assert np.array_equal(list(capped), list(reference))
    assert capped.skipped == reference.skipped != {}


def test_tallies_as_people_write_them():
    tallies = ["1,234", "1.234", "1 234", "12.0", "12,0", "0", "1.000", "2.5", "-1", "", "many", "inf"]
    counts = count(TRIPS[:12].assign(n=tallies), count="n")
    assert counts.totals().sum() == 3 * 1234 + 24
    assert counts.skipped == {"a count that cannot be read as a whole number": 6}
    with pytest.raises(VeilgridError, match="over the limit of 1,000,000,000 in 1 row"):
        count(TRIPS[:2].assign(n=[1, 2e9]), count="n")
