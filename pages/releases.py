"""The viewer's only page: a store's releases, for the public."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import streamlit as st

from veilgrid.api.stores import guarantee, open_store
from veilgrid.core.demo import DEMO_BOUNDS
from veilgrid.core.querying.statement import describe_store
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.drawing import Drawing
from veilgrid.core.viewing.releases import NOISY, Releases, discreetly
from veilgrid.core.viewing.visit import MAX_VISITOR_SHAPES, Visit
from veilgrid.ui import charts
from veilgrid.ui.address import public_view
from veilgrid.ui.map import Ground, MapState, Timeline, show_map
from veilgrid.ui.server import given_paths
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.store_tools import export_buttons
from veilgrid.ui.widgets import chart_when_done, csv_button, facts, figures, live, remember, say, split, tabs

_GUIDE = """
##### How many were here?
Press **Draw a rectangle**, then drag on the map. Counts carry noise that protects individuals, so each answer
is an estimate, with a 90% interval.
"""


def page() -> None:
    with discreetly():
        store = open_store(next(iter(given_paths()), ""))
        edition = store.identity.id, store.revision()
        releases = _shared(edition, store)
    state = remember(
        "viewer map",
        store.identity.id,
        lambda: MapState([next(iter(releases.views))], shapes=Drawing(MAX_VISITOR_SHAPES)),
    )
    starts = releases.starts
    index = public_view(state, starts, releases.busiest_recent, list(releases.views))
    key = state.views[0] if state.views[0] in releases.views else NOISY
    main, side = split(356)
    with main:
        show_map(
            store.grid,
            [releases.panel(key, index)],
            state.apply,
            ground=Ground(synthetic=store.grid.bounds == DEMO_BOUNDS),
            height="calc(100vh - 76px)",
            choices={"Show": releases.views},
            timeline=Timeline(starts, releases.volume, index, np.flatnonzero(releases.after_gap).tolist()),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Differentially private: {releases.protection.promise}",
        )
        live(tuple, releases.summing, seconds=2)
    with side:
        tab = tabs("viewer tab", "Ask", "Download", "Privacy")
        if tab == "Ask":
            _ask(releases, _visit(edition, releases), state.shapes, key, index)
        elif tab == "Download":
            st.markdown("The regions of the period and view on the map, with noisy counts and 90% intervals.")
            facts(releases.meaning(key, index))
            with discreetly():
                export_buttons(store, period=starts[index], measurements_only=key == NOISY)
        else:
            with discreetly():
                facts(guarantee(store) | describe_store(store))


@st.cache_resource(
    max_entries=1, show_spinner="Reading the releases…", on_release=lambda releases: releases.summing.stop()
)
def _shared(edition: Hashable, _store: Store) -> Releases:
    return Releases(_store)


@st.cache_resource(max_entries=1, show_spinner=False, scope="session", on_release=Visit.stop)
def _visit(edition: Hashable, _releases: Releases) -> Visit:
    """Dropped as the visitor leaves, whereas Streamlit keeps a session's state in case they come back."""
    return Visit(_releases)


def _ask(releases: Releases, visit: Visit, shapes: Drawing, key: str, index: int) -> None:
    shape_tools(shapes, releases.store.grid)
    table = visit.answers(list(shapes.by_id.values()), key, index)
    answer: Any = shapes.selected and table.set_index("name").loc[shapes.selected.name]
    if not shapes.selected:
        st.markdown(_GUIDE)
    elif np.isnan(answer.estimate):
        say(
            f"This shape has no answer: it lies {answer.note}. The dashed line is the area's edge.", "warning"
        )
    else:
        part = f"; {answer.note}" if answer.note else ""
        figures({f"estimated (90% interval: {answer.low:,.0f} to {answer.high:,.0f}){part}": answer.estimate})
        facts(releases.meaning(key, index))
        chart_when_done(
            visit.series(shapes.selected, key, index),
            lambda series: charts.count_over_time(series.assign(name="Estimate")),
            220,
        )
    if len(table) > 1:
        columns = ["name", "estimate", "low", "high", *(["note"] if table.note.any() else [])]
        st.dataframe(table[columns], hide_index=True, row_height=26, placeholder="")
    if len(table):
        csv_button("Answers", lambda: table, "answers.csv")
