"""Data: choose the rows, confirm their columns, and set the area and the periods of the previews."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import streamlit as st

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.preview.dataset import MAX_PERIODS, Dataset
from veilgrid.core.reading import Inspection, Skipped
from veilgrid.core.reading.formats import SUFFIXES
from veilgrid.core.reading.rows import Problem
from veilgrid.core.store.database import is_veilgrid_file
from veilgrid.core.wording import counted
from veilgrid.ui import charts
from veilgrid.ui.access import is_holder
from veilgrid.ui.columns import column_choices
from veilgrid.ui.extent import area_fields, area_map, period_choices
from veilgrid.ui.project_tools import save_project_button
from veilgrid.ui.session import DEMOS, Choice, Session, current, explain_reading
from veilgrid.ui.widgets import (
    TIME_LIMITS,
    bound,
    facts,
    figures,
    link_to,
    remember,
    say,
    show_refusal,
    split,
    tabs,
)
from veilgrid.ui.wording import LABELS, clock, explain


def page() -> None:
    session = current()
    session.notice_changes()
    view, side = split(440, side_first=True)
    with view:
        show_refusal()
    # Each part keeps its place as the others grow and shrink, or it would show twice until the run ends.
    origin, columns, extent = (side.container(gap="xsmall") for _ in range(3))
    with origin:
        _origin(session)
    found = None
    with view.container(), _explained(session):
        found = session.inspection()
    if session.choice.files:
        with columns, suppress(VeilgridError):  # the reason is already on show
            st.markdown("**Columns**")
            column_choices(session, session.source().options if found else None)
    if not found:
        return
    area = None
    with view, _explained(session):
        with suppress(VeilgridError):  # the summary gives the reason, under a map to draw another on
            area = session.grid()
        height = f"calc(100vh - {285 + 30 * min(len(found.notes) + 2 * len(_unusable(found)), 3)}px)"
        area_map(session, area, lambda bounds: session.choose(bounds=bounds), height)
        _summary(session, found)
    with view:
        _skipped(found)
    if found.rows:
        with extent:
            st.markdown("**Area** &nbsp; :gray[type it, or drag it on the map]")
            bounds = session.choice.bounds or session.suggested_area()
            area_fields("area", bounds, lambda bounds: session.choose(bounds=bounds))
            period_choices(session)
            if found.start:
                _span(session)
            with st.container(horizontal=True):
                link_to("Explore", "Explore these rows")
                save_project_button(session)


@contextmanager
def _explained(session: Session) -> Iterator[None]:
    try:
        yield
    except VeilgridError as error:
        explain_reading(session, error)


def _origin(session: Session) -> None:
    choice = session.choice
    origins = ("Demo", "Upload", "Path") if is_holder() else ("Demo", "Upload")
    st.markdown("**Rows** &nbsp; :gray[each a time and a place; they stay on this machine]")
    origin = tabs("origin", *origins, first=1 if session.uploaded else 2 if choice.files else 0)
    if origin == "Demo":
        bound(
            st.radio,
            "Demo",
            "demo",
            None if choice.files else choice.demo,
            lambda form: session.open(Choice(demo=form)),
            options=DEMOS,
            format_func=DEMOS.get,
            label_visibility="collapsed",
        )
    elif origin == "Upload":
        _uploads(session)
    else:
        bound(
            st.text_input,
            "Path",
            "path",
            "" if session.uploaded else next(iter(choice.files), ""),
            partial(_open_path, session),
            placeholder="trips.parquet, a folder, or trips-*.csv",
            label_visibility="collapsed",
        )
    if not is_holder():
        st.caption("To open this machine's files, follow the link in the terminal that started the app.")


def _open_path(session: Session, text: str) -> None:
    if path := text.strip().strip("\"'"):
        if _is_store(path):
            raise VeilgridError(
                f"{Path(path).name} is a store or a ledger, and holds no rows. "
                "To add periods to a store, open the rows here and name the store on Publish."
            )
        session.open_path(path)


def _is_store(path: str) -> bool:
    try:
        return is_veilgrid_file(expanded(path))
    except (OSError, RuntimeError):  # reading it will give the cause
        return False


def _uploads(session: Session) -> None:
    listed = st.file_uploader(
        "Files of times and places",
        SUFFIXES,
        accept_multiple_files=True,
        key="uploads",
        on_change=lambda: session.open_uploads(st.session_state["uploads"]),
        label_visibility="collapsed",
    )
    paths = session.uploads["rows"].paths
    if len(paths) > 1:
        bound(
            st.checkbox,
            f"Read all {len(paths)} files as one data set",
            "together",
            session.choice.files == paths,
            lambda together: session.choose(files=paths if together else paths[-1:]),
        )
    if session.uploaded:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text("Reading " + ", ".join(Path(file).name for file in session.choice.files))
            if not listed:  # the control forgets its files when it leaves the screen
                st.button("Remove", icon=":material/close:", on_click=session.open_uploads, args=([],))


def _span(session: Session) -> None:
    start, end = session.choice.start, session.choice.end
    with suppress(VeilgridError):  # the reason is already on show
        first, last = (time.tz_localize(None).to_pydatetime() for time in session.periods().edges[[0, -1]])
        start, end = start or first, end or last
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for name, time, keep in (
            ("start", start, lambda time: session.choose(start=time)),
            ("end", end, lambda time: session.choose(start=start, end=time)),
        ):
            bound(st.datetime_input, LABELS[name], name, time, keep, **TIME_LIMITS)


def _summary(session: Session, found: Inspection) -> None:
    with st.container():
        dataset = session.dataset()
        source, periods = session.source(), dataset.periods
        left_out = remember("left out", dataset, lambda: source.count(dataset.grid, periods).skipped)
        untimely = left_out.get(Problem.OUTSIDE_SPAN.reason, 0)
        astray = sum(left_out.get(far.reason, 0) for far in (Problem.OUTSIDE_AREA, Problem.INSIDE_IF_SWAPPED))
        figures(
            {
                "row in use" if len(dataset.points) == 1 else "rows in use": len(dataset.points),
                "outside the area": astray,
                "skipped": sum(entry.rows for entry in _unusable(found)),
                "period" if len(periods) == 1 else "periods": len(periods),
            }
            | ({"filtered out": left_out.get(Problem.FILTERED.reason, 0)} if source.options.where else {})
            | ({"outside the span": untimely} if untimely else {})
        )
    if untimely:
        say(_why_outside_the_span(dataset, found, untimely), "info")
    if len(periods) > 1:
        st.altair_chart(charts.volume(periods.edges, dataset.volume), height=150, width="stretch")


def _why_outside_the_span(dataset: Dataset, found: Inspection, rows: int) -> str:
    assert found.start and found.end
    why = (
        f"The previews leave out {counted(rows, 'row')} ({rows / found.rows:.0%}) outside the span. "
        f"The rows run from {clock(found.start)} to {clock(found.end)}."
    )
    if len(dataset.periods) == MAX_PERIODS:
        why += f" A preview holds at most {MAX_PERIODS:,} periods: choose longer ones, or move “From”."
    return why


def _unusable(found: Inspection) -> list[Skipped]:
    return [entry for entry in found.skipped if entry.reason != Problem.FILTERED.reason]


def _skipped(found: Inspection) -> None:
    for note in found.notes:
        say(note, "info")
    if _unusable(found):
        st.markdown("**Skipped rows**")
        facts(
            {
                f"{entry.rows:,} × {explain(entry.reason)}": "such as " + "; ".join(entry.examples)
                for entry in _unusable(found)
            }
        )
