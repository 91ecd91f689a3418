"""The span, the area and the period that a preview opens with."""

import numpy as np
import pandas as pd
import pytest

from veilgrid.api import previews
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.evaluation import Protocol
from veilgrid.core.preview.dataset import MAX_PERIODS, surroundings
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import open_source
from veilgrid.core.space.grid import Grid


def hourly(start, days):
    return list(pd.date_range(start, periods=24 * days, freq="h") + pd.Timedelta("20min"))


def read(times, **options):
    rows = pd.DataFrame({"time": pd.to_datetime(times, format="mixed"), "lon": 2.35, "lat": 48.85})
    return previews.read_dataset(open_source(rows), "rows", grid=16, **options)


def span(dataset):
    return [f"{time:%Y-%m-%d %H:%M}" for time in (dataset.periods.start, dataset.periods.end)]


@pytest.mark.parametrize("strays", [[], ["1970-01-01"], ["2099-01-01"], ["2024-02-10", "2024-04-20"]])
def test_stray_dates_do_not_move_the_span(strays):
    dataset = read(hourly("2024-03-04", 5) + strays)
    assert span(dataset) == ["2024-03-04 00:00", "2024-03-09 00:00"]
    assert len(dataset.points) == 120


def test_times_that_give_only_the_month_have_a_span_of_months():
    months = ["1999-05"] + ["2024-01", "2024-02", "2024-03"] * 20
    rows = pd.DataFrame({"time": months, "lon": 2.35, "lat": 48.85})
    dataset = previews.read_dataset(open_source(rows), "rows", period="1month")
    assert span(dataset) == ["2024-01-01 00:00", "2024-04-01 00:00"]


def test_a_gap_like_the_others_cuts_nothing_off():
    assert len(read(list(pd.date_range("2024-01-01", periods=8, freq="10D"))).points) == 8


def test_a_long_file_gives_its_latest_periods():
    dataset = read(hourly("2023-01-01", 365))
    assert (len(dataset.periods), span(dataset)[1]) == (MAX_PERIODS, "2024-01-01 00:00")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"timezone": "Europe/Paris"}, ["2024-03-30 00:00", "2024-04-02 00:00"]),
        ({"start": "2024-03-31T06:00"}, ["2024-03-31 06:00", "2024-04-02 00:00"]),
        ({"end": "2024-03-31T06:30"}, ["2024-03-29 23:30", "2024-03-31 06:30"]),
        (
            {"start": "2024-03-30", "end": "2024-03-31T06:00", "period": "1d"},
            ["2024-03-30 00:00", "2024-04-01 00:00"],
        ),
        (
            {"start": "2024-03-30", "end": "2100-01-01", "period": "1min"},
            ["2024-03-30 00:00", "2024-03-31 09:36"],
        ),
        ({"period": "1month"}, ["2024-03-01 00:00", "2024-05-01 00:00"]),
    ],
)
def test_what_the_user_sets_is_kept_in_whole_periods(options, expected):
    assert span(read(hourly("2024-03-30", 3), **options)) == expected


@pytest.mark.parametrize(
    "options", [{"bounds": (0, 0, 1, 1)}, {"start": "2030-01-01"}, {"end": "2020-01-01"}]
)
def test_an_empty_area_or_span_is_refused(options):
    with pytest.raises(VeilgridError, match="No row lies"):
        read(hourly("2024-03-04", 1), **options)


def test_a_sparse_file_opens_and_is_scored_on_periods_with_rows():
    dataset = read(
        ["2024-03-01 08:00"] * 3 + ["2024-03-10 20:00"] * 9 + ["2024-03-26 12:00", "2024-03-28 09:00"]
    )
    assert dataset.volume[dataset.opening_period(Protection(epsilon=0.5))] == 9
    _, scored = Protocol().schedule(dataset.points)
    assert scored == np.flatnonzero(dataset.volume)[-2:].tolist()


@pytest.mark.parametrize("epsilon", [0.01, 10])
def test_the_opening_period_is_a_busy_one_soon_after_the_warm_up(epsilon):
    dataset = read(hourly("2024-03-01", 40) + [time for time in hourly("2024-03-01", 40) if time.hour > 20])
    opening, warm = dataset.opening_period(Protection(epsilon=epsilon)), warm_up(1 / epsilon, 1)
    assert warm < opening < 1.25 * warm + 24
    assert dataset.volume[opening] == 2


def test_there_is_room_to_draw_across_the_antimeridian():
    grid = Grid(179, -1, -179, 1, 16)
    assert surroundings(grid, grid).bounds == (178.5, -1.5, -178.5, 1.5)


def test_explore_does_not_open_on_the_last_period_which_may_be_part_filled():
    times = pd.to_datetime(["2024-03-04 08:10"] * 8 + ["2024-03-04 09:05"] * 9)
    rows = pd.DataFrame({"time": times, "lon": 2.0, "lat": 48.0})
    dataset = previews.read_dataset(open_source(rows), "rows", grid=16)
    assert dataset.opening_period(Protection(epsilon=1)) == 8
