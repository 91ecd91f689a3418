"""The viewer's only page: a store's releases, for the public."""

import logging

import pandas as pd
import streamlit as st

from veilgrid.core.demo import DEMO_BOUNDS
from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying.statement import describe_store
from veilgrid.core.store.guarantee import describe_guarantee
from veilgrid.core.store.published import PublishedPeriod
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.drawing import Drawing, Shape
from veilgrid.core.viewing.releases import NOISY, Releases
from veilgrid.core.viewing.task import Task
from veilgrid.ui import charts
from veilgrid.ui.map import Ground, MapState, Timeline, show_map
from veilgrid.ui.server import given_paths
from veilgrid.ui.shape_tools import OUTSIDE, shape_tools
from veilgrid.ui.store_tools import export_buttons
from veilgrid.ui.widgets import chart_when_done, csv_button, facts, figures, live, remember, say, split, tabs

_GUIDE = """
##### How many were here?
Press **Draw a rectangle**, then drag on the map. Counts carry noise that protects individuals, so each answer
comes with a range that holds the truth nine times in ten.
"""


def page() -> None:
    try:
        _show(_releases())
    except VeilgridError as error:
        logging.getLogger(__name__).error("%s", error)  # it may name the server's files
        say("The releases cannot be read just now.")


def _releases() -> Releases:
    store = Store(next(iter(given_paths()), ""))
    return _shared(store.path.as_posix(), store.end().isoformat())


@st.cache_resource(
    max_entries=1, show_spinner="Reading the releases…", on_release=lambda releases: releases.summing.stop()
)
def _shared(path: str, end: str) -> Releases:
    """Made anew when `end` shows that periods have been added."""
    return Releases(Store(path))


def _show(releases: Releases) -> None:
    store, epsilon = releases.store, releases.store.parameters.epsilon
    state = remember(
        "viewer map",
        store.identity.id,
        lambda: MapState([next(iter(releases.views))], releases.busiest_recent),
    )
    index = min(max(state.period, 0), len(releases.starts) - 1)
    key = state.views[0] if state.views[0] in releases.views else NOISY
    main, side = split(380)
    with main:
        show_map(
            store.grid,
            [releases.panel(key, index)],
            state.apply,
            ground=Ground(synthetic=store.grid.bounds == DEMO_BOUNDS),
            height="calc(100vh - 76px)",
            choices={"Show": releases.views},
            timeline=Timeline(releases.starts, releases.volume, index),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Differentially private: ε = {epsilon:g} a period, for each {store.parameters.unit}",
        )
        live(tuple, releases.summing, seconds=2)
    with side:
        tab = tabs("viewer tab", "Ask", "Download", "Privacy")
        if tab == "Ask":
            _ask(releases, state.shapes, key, index)
        elif tab == "Download":
            st.markdown(
                f"The regions of **{releases.starts[index]:%a %-d %b %Y %H:%M}**, with their noisy counts, "
                "estimates and intervals."
            )
            export_buttons(store, period=releases.starts[index])
        else:
            facts(describe_guarantee(store.parameters, len(releases.starts)) | describe_store(store))


def _ask(releases: Releases, shapes: Drawing, key: str, index: int) -> None:
    store, period = releases.store, releases.period(index, key == NOISY)
    shape_tools(shapes, store.grid)
    if not shapes.selected:
        st.markdown(_GUIDE)
        return
    place = shapes.selected.place(store.grid, store.support)
    if place.laid.outside()[0]:
        say(OUTSIDE, "warning")
        return
    estimate, low, high = (values[0] for values in period.answers(place.laid))
    where = "in the area; " if place.spills else ""
    figures({f"{where}90% interval: {low:,.0f} to {high:,.0f}": estimate})
    task = remember(
        "series",
        (releases, place, key, index),
        lambda: Task(lambda task: releases.series(place.laid, key, index, task)),
    )
    chart_when_done(task, lambda series: charts.count_over_time(series, releases.starts[index]), 260)
    drawn = list(shapes.by_id.values())
    if len(drawn) > 1:
        st.dataframe(
            _answers(store, period, drawn)[["name", "estimate", "low", "high"]],
            hide_index=True,
            row_height=26,
        )
    csv_button("Answers", lambda: _answers(store, period, drawn), "answers.csv")


def _answers(store: Store, period: PublishedPeriod, shapes: list[Shape]) -> pd.DataFrame:
    answers = [period.answers(shape.place(store.grid, store.support).laid) for shape in shapes]
    table = pd.DataFrame(
        [[values[0] for values in answer] for answer in answers], columns=["estimate", "low", "high"]
    )
    named = pd.DataFrame({"name": [shape.name for shape in shapes], "period": period.start.isoformat()})
    return named.join(table).assign(basis=period.basis)
