"""Time zones, the repeated hour, and where the rows begin and end."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from trips import assert_reads_as, count, make_trips

from veilgrid.core.time.periods import Periods

TRIPS = make_trips()
NEW_YORK = "America/New_York"
AUTUMN = Periods.parse("2024-11-03T00:00", "2024-11-03T03:00", "1h", NEW_YORK)


@pytest.mark.parametrize("int96", [False, True])
def test_parquet_instants_in_nanoseconds(tmp_path, int96):
    aware = TRIPS.assign(time=TRIPS.time.dt.as_unit("ns").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    pq.write_table(pa.table(aware), tmp_path / "t.parquet", use_deprecated_int96_timestamps=int96)
    periods = Periods.parse("2024-03-08", "2024-03-16", "1h", NEW_YORK)
    for data in (tmp_path / "t.parquet", aware):
        assert not assert_reads_as(data, aware, periods=periods).has_clock_times


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2024-03-10 24:00", "2024-03-11 00:00"),
        ("10 March 2024 23:59:60", "2024-03-10 23:59:59"),
        ("Sunday, March 10th, 2024 at 12:05 a.m.", "2024-03-10 00:05"),
        ("Sun Mar 10 2024 08:05:00 GMT-0500 (EST)", "2024-03-10 13:05"),
        ("2024-03-10 8:05:00,25 +1", "2024-03-10 07:05:00.25"),
        ("2024-03-10T08:05+01:00[Europe/Paris]", "2024-03-10 07:05"),
        ("2024-03-10 8:05 PM Asia/Tokyo", "2024-03-10 11:05"),
        ("2024年3月10日 下午8:05", "2024-03-10 20:05"),
        ("10 Sept 2024 8h05", "2024-09-10 08:05"),
        ("2024-03-10 08:05 IST", None),
        ("2024-03-10 25:05", None),
    ],
)
def test_unusual_clocks(text, utc):
    assert count(TRIPS[:1].assign(time=text)).first == (utc and pd.Timestamp(utc, tz="UTC"))


def steady_night():
    instants = AUTUMN.start + pd.to_timedelta(np.arange(4000) * 3.6, unit="s")
    return make_trips(4000).assign(time=instants.tz_localize(None))


def test_the_repeated_hour_is_shared_between_its_occurrences():
    totals = count(steady_night(), periods=AUTUMN).totals()
    assert totals[0] == totals[3] == 1000 and totals.sum() == 4000
    assert abs(totals[1] - 1000) < 100


def test_two_runs_agree_on_which_occurrence_a_row_is_in():
    rows = steady_night()
    first, second = count(rows[::-1], periods=AUTUMN[:2]), count(rows, periods=AUTUMN[2:])
    assert np.array_equal([*first, *second], list(count(rows, periods=AUTUMN)))


def test_a_tally_in_the_repeated_hour_is_halved():
    rows = TRIPS[:1].assign(time="2024-11-03 01:00", n=300)
    assert count(rows, periods=AUTUMN, count="n").totals().tolist() == [0, 150, 150, 0]


@pytest.mark.parametrize("cap", [None, 1])
def test_the_first_and_last_usable_row_of_the_whole_input(cap):
    times = [
        "2024-01-01 09:00",
        "2024-01-01T12:00Z",
        "2024-12-01 09:00",
        "2024-12-01T12:00Z",
        "2025-01-01 09:00",
    ]
    rows = TRIPS[:5].assign(time=times, lat=[40.75, 10, 40.75, 40.75, None])
    counts = count(rows, periods=AUTUMN, cap=cap, person="user")
    assert (counts.first, counts.last) == (pd.Timestamp(times[1]), pd.Timestamp(times[2], tz=NEW_YORK))
    assert counts.has_clock_times
