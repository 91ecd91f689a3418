"""Prints every forecaster's structure and query errors on the real files: the tables of docs/baselines.md.

    python benchmarks/networks.py DATA [--case NAME]... [--forecaster NAME]... [--history exact|releases]

DATA is the folder described in docs/results.md. All of it takes about ten minutes on one core.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.catalog import create_method
from veilgrid.core.evaluation import Protocol, compare_forecasters
from veilgrid.core.privacy.protection import Protection
from veilgrid.models import FORECASTERS

sys.path.insert(0, str(Path(__file__).with_name("accuracy")))
from cases import CABS, CITIBIKE, GOBIKE, GOWALLA, LYFT, UBER
from markdown import show

CASES = {case.name.split(",")[0]: case for case in (UBER, GOBIKE, CITIBIKE, CABS, LYFT, GOWALLA)}
METHODS = {"exact": "paper", "releases": "veilgrid"}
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--forecaster", action="append", choices=FORECASTERS)
    parser.add_argument("--history", action="append", choices=METHODS)
    parser.add_argument("--epsilon", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    protocol = Protocol(queries=100, repeats=2, scored_periods=96, seed=given.seed)
    arguments = (
        create_method,
        given.forecaster or list(FORECASTERS),
        Protection(epsilon=given.epsilon),
        protocol,
    )
    for history in given.history or METHODS:
        scores = {}
        for name in given.case or CASES:
            table = compare_forecasters(CASES[name].points(given.data), *arguments, method=METHODS[history])
            scores[name] = table.set_index("forecaster")
            print(name, history, scores[name].round(4).to_string(), sep="\n", file=sys.stderr, flush=True)
        report(history, scores)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
