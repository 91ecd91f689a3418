"""How often 90% intervals hold the truth, for one period, for sums and for differences between sums.

python benchmarks/intervals.py [FILE --bounds=W,S,E,N --start DAY]

It publishes three weeks of hours, of the synthetic city by default, and asks about the last two.
"""

import argparse
import tempfile
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.reading import open_source
from veilgrid.core.space.workload import random_boxes
from veilgrid.core.store.published import answers_from, symmetric_interval
from veilgrid.core.time.spans import to_seconds

WEEK = pd.Timedelta(weeks=1)
SUMS = (1, 24, 168)


def coverage(moments, truth, hours, assisted):
    """Of sums over so many hours, and of the differences between successive ones."""
    sums = [reduce(add, moments[at : at + hours]) for at in range(0, len(moments), hours)]
    true = truth.reshape(len(sums), hours, -1).sum(1)
    _, low, high = np.stack([answers_from(summed, assisted) for summed in sums], axis=1)
    mean, variance = np.stack([(summed.mean, summed.variance) for summed in sums], axis=1)
    least, most = symmetric_interval(np.diff(mean, axis=0), variance[1:] + variance[:-1])
    change = np.diff(true, axis=0)
    return np.mean((low <= true) & (true <= high)), np.mean((least <= change) & (change <= most))


def report(name, data, bounds, start, epsilon):
    with tempfile.TemporaryDirectory() as folder:
        choices = {"bounds": bounds, "start": start, "end": start + 3 * WEEK, "unit": "row"}
        store = veilgrid.publish(data, Path(folder, "store"), epsilon=epsilon, **choices).store
        periods = store.parameters.periods(store.parameters.start + WEEK, store.end())
        points = open_source(data).points(store.grid, periods)
        boxes = random_boxes(store.grid.side, 40, np.random.default_rng(0)).reshape(-1, 4)
        low, high = boxes[:, None, :2], boxes[:, None, 2:]
        truth = np.array(
            [((low <= xy) & (xy < high)).all(2).sum(1) for xy in map(points.of, range(len(periods)))]
        )
        for alone in (False, True):
            released = store.read(to_seconds(periods.starts), measurements_only=alone)
            moments = [period.model.box_moments(boxes) for period in released]
            cells = " | ".join(
                "{:.2f} / {:.2f}".format(*coverage(moments, truth, hours, not alone)) for hours in SUMS
            )
            print(f"| {name} | {epsilon} | {store.basis(alone)} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--bounds", type=lambda text: tuple(map(float, text.split(","))), default=DEMO_BOUNDS)
    parser.add_argument("--start", type=pd.Timestamp, default=DEMO_START)
    options = parser.parse_args()
    if options.file:
        cities = {options.file.stem: options.file}
    else:
        cities = {f"synthetic {form}": demo_city(form, days=21) for form in ("taxi", "stations")}
    print("| data | ε | basis | an hour: sum / difference | a day | a week |\n|---|--:|---|--:|--:|--:|")
    for city, rows in cities.items():
        for budget in (0.1, 1):
            report(city, rows, options.bounds, options.start, budget)
