"""`veilgrid.report`. It stands above the rest of the API, since it draws with the app's components."""

from pathlib import Path
from typing import Any

from veilgrid.api.stores import open_store
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying.questions import read_questions
from veilgrid.core.querying.selection import When
from veilgrid.core.querying.summed import Summed
from veilgrid.core.querying.writing import check_destination, replacing
from veilgrid.core.reading import ReadOptions
from veilgrid.core.reading.polygons import district_names
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.viewing.drawing import Named
from veilgrid.ui.report.page import report_html


def report(
    store: Store | PathLike,
    out: PathLike,
    *,
    districts: Any = None,
    title: str | None = None,
    measurements_only: bool = False,
    progress: Progress = no_progress,
    **when: Any,
) -> None:
    """Writes one page that opens offline: a map, the series, the typical day, rankings and the statement.

    `districts` are polygons or stations, as `query` takes them. The periods are chosen as for `query` too.
    """
    store, path = open_store(store), check_destination(Path(out), [".html", ".htm"])
    summed = Summed(store, When(**when), measurements_only, progress)
    page = report_html(summed, () if districts is None else _named(store, districts), title)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", newline="\n")  # the page holds its script's digest


def _named(store: Store, districts: Any) -> Named:
    questions = read_questions(store, districts, ReadOptions())
    if questions.rectangles is not None:
        raise VeilgridError("Districts are polygons, or the stations that were published, not rectangles.")
    return list(zip(district_names(questions.table), questions.table.geometry, strict=True))
