"""Explore: two maps of one simulated release, the ε slider, and answers for drawn shapes."""

from pkgutil import resolve_name

import streamlit as st

from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.panels import choices, panel
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.ui.answers import show_answers
from veilgrid.ui.epsilon import epsilon_slider, meaning
from veilgrid.ui.map import Timeline, show_map
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.widgets import live, split

_READ_DISTRICTS = "veilgrid.core.reading.polygons:read_districts"  # geopandas is slow to import
_GUIDE = """
##### Ask the map a question
1. Press **Draw a rectangle**, then drag on either map.
2. See its true count beside each method's private answer.
3. Move the **ε** slider to trade privacy for accuracy.
4. Press **play** to watch the periods go by.
"""


def page() -> None:
    session = with_data()
    simulation = session.simulation()
    dataset, state = simulation.dataset, session.map
    shown = Trial(Veilgrid.name, min(state.period, len(dataset.periods) - 1), session.epsilon, session.draw)
    left, side = split(356)
    with left:
        controls = st.container(horizontal=True, vertical_alignment="center")
        offered = choices(simulation)
        state.views = [
            key if any(key in group for group in offered.values()) else "noisy" for key in state.views
        ]
        show_map(
            dataset.grid,
            [panel(simulation, key, shown) for key in state.views],
            state.apply,
            ground=session.ground(),
            height="calc(100vh - 182px)",
            choices=offered,
            timeline=Timeline(dataset.periods.starts, dataset.volume, shown.period),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Preview of {session.choice.name}",
        )
        live(
            lambda: _history(session, simulation, shown),
            *simulation.learning.values(),
            seconds=1,
            watch=lambda: simulation.readiness(shown.period),
        )
    with controls:
        with st.container(width=330):
            epsilon_slider(session)
        st.container(key="meaning").markdown(meaning(session.epsilon))
        st.button(
            "Redraw noise",
            icon=":material/casino:",
            on_click=lambda: setattr(session, "draw", session.draw + 1),
        )
    with side:
        shape_tools(state.shapes, dataset.grid, lambda path: resolve_name(_READ_DISTRICTS)(path))
        if state.shapes.selected:
            show_answers(simulation, shown, state.shapes)
        else:
            st.markdown(_GUIDE)


def _history(session: Session, simulation: Simulation, shown: Trial) -> None:
    """How far learning has come, and at which ε."""
    total = len(simulation.dataset.periods)
    if total == 1:
        st.caption("The rows make one period, so there is no history for a forecast to learn from.")
        return
    with st.container(
        horizontal=True, wrap=False, vertical_alignment="center", height=28, border=False, key="history"
    ):
        behind = next((history for history in simulation.histories.values() if history.learnt < total), None)
        releases = f"releases simulated at ε = {simulation.epsilon:g}"
        text = f"The forecast learnt from earlier periods' {releases}."
        if shown.period < warm_up(1 / simulation.epsilon, simulation.dataset.periods.hours):
            text += " It is still warming up here, so large sums are noisier."
        if behind:
            st.progress(behind.learnt / total, width=120)
            text = f"Learning from {releases}" if behind.method.private else "Training the paper's network"
            text += f": {behind.learnt:,} of {total:,} periods."
            if behind.learnt <= shown.period:
                text += " This period has no forecast yet."
        st.caption(text, width="content")
        if session.epsilon != simulation.epsilon and st.button(
            f"Replay at ε = {session.epsilon:g}", type="tertiary", icon=":material/replay:"
        ):
            session.history_epsilon = session.epsilon
            st.rerun()
