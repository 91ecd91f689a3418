"""Runs of many periods, which take a survey."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from store_support import BOUNDS, EXACT, append, city, publish, rows_at, seed_the_noise, sql, true_counts

import veilgrid
from veilgrid.core.demo import demo_city, demo_river
from veilgrid.core.estimation import survey
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.models.memory import ShareMemory

START, END = "2024-03-04", "2024-03-08"


def rectangles(rows, count=200):
    """Around rows, from a thirtieth to a third of the area's side."""
    rng = np.random.default_rng(0)
    size = np.geomspace(1 / 30, 1 / 3, count)[:, None] * np.subtract(BOUNDS[2:], BOUNDS[:2])
    low = rng.choice(rows[["lon", "lat"]].to_numpy(), count) - rng.random((count, 2)) * size
    return np.hstack([low, low + size])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        seed_the_noise(patch)
        return publish(tmp_path_factory.mktemp("survey") / "store", end=END, grid=64).store


def test_its_sums_are_closer_than_period_by_period(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows, errors = demo_city("stations", days=4), []
    asked = rectangles(rows)
    for name in ("surveyed", "stepped"):
        answers = veilgrid.query(publish(tmp_path / name, rows, END, grid=256).store, asked).estimate
        errors.append(np.abs(answers - true_counts(rows, asked, START, END)).mean())
        monkeypatch.setattr(survey, "is_worth_taking", lambda *_: False)
    assert errors[0] < 0.8 * errors[1]


def test_the_hours_after_it_know_where_the_stations_are(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows, misplaced = demo_city("stations", days=5), []
    for name in ("taught by it", "not taught"):
        store = publish(tmp_path / name, rows, END, grid=256).store
        append(store.path, "2024-03-08T10:00", rows)
        stations = np.zeros((256, 256), bool)
        stations[tuple(np.array(store.grid.project(rows.lon, rows.lat), int)[::-1])] = True
        morning = sum(store.period(f"2024-03-08T0{hour}:00").density for hour in range(6, 10))
        misplaced.append(morning[~stations].sum() / morning.sum())
        monkeypatch.setattr(ShareMemory, "add_survey", lambda *_: None)
    assert misplaced[0] < 0.7 * misplaced[1]


@pytest.mark.parametrize(("hours", "windows"), [(1, 24), (24, 4), (96, 1)])
def test_intervals_hold_and_are_not_needlessly_wide(store, hours, windows):
    asked, answers = rectangles(city()), []
    for start in pd.date_range(START, periods=windows, freq=f"{96 // windows}h"):
        end = start + pd.Timedelta(hours=hours)
        answer = veilgrid.query(store, asked, start=start, end=end)
        answers.append(answer.assign(truth=true_counts(city(), asked, start, end)))
    table = pd.concat(answers)
    assert table.truth.between(table.low, table.high).mean() > 0.85
    assert (table.high - table.low).mean() < 8 * (table.estimate - table.truth).abs().mean()


def test_a_series_adds_up_to_its_sum(store):
    small = (-30.06, 45.01, -30.055, 45.015)
    series, whole = veilgrid.query(store, small, each=True), veilgrid.query(store, small)
    assert 5 < whole.estimate[0] < len(series)
    assert series.estimate.sum() == pytest.approx(whole.estimate[0], abs=1.5)


def test_every_way_of_asking_gives_one_answer(store):
    asked, when = rectangles(city(), 30), "2024-03-05T08:00"
    answers, period = veilgrid.query(store, asked, period=when), store.period(when)
    polygons = veilgrid.query(store, gpd.GeoSeries(shapely.box(*asked.T)), period=when)
    assert answers.estimate.tolist() == polygons.estimate.tolist() == period.estimates(asked).tolist()
    assert period.estimates(np.tile(asked, (100, 1)))[:30].tolist() == answers.estimate.tolist()
    assert np.array_equal(period.answers(asked), answers[["estimate", "low", "high"]].T)
    assert period.density.shape == (64, 64)
    assert period.density.sum() == pytest.approx(period.estimates(BOUNDS)[0], abs=1)


def test_it_tells_where_in_a_cell_a_station_lies(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows = rows_at(pd.date_range(START, END, freq="10min", inclusive="left"), -29.9995, 45.0005)
    done = publish(tmp_path / "store", rows, END, epsilon=EXACT)
    halves = [(-30, 44.99, -29.9975, 45.01), (-29.9975, 44.99, -29.995, 45.01)]
    assert veilgrid.query(done.store, halves).estimate.tolist() == pytest.approx([len(rows), 0], abs=2)


def test_a_crowd_stays_in_its_own_period(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rng, spot = np.random.default_rng(0), (-30.078, 44.951, -30.062, 44.961)
    crowd = rows_at(["2024-03-06 21:30"] * 300, *rng.normal((-30.07, 44.956), 0.001, (300, 2)).T)
    rows = pd.concat([demo_city("stations", days=4), crowd.assign(time=pd.to_datetime(crowd.time))])
    series = veilgrid.query(publish(tmp_path / "store", rows, END, grid=256).store, spot, each=True).estimate
    assert series[69] == pytest.approx(300, rel=0.1)
    assert series.drop(69).sum() < 20


@pytest.mark.parametrize("epsilon", [0.2, 1])
def test_a_day_with_no_rows_is_not_given_the_usual(tmp_path, monkeypatch, epsilon):
    seed_the_noise(monkeypatch)
    rows = city()[city().time.dt.day != 7]
    store = publish(tmp_path / "store", rows, "2024-03-12", epsilon=epsilon).store
    closed = veilgrid.query(store, start="2024-03-07", end="2024-03-08").iloc[0]
    assert closed.estimate < 0.02 * len(rows) / 7
    assert closed.low < 0.005 * len(rows) / 7


def test_a_real_rise_shows_in_the_default_answer(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows, centre = demo_city(days=4, points_per_hour=400), (-30.02, 44.99, -29.98, 45.02)
    extra = demo_city(days=4, points_per_hour=100, seed=1)
    extra = extra[
        (extra.time >= "2024-03-06") & shapely.contains_xy(shapely.box(*centre), extra.lon, extra.lat)
    ]
    rows = pd.concat([rows, extra])
    done = publish(tmp_path / "store", rows, END, grid=64)
    change = veilgrid.query(done.store, centre, before=(START, "2024-03-06"), start="2024-03-06").iloc[0]
    truth = true_counts(rows, centre, "2024-03-06", END) - true_counts(rows, centre, START, "2024-03-06")
    assert change.low > truth[0] / 2
    assert change.estimate == pytest.approx(truth[0], rel=0.15)


def test_a_later_hour_leaves_it_alone_and_needs_no_cache(store, tmp_path, monkeypatch):
    before, densities = veilgrid.query(store, rectangles(city())), []
    for name in ("cached", "rebuilt"):
        copy = shutil.copy(store.path, tmp_path / name)
        if name == "rebuilt":
            sql(copy, "DELETE FROM forecaster")
        seed_the_noise(monkeypatch)
        densities.append(append(copy, "2024-03-08T01:00").store.period(END).density)
        assert veilgrid.query(copy, rectangles(city()), end=END).equals(before)
    assert np.abs(np.subtract(*densities)).sum() < 0.1 * densities[0].sum()


def test_maps_and_stations_confine_it(tmp_path, monkeypatch):
    seed_the_noise(monkeypatch)
    rows, water = demo_city("stations", days=2), shapely.Polygon(demo_river()).buffer(0.003)
    dry = publish(tmp_path / "dry", rows, "2024-03-06", water=water).store
    assert not dry.period("2024-03-05T08:00").density[~dry.support].any()
    docks = rows[["lon", "lat"]].value_counts().reset_index()
    done = publish(tmp_path / "docks", rows, "2024-03-06", stations=docks[["lon", "lat"]], epsilon=20)
    answers = veilgrid.query(done.store, gpd.GeoSeries.from_xy(docks.lon, docks.lat))
    assert np.abs(answers.estimate - docks["count"]).max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"epsilon": 1e-4},
        {"epsilon": EXACT, "grid": 16},
        {"grid": 1024},
        {"data": rows_at([pd.Timestamp("2020-01-01")])},
        {"outages": ["2024-03-04/2024-03-05"]},
        {"period": "1month", "start": "2023-01-01", "end": "2025-01-01"},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
def test_odd_runs_get_sound_answers(tmp_path, options):
    store = publish(tmp_path / "store", **{"end": "2024-03-05"} | options).store
    assert sql(store.path, "SELECT count(survey) FROM pools") == [(1,)]
    for table in (veilgrid.query(store, each=True), veilgrid.query(store), veilgrid.regions(store)):
        assert ((table.low >= 0) & (table.low <= table.estimate) & (table.estimate <= table.high)).all()
        assert np.isfinite(table.high).all()


def test_the_whole_span_cannot_be_counted_once_a_period_has_had_the_rest(store):
    class Counts:
        fine_side = 16
        raster = summed = staticmethod(lambda *_: np.zeros((16, 16), int))

    curator = SpanCurator(Counts(), store.parameters.protection, lambda _, protection: protection)
    assert curator.whole(0.25).scale == 4
    with pytest.raises(RuntimeError, match="not left"):
        curator.whole(0.75)
    assert curator.next_period().scale == pytest.approx(4 / 3)
    with pytest.raises(RuntimeError, match="not left"):
        curator.whole(0.1)
