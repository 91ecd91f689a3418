"""Trains forecasters period by period, and scores each on periods before it learns from them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.evaluation.contest import CreateMethod
from veilgrid.core.evaluation.errors import mark
from veilgrid.core.evaluation.protocol import METRICS, Progress, Protocol, setting_of
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.reading.counts import Counts, Points
from veilgrid.core.space import quadtree

_DEVIANCE_LEVEL = 5  # 32 by 32 regions, which every forecaster resolves


@dataclass(frozen=True)
class Lesson:
    """One period: the forecast made before it, its exact counts, and how the two compare."""

    period: int
    done: int
    total: int
    forecast: Forecast
    counts: Ints
    deviance: float  # the forecast's mean Poisson deviance on 32 by 32 regions
    loss: float | None  # the training loss, if the forecaster trains as it goes
    seconds: float  # spent forecasting and learning
    scores: dict[str, float] | None  # in scored periods only


def train(
    points: Points,
    create: CreateMethod,
    forecaster: str,
    protocol: Protocol,
    method: str = "veilgrid",
    *,
    counts: Counts | None = None,
) -> Iterator[Lesson]:
    """Runs `method` with a new forecaster at the protocol's one epsilon. Stop iterating to stop it."""
    if len(protocol.protections) > 1:
        raise VeilgridError("A forecaster is trained at one epsilon at a time.")
    used, scored = protocol.schedule(points)
    runner = create(method, setting_of(points), forecaster)
    counts = points.counts() if counts is None else counts
    if not runner.forecaster:
        raise VeilgridError(f"{runner.label} uses no forecaster.")
    rng = np.random.default_rng(protocol.seed)
    for done, period in enumerate(used, 1):
        when, raster = points.periods.clock(period), counts.raster(period)
        curator = PreviewCurator(raster, protocol.protections[0], rng)
        began = time.thread_time()
        forecast = runner.prepare(when)
        seconds = time.thread_time() - began
        release = runner.release(forecast, curator)
        began = time.thread_time()
        runner.learn(when, release, curator)
        seconds += time.thread_time() - began
        scores = None
        if period in scored:
            marks = pd.DataFrame(mark(release, protocol.quiz(points, period, 0)))
            errors = marks[marks.rounding == "median"][list(METRICS)].mean()
            scores = _partition_scores(forecast, raster) | {metric: errors[metric] for metric in METRICS}
        loss = getattr(runner.forecaster, "loss", None)
        yield Lesson(
            period, done, len(used), forecast, raster, _deviance(forecast, raster), loss, seconds, scores
        )


def score_lessons(lessons: Iterable[Lesson]) -> dict[str, float]:
    """Means over the scored periods, and the processor `seconds` of all.

    `structure_error` is in quadtree levels and `agreement` runs from 0 to 1, both against the exact counts'
    merged partition. `relative` and `absolute` are the errors of rounded answers, over all query sizes.
    """
    seconds, rows = 0.0, []
    for lesson in lessons:
        seconds += lesson.seconds
        if lesson.scores:
            rows.append(lesson.scores | {"deviance": lesson.deviance})
    return {str(name): mean for name, mean in pd.DataFrame(rows).mean().items()} | {"seconds": seconds}


def compare_forecasters(
    points: Points,
    create: CreateMethod,
    forecasters: Sequence[str],
    protocol: Protocol,
    progress: Progress | None = None,
    method: str = "veilgrid",
    *,
    counts: Counts | None = None,
) -> pd.DataFrame:
    """A row of `score_lessons` for each forecaster."""

    def lessons(finished: int, name: str) -> Iterator[Lesson]:
        for lesson in train(points, create, name, protocol, method, counts=counts):
            if progress:
                progress(finished * lesson.total + lesson.done, len(forecasters) * lesson.total)
            yield lesson

    scores = {name: score_lessons(lessons(finished, name)) for finished, name in enumerate(forecasters)}
    return pd.DataFrame(scores).T.reset_index(names="forecaster")


def _partition_scores(forecast: Forecast, counts: Ints) -> dict[str, float]:
    predicted, actual = merging.predicted_leaves(forecast), merging.merge(counts)
    difference = merging.encode(predicted, len(counts)) - merging.encode(actual, len(counts))
    return {
        "structure_error": float(np.abs(difference).mean()),
        "agreement": merging.agreement(predicted, actual),
    }


def _deviance(forecast: Forecast, counts: Ints) -> float:
    first = 4 ** min(_DEVIANCE_LEVEL, quadtree.depth_of(len(counts)))
    expected, seen = (
        quadtree.node_sums(raster)[first : 2 * first] for raster in (forecast.density(), counts)
    )
    return float(2 * np.mean(expected - seen + seen * np.log(seen.clip(1) / expected.clip(1e-9))))
