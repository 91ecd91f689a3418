"""Spark gives the counts that DuckDB gives, on a real local Spark."""

import shutil

import numpy as np
import pandas as pd
import pytest
from trips import FILTERS, PERIODS, mixed_trips
from trips import expected as counted_apart

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

GRID = Grid(-74.0, 40.7, -73.9, 40.8, 64)
DAYS = Periods.parse("2024-11-02", "2024-11-05", "1d", "America/New_York")
HOURS = Periods.parse("2024-11-02", "2024-11-05", "1h", "America/New_York")


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield
    session.stop()


@pytest.fixture
def files(tmp_path):
    """One data set in three layouts, across a change of clocks, with bad rows."""
    rng = np.random.default_rng(0)
    for name in ("naive", "aware [1]", "epoch"):
        time = pd.Series(
            pd.Timestamp("2024-11-01T20") + pd.to_timedelta(rng.integers(0, 3e5, 3000), unit="s")
        )
        user = pd.Series(rng.integers(0, 400, 3000))
        rows = pd.DataFrame({"lon": rng.normal(-73.95, 0.03, 3000), "lat": rng.normal(40.75, 0.03, 3000)})
        if name == "naive":
            rows = rows.assign(time=time.dt.as_unit("ns").where(user != 1), user=user)
        elif name == "epoch":
            rows = rows.assign(time=time.dt.as_unit("ms").astype("int64"), user=user.where(user != 2))
        else:
            rows = rows.assign(
                time=time.dt.tz_localize("UTC"), user=(user.astype(str) + ".0\t").where(user != 3)
            )
        rows["n"] = rng.integers(-1, 5, 3000)
        rows.loc[:3, ["lon", "lat"]] = [[0, 0], [np.nan, 40], [np.inf, 40], [40.75, -73.95]]
        rows.to_parquet(tmp_path / f"{name}.parquet")
    return tmp_path


@pytest.mark.parametrize(("cap", "count"), [(None, None), (2, None), (None, "n"), (1, "n")])
def test_counts_are_identical(spark, files, cap, count, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "0123456789abcdef")
    source = open_source(files, ReadOptions(person="user", count=count))
    expected, found = (
        source.count(GRID, DAYS if cap else HOURS, cap, engine) for engine in ("duckdb", "spark")
    )
    assert expected.totals().sum() > 1000 and len(expected.skipped) >= 8
    assert np.array_equal(list(found), list(expected))
    assert (found.skipped, found.first, found.last) == (expected.skipped, expected.first, expected.last)


@pytest.mark.parametrize("count", [None, "n"])
def test_a_cap_over_the_whole_span_is_identical(spark, files, count, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda size: "0123456789abcdef")
    source, engines = open_source(files, ReadOptions(person="user", count=count)), ("duckdb", "spark")
    expected, found = (source.count(GRID, HOURS, 3, engine, in_all=True) for engine in engines)
    (rows, people), on_spark = (source.rows_per_person(GRID, HOURS, engine) for engine in engines)
    assert expected.totals().sum() == rows.clip(max=3) @ people
    assert np.array_equal(list(found), list(expected)) and np.array_equal(on_spark, [rows, people])


def test_filters_are_identical(spark, tmp_path):
    rows = mixed_trips()
    rows.to_parquet(path := tmp_path / "trips.parquet")
    for where, kept in FILTERS:
        counts = open_source(path, ReadOptions(where=where)).count(GRID, PERIODS, engine="spark")
        assert np.array_equal(list(counts), counted_apart(rows[np.isin(rows.index % 6, kept)], GRID)), where


def test_text_files_are_refused_before_spark_starts(tmp_path):
    path = tmp_path / "trips.csv"
    path.write_text("time,lon,lat\n2024-11-02 08:00,-73.95,40.75\n")
    with pytest.raises(VeilgridError, match="Spark reads Parquet"):
        open_source(path).count(GRID, DAYS, engine="spark")
