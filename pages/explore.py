"""Explore: two maps of one simulated release or of a sum of them, the ε slider, and answers for shapes."""

from functools import partial
from pkgutil import resolve_name

import streamlit as st

from veilgrid.api import previews
from veilgrid.core.estimation.planning import warm_up
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.history import LearntForecast
from veilgrid.core.preview.panels import choices, panel, privacy_badge
from veilgrid.core.preview.released import Feed, Run
from veilgrid.core.preview.run_simulation import RunSimulation
from veilgrid.core.preview.showing import Showing
from veilgrid.core.preview.simulation import Learnt, Simulation, Trial
from veilgrid.core.preview.summed_panels import PLANS, plan_panel, summed_panel
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.summed import DISTRICTS, as_sum, blank_panel
from veilgrid.core.viewing.views import RAW_BADGE, Panel
from veilgrid.core.wording import counted
from veilgrid.models import FORECASTERS
from veilgrid.ui.answers import show_all_shapes, show_answers
from veilgrid.ui.epsilon import epsilon_slider, meaning, unit_choice
from veilgrid.ui.map import Timeline, show_map
from veilgrid.ui.project_tools import save_project_button
from veilgrid.ui.questions import Questions
from veilgrid.ui.session import with_data
from veilgrid.ui.shape_tools import shape_tools
from veilgrid.ui.training import kept_training
from veilgrid.ui.widgets import live, remember, say, split

_READ_DISTRICTS = "veilgrid.core.reading.polygons:read_districts"  # geopandas is slow to import
_BY_DISTRICT = {"true-districts": "True count by district", DISTRICTS: "Estimate by district"}
_GUIDE = """
##### Ask the map a question
1. Press **Draw a rectangle**, then drag on either map.
2. See its true count beside each method's private answer.
3. Move the **ε** slider to trade privacy for accuracy.
4. Press **play** to watch the periods go by, or **Sum a range** to add them up.
"""


def page() -> None:
    session = with_data()
    dataset, state = session.dataset(), session.map
    key = dataset, previews.model_of(session.forecaster)
    in_all, trained = session.protection.in_all, kept_training(session)
    showing = remember(
        "simulation", key, lambda: Showing(previews.simulation(*key, in_all=in_all, trained=trained))
    )
    state.brush = showing.timetable.fitting(state.brush)
    simulation, times = showing.simulation, showing.timetable.times(state.period, state.brush)
    shown = Trial(Veilgrid.name, int(times.shown.periods[0]), session.protection, session.draw)
    views = choices(simulation) | ({"By district": _BY_DISTRICT} if state.shapes.districts else {})
    state.views[:] = [
        view if any(view in group for group in views.values()) else "estimate" for view in state.views
    ]
    showing.follow(shown)
    showing.basis(times.shown)
    questions = Questions(showing.visit, dataset.grid, state.shapes, times, showing.source)
    protection = shown.protection
    if isinstance(simulation, RunSimulation):
        protection = simulation.sample(protection, shown.draw).protection
    left, side = split(356)
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container(width=290, key="slider"):
                epsilon_slider(session)
            st.container(key="meaning").markdown(meaning(protection))
        show_map(
            dataset.grid,
            [_panel(showing, questions, f"map {pane}", key) for pane, key in enumerate(state.views)],
            state.apply,
            ground=session.ground(),
            height="calc(100vh - 190px)",
            choices=views,
            timeline=Timeline(
                dataset.periods.starts, dataset.volume, state.period, showing.timetable, state.brush
            ),
            shapes=state.shapes,
            tools=("rectangle", "polygon"),
            hint=f"Preview of {dataset.name}",
        )
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            history = st.container()
            st.button(
                "Redraw noise",
                type="tertiary",
                icon=":material/casino:",
                on_click=lambda: setattr(session, "draw", session.draw + 1),
            )
            save_project_button(session)
    with side:
        unit_choice(session)
        colour_by_them = partial(state.apply, {"kind": "view", "pane": 1, "view": DISTRICTS})
        shape_tools(
            state.shapes, dataset.grid, lambda path: resolve_name(_READ_DISTRICTS)(path), colour_by_them
        )
        _answers(showing, questions)
        questions.finish()
    with history:  # last, since it watches all that the page has used
        learning = simulation.ladder.task
        assert learning
        live(
            partial(_history, showing, times.shown), *[learning] * (not showing.final or bool(learning.error))
        )


