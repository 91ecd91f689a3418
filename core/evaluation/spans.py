"""The questions that analysts ask: a place that has rows, over a period, a day, a week or everything."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from veilgrid.core.answers.moments import Answers
from veilgrid.core.arrays import Array, Floats
from veilgrid.core.evaluation.sample import rows_of
from veilgrid.core.evaluation.truth import count_in_boxes
from veilgrid.core.reading.counts import Points
from veilgrid.core.space.workload import QUERY_SIDES

SIZES = tuple(QUERY_SIDES)[:5]
# How many windows of each length are asked about, and how many rectangles of each size in each.
_ASKED = {"a period": (60, 8), "a day": (24, 10), "a week": (8, 20), "four weeks": (8, 20), "all": (1, 60)}
_HOURS = {"a day": 24, "a week": 168, "four weeks": 672}


class Window(NamedTuple):
    span: str
    periods: range
    boxes: Floats


class SpanQuestions:
    """Each rectangle lies around a row drawn at random. The arrays have an entry for each question."""

    def __init__(self, points: Points, periods: range, seed: int = 0) -> None:
        rng, self.windows, truths = np.random.default_rng(seed), [], []
        places = np.column_stack([points.x, points.y])
        for span, length in _lengths(len(periods), points.periods.hours).items():
            windows, each = _ASKED[span]
            size = points.grid.side * np.repeat([QUERY_SIDES[name] for name in SIZES], each)[:, None]
            for first in rng.integers(0, len(periods) - length + 1, windows):
                corner = rng.choice(places, len(size)) - rng.random((len(size), 2)) * size
                corner = corner.clip(0, points.grid.side - size)
                window = Window(span, periods[first : first + length], np.hstack([corner, corner + size]))
                self.windows.append(window)
                truths.append(count_in_boxes(places[rows_of(points, window.periods)], window.boxes))
        sizes = [len(window.boxes) for window in self.windows]
        self.truth = np.concatenate(truths)
        self.boxes = np.vstack([window.boxes for window in self.windows])
        self.first, self.end = np.repeat(
            [(w.periods.start, w.periods.stop) for w in self.windows], sizes, 0
        ).T
        self.spans = list(dict.fromkeys(window.span for window in self.windows))

    def means(self, values: Array) -> Floats:
        """A row for each span, and a column for each size."""
        return (np.bincount(self._kind, values) / np.bincount(self._kind)).reshape(-1, len(SIZES))

    def errors(self, estimate: Floats) -> Floats:
        """Mean absolute errors. Their floor keeps ratios finite where a method makes none."""
        return self.means(np.abs(estimate - self.truth)).clip(1e-3)

    def marks(self, answers: Answers | Floats) -> Iterator[dict[str, Any]]:
        """For each span and size: the mean `error` and `true` count, and the `coverage` of any intervals."""
        estimate = answers.estimate if isinstance(answers, Answers) else answers
        tables = {"error": self.errors(estimate), "true": self.means(self.truth)}
        if isinstance(answers, Answers):
            tables["coverage"] = self.means((answers.low <= self.truth) & (self.truth <= answers.high))
        for row, column in np.ndindex(len(self.spans), len(SIZES)):
            kind = {"span": self.spans[row], "size": SIZES[column]}
            yield kind | {name: table[row, column] for name, table in tables.items()}

    @cached_property
    def _kind(self) -> Array:
        return np.concatenate(
            [
                self.spans.index(span) * len(SIZES) + np.arange(len(SIZES)).repeat(len(boxes) // len(SIZES))
                for span, _, boxes in self.windows
            ]
        )


def span_table(marks: pd.DataFrame) -> pd.DataFrame:
    """A row for each epsilon and span, of geometric means over the sizes.

    It has each method's mean error in rows, the better rival's over Veilgrid's (`gain`), and Veilgrid's as a
    `share` of the true count. `coverage` is the plain share of true counts inside its 90% intervals.
    """
    keys, ours = ["epsilon", "span"], marks[marks.method == "veilgrid"]

    def geometric(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
        return values.apply(np.log).groupby([rows[key] for key in keys], sort=False).mean().apply(np.exp)

    table = pd.DataFrame(
        {name: geometric(rows, rows.error) for name, rows in marks.groupby("method", sort=False)}
    )
    return table.assign(
        gain=table.drop(columns="veilgrid").min(axis=1) / table.veilgrid,
        share=geometric(ours, ours.error / ours.true.where(ours.true > 0)),
        coverage=ours.groupby(keys, sort=False).coverage.mean(),
    )


def _lengths(periods: int, hours: float) -> dict[str, int]:
    """In periods. There are at most two between one period and all."""
    between = [(span, round(whole / hours)) for span, whole in _HOURS.items() if round(whole / hours) > 1]
    lengths = [("a period", 1), *between[:2]]
    return {span: length for span, length in lengths if length < periods} | {"all": periods}
