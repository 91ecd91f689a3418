"""Answering from a store."""

from typing import TYPE_CHECKING, Any

from veilgrid.api.stores import open_store
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying import queries
from veilgrid.core.querying.questions import read_questions
from veilgrid.core.querying.selection import When
from veilgrid.core.reading import ReadOptions
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.time.spans import SpanLike

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def query(
    store: Store | PathLike,
    where: Any = None,
    *,
    before: SpanLike | None = None,
    each: bool = False,
    measurements_only: bool = False,
    intervals: bool = True,
    reading: ReadOptions | None = None,
    progress: Progress = no_progress,
    **when: Any,
) -> "GeoDataFrame":
    """The rows of `where`, in order, with `estimate` and a 90% interval from `low` to `high`.

    `where` is (west, south, east, north), a table or file with those columns, a polygon, a GeoDataFrame
    or a file of polygons; None is the whole area. `when` is `period`, or any of `start`, `end`, `days`
    and `hours`, whose periods are summed unless `each` is set. With `before`, a span, the estimate is
    the change since then.
    """
    store = open_store(store)
    asking = queries.AnswerOptions(
        when=When(**when), before=before, each=each, measurements_only=measurements_only, intervals=intervals
    )
    questions = read_questions(store, where, reading or ReadOptions())
    questions, answers = queries.answer(store, questions, asking, progress)
    return questions.with_geometry(
        questions.with_answers(answers.assign(basis=store.basis(measurements_only)))
    )
