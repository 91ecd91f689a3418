"""Made-up trips, and an independent count of them, for the tests of reading."""

import numpy as np
import pandas as pd

from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

GRID = Grid(-74.0, 40.7, -73.9, 40.8, 32)
PERIODS = Periods.parse("2024-03-09", "2024-03-16", "1h")
HOSTILE = "x' OR '1'='1 \\ ${a} %"
# Filters of `mixed_trips`, and which of every six rows they keep.
FILTERS = [
    ("kind=bike", [0, 1]),
    (["kind=bike", "Kind= café ", "size=1"], [0, 3]),
    ({"kind": HOSTILE}, [4]),
    ("kind=", [5]),
    ({"size": ["1.00", 0.1]}, [0, 2, 3]),
    ({"size": [None, "0.00001"]}, [4, 5]),
    ("member=TRUE", [0, 2, 4]),
    ("code=07302", [1]),
    ("card=9007199254740993", [1]),
    ("batch=2024-03-02", [3, 4, 5]),
]


def make_trips(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-03-09") + pd.to_timedelta(rng.integers(0, 7 * 1440, rows), unit="min"),
            "lon": rng.uniform(-73.999, -73.901, rows).round(5) + 3e-6,
            "lat": rng.uniform(40.701, 40.799, rows).round(5),
            "user": rng.integers(1, 9, rows),
        }
    ).round({"lon": 6})


def mixed_trips():
    columns = {
        "kind": ["bike", " bike\xa0", "Bike", "café", HOSTILE, None],
        "size": np.array([1, 2, 0.1, 1, 1e-5, np.nan], np.float32),
        "member": [True, False] * 3,
        "code": ["7302", "07302", "7.302E3", "1", "2", "3"],
        "card": 2**53 + np.arange(6),
        "batch": pd.to_datetime(["2024-03-01", "2024-03-02"]).repeat(3),
    }
    return make_trips().join(pd.concat([pd.DataFrame(columns)] * 10, ignore_index=True))


def expected(trips, grid=GRID, periods=PERIODS):
    """Counts by pyproj and a search of the edges, where the reader uses SQL."""
    time = trips.time if trips.time.dt.tz else trips.time.dt.tz_localize(periods.timezone)
    period = periods.edges.searchsorted(time, side="right") - 1
    x, y = grid.project(trips.lon, trips.lat)
    bins = [np.arange(size + 1) - 0.5 for size in (len(periods), grid.side, grid.side)]
    return np.histogramdd((period, np.floor(y), np.floor(x)), bins)[0]


def count(data, grid=GRID, periods=PERIODS, cap=None, **options):
    return open_source(data, ReadOptions(**options)).count(grid, periods, cap)


def assert_reads_as(data, trips, grid=GRID, periods=PERIODS, **options):
    counts = count(data, grid, periods, **options)
    assert counts.totals().sum() == len(trips), counts.skipped
    assert np.array_equal(list(counts), expected(trips, grid, periods))
    return counts
