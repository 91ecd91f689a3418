"""Data: choose the rows, confirm their columns, and set the area and the periods."""

import zoneinfo
from contextlib import suppress
from functools import cache, partial
from typing import Any

import streamlit as st

from veilgrid.core.errors import VeilgridError
from veilgrid.core.preview.dataset import surroundings
from veilgrid.core.preview.panels import overview_panel
from veilgrid.core.reading import Inspection
from veilgrid.core.reading.formats import SUFFIXES
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing, area_of, polygon, rectangle
from veilgrid.ui import charts
from veilgrid.ui.access import is_holder
from veilgrid.ui.columns import column_choices
from veilgrid.ui.map import Ground, show_map
from veilgrid.ui.session import DEMOS, Choice, Session, current, explain_reading
from veilgrid.ui.shape_tools import EDGES
from veilgrid.ui.widgets import (
    TIME_LIMITS,
    bound,
    facts,
    figures,
    link_to,
    messages,
    remember,
    say,
    show_refusal,
    split,
    tabs,
)

_PERIODS = ("10min", "15min", "30min", "1h", "3h", "6h", "1d", "1w")
_SIDES = (64, 128, 256, 512)


def page() -> None:
    session = current()
    view, side = split(440, side_first=True)
    with view:
        show_refusal()
    with side:
        _origin(session)
    found = None
    with view.container():
        try:
            found = session.inspection()
        except VeilgridError as error:
            explain_reading(session, error)
    if session.choice.files:
        with side, suppress(VeilgridError):  # the reason is already on show
            st.markdown("**Columns**")
            column_choices(session, session.source().options if found else None)
    if found:
        with view, messages():
            _area_map(session)
            _summary(session, found)
        if found.rows:
            with side:
                _area(session)
                _periods(session, found)
                link_to("Explore", "Explore these rows")
        with view:
            _skipped(found)


def _origin(session: Session) -> None:
    origins = ("Demo", "Upload", "Path") if is_holder() else ("Demo", "Upload")
    st.markdown("**Rows** &nbsp; :gray[each a time and a place; they stay on this machine]")
    origin = tabs("origin", *origins, first=2 if session.choice.files and not session.uploaded else 0)
    if origin == "Demo":
        showing = None if session.choice.files else session.choice.demo
        bound(
            st.radio,
            "Demo",
            "demo",
            showing,
            lambda form: session.open(Choice(demo=form)),
            options=DEMOS,
            format_func=DEMOS.get,
            label_visibility="collapsed",
        )
    elif origin == "Upload":
        st.file_uploader(
            "Files of times and places",
            SUFFIXES,
            accept_multiple_files=True,
            key="uploads",
            on_change=lambda: session.open_uploads(st.session_state["uploads"]),
            label_visibility="collapsed",
        )
    else:
        path = "" if session.uploaded else next(iter(session.choice.files), "")
        bound(
            st.text_input,
            "Path",
            "path",
            path,
            partial(_open_path, session),
            placeholder="trips.parquet, a folder, or trips-*.csv",
            label_visibility="collapsed",
        )


def _open_path(session: Session, text: str) -> None:
    if path := text.strip().strip("\"'"):
        session.open(Choice((path,)))


def _area(session: Session) -> None:
    st.markdown("**Area** &nbsp; :gray[type it, or drag it on the map]")
    bounds = session.choice.bounds or session.suggested_area()

    def keep(index: int, value: float) -> None:
        session.choose(bounds=(*bounds[:index], value, *bounds[index + 1 :]))

    for index, column in enumerate(st.columns(4, gap="xsmall")):
        bound(
            column.number_input,
            EDGES[index],
            f"area {index}",
            float(bounds[index]),
            partial(keep, index),
            step=0.01,
            format="%g",
        )


def _periods(session: Session, found: Inspection) -> None:
    choice = session.choice
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        if found.start:
            periods = dict.fromkeys([*_PERIODS, choice.period])
            bound(
                st.selectbox,
                "Period",
                "period",
                choice.period,
                lambda period: session.choose(period=period, end=None),
                options=periods,
                accept_new_options=True,
            )
            bound(
                st.selectbox,
                "Time zone",
                "timezone",
                choice.timezone,
                lambda zone: session.choose(timezone=zone),
                options=_zones(),
                width=190,
            )
        bound(
            st.selectbox,
            "Cells a side",
            "side",
            choice.side,
            lambda side: session.choose(side=side),
            options=_SIDES,
        )
    if not found.start:
        return
    start, end = choice.start, choice.end
    with suppress(VeilgridError):  # the reason is already on show
        start, end = (time.tz_localize(None).to_pydatetime() for time in session.periods().edges[[0, -1]])
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        bound(
            st.datetime_input,
            "From",
            "start",
            start,
            lambda time: session.choose(start=time, end=None),
            **TIME_LIMITS,
        )
        bound(
            st.datetime_input,
            "Up to",
            "end",
            end,
            lambda time: session.choose(start=start, end=time),
            **TIME_LIMITS,
        )


def _area_map(session: Session) -> None:
    grid, found = session.grid(), session.inspection()
    around = surroundings(Grid(*session.suggested_area()), grid)
    key = session.choice.origin, around
    with st.container():
        overview = remember(
            "overview", key, lambda: overview_panel(session.source(), found, around), "Mapping the rows…"
        )
    shapes = Drawing()
    shapes.add(rectangle(*grid.bounds), "Area")

    def on_event(event: dict[str, Any]) -> None:
        if "points" in event:
            session.choose(bounds=area_of(polygon(event["points"])))

    ground = Ground(synthetic=not session.choice.files)
    hint = f"{session.choice.name}. Rows outside the area are left out."
    show_map(
        around,
        [overview],
        on_event,
        ground=ground,
        height=f"calc(100vh - {275 + 30 * _lines_below(found)}px)",
        shapes=shapes,
        tools=["rectangle"],
        hint=hint,
        framed=False,
    )


def _lines_below(found: Inspection) -> int:
    """How many lines of remarks the map leaves room for."""
    return min(len(found.notes) + len(found.skipped) + bool(found.skipped), 4)


def _summary(session: Session, found: Inspection) -> None:
    with st.container():
        dataset = session.dataset()
        skipped = sum(entry.rows for entry in found.skipped)
        figures(
            {
                "rows in use": len(dataset.points),
                "outside the area or span": found.rows - len(dataset.points),
                "skipped": skipped,
                "periods" if len(dataset.periods) > 1 else "period": len(dataset.periods),
            }
        )
    if len(dataset.periods) > 1:
        st.altair_chart(charts.volume(dataset.periods.starts, dataset.volume), height=150, width="stretch")
    if found.end and found.end.tz_localize(None) >= dataset.periods.end.tz_localize(None):
        say(f"The rows go on to {found.end:%Y-%m-%d %H:%M}, past the span that is previewed.", "info")


def _skipped(found: Inspection) -> None:
    for note in found.notes:
        say(note, "info")
    if found.skipped:
        st.markdown("**Skipped rows**")
        facts(
            {
                f"{entry.rows:,} × {entry.reason}": "such as " + "; ".join(entry.examples)
                for entry in found.skipped
            }
        )


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)]
