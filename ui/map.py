"""The map component. map.js shows the scene that this sends, and answers with the user's actions."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.brush import Brush
from veilgrid.core.viewing.drawing import Drawing, polygon
from veilgrid.core.viewing.views import Panel
from veilgrid.ui import NO_TILES, TILES_VARIABLE
from veilgrid.ui.component import component
from veilgrid.ui.scene import Ground, Scene
from veilgrid.ui.server import asset_url
from veilgrid.ui.shelf import Shelf
from veilgrid.ui.timeline import Timeline
from veilgrid.ui.widgets import action

__all__ = ["Ground", "MapState", "Timeline", "show_map"]

_OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_component = component("map", "map.js", needs=["deck.js"])


@dataclass
class MapState:
    """What the user changes on a map. It outlives the page.

    `start` is that of the period which the user chose, if any: filling a gap renumbers those after it.
    """

    views: list[str] = field(default_factory=list)
    period: int = 0
    shapes: Drawing = field(default_factory=Drawing)
    brush: Brush | None = None
    start: pd.Timestamp | None = None
    _starts: pd.DatetimeIndex | None = None

    def follow(self, starts: pd.DatetimeIndex, opening: int) -> int:
        """The period to show among those with these `starts`: the chosen one, or else the `opening` one."""
        if self.start is not None and not starts[0] <= self.start <= starts[-1]:
            self.start = None
        self._starts = starts
        self.period = opening if self.start is None else int(starts.searchsorted(self.start, "right")) - 1
        return self.period

    def apply(self, event: dict[str, Any]) -> None:
        match event["kind"]:
            case "period":
                self.period = max(int(event["index"]), 0)
                if self._starts is not None:
                    self.start = self._starts[min(self.period, len(self._starts) - 1)]
            case "brush":
                self.brush = Brush.parse(event)
            case "view":
                self.views[event["pane"]] = event["view"]
            case "rectangle" | "polygon":
                self.shapes.draw(polygon(event["points"]))
            case "move":
                self.shapes.move(event["id"], polygon(event["points"]))
            case "select":
                self.shapes.select(event["id"])
            case "delete":
                self.shapes.delete(event["id"])
            case "undo":
                self.shapes.undo()


def show_map(
    grid: Grid, panels: Sequence[Panel], on_event: Callable[[dict[str, Any]], None], **options: Any
) -> None:
    """`options` are those of `Scene.of`."""
    shelf, seen = st.session_state.setdefault("map shelf", Shelf()), _seen()["serial"]
    scene, address = Scene.of(grid, panels, tiles=_tiles(), **options), st.session_state.get("address")
    link = {"arrival": address.arrival, "camera": address.camera} if address and address.viewing else None
    shelf.parts = scene.parts
    sent = _component(
        key="map",
        data=scene.redraw(seen=seen, link=link, shelf=asset_url(shelf.secret)),
        on_actions_change=lambda: _receive(on_event, st.session_state["map"]),
    )
    # Streamlit calls back once for a change, even if a later request stops that run before it is done.
    _receive(on_event, sent)
    if _seen()["serial"] > seen:
        st.rerun()


def _seen() -> dict[str, int]:
    """The serial of the last action that has been applied."""
    seen: dict[str, int] = st.session_state.setdefault("map seen", {"serial": 0})
    return seen


def _receive(on_event: Callable[[dict[str, Any]], None], sent: Mapping[str, Any]) -> None:
    """A rerun can interrupt any use of the session's state, so an action is marked last, and without one."""
    seen = _seen()
    for event in sent.get("actions") or ():
        if event["serial"] > seen["serial"]:
            if event["kind"] == "streets":
                st.session_state["streets"] = bool(event["on"])
            elif not _overtaken(event):
                action(on_event)(event)
            seen["serial"] = event["serial"]


def _overtaken(event: dict[str, Any]) -> bool:
    """Play goes on asking for periods until the browser has heard that Back restored another view."""
    arrival = event.get("arrival")
    return event["kind"] == "period" and arrival is not None and arrival < st.session_state["address"].arrival


def _tiles() -> dict[str, Any] | None:
    url = os.environ.get(TILES_VARIABLE) or _OPEN_STREET_MAP
    credit = {"credit": "© OpenStreetMap contributors", "link": "https://www.openstreetmap.org/copyright"}
    return None if url == NO_TILES else {"on": st.session_state.get("streets", True), "url": url} | credit
