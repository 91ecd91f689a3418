"""How often 90% intervals hold the truth, for one period, for sums and for differences between sums.

python benchmarks/intervals.py [FILE --bounds=W,S,E,N --start DAY]

It publishes three weeks of hours, of the synthetic city by default, and asks about the last two.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import veilgrid
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.evaluation.truth import count_in_boxes
from veilgrid.core.reading import open_source
from veilgrid.core.space.workload import random_boxes

WEEK = pd.Timedelta(weeks=1)
SUMS, CHANGES = (1, 24, 168), 13


def coverage(store, rectangles, truth, hours, alone):
    """Of sums over so many hours, and of the differences between the last few of them."""
    edges = pd.date_range(end=store.end(), periods=len(truth) // hours + 1, freq=f"{hours}h")
    true = truth.reshape(len(edges) - 1, hours, -1).sum(1)
    spans = pd.DataFrame({"start": edges[:-1], "end": edges[1:]})
    asked = spans.merge(pd.DataFrame(rectangles, columns=["west", "south", "east", "north"]), how="cross")
    sums = veilgrid.query(store, asked, measurements_only=alone)
    changes = pd.concat(
        veilgrid.query(store, rectangles, before=(a, b), start=b, end=c, measurements_only=alone)
        for a, b, c in list(zip(edges, edges[1:], edges[2:], strict=False))[-CHANGES:]
    )
    return [
        np.mean((answers.low <= right.ravel()) & (right.ravel() <= answers.high))
        for answers, right in ((sums, true), (changes, np.diff(true, axis=0)[-CHANGES:]))
    ]


def report(name, data, bounds, start, epsilon):
    with tempfile.TemporaryDirectory() as folder:
        choices = {"bounds": bounds, "start": start, "end": start + 3 * WEEK, "unit": "row"}
        store = veilgrid.publish(data, Path(folder, "store"), epsilon=epsilon, **choices).store
        periods = store.parameters.periods(store.parameters.start + WEEK, store.end())
        points = open_source(data).points(store.grid, periods)
        boxes = random_boxes(store.grid.side, 40, np.random.default_rng(0))
        truth = np.array([count_in_boxes(points.of(index), boxes) for index in range(len(periods))])
        rectangles = store.grid.to_rectangles(boxes)
        for alone in (False, True):
            cells = " | ".join(
                "{:.2f} / {:.2f}".format(*coverage(store, rectangles, truth, hours, alone)) for hours in SUMS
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
