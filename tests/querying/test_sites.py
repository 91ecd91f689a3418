"""Each zone or station that was published is answered with its own rows. All data here is synthetic."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from store_support import EXACT, run, seed_the_noise, table_from

import veilgrid
from veilgrid import ReadOptions, VeilgridError

AREA = (10, 50, 10.1, 50.1)
HOUR = "2024-03-14T08:00"
CHOICES = {"bounds": AREA, "start": HOUR, "end": "2024-03-14T09:00", "unit": "row"}
# A cell is about 28 by 43 m, and the first three stations share one.
STATIONS = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "lon": [10.0501, 10.05015, 10.0502, 10.08],
        "lat": [50.0501, 50.0502, 50.0501, 50.02],
    }
)


def awkward_zones():
    """A dumbbell, a strip 1 m wide, a speck, islands, a ring, and the rest of the area around them all."""
    box = shapely.box
    shapes = [
        shapely.union_all(
            [
                box(10.02, 50.01, 10.08, 50.04),
                box(10.0495, 50.04, 10.0496, 50.06),
                box(10.02, 50.06, 10.08, 50.09),
            ]
        ),
        box(10.01, 50.01, 10.01001, 50.09),
        box(10.01002, 50.05, 10.01005, 50.05003),
        box(10.09, 50.01, 10.0901, 50.0101) | box(10.09, 50.09, 10.0902, 50.0902),
        shapely.Point(10.09, 50.05).buffer(0.004) - shapely.Point(10.09, 50.05).buffer(0.0039),
    ]
    shapes.append(box(*AREA) - shapely.union_all(shapes))
    return gpd.GeoDataFrame({"id": range(1, 7)}, geometry=shapes, crs=4326)


def trips(counts, time=HOUR, ids=None):
    return pd.DataFrame({"time": time, "station_id": np.repeat(ids or range(1, len(counts) + 1), counts)})


def publish(folder, zones, rows, **options):
    if isinstance(zones, gpd.GeoDataFrame):
        zones.to_file(file := folder / "zones.gpkg")
    else:
        zones.to_csv(file := folder / "zones.csv", index=False)
    options = {"epsilon": EXACT} | CHOICES | options
    return veilgrid.publish(rows, folder / "store", reading=ReadOptions(zones=str(file)), **options)


@pytest.mark.parametrize("epsilon", [1, 10])
def test_each_zone_gets_its_own_rows(tmp_path, monkeypatch, epsilon):
    seed_the_noise(monkeypatch)
    counts = [100, 60, 3, 25, 200, 10]
    store = publish(tmp_path, awkward_zones().to_crs(32632), trips(counts), epsilon=epsilon).store
    for alone in (False, True):
        answers = veilgrid.query(store, tmp_path / "zones.gpkg", measurements_only=alone)
        np.testing.assert_allclose(answers.estimate, counts, atol=5 / epsilon)
        assert (answers.high - answers.low).max() <= 8 / epsilon + 1


def test_a_zone_that_overlaps_another_keeps_its_rows_out_of_it(tmp_path):
    shapes = [shapely.box(10.02, 50.02, 10.08, 50.08), shapely.box(10.04, 50.04, 10.1, 50.06)]
    zones = gpd.GeoDataFrame({"id": [1, 2]}, geometry=shapes, crs=4326)
    assert veilgrid.query(publish(tmp_path, zones, trips([30, 7])).store, zones).estimate.tolist() == [30, 7]


@pytest.mark.parametrize("by", ["ids", "coordinates"])
def test_stations_in_one_cell_are_told_apart_however_they_are_asked_for(tmp_path, by):
    counts = [50, 5, 0, 20]
    if by == "ids":
        store = publish(tmp_path, STATIONS, trips(counts)).store
    else:
        rows = STATIONS.loc[STATIONS.index.repeat(counts), ["lon", "lat"]] + 1e-5
        rows.loc[-1] = 10.03, 50.03
        done = veilgrid.publish(
            rows.assign(time=HOUR), tmp_path / "store", stations=STATIONS, epsilon=EXACT, **CHOICES
        )
        assert sum(done.skipped.values()) == 1
        store = done.store
    xy = STATIONS[["lon", "lat"]].to_numpy()
    points = gpd.GeoSeries(shapely.points(xy))
    for where in (
        STATIONS,
        points,
        points.buffer(1e-5),
        np.hstack([xy - 1e-5, xy + 1e-5]),
        np.hstack([xy, xy]),
    ):
        for options in ({}, {"measurements_only": True}, {"intervals": False}):
            assert veilgrid.query(store, where, **options).estimate.tolist() == counts
    assert store.period(HOUR).estimates([AREA, (10, 50, 10.01, 50.01)]).tolist() == [75, 0]
    STATIONS.to_csv(tmp_path / "asked.csv", index=False)
    assert (
        table_from(run("query", store.path, "--districts", tmp_path / "asked.csv")).estimate.tolist()
        == counts
    )


def test_a_new_list_of_stations_leaves_earlier_answers_alone(tmp_path):
    store = publish(tmp_path, STATIONS[1:], trips([0, 5, 9, 20])).store
    earlier = veilgrid.query(store, STATIONS[1:], period=HOUR)
    later = {"start": "2024-03-14T09:00", "end": "2024-03-14T10:00"}
    publish(tmp_path, STATIONS[:3], trips([40, 6, 8], later["start"]), **later)
    assert veilgrid.query(store, STATIONS[1:], period=HOUR).equals(earlier)
    with pytest.warns(UserWarning, match="blank for 1 place"):
        answers = veilgrid.query(store, STATIONS, period=later["start"])
    np.testing.assert_array_equal(answers.estimate, [40, 6, 8, np.nan])


def test_a_zone_whose_site_is_outside_the_area_is_blank_not_zero(tmp_path):
    shapes = [shapely.box(10, 50, 10.09, 50.1), shapely.box(10.09, 50, 10.3, 50.1)]
    zones = gpd.GeoDataFrame({"id": [1, 2]}, geometry=shapes, crs=4326)
    store = publish(tmp_path, zones, trips([30, 7])).store
    for where in (zones, zones.bounds.to_numpy()):
        with pytest.warns(UserWarning, match="blank for 1 place"):
            np.testing.assert_array_equal(veilgrid.query(store, where).estimate, [30, np.nan])


@pytest.mark.parametrize(
    ("listed", "written", "counts"),
    [
        (["7", "08", "5379.10", "A1"], ["007", "8", "5379.1", "A1"], [1, 2, 3, 4]),
        (["5379.1", "5379.10", "7", "007"], ["5379.10", "5379.1", "007", "07"], [2, 1, 0, 3]),
    ],
)
def test_ids_match_as_numbers_unless_the_list_tells_them_apart(tmp_path, listed, written, counts):
    store = publish(tmp_path, STATIONS.assign(id=listed), trips([1, 2, 3, 4], ids=written)).store
    assert veilgrid.query(store, STATIONS).estimate.tolist() == counts


def test_an_id_with_two_places_stops_the_run(tmp_path):
    with pytest.raises(VeilgridError, match=r"the id 1 has two places, 4 km apart"):
        publish(tmp_path, STATIONS.assign(id=[1, 2, 3, 1]), trips([5]))
    listed_twice = pd.concat([STATIONS, STATIONS.assign(lon=0, lat=0), STATIONS])
    assert veilgrid.query(publish(tmp_path, listed_twice, trips([5])).store).estimate[0] == 5


@pytest.mark.parametrize("encoding", ["cp949", "utf-8"])
def test_the_zones_file_may_be_in_the_rows_encoding_or_in_unicode(tmp_path, encoding):
    names = ["가", "나", "다", "라"]
    stations = STATIONS.assign(id=names).set_axis(["대여소", "경도", "위도"], axis=1)
    stations.to_csv(tmp_path / "zones.csv", index=False, encoding=encoding)
    trips([1, 2, 3, 4], ids=names).to_csv(tmp_path / "trips.csv", index=False, encoding="cp949")
    reading = ReadOptions(zones=str(tmp_path / "zones.csv"), zones_key="대여소", encoding="cp949")
    done = veilgrid.publish(
        tmp_path / "trips.csv", tmp_path / "store", reading=reading, epsilon=EXACT, **CHOICES
    )
    assert veilgrid.query(done.store, STATIONS).estimate.tolist() == [1, 2, 3, 4]
