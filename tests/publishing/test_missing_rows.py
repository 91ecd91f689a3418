"""A run stops where its files do not cover its span, and goes through a quiet night."""

import numpy as np
import pandas as pd
import pytest
from store_support import CHOICES, append, publish, rows_at

from veilgrid import ReadOptions, VeilgridError
from veilgrid.api.publishing import plan


def steady(start, end, every="2min", hours=range(24), days=range(7)):
    times = pd.date_range(start, end, freq=every, inclusive="left") + pd.Timedelta(seconds=7)
    return rows_at(times[times.hour.isin(hours) & times.day_of_week.isin(days)])


def planned(tmp_path, rows, end, **options):
    return plan(rows, tmp_path / "store", **CHOICES | {"end": end, "allow_empty": False} | options)


def with_rows(rows, *times):
    return pd.concat([rows, rows_at(pd.to_datetime(times))])


DAY = steady("2024-03-04", "2024-03-04T18:00")
OFFICE = steady("2024-03-04", "2024-04-01", "5min", range(8, 18), range(5))
FEW = rows_at([f"2024-03-{day:02} 14:20" for day in (4, 5, 7, 13, 14, 16, 19, 20, 22, 27)])
STOPPED = {
    "longer than any gap between a few rows": (FEW, "2024-04-05", {}, "periods empty"),
    "no longer than a gap between many rows": (
        pd.concat([DAY[:60], DAY[300:]]),
        "2024-03-04T22:00",
        {},
        "4 periods empty",
    ),
    "past the last row": (DAY, "2024-03-06", {}, r"30 periods empty.*end='2024-03-04T18:00"),
    "past a sparse file": (DAY[::100], "2024-03-06", {}, "periods empty"),
    "an hour past a week": (
        steady("2024-03-04", "2024-03-10T17:00"),
        "2024-03-10T18:00",
        {},
        "1 period empty",
    ),
    "a stray late date": (
        with_rows(steady("2024-03-04", "2024-03-08"), "2031-01-01"),
        "2024-03-09",
        {},
        "24 periods empty",
    ),
    "a stray early date": (with_rows(DAY, "1970-01-02"), "2024-03-05", {}, "6 periods empty"),
    "part of an hour": (DAY[:-15], "2024-03-04T18:00", {}, r"1 period part-filled.*end='2024-03-04T17:00"),
    "part of the only hour": (
        steady("2024-03-04", "2024-03-04T00:25", "20s"),
        "2024-03-04T01:00",
        {},
        "part-filled.*Wait for the rest",
    ),
    "part of a day": (OFFICE[:-60], "2024-03-30", {"period": "1d"}, "1 period part-filled"),
    "part of a month": (
        OFFICE[:1500],
        "2024-04-01",
        {"period": "1month", "start": "2024-03-01"},
        "part-filled",
    ),
    "days before the first row": (
        DAY,
        "2024-03-04T18:00",
        {"start": "2024-03-01"},
        "start='2024-03-04T00:00",
    ),
    "a missing morning": (
        steady("2024-03-04T14:30", "2024-03-08"),
        "2024-03-08",
        {},
        "14 periods empty and 1 period part-filled.*start='2024-03-04T15:00",
    ),
}
PASSED = {
    "a few rows in a month": (FEW, "2024-04-01", {}),
    "a few rows in a month, by days": (FEW, "2024-04-01", {"period": "1d"}),
    "a few rows in a month, from its first day": (FEW, "2024-03-28", {"start": "2024-03-01"}),
    "a few rows in a day": (
        rows_at([f"2024-03-04 {hour}:20" for hour in (10, 11, 18, 19)]),
        "2024-03-05",
        {},
    ),
    "a closed weekend": (OFFICE, "2024-04-01", {}),
    "a closed weekend, by days": (OFFICE, "2024-04-01", {"period": "1d"}),
    "one working day": (OFFICE[:120], "2024-03-05", {"period": "1d"}),
    "a morning before opening": (OFFICE[:120], "2024-03-04T18:00", {}),
    "counters every quarter hour": (
        pd.concat([steady("2024-03-04", "2024-03-04T01:00", "15min")] * 50),
        "2024-03-04T01:00",
        {},
    ),
    "dates alone": (rows_at(["2024-03-04", "2024-03-05"] * 50), "2024-03-06", {"period": "1d"}),
    "one instant": (rows_at(["2024-03-04 00:05"] * 100), "2024-03-04T01:00", {}),
    "a declared outage": (DAY, "2024-03-05", {"outages": ["2024-03-04T18:00/2024-03-05"]}),
}


@pytest.mark.parametrize("case", STOPPED)
def test_a_span_that_the_rows_do_not_cover_is_stopped_with_a_way_out(tmp_path, case):
    rows, end, options, message = STOPPED[case]
    with pytest.raises(VeilgridError, match=message) as refusal:
        planned(tmp_path, rows, end, **options)
    assert "allow_empty" in refusal.value.sentence.options
    assert planned(tmp_path, rows, end, allow_empty=True, **options).due


@pytest.mark.parametrize("case", PASSED)
def test_ordinary_quiet_is_let_through(tmp_path, case):
    rows, end, options = PASSED[case]
    assert planned(tmp_path, rows, end, **options).due


@pytest.mark.parametrize("seed", range(5))
def test_a_sparse_month_may_end_in_a_quiet_night(tmp_path, seed):
    hours = pd.date_range("2024-03-04", "2024-04-01", freq="h", inclusive="left")
    rng = np.random.default_rng(seed)
    times = hours.repeat(rng.poisson(np.where((hours.hour > 6) & (hours.hour < 21), 4, 0.1)))
    rows = rows_at(times + pd.to_timedelta(rng.integers(0, 3600, len(times)), "s"))
    assert planned(tmp_path, rows, "2024-04-01").due == 672


def test_a_later_run_whose_files_miss_the_hours_since_the_last_is_stopped(tmp_path):
    publish(tmp_path / "store", DAY, "2024-03-04T02:00")
    with pytest.raises(VeilgridError, match=r"3 periods empty.*Add the earlier rows"):
        append(tmp_path / "store", "2024-03-04T06:00", steady("2024-03-04T05:00", "2024-03-04T06:00"))


@pytest.fixture
def recent():
    """Clock times in UTC up to this moment, and the start of a span that has two periods over."""
    now = pd.Timestamp.now("UTC").floor("min").tz_localize(None)
    return steady(now - pd.Timedelta(hours=3), now), now - pd.Timedelta(minutes=150)


def test_now_needs_a_stated_zone_for_times_with_no_offset(tmp_path, recent):
    rows, start = recent
    with pytest.raises(VeilgridError, match=r"no time zone was stated.*`timezone`"):
        publish(tmp_path / "store", rows, "now", start=start)
    assert not list(tmp_path.iterdir())
    for stated in ({"timezone": "UTC"}, {"reading": ReadOptions(timezone="UTC")}):
        assert planned(tmp_path, rows, "now", start=start, **stated).due == 2
    assert planned(tmp_path, rows.assign(time=rows.time.dt.tz_localize("UTC")), "now", start=start).due == 2


def test_a_store_remembers_that_its_zone_was_confirmed(tmp_path, recent):
    (rows, start), store = recent, tmp_path / "store"
    end = start + pd.Timedelta(hours=1)
    publish(store, rows, end, start=start)
    with pytest.raises(VeilgridError, match="confirm it once with `timezone='UTC'`"):
        append(store, "now", rows)
    append(store, end, rows, timezone="UTC")
    assert append(store, "now", rows).released == 1
