"""The viewer's only page: a store's releases, for the public."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from veilgrid.api.stores import guarantee, open_store
from veilgrid.core.demo import DEMO_BOUNDS
from veilgrid.core.querying.statement import describe_store
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.drawing import Drawing
from veilgrid.core.viewing.edition import Edition
from veilgrid.core.viewing.releases import NOISY, Releases, discreetly
from veilgrid.core.viewing.summed import DISTRICTS, blank_panel
from veilgrid.core.viewing.views import Panel
from veilgrid.core.viewing.visit import MAX_VISITOR_SHAPES, Visit
from veilgrid.ui import GIVEN_DISTRICTS
from veilgrid.ui.address import public_view
from veilgrid.ui.map import Ground, MapState, Timeline, show_map
from veilgrid.ui.questions import Questions
from veilgrid.ui.server import given_paths
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.store_tools import export_buttons
from veilgrid.ui.widgets import csv_button, facts, figures, live, remember, say, split, tabs

_GUIDE = """
##### How many were here?
Press **Draw a rectangle**, then drag on the map. **Sum a range** adds up many periods. Counts carry noise
that protects individuals, so each answer is an estimate, with a 90% interval.
"""


def page() -> None:
    with discreetly():
        store = open_store(next(iter(given_paths()), ""))
        revision = store.identity.id, store.revision()
        edition = _shared(revision, store)
    releases, timetable = edition.releases, edition.timetable
    views = releases.views | ({DISTRICTS: "Districts"} if GIVEN_DISTRICTS else {})
    first = next(iter(views))
    state = remember(
        "viewer map",
        store.identity.id,
        lambda: MapState([first], shapes=Drawing(MAX_VISITOR_SHAPES, GIVEN_DISTRICTS)),
    )
    index = public_view(state, timetable, releases.busiest_recent, list(views))
    times, key = (
        timetable.times(index, state.brush),
        state.views[0] if state.views[0] in releases.views else first,
    )
    questions = Questions(
        _visit(revision, edition), store.grid, state.shapes, times, lambda _: edition.source(key)
    )
    main, side = split(356)
    with main:
        show_map(
            store.grid,
            [_panel(edition, questions, key, by_district=state.views[0] == DISTRICTS and DISTRICTS in views)],
            state.apply,
            ground=Ground(synthetic=store.grid.bounds == DEMO_BOUNDS),
            height="calc(100vh - 76px)",
            choices={"Show": views},
            timeline=Timeline(releases.starts, releases.volume, index, timetable, state.brush),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Differentially private: {releases.protection.promise}",
        )
        live(tuple, releases.summing, seconds=2)
    with side:
        tab = tabs("viewer tab", "Ask", "Download", "Privacy")
        if tab == "Privacy":
            with discreetly():
                facts(guarantee(store) | describe_store(store))
        elif times.refusal:
            say(times.refusal, "warning")
        elif tab == "Ask":
            _ask(questions, edition.meaning(key, times.shown))
        else:
            facts(edition.meaning(key, times.shown))
            districts = [(shape.name, shape.geometry) for shape in GIVEN_DISTRICTS]
            with discreetly():
                export_buttons(store, districts, **times.shown.when, measurements_only=key == NOISY)
        questions.finish()


@st.cache_resource(
    max_entries=1,
    show_spinner="Reading the releases…",
    on_release=lambda edition: edition.releases.summing.stop(),
)
def _shared(revision: Hashable, _store: Store) -> Edition:
    return Edition(Releases(_store), GIVEN_DISTRICTS)


@st.cache_resource(max_entries=1, show_spinner=False, scope="session", on_release=Visit.stop)
def _visit(revision: Hashable, _edition: Edition) -> Visit:
    """Dropped as the visitor leaves, whereas Streamlit keeps a session's state in case they come back."""
    return _edition.visit()


def _panel(edition: Edition, questions: Questions, key: str, by_district: bool) -> Panel:
    stretch, scale = questions.times.shown, edition.releases.scale
    if questions.times.refusal:
        return blank_panel(DISTRICTS if by_district else key, scale, questions.times.refusal)
    if by_district:
        captioned = partial(edition.captioned, key=key, stretch=stretch)
        return questions.district_panel(DISTRICTS, scale, captioned, "estimate", "low", "high")
    if not stretch.is_sum:
        return edition.panel(key, stretch)
    return questions.panel(
        key, scale, questions.visit.work("map", (key, stretch), lambda _: edition.panel(key, stretch))
    )


def _ask(questions: Questions, meaning: dict[str, str]) -> None:
    shapes = questions.shapes
    shape_tools(shapes, questions.grid)
    if not shapes.selected:
        st.markdown(_GUIDE)
    elif (answer := questions.show_selected(_figure)) is not None and not np.isnan(answer.estimate):
        facts(meaning)
        questions.show_over_time(250)
    if len(shapes.by_id) > bool(shapes.selected):
        questions.show_ranking()
    with st.container(horizontal=True, vertical_alignment="center"):
        if shapes.by_id:
            csv_button("Answers", questions.table, "answers.csv")
        questions.show_hot_spots_button()


def _figure(answer: Any) -> None:
    if np.isnan(answer.estimate):
        say(
            f"This shape has no answer: it lies {answer.note}. The dashed line is the area's edge.", "warning"
        )
    else:
        part = f"; {answer.note}" if answer.note else ""
        figures({f"estimated (90% interval: {answer.low:,.0f} to {answer.high:,.0f}){part}": answer.estimate})
