"""Explore: two maps of one simulated release, the ε slider, and answers for drawn shapes."""

from pkgutil import resolve_name

import streamlit as st

from veilgrid.api import previews
from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.evaluation.simulated_run import SimulatedRun
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.history import LearntForecast
from veilgrid.core.preview.panels import choices, panel
from veilgrid.core.preview.run_simulation import RunSimulation
from veilgrid.core.preview.simulation import Learnt, Simulation, Trial
from veilgrid.core.wording import counted
from veilgrid.models import FORECASTERS
from veilgrid.ui.answers import show_all_shapes, show_answers
from veilgrid.ui.epsilon import epsilon_slider, meaning, unit_choice
from veilgrid.ui.map import Timeline, show_map
from veilgrid.ui.session import with_data
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.training import kept_training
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
    in_all, trained = session.protection.in_all, kept_training(session)
    simulation = remember(
        "simulation", key, lambda: previews.simulation(*key, in_all=in_all, trained=trained)
    )
    shown = Trial(
        Veilgrid.name, min(state.period, len(dataset.periods) - 1), session.protection, session.draw
    )
    views = choices(simulation)
    state.views[:] = [
        view if any(view in group for group in views.values()) else "estimate" for view in state.views
    ]
    simulation.follow(shown)
    protection = shown.protection
    if isinstance(simulation, RunSimulation):
        protection = simulation.sample(protection, shown.draw).protection
    unsettled, drawn = not simulation.settled(shown), simulation.learnt(shown)
    left, side = split(356)
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(width=290, key="slider"):
                epsilon_slider(session)
            st.container(key="meaning").markdown(meaning(protection))
        show_map(
            dataset.grid,
            [panel(simulation, key, shown) for key in state.views],
            state.apply,
            ground=session.ground(),
            height="calc(100vh - 190px)",
            choices=views,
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
        unit_choice(session)
        shape_tools(state.shapes, dataset.grid, lambda path: resolve_name(_READ_DISTRICTS)(path))
        if state.shapes.selected:
            show_answers(simulation, shown, state.shapes)
        elif state.shapes.by_id:
            st.markdown("**Click a shape** on the map to see each method's answer for it.")
            show_all_shapes(simulation, shown, state.shapes)
        else:
            st.markdown(_GUIDE)


def _history(simulation: Simulation, shown: Trial, drawn: Learnt) -> None:
    """Says what the maps were `drawn` from, and draws them again when something nearer arrives."""
    if simulation.learnt(shown) != drawn:
        st.rerun()
    describe = _about_the_run if shown.protection.in_all else _about_the_feed
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="small", key="history"):
        if (done := simulation.ladder.behind) is not None:
            st.progress(done, width=60)
        st.caption(describe(simulation, shown, drawn))


def _about_the_feed(simulation: Simulation, shown: Trial, learnt: Learnt) -> str:
    periods, epsilon = simulation.dataset.periods, f"ε = {shown.epsilon:g}"
    if len(periods) == 1:
        return "The rows make one period, so there is no history for a forecast to learn from."
    if not isinstance(learnt, LearntForecast):
        text = f"Learning at {epsilon}. Until then, this period is shown with no history."
    elif learnt.epsilon < shown.epsilon:
        text = f"Learning at {epsilon}. Until then, the history is that of ε = {learnt.epsilon:g}."
    else:
        text = f"The forecast learnt from earlier periods' releases at {epsilon}."
        if shown.period < warm_up(shown.protection.scale, periods.hours):
            text += " It is still warming up here."
    model = FORECASTERS[simulation.forecaster].label
    if trained := simulation.trained(shown.protection).trained:
        model += f", going on from its {counted(trained, 'period')} of training on Forecast"
    return f"As a live feed, with {model}. {text}"


def _about_the_run(simulation: Simulation, shown: Trial, run: Learnt) -> str:
    periods = len(simulation.dataset.periods)
    run_of, total = f"run of {counted(periods, 'period')}", f"at a total ε = {shown.epsilon:g} a person"
    if not isinstance(run, SimulatedRun):
        meanwhile = "this period is shown with no survey"
    elif len(run.periods) < periods:
        meanwhile = f"this is a draft from {len(run.periods)} periods at ε = {run.epsilon:g}"
    elif run.epsilon < shown.epsilon:
        meanwhile = f"this is the run at ε = {run.epsilon:g}"
    elif run.seed != shown.draw:
        meanwhile = "this is another draw"
    else:
        return f"{FORECASTERS[simulation.forecaster].label}. One {run_of} {total}, as Publish would make it."
    return f"Learning {total}, in a {run_of}. Until then, {meanwhile}."
