"""Explore: two maps of one simulated release, the ε slider, and answers for drawn shapes."""

from pkgutil import resolve_name

import streamlit as st

from veilgrid.api import previews
from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.history import LearntForecast
from veilgrid.core.preview.panels import CHOICES, panel
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.models import FORECASTERS
from veilgrid.ui.answers import show_answers
from veilgrid.ui.epsilon import epsilon_slider, meaning
from veilgrid.ui.map import Timeline, show_map
from veilgrid.ui.session import with_data
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.widgets import live, remember, split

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
    dataset, state = session.dataset(), session.map
    key = dataset, previews.model_of(session.forecaster)
    simulation = remember("simulation", key, lambda: previews.simulation(*key))
    shown = Trial(
        Veilgrid.name, min(state.period, len(dataset.periods) - 1), session.protection, session.draw
    )
    on_maps = [shown._replace(method=view) for view in state.views if view in CHOICES["Other methods"]]
    methods = METHODS if state.shapes.selected else [trial.method for trial in on_maps]
    simulation.ladder.follow(shown.period, shown.protection, methods)
    unsettled = not all(map(simulation.settled, (shown, *on_maps)))
    drawn = {trial: simulation.learnt(trial) for trial in (shown, *on_maps)}
    left, side = split(356)
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(width=290):
                epsilon_slider(session)
            st.container(key="meaning").markdown(meaning(shown.protection))
        show_map(
            dataset.grid,
            [panel(simulation, key, shown) for key in state.views],
            state.apply,
            ground=session.ground(),
            height="calc(100vh - 190px)",
            choices=CHOICES,
            timeline=Timeline(dataset.periods.starts, dataset.volume, shown.period),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Preview of {session.choice.name}",
        )
        learning = simulation.ladder.task
        assert learning
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            live(
                lambda: _history(simulation, shown, drawn), *[learning] * (unsettled or bool(learning.error))
            )
            st.button(
                "Redraw noise",
                type="tertiary",
                icon=":material/casino:",
                on_click=lambda: setattr(session, "draw", session.draw + 1),
            )
    with side:
        shape_tools(state.shapes, dataset.grid, lambda path: resolve_name(_READ_DISTRICTS)(path))
        if state.shapes.selected:
            show_answers(simulation, shown, state.shapes)
        else:
            st.markdown(_GUIDE)


def _history(simulation: Simulation, shown: Trial, drawn: dict[Trial, LearntForecast | None]) -> None:
    """Says which history the maps were `drawn` from, and draws them again when a nearer one arrives."""
    if any(simulation.learnt(trial) != learnt for trial, learnt in drawn.items()):
        st.rerun()
    periods, learnt = simulation.dataset.periods, drawn[shown]
    model, epsilon = FORECASTERS[simulation.forecaster].label, f"ε = {shown.epsilon:g}"
    if len(periods) == 1:
        text = "The rows make one period, so there is no history for a forecast to learn from."
    elif learnt is None:
        text = f"Learning at {epsilon}. Until then, this period is shown with no history."
    elif learnt.epsilon < shown.epsilon:
        text = f"Learning at {epsilon}. Until then, the history is that of ε = {learnt.epsilon:g}."
    else:
        text = f"The forecast learnt from earlier periods' releases at {epsilon}."
        if shown.period < warm_up(shown.protection.scale, periods.hours):
            text += " It is still warming up here."
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="history"):
        st.caption(f"{model}. {text}" if len(periods) > 1 else text, width="content")
        if (done := simulation.ladder.behind) is not None:
            st.progress(done, width=100)
