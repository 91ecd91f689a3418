"""Prints every forecaster's structure and query errors on the real files: the tables of docs/baselines.md.

    python benchmarks/networks.py DATA [--case NAME]... [--forecaster NAME]... [--history exact|releases]

DATA is the folder described in docs/results.md. All of it takes about a quarter of an hour on one core.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.catalog import create_method
from veilgrid.core.estimation import merging
from veilgrid.core.evaluation import Protocol, mean_scores, train
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points
from veilgrid.core.time.likeness import hour_of_week, likeness
from veilgrid.models import FORECASTERS

sys.path.insert(0, str(Path(__file__).with_name("accuracy")))
from cases import CABS, CITIBIKE, EAST_BAY, GOBIKE, GOWALLA, LYFT, UBER
from markdown import show

CASES = {case.name.split(",")[0]: case for case in (UBER, GOBIKE, CITIBIKE, CABS, LYFT, GOWALLA, EAST_BAY)}
METHODS = {"exact": "paper", "releases": "veilgrid"}
DRAWS = {"exact": 6, "releases": 2}  # of noise, which plain noisy counts feel more
CONTROLS = ["seasonal", "last"]
ERRORS = ["structure_error", "relative", "absolute"]


def report(history: str, scores: dict[str, pd.DataFrame]) -> None:
    """Each case's table has a row for each forecaster and scored period."""
    structure, queries, against = {}, {}, {}
    for case, table in scores.items():
        means = table.groupby(level=0, sort=False).mean()
        for name, row in means.iterrows():
            label = FORECASTERS[name].label
            structure.setdefault(label, {})[case] = f"{row.structure_error:.3f}"
            queries.setdefault(label, {})[case] = f"{row.relative:.3f} / {row.absolute:.2f}"
        for others, names in (("the better control", CONTROLS), ("the tree", ["tree"])):
            if {"st-lstm", *names} <= set(means.index):
                for error in ERRORS:
                    own, other = (table[error][name] for name in ("st-lstm", means[error][names].idxmin()))
                    change = (own - other) / other.mean()
                    cell = f"{change.mean():+.0%} ± {100 * change.sem():.0f}"
                    against.setdefault(f"{error}, against {others}", {})[case] = cell
    show(f"Structure error, {history}", "forecaster", structure)
    show(f"Relative / absolute query error, {history}", "forecaster", queries)
    if against:
        show(f"ST-LSTM, {history}, with standard errors over periods", "error", against)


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
        drawn, scores = replace(protocol, repeats=DRAWS[history]), {}
        for name, case in cases.items():
            run = partial(train, case.points(given.data), create_method, method=METHODS[history])
            runs = {each: list(run(each, protection, drawn, only_scored=True)) for each in names}
            means = pd.DataFrame({each: mean_scores(periods) for each, periods in runs.items()}).T
            print(name, history, means.round(4).to_string(), sep="\n", file=sys.stderr, flush=True)
            scores[name] = pd.concat({each: pd.DataFrame(one.scores for one in runs[each]) for each in names})
        report(history, scores)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
