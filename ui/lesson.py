"""The lesson's row of steps, its sentences and its magnified blocks. lesson.js draws the first and last."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from veilgrid.core.preview.slides import BLOCK, Corner, Picture, Slide
from veilgrid.core.space.grid import Grid
from veilgrid.ui.component import component

_steps, _blocks = (component(name, "lesson.js", name) for name in ("steps", "blocks"))


@dataclass
class Place:
    """Where the lesson is, its own noise, and the block chosen on each grid. It outlives the page."""

    epsilon: float
    draw: int = 0
    step: int = 0
    part: int = 0
    seen: int = 0  # the serial of the browser's last request
    corners: dict[Grid, Corner] = field(default_factory=dict)


def show_steps(parts: Mapping[str, int], place: Place) -> str:
    """Moves `place` as the user asks, and returns the step's title. Each step has so many `parts`."""
    titles, asked = list(parts), st.session_state.get("steps", {}).get("asked")
    if asked and asked["serial"] > place.seen:
        (place.step, place.part), place.seen = asked["at"], asked["serial"]
    place.part = min(place.part, parts[titles[place.step]] - 1)
    data = {"steps": list(parts.items()), "at": [place.step, place.part], "seen": place.seen}
    _steps(key="steps", data=data, on_asked_change=lambda: None)
    return titles[place.step]


def show_words(slide: Slide) -> None:
    badge = '<span class="vg-badge vg-raw">Not private' if slide.raw else '<span class="vg-badge">Noise added'
    st.html(
        f'<div class="vg-says" role="status"><p>{html.escape(slide.text)}</p>'
        f"<div>{badge}</span>{html.escape(slide.discloses)}</div></div>"
    )


def show_blocks(slide: Slide, corner: Corner) -> None:
    def describe(picture: Picture) -> dict[str, Any]:
        tiles, dots = picture.tiles(corner, slide.grid.side), picture.dots_in(corner).tolist()
        return {
            "title": picture.panel.note,
            "signed": picture.panel.view.signed,
            "tiles": tiles,
            "dots": dots,
        }

    _blocks(key="blocks", data={"side": BLOCK, "blocks": list(map(describe, slide.pictures))})
