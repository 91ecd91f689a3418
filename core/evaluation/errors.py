"""The errors of methods' answers to range queries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.moments import median_count
from veilgrid.core.answers.pool import ALONE, Pool
from veilgrid.core.evaluation import own
from veilgrid.core.evaluation.protocol import Protocol, QuerySet
from veilgrid.core.evaluation.releases import histories, history_key, redraw, setting_of
from veilgrid.core.methods import method_named
from veilgrid.core.methods.base import CreateMethod, Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading.counts import Counts, Points


def errors_by_period(
    points: Points,
    create: CreateMethod,
    methods: Sequence[str | type[Method]],
    protections: Sequence[Protection],
    protocol: Protocol,
    progress: Progress = no_progress,
    *,
    counts: Counts | None = None,
    forecasters: Mapping[str, own.Model] | None = None,
    query_sets: Mapping[int, Sequence[QuerySet]] | None = None,
    intervals: bool = False,
    pool: Pool = ALONE,
) -> pd.DataFrame:
    """The rows of `errors_by_size` for each method, protection, scored period and repeat.

    Methods see `counts`, which may be capped, and `pool` scales them up. The truth is always all `points`.
    `forecasters`, by method, replace their own. `intervals` adds the coverage and width of those that have
    them. `query_sets`, one a repeat for each period, replace the protocol's periods and queries.
    """
    used, scored = (range(max(query_sets) + 1), list(query_sets)) if query_sets else protocol.schedule(points)
    counts = points.counts() if counts is None else counts
    kinds = dict.fromkeys(method_named(each) if isinstance(each, str) else each for each in methods)
    entrants, setting = list(product(kinds, dict.fromkeys(protections))), setting_of(counts)
    runs = {}
    for method, protection in entrants:
        if (key := history_key(method, protection)) not in runs:
            learner = own.create_with(create, method, setting, (forecasters or {}).get(method.name))
            runs[key] = histories(learner, counts, protection, used, scored, protocol.seed)
    rows: dict[str, list[dict[str, Any]]] = {method.name: [] for method in kinds}
    for done, period in enumerate(used, 1):
        prepared = {key: next(run) for key, run in runs.items()}
        if period in scored:
            asked = query_sets[period] if query_sets else protocol.query_sets(points, period)
            drawn: dict[Any, Release] = {}  # a family's members answer from one release
            for (repeat, queries), (method, protection) in product(enumerate(asked), entrants):
                history = prepared[history_key(method, protection)]
                head = method_named(method.variant_of) if method.variant_of else method
                if (draw := (head, protection, repeat)) not in drawn:
                    drawn = {key: drawn[key] for key in drawn if key[0] is head and key[2] == repeat}
                    drawn[draw] = redraw(head, history, counts, protection, period, repeat, protocol.seed)
                release = replace(method(setting).with_answers(history, drawn[draw]), pool=pool)
                entry = {"method": method.name, "label": method.label, "private": method.private}
                entry |= {"epsilon": protection.epsilon, "period": period, "repeat": repeat}
                rows[method.name] += [entry | row for row in errors_by_size(release, queries, intervals)]
        progress("Releasing period by period", done, len(used))
    return pd.DataFrame([row for some in rows.values() for row in some])


def errors_by_size(release: Release, queries: QuerySet, intervals: bool = False) -> Iterator[dict[str, Any]]:
    """Means over all boxes, and over the occupied ones, which hold a row.

    Rounding alone lowers errors, so plain sums are scored in each way of rounding.
    """
    estimate = release.estimate(queries.boxes)
    choices = {"median": estimate}
    if not release.belief:
        choices = {"none": estimate, "poisson": median_count(estimate, 1), "median": median_count(estimate)}
    occupied = queries.truth > 0
    share = queries.by_size(occupied)
    for rounding, answers in choices.items():
        error = np.abs(answers - queries.truth)
        scores = {"relative": error / queries.base, "absolute": error}
        if intervals and release.belief:
            _, low, high = release.belief.box_moments(queries.boxes).answers()
            scores |= {"coverage": (low <= queries.truth) & (queries.truth <= high), "width": high - low}
        means = {name: queries.by_size(values) for name, values in scores.items()}
        for name, values in (scores | {"true": queries.truth}).items():
            means[f"occupied {name}"] = queries.by_size(values * occupied) / np.where(share, share, np.nan)
        for size, *row in zip(queries.sizes, *means.values(), strict=True):
            yield {"size": size, "rounding": rounding} | dict(zip(means, row, strict=True))
