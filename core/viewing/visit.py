"""One user's questions about the shapes on a map, and all that answering them keeps in memory."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from veilgrid.core.answers.places import Boxes, Places, Polygons
from veilgrid.core.arrays import Bools
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Shape
from veilgrid.core.viewing.inquiry import Inquiry, Source
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Result, Task

MAX_VISITOR_SHAPES = 20
MAX_CHARTED = 6  # shapes on one chart
_HEAD_START_SECONDS = 0.8  # work that is done by then is shown with no sign of waiting


class Layout:
    """Shapes laid on a grid, of which the `most` recent are kept. Districts are asked about together."""

    def __init__(self, grid: Grid, support: Bools | None, most: int) -> None:
        self._grid = grid
        self._one = lru_cache(most)(partial(LaidShape, grid, support=support))
        self._districts = lru_cache(1)(partial(Polygons.of, grid, support=support))

    def one(self, shape: Shape) -> LaidShape:
        return self._one(shape.geometry, district=shape.district)

    def batches(self, shapes: Sequence[Shape]) -> list[Places]:
        """Of shapes that are all of one `_kind`."""
        if len(shapes) > MAX_CHARTED and shapes[0].district:
            return [self._districts(tuple(shape.geometry for shape in shapes))]
        if _kind(shapes[0]) == "rectangle":
            return [Boxes.of(self._grid, [shape.geometry.bounds for shape in shapes])]
        return [self.one(shape).laid for shape in shapes]


def _kind(shape: Shape) -> str:
    return "district" if shape.district else "rectangle" if shape.is_rectangle else "polygon"


class _Job(NamedTuple):
    key: Hashable
    task: Task[Any]


class Visit:
    """It runs one task for each part of the page. `shared` lays the fixed shapes, once for all visitors.

    The shapes themselves hold only their corners, so dropping this frees the rest.
    Work is done inside `guard`.
    """

    def __init__(
        self,
        own: Layout,
        shared: Layout | None = None,
        guard: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self._own, self._shared, self.guard = own, shared or own, guard
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._jobs: dict[str, _Job] = {}
        self._asked: set[str] = set()

    def laid(self, shape: Shape) -> LaidShape:
        return self._layout(shape).one(shape)

    def inquiry(self, source: Source, shapes: Sequence[Shape], progress: Progress = no_progress) -> Inquiry:
        runs = (list(run) for _, run in groupby(shapes, _kind))
        batches = [places for run in runs for places in self._layout(run[0]).batches(run)]
        return Inquiry(source, [shape.name for shape in shapes], [*map(self.laid, shapes)], batches, progress)

    def work(
        self, part: str, key: Hashable, work: Callable[[Task[Any]], Result], *, slow: bool = False
    ) -> Task[Result]:
        """The task that a part of the page shows. When `key` changes, a new one takes its place."""
        turn = self._turns[part]

        def in_turn(task: Task[Any]) -> Result:
            # One that was stopped may be in a long step, and quick changes of mind must not pile them up.
            while not turn.acquire(timeout=0.02):
                task.report(0)
            try:
                with self.guard():
                    return work(task)
            finally:
                turn.release()

        self._asked.add(part)
        job = self._jobs.get(part)
        if not job or job.key != key or job.task.stopped:
            self._drop(part)
            job = self._jobs[part] = _Job(key, Task(in_turn, 0 if slow else _HEAD_START_SECONDS))
        return job.task

    def ask(
        self,
        part: str,
        source: Source,
        shapes: Sequence[Shape],
        question: Callable[..., Result],
        *about: Hashable,
    ) -> Task[Result]:
        """`question` is a method of `Inquiry`, and `about` are its arguments."""
        shapes = tuple(shapes)
        return self.work(
            part,
            (source, shapes, question, about),
            lambda task: question(self.inquiry(source, shapes, task.report_stage), *about),
        )

    def sweep(self) -> None:
        """Drops the tasks that the page has not asked for since the last sweep."""
        asked, self._asked = self._asked, set()
        for part in self._jobs.keys() - asked:
            self._drop(part)

    def stop(self) -> None:
        self._asked = set()
        self.sweep()

    def _drop(self, part: str) -> None:
        if job := self._jobs.pop(part, None):
            job.task.stop()

    def _layout(self, shape: Shape) -> Layout:
        return self._shared if shape.fixed else self._own
