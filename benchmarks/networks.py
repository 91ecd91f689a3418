"""Prints every forecaster's structure and query errors on the real files: the tables of docs/baselines.md.

    python benchmarks/networks.py DATA [--case NAME]... [--forecaster NAME]... [--history exact|releases]

DATA is the folder described in docs/results.md. All of it takes about ten minutes on one core.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.catalog import create_method
from veilgrid.core.estimation import merging
from veilgrid.core.evaluation import Protocol, compare_forecasters
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points
from veilgrid.core.time.likeness import hour_of_week, likeness
from veilgrid.models import FORECASTERS

sys.path.insert(0, str(Path(__file__).with_name("accuracy")))
from cases import CABS, CITIBIKE, GOBIKE, GOWALLA, LYFT, UBER
from markdown import show

CASES = {case.name.split(",")[0]: case for case in (UBER, GOBIKE, CITIBIKE, CABS, LYFT, GOWALLA)}
METHODS = {"exact": "paper", "releases": "veilgrid"}
DRAWS = {"exact": 6, "releases": 2}  # of noise, which plain noisy counts feel more
CONTROLS = ["seasonal", "last"]


def report(history: str, scores: dict[str, pd.DataFrame]) -> None:
    structure, queries = {}, {}
    for case, table in scores.items():
        for name, row in table.iterrows():
            label = FORECASTERS[name].label
            structure.setdefault(label, {})[case] = f"{row.structure_error:.3f}"
            queries.setdefault(label, {})[case] = f"{row.relative:.3f} / {row.absolute:.2f}"
    for case, table in scores.items():
        if {"st-lstm", *CONTROLS} <= set(table.index):
            change = table.loc["st-lstm"] / table.loc[CONTROLS].min() - 1
            label = "ST-LSTM against the better control"
            structure.setdefault(label, {})[case] = f"{change.structure_error:+.0%}"
            queries.setdefault(label, {})[case] = f"{change.relative:+.0%} / {change.absolute:+.0%}"
    show(f"Structure error, {history}", "forecaster", structure)
    show(f"Relative / absolute query error, {history}", "forecaster", queries)


def oracle_errors(points: Points, protocol: Protocol) -> dict[str, str]:
    """The structure error of the median of 21 drawn periods, at the rates of all other periods' like hours.

    It sees the future, and scales those rates to the mean total of like hours or to the period's own.
    """
    counts, rng, side = points.counts(), np.random.default_rng(0), points.grid.side
    hours = np.array([hour_of_week(counts.periods.clock(period)) for period in range(len(counts))])
    cells, errors = points.y.astype(int) * side + points.x.astype(int), {}
    for period in protocol.schedule(points)[1]:
        weights = likeness(hours[[period]], hours, 0.7, "type")[0]
        weights[period] = 0
        rates = np.bincount(cells, weights[points.period], side**2) / weights.sum()
        shares, truth = rates[rates > 0] / rates.sum(), counts.raster(period)
        for name, totals in (
            ("usual total", rng.poisson(rates.sum(), 21)),
            ("true total", [truth.sum()] * 21),
        ):
            rasters = np.zeros((21, side**2), int)
            rasters[:, rates > 0] = rng.multinomial(totals, shares)
            median = np.median([_matrix(raster.reshape(side, side)) for raster in rasters], axis=0)
            errors.setdefault(name, []).append(np.abs(median - _matrix(truth)).mean())
    return {name: f"{np.mean(values):.3f}" for name, values in errors.items()}


def _matrix(raster: np.ndarray) -> np.ndarray:
    return merging.encode(merging.merge(raster), len(raster))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--forecaster", action="append", choices=FORECASTERS)
    parser.add_argument("--history", action="append", choices=METHODS)
    parser.add_argument("--epsilon", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--oracle", action="store_true", help="only the structure error that hindsight leaves"
    )
    parser.add_argument("--days", type=int, help="go through so many days, and score all of the last quarter")
    given = parser.parse_args()
    protocol = Protocol(queries=100, scored_periods=96, seed=given.seed)
    cases = {name: replace(CASES[name], days=given.days or CASES[name].days) for name in given.case or CASES}
    if given.days:
        protocol = replace(protocol, max_periods=sys.maxsize, scored_periods=sys.maxsize)
    if given.oracle:
        rows = {name: oracle_errors(case.points(given.data), protocol) for name, case in cases.items()}
        return show("Structure error of an oracle", "data", rows)
    names, protection = given.forecaster or list(FORECASTERS), Protection(epsilon=given.epsilon)
    for history in given.history or METHODS:
        arguments = create_method, names, protection, replace(protocol, repeats=DRAWS[history])
        scores = {}
        for name, case in cases.items():
            table = compare_forecasters(case.points(given.data), *arguments, method=METHODS[history])
            scores[name] = table.set_index("forecaster")
            print(name, history, scores[name].round(4).to_string(), sep="\n", file=sys.stderr, flush=True)
        report(history, scores)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
