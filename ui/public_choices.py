"""The area and span of a release. The store shows them to all, so the controls start blank."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.core.reading.formats import SUFFIXES
from veilgrid.core.space.grid import Grid
from veilgrid.core.store.store import Store
from veilgrid.core.time.periods import parse_time
from veilgrid.core.viewing.drawing import typed_rectangle
from veilgrid.core.wording import Option, Sentence
from veilgrid.ui.extent import area_fields, area_map
from veilgrid.ui.session import Draft, Session
from veilgrid.ui.widgets import action, bound, messages
from veilgrid.ui.wording import LABELS, clock


def area_choice(session: Session) -> dict[str, Any] | None:
    """Options of `veilgrid.publish`, or None while an edge is missing or wrong."""
    draft, keep, area = session.draft, partial(setattr, session.draft, "area"), None
    st.markdown(f"**{LABELS['bounds']}** &nbsp; :gray[type it, draw it, or give a boundary]")
    area_fields("own area", draft.area, keep)
    with st.container(), messages():
        if None not in draft.area:
            typed_rectangle(*draft.area)
            area = Grid(*draft.area)
    with st.container(), messages():
        area_map(session, area, keep, "320px")
    with st.expander(LABELS["boundary"] + (": chosen" if draft.boundary else ""), key="boundary menu"):
        listed = st.file_uploader(
            "A public file of polygons. Nothing outside them is counted.",
            SUFFIXES,
            key="boundary",
            on_change=action(lambda: _take_boundary(session, st.session_state["boundary"])),
        )
        if draft.boundary and not listed:  # the control forgets its file when it leaves the screen
            st.button("Remove the boundary", on_click=_take_boundary, args=(session, None))
    return {"bounds": area.bounds, "boundary": draft.boundary} if area else None


def _take_boundary(session: Session, upload: Any) -> None:
    from veilgrid.core.reading.polygons import read_shapes  # geopandas is slow to import

    draft, uploads = session.draft, session.uploads["boundary"]
    uploads.keep([upload] if upload else [])
    draft.boundary = None
    for path in uploads.paths:
        draft.area, draft.boundary = tuple(read_shapes(Path(path)).total_bounds.tolist()), path


def span_choice(session: Session, store: Store | None) -> dict[str, Any] | None:
    """Options of `veilgrid.publish`, or None while an end is missing."""
    timezone = store.timezone if store else session.choice.timezone
    draft, found = session.draft, session.inspection(timezone)
    if not (found.start and found.end):
        return {}
    hint = "YYYY-MM-DD or YYYY-MM-DD HH:MM"
    hints = {"start": f"{clock(store.end())}, where the store ends" if store else hint, "end": hint}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for name, hint in hints.items():
            keep = partial(setattr, draft, name)
            bound(st.text_input, LABELS[name], f"own {name}", getattr(draft, name), keep, placeholder=hint)
    if session.choice.files:
        st.caption(
            f"For your eyes only, the rows run from {clock(found.start)} to {clock(found.end)}. "
            "The span is public: choose whole days or months that the file covers."
        )
    start, end = draft.start.strip(), draft.end.strip()
    if not (end and (start or store)):
        return None
    # Parsed here, since a word such as "now" could mean more at the release than it did when confirmed.
    return {"start": parse_time(start, timezone) if start else None, "end": parse_time(end, timezone)}


def offer_gaps(draft: Draft, store: Store) -> None:
    for start, end in store.gaps():
        st.button(
            f"Fill the gap from {clock(start)} to {clock(end)}", on_click=_set_span, args=(draft, start, end)
        )


def offer_ends(draft: Draft, refusal: Sentence) -> None:
    """A button for each end of the span that a refusal suggests."""
    for part in refusal.parts:
        if isinstance(part, Option) and part.name in ("start", "end") and part.value:
            time = pd.Timestamp(str(part.value))
            label = f"Set “{LABELS[part.name]}” to {clock(time)}"
            st.button(label, on_click=setattr, args=(draft, part.name, _typed(time)))


def _typed(time: pd.Timestamp) -> str:
    """With its offset, since a clock time can come twice."""
    return time.isoformat(" ", "minutes")


def _set_span(draft: Draft, start: pd.Timestamp, end: pd.Timestamp) -> None:
    draft.start, draft.end = _typed(start), _typed(end)
