"""Sums, brushes, the viewer and a filled gap, on a year of hours of the synthetic city.

python benchmarks/year.py STORE [--appended]

A STORE that does not exist is published first, which takes minutes: in surveyed runs, or with `--appended`
as an hourly feed would leave it. It is left as it is, so the next run can use it again.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import shapely
from querying import COMMAND, random_districts

import veilgrid
from veilgrid.core.answers.places import Boxes, Polygons
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.estimation import survey
from veilgrid.core.querying.insights import day_groups
from veilgrid.core.time.window import in_window
from veilgrid.core.viewing.releases import ESTIMATE, Releases

HOUR, WEEK = pd.Timedelta(hours=1), pd.Timedelta(weeks=1)
WINDOWS = [("fri", "18:00-22:00"), ("weekdays", "07:00-19:00"), ("mon-sat", "01:00-24:00")]
BRUSHES = 9
# A child's peak memory starts from its parent's, so a small process starts the command.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(sum(used[:2]), used.ru_maxrss)"
)


def publish_year(path, appended):
    choices = {"bounds": DEMO_BOUNDS, "start": DEMO_START, "epsilon": 1, "unit": "row"}
    with mock.patch.object(survey, "is_worth_taking", return_value=not appended):
        veilgrid.publish(demo_city("taxi", days=365), path, end=DEMO_START + 8760 * HOUR, **choices)


def row(what, seconds, cpu, peak):
    print(f"| {what} | {seconds:.2f} | {cpu:.2f} | {peak / 1024:.0f} |", flush=True)


def command(what, *arguments):
    began = time.perf_counter()
    used = subprocess.check_output([sys.executable, "-c", LAUNCHER, COMMAND, *map(str, arguments)])
    row(what, time.perf_counter() - began, *map(float, used.split()))


def timed(what, *works):
    """The median of some calls in this process."""
    times = []
    for work in works:
        began = time.perf_counter(), time.process_time()
        result = work()
        times.append(np.subtract((time.perf_counter(), time.process_time()), began))
    row(what, *np.median(times, axis=0), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return result


def query(path, folder):
    random_districts(200, np.random.default_rng(0)).to_file(file := folder / "districts.geojson")
    command("`query`, the whole area", "query", path)
    districts = "query", path, "--districts", file
    command("`query`, 200 districts", *districts)
    command("the same, from measurements alone", *districts, "--measurements-only")
    for days, hours in WINDOWS:
        command(f"200 districts, {days} {hours}", *districts, "--days", days, "--hours", hours)


def publish(path, folder):
    store, rows = veilgrid.open_store(path), demo_city("taxi", days=28)
    end = store.end().tz_localize(None)
    rows["time"] += ((end - DEMO_START) // WEEK - 2) * WEEK
    rows.to_parquet(file := folder / "rows.parquet")
    for what, first, last, *options in [
        ("`publish`, one more hour", 0, 1),
        ("a day, after a gap of an hour", 2, 26),
        ("filling that gap", 1, 2),
        ("an hour of last week again", -168, -167, "--again"),
        ("one more hour after that", 26, 27),
    ]:
        span = "--start", (end + first * HOUR).isoformat(), "--end", (end + last * HOUR).isoformat()
        command(what, "publish", file, "--out", path, *span, *options)


def view(path):
    def opened():
        releases = Releases(veilgrid.open_store(path))
        releases.summing.wait()
        return releases

    releases = timed("the viewer's reading of a store that has changed", opened)
    store, sums, rng = releases.store, releases.sums(ESTIMATE), np.random.default_rng(0)
    every = np.arange(sums.count)
    rectangle = Boxes.of(store.grid, (-30.02, 44.99, -29.98, 45.02))
    circle = Polygons.of(store.grid, [shapely.Point(-30, 45).buffer(0.02)])

    def brush(chosen):
        return lambda: (sums.density(chosen), sums.moments(rectangle, chosen))

    timed("the first map and rectangle of the whole year", brush(every))
    ranges = [every[first : last + 1] for first, last in np.sort(rng.choice(every, (BRUSHES, 2)))]
    timed("a brush: the map and a rectangle's answer", *map(brush, ranges))
    for days, hours in WINDOWS[:2]:
        inside = in_window(sums.starts, sums.ends, store.timezone, store.parameters.period, days, hours)
        timed(f"the same, {days} {hours}", *(brush(chosen[inside[chosen]]) for chosen in ranges))
    timed("a rectangle's series, by week", lambda: sums.grouped(rectangle, sums.steps(every, 200)))
    timed("a polygon's series, by week", lambda: sums.grouped(circle, sums.steps(every, 200)))
    _, hours = day_groups(every, releases.starts, 1)
    timed("a rectangle's typical weekday and weekend", lambda: sums.grouped(rectangle, hours))


def main(path, appended, folder):
    if not path.exists():
        # In another process, so that it does not count towards this one's memory.
        maker = get_context("spawn").Process(target=publish_year, args=(path, appended))
        maker.start()
        maker.join()
    print("| on a year of hours | seconds | of CPU | peak MB |\n|---|--:|--:|--:|")
    query(path, folder)
    publish(copy := shutil.copy(path, folder / "store"), folder)
    view(copy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--appended", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.store, options.appended, Path(scratch))
