"""Answering from a store."""

import warnings
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from veilgrid.api.stores import open_store
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying.answer_table import AnswerTable
from veilgrid.core.querying.queries import AnswerOptions, answer
from veilgrid.core.querying.questions import read_questions
from veilgrid.core.querying.selection import When
from veilgrid.core.reading import ReadOptions
from veilgrid.core.store.store import PathLike, Store

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class AnswerWarning(UserWarning):
    """An answer is blank, or may not mean what it seems to."""


def query(store: Store | PathLike, where: Any = None, **options: Any) -> "GeoDataFrame":
    """The rows of `where`, in order, with `estimate` and a 90% interval from `low` to `high`.

    It is `ask(...).to_frame()`, with the notes as warnings.
    """
    answers = ask(store, where, **options)
    for note in answers.notes:
        warnings.warn(note, AnswerWarning, stacklevel=2)
    return answers.to_frame()


def ask(
    store: Store | PathLike,
    where: Any = None,
    *,
    reading: ReadOptions | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> AnswerTable:
    """Answers that are not yet joined to their shapes, so that millions can be written in little memory.

    `where` is (west, south, east, north), a table or file with those columns, a polygon, a GeoDataFrame
    or a file of polygons or stations; None is the whole area. The periods are `period`, or any of `start`,
    `end`, `days` and `hours`, and are summed unless `each` is set. With `before`, a span, the estimate is
    the change since then. `measurements_only` leaves the forecast out, and `intervals=False` is quicker.
    """
    store = open_store(store)
    when = When(**{field.name: options.pop(field.name, None) for field in fields(When)})
    chosen = AnswerOptions(when=when, **options)
    return answer(store, read_questions(store, where, reading or ReadOptions()), chosen, progress)
