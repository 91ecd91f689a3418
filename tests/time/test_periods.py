"""The calendar, and where rows fall on it when clocks change."""

import numpy as np
import pandas as pd
import pytest
from trips import count

from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import Calendar, Periods, on_clock, parse_zone

NEW_YORK = "America/New_York"


def hours_of(periods):
    return ((periods.edges[1:] - periods.starts) / pd.Timedelta(hours=1)).tolist()


def test_short_periods_run_on_elapsed_time():
    assert len(Periods.parse("2024-03-10", "2024-03-11", "1h", NEW_YORK)) == 23
    assert len(Periods.parse("2024-11-03", "2024-11-04", "10min", NEW_YORK)) == 25 * 6


def test_long_periods_keep_to_the_clock():
    assert hours_of(Periods.parse("2024-03-09", "2024-03-12", "1d", NEW_YORK)) == [24, 23, 24]
    assert hours_of(Periods.parse("2024-11-03", "2024-11-04", "6h", NEW_YORK)) == [7, 6, 6, 6]
    assert hours_of(Periods.parse("2024-09-07", "2024-09-10", "1d", "America/Santiago")) == [24, 23, 24]


def test_months_keep_to_the_calendar():
    assert hours_of(Periods.parse("2024-02-01", "2024-05-01", "1month", NEW_YORK)) == [696, 743, 720]
    assert Periods.parse("2023-01-01", "2024-01-01", "3 months").starts.month.tolist() == [1, 4, 7, 10]
    assert Periods.parse("2024-01-31", "2024-04-30", "1month").edges.day.tolist() == [31, 29, 31, 30]


@pytest.mark.parametrize(
    ("period", "end"),
    [("20min", "2024-03-12"), ("2h", "2024-03-12"), ("1w", "2030-01-01"), ("1month", "2060-01-01")],
)
def test_the_calendar_and_its_periods_agree(period, end):
    periods = Periods.covering("2024-03-09", end, period, NEW_YORK)
    calendar = Calendar(periods.start, periods.length)
    for index in np.linspace(0, len(periods) - 1, 40).astype(int).tolist():
        start, end = periods.edges[index : index + 2]
        for time in (start, end - pd.Timedelta(seconds=1)):
            assert (calendar.last_edge(time), calendar.next_edge(time)) == (start, end)


def test_covering_takes_no_period_more_than_it_needs():
    ends = ("2023-01-01", "2024-03-01", "2024-03-01T00:01")
    assert [len(Periods.covering("2024-01-01", end, "1month")) for end in ends] == [1, 2, 3]


@pytest.mark.parametrize("text", ["90min", "1.5h", "24h", "2w", "1month", "1y", "2000d", "1439 minutes"])
def test_a_length_reads_its_own_wording(text):
    assert Length.parse(str(Length.parse(text))) == Length.parse(text)


def test_a_slice_keeps_its_edges_even_from_a_skipped_hour():
    periods = Periods.parse("2024-03-10", "2024-03-11", "2h", NEW_YORK)
    assert periods[1:4].edges.equals(periods.edges[1:5])
    assert [periods[1:4].clock(index).hour for index in range(3)] == [3, 4, 6]


@pytest.mark.parametrize("zone", [NEW_YORK, "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"])
@pytest.mark.parametrize("period", ["30min", "2h", "1d", "1month"])
def test_every_row_of_a_year_falls_in_its_period(zone, period):
    periods = Periods.parse("2024-01-01", "2025-01-01", period, zone)
    clock = pd.date_range("2024-01-01", "2025-01-01", freq="30min", inclusive="left")
    local = pd.DatetimeIndex(
        [
            time.replace(tzinfo=parse_zone(zone)).astimezone(parse_zone("UTC"))
            for time in clock.to_pydatetime()
        ]
    )

    def totals(times):
        return np.bincount(periods.edges.searchsorted(times, side="right") - 1, minlength=len(periods))

    def counted(times):
        return count(pd.DataFrame({"time": times, "lon": -73.95, "lat": 40.75}), periods=periods).totals()

    assert np.array_equal(counted(local), totals(local))
    # A clock time that comes twice may go to either occurrence.
    repeated = clock.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    assert np.array_equal(counted(clock[~repeated]), totals(local[~repeated]))
    second = clock[repeated].tz_localize(zone, ambiguous=np.zeros(repeated.sum(), bool))
    placed = counted(clock) - totals(local[~repeated])
    assert placed.sum() == repeated.sum() and (placed <= totals(local[repeated]) + totals(second)).all()


def test_repeated_and_skipped_clock_times():
    zone = parse_zone(NEW_YORK)
    assert on_clock(pd.Timestamp("2024-11-03 01:30"), zone).isoformat() == "2024-11-03T01:30:00-04:00"
    assert on_clock(pd.Timestamp("2024-03-10 02:30"), zone).isoformat() == "2024-03-10T03:30:00-04:00"


def test_a_files_own_time_zone():
    rows = pd.DataFrame({"time": ["2024-07-01 12:30"], "lon": -73.95, "lat": 40.75})
    periods = Periods.parse("2024-07-01", "2024-07-02", "1h", NEW_YORK)
    assert count(rows, periods=periods).totals().argmax() == 12
    assert count(rows, periods=periods, timezone="UTC").totals().argmax() == 8


def test_a_single_period():
    assert len(Periods.single()) == len(Periods.single("2024-01-01", "2024-07-01", NEW_YORK)) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("2024-01-02", "2024-01-01", "1h"), "must come after"),
        (("1/2/2024", "2024-03-01", "1h"), "not a time"),
        (("0001-01-01", "2024-03-01", "1h"), "years"),
        (("2024-01-01", "2024-01-02", "60"), "not a period"),
        (("2024-01-01", "2024-03-01", "1M"), "not a period"),
        (("2024-01-01", "2024-01-02", "0min"), "at least a minute"),
        (("2024-01-01", "2024-01-02", "0months"), "at least a minute"),
        (("2024-01-01", "2024-01-02", "0.5min"), "whole number of minutes"),
        (("2024-01-01", "2024-04-01", "1.5months"), "whole number of months"),
        (("2024-01-01", "2024-02-15", "1month"), "End it at 2024-03-01"),
        (("2024-01-01", "2024-01-01T10:30", "1h"), "End it at 2024-01-01T11:00"),
        (("2024-01-01", "2024-01-09", "1w"), "End it at 2024-01-15"),
        (("2000-01-01", "2024-01-01", "1min"), "at most 250,000"),
        (("2024-01-01", "2024-01-02", "1h", "New York"), "not a time zone"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(VeilgridError, match=message):
        Periods.parse(*arguments)
