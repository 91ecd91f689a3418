"""Publishes a long run of 10-minute periods of the synthetic city, then appends one period, as cron would.

python benchmarks/publishing.py [--days 365]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city

PERIOD = pd.Timedelta(minutes=10)
CHOICES = {"bounds": DEMO_BOUNDS, "start": DEMO_START, "period": PERIOD, "epsilon": 1, "unit": "row"}


def write_rows(folder, days):
    rows, end = demo_city("taxi", days=days + 1), DEMO_START + pd.Timedelta(days=days)
    rows[rows.time < end].to_parquet(folder / "rows.parquet")
    rows[rows.time >= end].to_parquet(folder / "next.parquet")
    rows[rows.time < DEMO_START + pd.Timedelta(days=1)].to_parquet(folder / "first.parquet")


def append_seconds(file, store):
    """The quickest of three runs of the command, start-up included, each adding one period."""
    times = []
    for _ in range(3):
        end = veilgrid.open_store(store).end() + PERIOD
        command = [Path(sys.executable).with_name("veilgrid"), "publish", file, "--out", store]
        began = time.perf_counter()
        subprocess.run([*command, "--end", end.isoformat(), "--allow-empty"], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


def main(folder, days):
    # In another process, so that making the rows does not count towards this one's memory.
    maker = get_context("spawn").Process(target=write_rows, args=(folder, days))
    maker.start()
    maker.join()
    store, began = folder / "store", time.perf_counter()
    end = DEMO_START + pd.Timedelta(days=days)
    done = veilgrid.publish(folder / "rows.parquet", store, end=end, **CHOICES)
    seconds = time.perf_counter() - began

    veilgrid.publish(folder / "first.parquet", folder / "small", end=DEMO_START + 48 * PERIOD, **CHOICES)
    early = append_seconds(folder / "first.parquet", folder / "small")
    late = append_seconds(folder / "next.parquet", store)
    figures = {
        f"Publish {done.released:,} periods, reading included": f"{seconds:,.1f} s",
        "Peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB",
        "Measurements and belief, a period": f"{done.store.bytes_per_period():,.0f} bytes",
        "The whole file, a period": f"{store.stat().st_size / done.released:,.0f} bytes",
        "Append one period to a store of 48": f"{early:.2f} s",
        f"Append one period to a store of {done.released:,}": f"{late:.2f} s",
    }
    print("| | |\n|---|--:|", *(f"| {name} | {value} |" for name, value in figures.items()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().days)
