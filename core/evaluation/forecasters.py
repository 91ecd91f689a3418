"""Trains forecasters period by period, and scores each on periods before it learns from them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.evaluation.errors import errors_by_size
from veilgrid.core.evaluation.protocol import METRICS, Protocol, QuerySet
from veilgrid.core.evaluation.releases import histories, redraw, setting_of
from veilgrid.core.methods.base import CreateMethod
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space import quadtree

_DEVIANCE_LEVEL = 5  # 32 by 32 regions, which every forecaster resolves


@dataclass(frozen=True)
class TrainedPeriod:
    """The forecast made before a period, and how it compares with the exact counts."""

    period: int
    forecast: Forecast
    deviance: float  # the forecast's mean Poisson deviance on 32 by 32 regions
    loss: float | None  # the latest training loss before the period, if the forecaster trains as it goes
    seconds: float  # spent forecasting and learning since the last one that was yielded
    scores: dict[str, float] | None  # in scored periods only


def train(
    points: Points,
    create: CreateMethod,
    forecaster: str,
    protection: Protection,
    protocol: Protocol,
    progress: Progress = no_progress,
    *,
    method: str = "veilgrid",
    counts: Counts | None = None,
    only_scored: bool = False,
) -> Iterator[TrainedPeriod]:
    """Runs `method` with a new forecaster. Stop iterating to stop it."""
    used, scored = protocol.schedule(points)
    counts = points.counts() if counts is None else counts
    learner = create(method, setting_of(counts), forecaster)
    if not learner.forecaster:
        raise VeilgridError(f"{learner.label} uses no forecaster.")
    wanted = scored if only_scored else used
    forecasts, seconds = histories(learner, counts, protection, used, wanted, protocol.seed), 0.0
    for done, period in enumerate(used, 1):
        began = time.thread_time()
        forecast = next(forecasts)
        seconds += time.thread_time() - began
        if period in wanted:
            raster, scores = counts.raster(period), None
            if period in scored:
                releases = (
                    redraw(type(learner), forecast, counts, protection, period, draw, protocol.seed)
                    for draw in range(protocol.repeats)
                )
                scores = _scores(
                    zip(releases, protocol.query_sets(points, period), strict=True), forecast, raster
                )
            loss = getattr(learner.forecaster, "loss", None)
            yield TrainedPeriod(period, forecast, deviance(forecast, raster), loss, seconds, scores)
            seconds = 0.0
        progress(f"Training {forecaster}", done, len(used))


def mean_scores(periods: Iterable[TrainedPeriod]) -> dict[str, float]:
    """Means over the scored periods, and the processor `seconds` of all.

    `structure_error` is in quadtree levels and `agreement` runs from 0 to 1, both against the exact counts'
    merged partition. `relative` and `absolute` are the errors of rounded answers, over all query sizes.
    """
    seconds, rows = 0.0, []
    for trained in periods:
        seconds += trained.seconds
        if trained.scores:
            rows.append(trained.scores | {"deviance": trained.deviance})
    return {str(name): mean for name, mean in pd.DataFrame(rows).mean().items()} | {"seconds": seconds}


def compare_forecasters(
    points: Points, create: CreateMethod, forecasters: Sequence[str], *arguments: Any, **options: Any
) -> pd.DataFrame:
    """A row of `mean_scores` for each forecaster. The other arguments are those of `train`."""
    runs = {
        name: train(points, create, name, *arguments, only_scored=True, **options) for name in forecasters
    }
    scores = {name: mean_scores(run) for name, run in runs.items()}
    return pd.DataFrame(scores).T.reset_index(names="forecaster")


def period_scores(
    release: Release, forecast: Forecast, points: Points, counts: Ints, period: int, protocol: Protocol
) -> dict[str, float]:
    """One period's part of `mean_scores`. `counts` is its raster."""
    (queries,) = replace(protocol, repeats=1).query_sets(points, period)
    return _scores([(release, queries)], forecast, counts)


def _scores(draws: Iterable[tuple[Release, QuerySet]], forecast: Forecast, counts: Ints) -> dict[str, float]:
    rows = [row for draw in draws for row in errors_by_size(*draw) if row["rounding"] == "median"]
    errors = {name: float(np.mean([row[name] for row in rows])) for name in METRICS}
    return _partition_scores(forecast, counts) | errors


def _partition_scores(forecast: Forecast, counts: Ints) -> dict[str, float]:
    predicted, actual = merging.predicted_leaves(forecast), merging.merge(counts)
    difference = merging.encode(predicted, len(counts)) - merging.encode(actual, len(counts))
    return {
        "structure_error": float(np.abs(difference).mean()),
        "agreement": merging.agreement(predicted, actual),
    }


def deviance(forecast: Forecast, counts: Ints) -> float:
    """The mean Poisson deviance of the expected counts, on 32 by 32 regions."""
    first = 4 ** min(_DEVIANCE_LEVEL, quadtree.depth_of(len(counts)))
    expected, seen = (
        quadtree.node_sums(raster)[first : 2 * first] for raster in (forecast.density(), counts)
    )
    return float(2 * np.mean(expected - seen + seen * np.log(seen.clip(1) / expected.clip(1e-9))))
