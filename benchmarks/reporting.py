"""The time and size of a report with 200 districts, and of a summed layer, through the command line.

python benchmarks/reporting.py [STORE ...]

With no STORE, a month of hours of the synthetic city is published at grids of 256 and 1,024.
benchmarks/year.py makes a year's store.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from querying import COMMAND

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city


def months(folder):
    choices = {"bounds": DEMO_BOUNDS, "start": DEMO_START, "end": "2024-04-04", "epsilon": 1, "unit": "row"}
    for side in (256, 1024):
        yield veilgrid.publish(demo_city(days=31), folder / f"month_{side}", grid=side, **choices).store


def measure(store, folder):
    bounds, districts = store.grid.bounds, folder / "districts.gpkg"
    seeds = shapely.multipoints(np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (200, 2)))
    gpd.GeoSeries(shapely.get_parts(shapely.voronoi_polygons(seeds)), crs=4326).clip(bounds).to_file(
        districts
    )
    for name, command in {
        "report.html": ["report", "--districts", districts],
        "cells.geojson": ["export", "--summed"],
        "cells.gpkg": ["export", "--summed"],
    }.items():
        before = os.times()
        subprocess.run(
            [COMMAND, *command, store.path, "--out", folder / name], check=True, capture_output=True
        )
        cpu, size = sum(os.times()[2:4]) - sum(before[2:4]), (folder / name).stat().st_size / 1e6
        print(
            f"| {len(store.periods()):,} | {store.grid.side} | {name} | {cpu:.1f} | {size:.1f} |", flush=True
        )


if __name__ == "__main__":
    print("| periods | grid | file | CPU seconds | MB |\n|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for store in map(veilgrid.open_store, sys.argv[1:] or months(Path(scratch))):
            measure(store, Path(scratch))
