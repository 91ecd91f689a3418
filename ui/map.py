"""The map component. map.js shows the scene that this sends, and answers with the user's actions."""

import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import streamlit as st

from veilgrid.core.arrays import Array
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing, polygon
from veilgrid.core.viewing.views import Panel
from veilgrid.ui import NO_TILES, TILES_VARIABLE
from veilgrid.ui.server import asset_url
from veilgrid.ui.widgets import action

_OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_component = st.components.v2.component(
    "veilgrid_map",
    js=f"""
    let loading;
    export default async function (component) {{
      const script = {{ src: "{asset_url("deck.js")}" }};
      loading ??= new Promise((onload) =>
        document.head.append(Object.assign(document.createElement("script"), script, {{ onload }})),
      ).then(() => import(new URL("{asset_url("map.js")}", document.baseURI)));
      return (await loading).default(component);
    }}""",
    isolate_styles=False,
)


@dataclass
class MapState:
    """What the user changes on a map. It outlives the page."""

    views: list[str] = field(default_factory=list)
    period: int = 0
    shapes: Drawing = field(default_factory=Drawing)

    def apply(self, event: dict[str, Any]) -> None:
        match event["kind"]:
            case "period":
                self.period = int(event["index"])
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


@dataclass(frozen=True)
class Timeline:
    """`gaps` are the periods that do not begin where the one before them ends."""

    starts: pd.DatetimeIndex
    volume: Array
    index: int
    gaps: Sequence[int] = ()


@dataclass(frozen=True)
class Ground:
    """Under the counts: street tiles or the demo's own streets, and in raw views a trace of all rows."""

    synthetic: bool = False
    footprint: Array | None = None


def show_map(
    grid: Grid,
    panels: Sequence[Panel],
    on_event: Callable[[dict[str, Any]], None],
    *,
    ground: Ground,
    height: str,
    choices: dict[str, dict[str, str]] | None = None,
    timeline: Timeline | None = None,
    shapes: Drawing | None = None,
    tools: Sequence[str] = (),
    hint: str = "",
    framed: bool = True,
) -> None:
    """One map for each panel. `height` is a CSS length, and `framed` says that the grid is the area:
    it is outlined, and shapes are questions about it.

    `choices` are groups of views, as titles by key. The first group is buttons, and the rest go under "More".
    """
    data: dict[str, Any] = {f"pane{index}": _table(panel) for index, panel in enumerate(panels)}
    scene: dict[str, Any] = {
        "grid": _describe_grid(grid),
        "views": [_describe_panel(panel) for panel in panels],
        "choices": choices or {},
        "shapes": [
            {
                "id": shape.id,
                "name": shape.name,
                "rings": shape.rings,
                "movable": shape.movable,
                "rectangle": shape.is_rectangle,
            }
            for shape in sorted(shapes.by_id.values() if shapes else (), key=lambda s: -s.geometry.area)
        ],
        "selected": shapes and shapes.selected and shapes.selected.id,
        "answered": framed and shapes is not None,
        "undoable": shapes and shapes.undoable,
        "backdrop": _demo_backdrop() if ground.synthetic else None,
        "tiles": None if ground.synthetic else _tiles(),
        "tools": tools,
        "hint": hint,
        "framed": framed,
        "height": height,
        "seen": _seen()["serial"],
    }
    if ground.footprint is not None:
        data["footprint"] = pa.table({"strength": ground.footprint.ravel()})
        scene["footprint"] = zlib.crc32(ground.footprint.data)
    if timeline:
        clock = timeline.starts.tz_localize(None).as_unit("ms").asi8.astype(float)
        volume = timeline.volume.astype(np.float32)
        data["timeline"] = pa.table({"clock": clock, "volume": volume})
        scene["timeline"] = {"index": timeline.index, "id": zlib.crc32(volume.data), "gaps": timeline.gaps}
    sent = _component(
        key="map",
        data=data | {"scene": json.dumps(scene)},
        on_actions_change=lambda: _receive(on_event, st.session_state["map"]),
    )
    # Streamlit calls back once for a change, even if a later request stops that run before it is done.
    _receive(on_event, sent)
    if _seen()["serial"] > scene["seen"]:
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
            else:
                action(on_event)(event)
            seen["serial"] = event["serial"]


def _tiles() -> dict[str, Any] | None:
    url = os.environ.get(TILES_VARIABLE) or _OPEN_STREET_MAP
    credit = {"credit": "© OpenStreetMap contributors", "link": "https://www.openstreetmap.org/copyright"}
    return None if url == NO_TILES else {"on": st.session_state.get("streets", True), "url": url} | credit


def _table(panel: Panel) -> pa.Table:
    view = panel.view
    corners = (
        {}
        if view.boxes is None
        else dict(zip(("x0", "y0", "x1", "y1"), view.boxes.T.astype(np.uint16), strict=True))
    )
    numbers = {name: values.astype(np.float32) for name, values in view.numbers.items()}
    return pa.table(corners | {"shade": view.shade} | numbers)


def _describe_panel(panel: Panel) -> dict[str, Any]:
    view = panel.view
    digest = 0
    for part in (view.shade, view.boxes):
        digest = digest if part is None else zlib.crc32(part.tobytes(), digest)
    captions = {"key": panel.key, "note": panel.note, "badge": panel.badge, "raw": panel.raw}
    legend = {"title": view.legend, "ticks": view.ticks}
    return captions | {"legend": legend, "signed": view.signed, "borders": view.borders, "digest": digest}


@lru_cache(16)
def _describe_grid(grid: Grid) -> dict[str, Any]:
    latitudes = grid.unproject(np.zeros(grid.side + 1), np.arange(grid.side + 1))[1]
    edges = {"west": grid.west, "south": grid.south, "east": grid.west + grid.width, "north": grid.north}
    return edges | {
        "id": repr(grid),
        "side": grid.side,
        "cellKm2": grid.cell_km2,
        "latitudes": latitudes.round(7).tolist(),
    }


@lru_cache(1)
def _demo_backdrop() -> str:
    import pydeck

    from veilgrid.core.demo import demo_river, demo_streets

    streets = [{"path": street.round(5).tolist()} for street in demo_streets()]
    river = [{"polygon": demo_river().round(5).tolist()}]
    layers = [
        pydeck.Layer("SolidPolygonLayer", river, id="river", get_fill_color=[90, 150, 210, 60]),
        pydeck.Layer("PathLayer", streets, id="roads", get_color=[128, 128, 150, 50], width_min_pixels=1),
    ]
    return json.dumps({"layers": [json.loads(layer.to_json()) for layer in layers]})
