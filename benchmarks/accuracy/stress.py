"""Where a forecast cannot help: a first hour, and a crowd that nobody foresaw."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cases import HOURLY
from headline import EPSILONS
from markdown import gain_cell, show

from veilgrid.catalog import create_method
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.evaluation import METRICS, Protocol, errors_by_period, gains, summarise
from veilgrid.core.evaluation.errors import errors_by_size
from veilgrid.core.evaluation.protocol import QuerySet
from veilgrid.core.evaluation.sample import Sampler
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points

_RIVALS = ("ug", "ag", "privtree")
_QUERIES, _CROWDS, _SURGE_DAYS = 200, 12, 14
_SURGE_RUNS = 8  # one crowd that slips past the first look can halve a run's gain


def cold(data: Path) -> None:
    rows, protections = {}, [Protection(epsilon=epsilon) for epsilon in EPSILONS]
    for case in HOURLY:
        points, errors = case.points(data), []
        for period in range(170, 170 + 24 * 7, 7):  # every hour of the day once
            x, y = points.of(period).T
            alone = Points(points.grid, points.periods[period : period + 1], np.zeros(len(x), int), x, y)
            protocol = Protocol(queries=_QUERIES, seed=period)
            asked = {0: protocol.query_sets(alone, 0)}
            errors.append(
                errors_by_period(
                    alone, create_method, ["veilgrid", *_RIVALS], protections, protocol, query_sets=asked
                )
            )
        gain = gains(summarise(pd.concat(errors))).loc["veilgrid"]
        rows[case.name] = {f"ε {e:g}": gain_cell(*(gain[m][[e]] for m in METRICS)) for e in EPSILONS}
    show("A first hour, with no history: gain over the best of UG, AG and PrivTree", "data", rows)


def surges(data: Path) -> None:
    rows: dict[str, dict[str, str]] = {}
    for case in HOURLY:
        points = replace(case, days=_SURGE_DAYS).points(data)
        for epsilon in EPSILONS:
            runs = (_around_crowds(points, epsilon, seed) for seed in range(_SURGE_RUNS))
            ours, rivals = map(pd.concat, zip(*runs, strict=True))
            gain = rivals.groupby("method").error.mean().min() / ours.absolute.mean()
            cell = f"{gain_cell(pd.Series(gain))}, {ours.coverage.mean():.0%}"
            rows.setdefault(case.name, {})[f"ε {epsilon:g}"] = cell
    show("Around crowds: gain in absolute error over the best of those three, and coverage", "data", rows)


def _around_crowds(points: Points, epsilon: float, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Veilgrid's errors for each crowd of one run, and the rivals' means."""
    (points, asked), protection = _with_crowds(points, epsilon, seed), Protection(epsilon=epsilon)
    sample = Sampler(points, range(len(points.periods))).sample(protection)
    run = SimulatedRun(create_method("veilgrid", Setting(points.grid.side)), sample, seed)
    ours = pd.DataFrame(next(errors_by_size(run.release(at), asked[at][0], True)) for at in asked)
    rivals = errors_by_period(
        points, create_method, _RIVALS, [protection], Protocol(seed=seed), query_sets=asked
    )
    return ours, summarise(rivals).query("metric == 'absolute'")


def _with_crowds(points: Points, epsilon: float, seed: int) -> tuple[Points, dict[int, list[QuerySet]]]:
    """Crowds that stand out of the noise, at random places in the last day, with q3 boxes around them."""
    rng, side, asked = np.random.default_rng(1 + seed), points.grid.side, {}
    parts = [np.column_stack([points.period, points.x, points.y])]
    for period in range(len(points.periods))[1 - 2 * _CROWDS :: 2]:
        centre, size = rng.uniform(0.15, 0.85, 2) * side, int(rng.uniform(1, 3) * max(100, 50 / epsilon))
        crowd = rng.normal(centre, rng.uniform(0.003, 0.02) * side, (size, 2))
        parts.append(np.column_stack([np.full(size, period), crowd]))
        corner = centre - rng.uniform(0.01, 0.115, (_QUERIES, 2)) * side
        boxes = np.hstack([corner, corner + side / 8])
        asked[period] = [QuerySet.about(np.vstack([points.of(period), crowd]), boxes, ("surge",))]
    rows = np.vstack(parts)
    period, x, y = rows[np.argsort(rows[:, 0], kind="stable")].T
    return Points(points.grid, points.periods, period.astype(np.int64), x, y), asked
