"""Rows to counts, beside bare DuckDB and a geopandas spatial join, on a synthetic year of trips.

python benchmarks/reading.py [--rows 100000000] [--csv-rows 10000000]

Each figure is one run in a fresh process, timed after imports. Veilgrid's time includes opening the file
and accounting for skipped rows. The DuckDB peers only count their groups, and never fetch them.
Times are processor time, over all threads, since a busy machine distorts the clock's.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

WEST, SOUTH, EAST, NORTH = BOUNDS = (-74.05, 40.62, -73.77, 40.85)
CAP, JOINED_ROWS = 3, 500_000


def write_trips(path, rows):
    normal = "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
    duckdb.execute(f"""COPY (
        SELECT TIMESTAMP '2023-01-01' + to_seconds(range * 365 * 86400 // {rows}) AS time,
               round(-73.95 + 0.04 * {normal}, 5) AS lon, round(40.74 + 0.03 * {normal}, 5) AS lat,
               (random() ** 3 * 200000)::BIGINT AS person
        FROM range({rows})) TO '{path}'""")


def veilgrid(path, side, minutes, cap=None):
    periods = Periods.parse("2023-01-01", "2024-01-01", f"{minutes}min", "America/New_York")
    open_source(path, ReadOptions(person="person" if cap else None)).count(Grid(*BOUNDS, side), periods, cap)


def group_by(path, side, minutes, cap=None):
    ranked = f"QUALIFY row_number() OVER (PARTITION BY period, person ORDER BY hash(time, lon, lat)) <= {cap}"
    duckdb.execute(f"SET temp_directory = '{path}.spill'")
    duckdb.sql(f"""SELECT max(n) FROM (SELECT count(*) AS n FROM (
        SELECT epoch_us(time) // {minutes * 60_000_000} AS period,
               floor((lon - {WEST}) / {EAST - WEST} * {side})::INT AS x,
               floor((lat - {SOUTH}) / {NORTH - SOUTH} * {side})::INT AS y
        FROM '{path}' WHERE lon BETWEEN {WEST} AND {EAST} AND lat BETWEEN {SOUTH} AND {NORTH}
        {ranked if cap else ""}) GROUP BY period, x, y)""").fetchall()


def bare_read(path, *_shape):
    duckdb.sql(f"SELECT max(time), max(lon), max(lat) FROM '{path}'").fetchall()


def spatial_join(path, side, minutes):
    import geopandas
    import shapely

    began = time.process_time()
    trips = pd.read_parquet(path)
    y, x = np.divmod(np.arange(side * side), side)
    cells = shapely.box(*Grid(*BOUNDS, side).to_rectangles(np.column_stack([x, y, x + 1, y + 1])).T)
    points = geopandas.GeoDataFrame(trips, geometry=geopandas.points_from_xy(trips.lon, trips.lat))
    joined = points.sjoin(geopandas.GeoDataFrame(geometry=cells))
    joined.groupby([joined.time.dt.floor(f"{minutes}min"), "index_right"]).size()
    return time.process_time() - began


def timed(work):
    duckdb.execute("SET enable_progress_bar = false")
    began = time.process_time()
    seconds = work() or time.process_time() - began
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(work):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(timed, work).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--csv-rows", type=int, default=10_000_000)
    sizes = parser.parse_args()
    with TemporaryDirectory() as folder:
        rows = {f"{folder}/a.parquet": sizes.rows, f"{folder}/a.csv": sizes.csv_rows}
        rows[f"{folder}/small.parquet"] = JOINED_ROWS
        for path, size in rows.items():
            measure(partial(write_trips, path, size))
        parquet, csv, small = rows
        cases = [
            (parquet, (64, 1440), "DuckDB group-by", group_by),
            (parquet, (256, 10), "DuckDB group-by", group_by),
            (parquet, (256, 10, CAP), "DuckDB window, group-by", group_by),
            (csv, (256, 10), "DuckDB bare read", bare_read),
            (csv, (256, 10, CAP), "DuckDB window, group-by", group_by),
            (small, (256, 10), "geopandas spatial join", spatial_join),
        ]
        print("| input | grid, period, cap | Veilgrid s | M rows/s | peak GB | peer | s | peak GB | ratio |")
        print("|---|---|--:|--:|--:|---|--:|--:|--:|")
        for path, shape, name, peer in cases:
            ours, our_memory = measure(partial(veilgrid, path, *shape))
            theirs, their_memory = measure(partial(peer, path, *shape))
            side, minutes, cap = (*shape, "none")[:3]
            print(
                f"| {rows[path] / 1e6:g} M rows, {path.rsplit('.')[-1]} | {side}, {minutes} min, {cap} "
                f"| {ours:.2f} | {rows[path] / ours / 1e6:.1f} | {our_memory:.2f} "
                f"| {name} | {theirs:.2f} | {their_memory:.2f} | {ours / theirs:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
