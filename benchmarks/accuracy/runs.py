"""The learning runs, as a live feed makes them. Several tables read each, so each is made once."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case, with_crowds

from veilgrid.catalog import create_method
from veilgrid.core.evaluation import Protocol, errors_by_period, summarise
from veilgrid.core.evaluation.protocol import QuerySet
from veilgrid.core.evaluation.tables import RIVALS
from veilgrid.core.methods import METHODS
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading.counts import Points

EPSILONS = (0.1, 0.5, 1.0)
AGAINST_RIVALS = ("veilgrid", *RIVALS)
QUERIES, SCORED, CROWDS = 200, 96, 12


def query_sets_at(points: Points, periods: Iterable[int], repeats: int = 1) -> dict[int, list[QuerySet]]:
    protocol = Protocol(queries=QUERIES, repeats=repeats)
    return {int(period): protocol.query_sets(points, period) for period in periods}


def late_query_sets(points: Points, spare: int = 0) -> dict[int, list[QuerySet]]:
    """For random periods of the last quarter, short of the final `spare` ones."""
    late = np.arange(len(points.periods) * 3 // 4, len(points.periods) - spare)
    return query_sets_at(points, np.random.default_rng(0).permutation(late)[:SCORED])


def run(
    points: Points,
    methods: Sequence[str],
    epsilons: tuple[float, ...],
    query_sets: dict[int, list[QuerySet]],
    seed: int = 0,
    **options,
) -> pd.DataFrame:
    protections, protocol = [Protection(epsilon=epsilon) for epsilon in epsilons], Protocol(seed=seed)
    return errors_by_period(
        points, create_method, methods, protections, protocol, query_sets=query_sets, **options
    )


@cache
def full_run(case: Case, data: Path) -> pd.DataFrame:
    """Every method. The last 24 periods have crowds added, whose queries have the size "surge"."""
    points = case.points(data)
    query_sets = late_query_sets(points, spare=2 * CROWDS)
    parts = [run(points, ["paper"], EPSILONS, query_sets)]
    others = [name for name in METHODS if name != "paper"]
    for epsilon in EPSILONS:
        crowded, surges = _add_crowds(points, epsilon)
        parts.append(run(crowded, others, (epsilon,), query_sets | surges, intervals=True))
    return pd.concat(parts, ignore_index=True)


@cache
def ordinary_summary(case: Case, data: Path) -> pd.DataFrame:
    errors = full_run(case, data)
    return summarise(errors[errors["size"] != "surge"])


def _add_crowds(points: Points, epsilon: float) -> tuple[Points, dict[int, list[QuerySet]]]:
    """Crowds large enough to stand out of the noise, at random places, with q3 boxes around them."""
    rng, side = np.random.default_rng(1), points.grid.side
    centres = {len(points.periods) - 1 - 2 * n: rng.uniform(0.15, 0.85, 2) * side for n in range(CROWDS)}
    crowds = {
        period: rng.normal(
            centre, rng.uniform(0.003, 0.02) * side, (int(rng.uniform(1, 3) * max(100, 50 / epsilon)), 2)
        )
        for period, centre in centres.items()
    }
    crowded, query_sets = with_crowds(points, crowds), {}
    for period, centre in centres.items():
        corner = centre - rng.uniform(0.01, 0.115, (QUERIES, 2)) * side
        query_sets[period] = [
            QuerySet.about(crowded.of(period), np.hstack([corner, corner + side / 8]), ("surge",))
        ]
    return crowded, query_sets