def _answers(showing: Showing, questions: Questions) -> None:
    if questions.times.refusal:
        return say(questions.times.refusal, "warning")
    if questions.shapes.selected:
        show_answers(showing, questions)
    elif questions.shapes.by_id:
        st.markdown("**Click a shape** on the map to see each method's answer for it.")
        show_all_shapes(showing, questions)
    else:
        st.markdown(_GUIDE)
    questions.show_hot_spots_button()


def _panel(showing: Showing, questions: Questions, part: str, key: str) -> Panel:
    stretch, scale = questions.times.shown, showing.simulation.dataset.scale
    if questions.times.refusal:
        return blank_panel(key, scale, questions.times.refusal)
    if key in _BY_DISTRICT:
        badge, raw = privacy_badge(Veilgrid) if key == DISTRICTS else (RAW_BADGE, True)
        columns = ["truth"] if raw else ["estimate", "low", "high"]
        return questions.district_panel(
            key, scale, lambda one: as_sum(one._replace(badge=badge, raw=raw), stretch), *columns
        )
    if not stretch.is_sum:
        return panel(showing.simulation, key, showing.shown)
    if key in PLANS:
        return plan_panel(showing, key)
    return questions.panel(key, scale, summed_panel(showing, part, key, stretch))


def _history(showing: Showing, stretch: Stretch) -> None:
    """Says what the page was drawn from, and draws it again when something nearer arrives."""
    if showing.outdated:
        st.rerun()
    simulation, shown = showing.simulation, showing.shown
    describe = _about_the_run if shown.protection.in_all else _about_the_feed
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="small", key="history"):
        if (done := simulation.ladder.behind) is not None:
            st.progress(done, width=60)
        st.caption(describe(simulation, shown, showing.basis(stretch), stretch.is_sum))


def _about_the_feed(simulation: Simulation, shown: Trial, learnt: Learnt | Feed, summed: bool) -> str:
    periods, epsilon = simulation.dataset.periods, f"ε = {shown.epsilon:g}"
    if len(periods) == 1:
        return "The rows make one period, so there is no history for a forecast to learn from."
    if isinstance(learnt, Feed) and (learnt.epsilon, learnt.seed) != (shown.epsilon, shown.draw):
        text = f"Releasing each period at {epsilon}. Until then, this sums a draw at ε = {learnt.epsilon:g}."
    elif summed and not learnt:
        text = f"Releasing each period in turn at {epsilon}. Until then, the sum is pending."
    elif not isinstance(learnt, LearntForecast | Feed):
        text = f"Learning at {epsilon}. Until then, this period is shown with no history."
    elif learnt.epsilon < shown.epsilon:
        text = f"Learning at {epsilon}. Until then, the history is that of ε = {learnt.epsilon:g}."
    else:
        text = f"The forecast learnt from earlier periods' releases at {epsilon}."
        if shown.period < warm_up(shown.protection.scale, periods.hours):
            text += " The sum includes its warm-up." if summed else " It is still warming up here."
    model = FORECASTERS[simulation.forecaster].label
    if trained := simulation.trained(shown.protection).trained:
        model += f", going on from its {counted(trained, 'period')} of training on Forecast"
    return f"As a live feed, with {model}. {text}"


def _about_the_run(simulation: Simulation, shown: Trial, run: Learnt | Feed, summed: bool) -> str:
    periods = len(simulation.dataset.periods)
    run_of, total = f"run of {counted(periods, 'period')}", f"at a total ε = {shown.epsilon:g} a person"
    if not isinstance(run, Run):
        meanwhile = "the sum is pending" if summed else "this period is shown with no survey"
    elif len(run.periods) < periods:
        meanwhile = f"this is a draft from {len(run.periods)} periods at ε = {run.epsilon:g}"
    elif run.epsilon < shown.epsilon:
        meanwhile = f"this is the run at ε = {run.epsilon:g}"
    elif run.seed != shown.draw:
        meanwhile = "this is another draw"
    else:
        return f"{FORECASTERS[simulation.forecaster].label}. One {run_of} {total}, as Publish would make it."
    return f"Learning {total}, in a {run_of}. Until then, {meanwhile}."
