"""Tables about shapes over stretches of time. Explore and the viewer differ only in their `Source`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.answers.sums import Sums
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying import insights
from veilgrid.core.store.published import difference
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.laid_shape import LaidShape

_MOST_PERIODS, _MOST_MEANS = 750, 200  # points of a series: a month of hours, and half a year of days
_OF_THE_CHANGE = {"estimate": "change", "low": "change_low", "high": "change_high", "truth": "true_change"}


@dataclass(frozen=True)
class Source:
    """Released counts, and how their moments become answers: for a sum, and for `each` of some periods.

    `columns` say what a stretch's numbers are, and so does `about` in a phrase. A preview also
    knows a shape's `truth` in each of some periods, and its `origin` tells it from other previews.
    """

    sums: Sums
    answers: Callable[[Moments], Answers]
    each: Callable[[Moments, Ints], Answers]
    about: str
    columns: Callable[[Stretch], dict[str, Any]] = field(compare=False)
    truth: Callable[[LaidShape, Ints], Ints] | None = None
    origin: str = field(default="", compare=False)


@dataclass(frozen=True)
class Inquiry:
    """About some shapes, with their `names`. `batches` are their places, in the same order."""

    source: Source
    names: Sequence[str]
    shapes: Sequence[LaidShape]
    batches: Sequence[Places]
    progress: Progress = no_progress

    def ranking(self, stretch: Stretch, before: Stretch | None = None) -> pd.DataFrame:
        """With any change since `before`, and a `note` on an answer that is blank or for part of a shape."""
        answers = self.source.answers(self._moments([stretch.periods])[0])
        table = insights.ranking(self.names, answers, np.array([shape.km2 for shape in self.shapes]))
        notes = [
            "at no zone or station" if blank and not shape.outside else shape.note
            for shape, blank in zip(self.shapes, np.isnan(answers.estimate), strict=True)
        ]
        truths = {name: pd.Series(values[0]) for name, values in self._truth([stretch.periods]).items()}
        table = table.assign(**truths, note=pd.Series(notes))
        if before:
            change = self.change(stretch, before).drop(columns=["name", "after"])
            table = table.join(change.rename(columns=_OF_THE_CHANGE))
        return table

    def change(self, stretch: Stretch, before: Stretch) -> pd.DataFrame:
        """As `veilgrid query --before` gives it: the earlier sum is scaled to the length of the later."""
        groups, scale = [stretch.periods, before.periods], stretch.seconds / before.seconds
        moments = self._moments(groups)
        truths = {name: values[0] - scale * values[1] for name, values in self._truth(groups).items()}
        return pd.DataFrame({"name": self.names} | difference(moments[0], moments[1], scale) | truths)

    def series(self, stretch: Stretch) -> pd.DataFrame:
        """Period by period or, if they are many, a period's mean by days or weeks. No mean spans a gap."""
        table, chosen = stretch.timetable, stretch.periods
        most = len(chosen) if len(chosen) <= _MOST_PERIODS else _MOST_MEANS
        firsts = [step[0] for step in self.source.sums.steps(chosen, most)]
        groups = np.split(chosen, np.flatnonzero(np.isin(chosen, [*firsts, *table.after_gaps]))[1:])
        first, last = (np.array([group[end] for group in groups]) for end in (0, -1))
        rows = insights.times(table.starts[first], table.ends[last], table.timezone)
        if len(groups) < len(chosen):
            return self._means(rows.assign(periods=last - first + 1), groups)
        answers = self.source.each(self._moments(groups), chosen)
        return insights.by_name(rows.assign(periods=1), self.names, answers._asdict() | self._truth(groups))

    def typical_day(self, stretch: Stretch) -> pd.DataFrame:
        table = stretch.timetable
        return self._means(*insights.day_groups(stretch.periods, table.clock, table.length.hours))

    def _means(self, rows: pd.DataFrame, groups: list[Ints]) -> pd.DataFrame:
        sums = self.source.answers(self._moments(groups))._asdict() | self._truth(groups)
        return insights.means(rows, self.names, sums)

    def _moments(self, groups: list[Ints]) -> Moments:
        found = [self.source.sums.grouped(places, groups, self.progress) for places in self.batches]
        return Moments(*np.concatenate([[one.mean, one.variance, one.shared] for one in found], axis=2))

    def _truth(self, groups: list[Ints]) -> dict[str, Any]:
        """A row for each group, if the source knows it."""
        if not self.source.truth:
            return {}
        periods, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
        truth: Floats = np.full((len(groups), len(self.shapes)), np.nan)
        for column, shape in enumerate(self.shapes):
            if not shape.outside:
                truth[:, column] = np.add.reduceat(self.source.truth(shape, periods), starts)
            self.progress("Counting", column + 1, len(self.shapes))
        return {"truth": truth}
