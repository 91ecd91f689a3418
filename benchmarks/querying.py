"""Answers a second, from a week of the synthetic city, through Python and the command line.

python benchmarks/querying.py

The peer is what a consumer would otherwise do: overlay the rectangles on an export with geopandas.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.space.workload import random_boxes

COMMAND = Path(sys.executable).with_name("veilgrid")
PERIOD = "2024-03-08T18:00:00"
EDGES = ["west", "south", "east", "north"]


def report(what, count, work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    print(f"| {what} | {count:,} | {min(times):.3f} | {count / min(times):,.0f} |", flush=True)


def overlay(regions, asked):
    parts = gpd.overlay(asked.reset_index(names="query"), regions.assign(whole=regions.area))
    return (parts.noisy_count * parts.area / parts.whole).groupby(parts["query"]).sum()


def random_districts(count, rng):
    seeds = shapely.multipoints(rng.uniform(DEMO_BOUNDS[:2], DEMO_BOUNDS[2:], (count, 2)))
    return gpd.GeoSeries(shapely.get_parts(shapely.voronoi_polygons(seeds)), crs=4326).clip(DEMO_BOUNDS)


def peak_megabytes(*arguments):
    """Of the command, on Linux. A child's peak starts from its parent's, so a small process starts it."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, COMMAND, *arguments])) / 1024


def main(folder):
    choices = {"bounds": DEMO_BOUNDS, "start": DEMO_START, "end": "2024-03-11", "epsilon": 1, "unit": "row"}
    store = veilgrid.publish(demo_city("taxi", days=7), folder / "store", **choices).store
    rng = np.random.default_rng(0)
    million = store.grid.to_rectangles(
        rng.permutation(random_boxes(store.grid.side, 166_667, rng).reshape(-1, 4))
    )[:1_000_000]
    tenth = million[:100_000]

    def command(rectangles, *options):
        file = folder / f"{len(rectangles)}.csv"
        pd.DataFrame(rectangles, columns=EDGES).round(6).assign(period=PERIOD).to_csv(file, index=False)
        arguments = [COMMAND, "query", store.path, "--queries", file, *options]
        return lambda: subprocess.run(
            arguments, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )

    print("| on one release | answers | seconds | a second |\n|---|--:|--:|--:|")
    report("`period.estimates`", len(million), lambda: store.period(PERIOD).estimates(million))
    report("`period.answers`, with intervals", len(tenth), lambda: store.period(PERIOD).answers(tenth))
    report(
        "the same, from measurements alone",
        len(tenth),
        lambda: store.period(PERIOD, measurements_only=True).answers(tenth),
    )
    report(
        "`veilgrid.query`, as polygons",
        len(million),
        lambda: veilgrid.query(store, million, period=PERIOD, intervals=False),
    )
    report(
        "`veilgrid.query`, with intervals", len(tenth), lambda: veilgrid.query(store, tenth, period=PERIOD)
    )
    report("command, `--no-intervals`", len(million), command(million, "--no-intervals"), 2)
    report("command, with intervals", len(million), command(million), 1)
    report("command, a few rows", 10, command(million[:10]))
    regions = veilgrid.regions(store, period=PERIOD).to_crs("+proj=cea")
    asked = gpd.GeoDataFrame(geometry=shapely.box(*million[:500].T), crs=4326).to_crs(regions.crs)
    report("geopandas overlay, no intervals", len(asked), lambda: overlay(regions, asked), 1)

    print("\n| on all 168 releases | answers or regions | seconds | a second |\n|---|--:|--:|--:|")
    districts = random_districts(200, rng)
    report(
        "200 districts, each period, with intervals",
        200 * 168,
        lambda: veilgrid.query(store, districts, each=True),
        1,
    )
    for suffix in ("parquet", "gpkg", "geojson", "csv"):
        out = folder / f"export.{suffix}"
        report(
            f"export to .{suffix}",
            store.periods().regions.sum(),
            lambda out=out: veilgrid.export(store, out),
            1,
        )

    print("\n| `query --districts --each --out` | districts | peak MB |\n|---|--:|--:|")
    for count in (200, 2000):
        random_districts(count, rng).to_file(file := folder / f"districts_{count}.gpkg")
        for suffix in ("parquet", "gpkg", "geojson", "csv"):
            peak = peak_megabytes(
                "query", store.path, "--districts", file, "--each", "--out", folder / f"a.{suffix}"
            )
            print(f"| .{suffix} | {count:,} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
