"""One visitor's questions about a store's releases, and all that answering them keeps in memory."""

from functools import lru_cache, partial
from typing import Any

import pandas as pd

from veilgrid.core.answers.moments import Answers
from veilgrid.core.store.published import PublishedPeriod, meaning
from veilgrid.core.viewing.drawing import Shape
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.releases import Releases, periods_around
from veilgrid.core.viewing.task import Task

MAX_VISITOR_SHAPES = 20


class Visit:
    """The shapes themselves hold only their corners, so dropping this frees the rest."""

    def __init__(self, releases: Releases) -> None:
        self._releases, store = releases, releases.store
        self._laid = lru_cache(MAX_VISITOR_SHAPES)(partial(LaidShape, store.grid, support=store.support))
        self._series: tuple[object, Task[pd.DataFrame]] | None = None

    def answers(self, shapes: list[Shape], key: str, index: int) -> pd.DataFrame:
        """A row for each shape, which says what its numbers are. They are blank outside the area."""
        releases = self._releases
        period, places = releases.period(index, key), [self._laid(shape.geometry) for shape in shapes]
        table = pd.DataFrame([_answer(period, place) for place in places], columns=Answers._fields)
        table.insert(0, "name", [shape.name for shape in shapes])
        return table.assign(
            note=[
                "at no zone or station" if blank and not place.outside else place.note
                for place, blank in zip(places, table.estimate.isna(), strict=True)
            ],
            period=releases.periods.start[index].isoformat(),
            period_end=releases.periods.end[index].isoformat(),
            outage=releases.periods.outage[index],
            **meaning(releases.protection, period.basis),
        )

    def series(self, shape: Shape, key: str, index: int) -> Task[pd.DataFrame]:
        """A shape's answers in the periods around `index`. Each unbroken run of periods is one `stretch`."""
        asked = self._laid(shape.geometry), key, periods_around(index, len(self._releases.starts))
        if not self._series or self._series[0] != asked:
            self.stop()
            self._series = asked, Task(partial(_over_time, self._releases, *asked))
        return self._series[1]

    def stop(self) -> None:
        if self._series:
            self._series[1].stop()


def _answer(period: PublishedPeriod, place: LaidShape) -> list[float]:
    return [values[0] for values in period.answers(place.laid)]


def _over_time(
    releases: Releases, place: LaidShape, key: str, nearby: range, task: Task[Any]
) -> pd.DataFrame:
    rows = []
    for index in nearby:
        rows.append(_answer(releases.read(index, key), place))
        task.report(len(rows) / len(nearby))
    series = pd.DataFrame(rows, columns=Answers._fields)
    return series.assign(time=releases.starts[nearby], stretch=releases.after_gap[nearby].cumsum())
