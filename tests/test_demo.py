import pandas as pd
import pytest

from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city, surprise_start


@pytest.fixture(scope="module")
def taxis():
    return demo_city()


def test_trips_keep_to_the_area_the_span_and_the_rate(taxis):
    west, south, east, north = DEMO_BOUNDS
    assert taxis.lon.between(west, east).all() and taxis.lat.between(south, north).all()
    assert taxis.time.is_monotonic_increasing
    assert taxis.time.between(DEMO_START, DEMO_START + pd.Timedelta(days=14), "left").all()
    assert len(taxis) / (14 * 24) == pytest.approx(1200, rel=0.1)


def test_working_days_have_a_morning_rush_and_weekends_do_not(taxis):
    weekend, hour = taxis.time.dt.day_of_week >= 5, taxis.time.dt.hour
    assert (hour[~weekend] == 8).sum() > 5 * (hour[~weekend] == 3).sum()
    assert (hour[~weekend] == 8).mean() > 2 * (hour[weekend] == 8).mean()


def test_one_crowd_gathers_where_there_never_was_one(taxis):
    stadium = taxis[(abs(taxis.lon + 30.037) < 0.005) & (abs(taxis.lat - 45.026) < 0.003)]
    hourly = stadium.time.dt.floor("h").value_counts()
    assert set(hourly.index[:2]) == {surprise_start(), surprise_start() + pd.Timedelta("1h")}
    assert hourly.iloc[1] > 5 * hourly.iloc[2]


def test_the_seed_changes_the_trips_but_not_the_stations():
    first, again, other = (demo_city("stations", seed=seed) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)
    assert len(pd.concat([first, other]).drop_duplicates(["lon", "lat"])) <= 120
