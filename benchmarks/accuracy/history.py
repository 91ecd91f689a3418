"""Accuracy with no history, a long one, and one that stops being true."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CITIBIKE, HISTOGRAMS, HOURLY, LYFT, UBER, as_one_period, select
from markdown import gain_cells, marked, show
from runs import AGAINST_RIVALS, EPSILONS, QUERIES, query_sets_at, run

from veilgrid.core.evaluation import METRICS, gains, summarise
from veilgrid.core.evaluation.protocol import QuerySet
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.workload import QUERY_SIDES, random_boxes
from veilgrid.core.time.periods import Periods

_COLD_TARGET = 1 / 1.2
_REPEATS = 16
_ENDS = (0.1, 1.0)


def cold(data: Path) -> None:
    rows = {}
    for case in HOURLY:
        points, errors = case.points(data), []
        for period in range(170, 170 + 24 * 7, 7):  # every hour of the day once
            alone = as_one_period(
                select(points, points.period == period), points.periods[period : period + 1]
            )
            errors.append(
                run(alone, AGAINST_RIVALS, EPSILONS, query_sets_at(alone, [0], repeats=3), seed=period)
            )
        rows[case.name] = gain_cells(summarise(pd.concat(errors)), _COLD_TARGET)
    show("Gain in a first hour, with no history", "data", rows)

    rows, epsilons = {}, (0.01, 0.1, 1.0)
    for case in HOURLY:
        points = as_one_period(case.points(data), Periods.single())
        errors = run(points, AGAINST_RIVALS, epsilons, query_sets_at(points, [0], _REPEATS))
        rows[f"{case.name}, the whole month"] = gain_cells(summarise(errors), _COLD_TARGET)
    for name in HISTOGRAMS:
        errors = _on_histogram(np.load(data / "static" / f"{name}_256_256.npy").astype(np.int64), epsilons)
        rows[f"DPBench {name}"] = gain_cells(summarise(errors), _COLD_TARGET)
    show("Gain on single-period data", "data", rows)


def _on_histogram(raster: np.ndarray, epsilons: tuple[float, ...]) -> pd.DataFrame:
    """A histogram has no points, so its queries take whole cells."""
    grid, periods, rng = Grid(0, 0, 1, 1, len(raster)), Periods.single(), np.random.default_rng(0)
    query_sets = []
    for _ in range(_REPEATS):
        boxes = random_boxes(grid.side, QUERIES, rng).round()
        truth = SummedArea(raster).sums(boxes)
        query_sets.append(QuerySet(boxes, tuple(QUERY_SIDES), truth, np.maximum(truth, 0.001 * raster.sum())))
    counts = Counts.of(grid, periods, 0, np.arange(raster.size), raster.ravel())
    return run(
        Points(grid, periods, *np.empty((3, 0))), AGAINST_RIVALS, epsilons, {0: query_sets}, counts=counts
    )


def decay(data: Path) -> None:
    rows, week = {}, 168
    windows = {"day 1": range(24), "week 1": range(24, week)}
    windows |= {f"weeks {n}, {n + 1}": range((n - 1) * week, (n + 1) * week) for n in (2, 4, 6, 8)}
    for case in (UBER, CITIBIKE):
        points = replace(case, days=61).points(data)
        scored = [*range(24), *range(24, len(points.periods), 5)]
        rows |= _by_window(
            case.name, run(points, AGAINST_RIVALS, _ENDS, query_sets_at(points, scored)), windows
        )
    show("Gain over two months of learning from its own releases", "data", rows)


def recovery(data: Path) -> None:
    drop, rows = 24 * 21, {}
    windows = {
        f"hours {first} to {end}": range(drop + first, drop + end)
        for first, end in ((0, 12), (12, 24), (24, 48))
    }
    for case in (UBER, CITIBIKE):
        points = replace(case, days=23).points(data)
        half = np.random.default_rng(0).random(len(points)) < 0.5
        twin = select(points, half)
        query_sets = query_sets_at(twin, range(drop, drop + 48), repeats=2)
        halved = run(select(points, half | (points.period < drop)), AGAINST_RIVALS, _ENDS, query_sets)
        steady = run(twin, ["veilgrid"], _ENDS, query_sets).assign(method="steady")
        for (name, cells), epsilon in zip(_by_window(case.name, halved, windows).items(), _ENDS, strict=True):
            both = pd.concat([halved, steady]).query("epsilon == @epsilon")
            rows[name] = cells
            rows[f"{name}, over a run always at half"] = {
                window: gain_cells(summarise(both[both.period.isin(span)]), 0.9, rivals=("steady",))[
                    f"ε {epsilon:g}"
                ]
                for window, span in windows.items()
            }
    show("Gain after half of the points are removed", "data", rows)

    points = LYFT.points(data)
    drop = points.periods.index("2014-09-15")
    windows = {f"{15 + day} Sep": range(drop + 24 * day, drop + 24 * day + 24) for day in (-7, 0, 1, 2, 7)}
    query_sets = query_sets_at(points, [period for span in windows.values() for period in span], repeats=2)
    errors = run(points, AGAINST_RIVALS, _ENDS, query_sets)
    show("Gain around Lyft's own halving, on 15 September", "data", _by_window(LYFT.name, errors, windows))


def _by_window(name: str, errors: pd.DataFrame, windows: dict[str, range]) -> dict[str, dict[str, str]]:
    gain = {
        window: gains(summarise(errors[errors.period.isin(span)])).loc["veilgrid"]
        for window, span in windows.items()
    }
    return {
        f"{name}, ε {epsilon:g}": {
            window: " / ".join(marked(gain[window][metric, epsilon], 1) for metric in METRICS)
            for window in windows
        }
        for epsilon in _ENDS
    }
