"""The controls for the area and the periods, which Data and Publish share."""

import zoneinfo
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import streamlit as st

from veilgrid.api.previews import Bounds
from veilgrid.core.preview.dataset import surroundings
from veilgrid.core.preview.panels import overview_panel
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing, area_of, polygon, rectangle
from veilgrid.ui.map import Ground, show_map
from veilgrid.ui.session import Session
from veilgrid.ui.shape_tools import EDGES
from veilgrid.ui.widgets import bound, remember
from veilgrid.ui.wording import LABELS

_PERIODS = ("10min", "15min", "30min", "1h", "3h", "6h", "1d", "1w", "1month")
_SIDES = (64, 128, 256, 512)


def area_fields(key: str, edges: tuple[Any, ...], keep: Callable[[Any], None]) -> None:
    """An edge that is None is left blank."""

    def keep_edge(index: int, value: float | None) -> None:
        keep((*edges[:index], value, *edges[index + 1 :]))

    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for index, (label, edge) in enumerate(zip(EDGES, edges, strict=True)):
            shown = None if edge is None else float(edge)
            field = partial(st.number_input, step=0.01, format="%g")
            bound(field, label, f"{key} {label}", shown, partial(keep_edge, index))


def area_map(session: Session, area: Grid | None, move: Callable[[Bounds], None], height: str) -> None:
    """All the rows, under the area. A rectangle drawn afresh is the user's own, so it may be published."""
    suggested = Grid(*session.suggested_area())
    around = surroundings(suggested, area or suggested)
    source, found = session.source(), session.inspection()
    with st.container():
        overview = remember(
            "overview",
            (session.choice.origin, around),
            lambda: overview_panel(source, found, around),
            "Mapping the rows…",
        )
    shapes = Drawing()
    if area:
        shapes.add(rectangle(*area.bounds), "Area")

    def on_event(event: dict[str, Any]) -> None:
        if "points" in event:
            bounds = area_of(polygon(event["points"]))
            move(bounds)
            if event["kind"] == "rectangle":
                session.draft.area = bounds

    show_map(
        around,
        [overview],
        on_event,
        ground=Ground(synthetic=not session.choice.files),
        height=height,
        shapes=shapes,
        tools=["rectangle"],
        hint=f"{session.choice.name}. Rows outside the area are left out.",
        framed=False,
    )


def period_choices(session: Session) -> None:
    def select(name: str, label: str, **options: Any) -> None:
        shown = getattr(session.choice, name)
        bound(st.selectbox, label, name, shown, lambda value: session.choose(**{name: value}), **options)

    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        if session.source().has_time:
            periods = dict.fromkeys([*_PERIODS, session.choice.period])
            select("period", LABELS["period"], options=periods, accept_new_options=True)
            select("timezone", LABELS["timezone"], options=_zones())
        select("side", LABELS["grid"], options=sorted({*_SIDES, session.choice.side}), width=100)


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)]
