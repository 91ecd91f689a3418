"""The errors of methods' answers to range queries."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.moments import median_count
from veilgrid.core.evaluation.contest import Contest, CreateMethod
from veilgrid.core.evaluation.protocol import Progress, Protocol, QuerySet, setting_of
from veilgrid.core.evaluation.tables import summarise
from veilgrid.core.methods.release import Release
from veilgrid.core.reading.counts import Counts, Points


def compare(
    points: Points,
    create: CreateMethod,
    methods: Sequence[str],
    protocol: Protocol,
    progress: Progress | None = None,
    **options: Any,
) -> pd.DataFrame:
    """`errors_by_period`, which says what the `options` are, summarised."""
    return summarise(errors_by_period(points, create, methods, protocol, progress, **options))


def errors_by_period(
    points: Points,
    create: CreateMethod,
    methods: Sequence[str],
    protocol: Protocol,
    progress: Progress | None = None,
    *,
    counts: Counts | None = None,
    forecaster: str | None = None,
    quizzes: Mapping[int, Sequence[QuerySet]] | None = None,
    intervals: bool = False,
) -> pd.DataFrame:
    """The rows of `mark` for each method, epsilon, scored period and repeat.

    Methods see `counts`, which may be capped; the truth is always all `points`. `forecaster` replaces the
    methods' own. `intervals` adds the coverage and width of those that have them.
    `quizzes`, one a repeat for each period, replace the protocol's choice of periods and queries.
    """
    used, scored = (range(max(quizzes) + 1), list(quizzes)) if quizzes else protocol.schedule(points)
    counts = points.counts() if counts is None else counts
    contest = Contest(create, methods, setting_of(points), protocol.protections, protocol.seed, forecaster)
    rows = []
    for done, period in enumerate(used, 1):
        asked: Sequence[QuerySet] = []
        if period in scored:
            asked = (
                quizzes[period]
                if quizzes
                else [protocol.quiz(points, period, n) for n in range(protocol.repeats)]
            )
        releases = contest.play(period, points.periods.clock(period), counts.raster(period), len(asked))
        for method, protection, repeat, release in releases:
            entry = {"method": method.name, "label": method.label, "private": method.private}
            entry |= {"epsilon": protection.epsilon, "period": period, "repeat": repeat}
            rows += [entry | row for row in mark(release, asked[repeat], intervals)]
        if progress:
            progress(done, len(used))
    table = pd.DataFrame(rows)
    return table.sort_values(
        "method", key=lambda names: names.map(list(methods).index), kind="stable", ignore_index=True
    )


def mark(release: Release, quiz: QuerySet, intervals: bool = False) -> Iterator[dict[str, Any]]:
    """Mean errors by query size. Rounding alone lowers them, so plain sums are marked in each way."""
    estimate = release.estimate(quiz.boxes)
    choices = {"median": estimate}
    if not release.belief:
        choices = {"none": estimate, "poisson": median_count(estimate, 1), "median": median_count(estimate)}
    for rounding, answers in choices.items():
        error = np.abs(answers - quiz.truth)
        scores = {"relative": error / quiz.base, "absolute": error}
        if intervals and release.belief:
            _, low, high = release.belief.box_moments(quiz.boxes).answers()
            scores |= {"coverage": (low <= quiz.truth) & (quiz.truth <= high), "width": high - low}
        for size, *means in zip(quiz.sizes, *map(quiz.by_size, scores.values()), strict=True):
            yield {"size": size, "rounding": rounding} | dict(zip(scores, means, strict=True))
