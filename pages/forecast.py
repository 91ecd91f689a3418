"""Forecast: train a model, watch its loss, and see what it predicted beside what happened."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from veilgrid.api import previews
from veilgrid.core.evaluation import Protocol
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.training import CHOICES, Run, Training, TrainingPlan
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.wording import counted
from veilgrid.models import FORECASTERS
from veilgrid.ui import preview_charts
from veilgrid.ui.epsilon import epsilon_choice
from veilgrid.ui.map import MapState, Timeline, show_map
from veilgrid.ui.preview_widgets import small_print, span_choice
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.widgets import live, raw_badge, remember, say, split

_SOURCES = {Veilgrid.name: "Noisy releases (private)", Paper.name: "Exact counts (not private)"}
_FIRST_SPAN = 168  # periods. The page trains on opening, which must not hold up the others for long
_SCORES = {
    "relative": ("Error", "%.3f", "Mean relative error of the final answers. Lower is better."),
    "agreement": (
        "Agree",
        "%.2f",
        "The share of regions that the predicted and actual partitions have in common.",
    ),
    "structure_error": ("Matrix", "%.2f", "Mean error of the structure matrix, in quadtree levels."),
    "seconds": ("Time", "%.0f s", "Processor seconds spent forecasting, releasing and learning."),
}


def page() -> None:
    session = with_data()
    if len(session.dataset().periods) == 1:
        say("The rows make one period, so there is nothing earlier to forecast from.", "info")
        return
    training = remember("training", session.dataset(), lambda: previews.training(session.dataset()))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", FORECASTERS, format_func=_label, key="model", persist_state="session")
        method = st.selectbox(
            "Learns from", _SOURCES, format_func=_SOURCES.__getitem__, key="source", persist_state="session"
        )
        epsilon_choice(session)
        span = span_choice(len(training.dataset.periods), "training span", _FIRST_SPAN)
        plan = TrainingPlan(model, method, Protection(epsilon=session.epsilon), span)
        running = bool(training.task and training.task.running) or training.task is None
        st.button(
            "Train",
            type="primary",
            icon=":material/play_arrow:",
            on_click=training.start,
            args=([plan],),
            disabled=running,
        )
        every = [plan._replace(forecaster=name) for name in FORECASTERS]
        st.button(
            "Train all",
            on_click=training.start,
            args=(every,),
            disabled=running,
            help="Trains and scores every model in turn.",
        )
        st.button("Stop", icon=":material/stop:", on_click=training.stop, disabled=not running)
    if training.task is None:
        training.start([plan])
    assert training.task
    live(lambda: _results(session, training, plan), training.task, seconds=1)


def _results(session: Session, training: Training, plan: TrainingPlan) -> None:
    assert training.task
    run, running = training.run_for(plan), training.task.running
    left, side = split(356)
    if run is None or not run.losses:
        left.progress(0, "Loading the model…" if running else "Stopped before the first period.")
        return
    with left:
        _maps(session, training, run)
    with side:
        state = "Training" if running else "Trained" if run.scores else "Stopped"
        text = f"**{_label(run.plan.forecaster)}** · {state}: {counted(len(run.losses), 'period')}"
        st.progress(1.0 if run.scores else training.task.fraction, text)
        small_print(_about(training, run))
        if run.plan != plan and not running:
            say("This is an earlier run. Press Train for the settings above.", "warning")
        day = max(round(24 / training.dataset.periods.hours), 5)
        st.altair_chart(
            preview_charts.losses(pd.DataFrame(list(run.losses)), day), height=200, width="stretch"
        )
        _scores(training.scores(), run.plan)
        _offer(session, plan.forecaster)


def _about(training: Training, run: Run) -> str:
    used = Protocol(max_periods=run.plan.periods).used(training.dataset.points)
    source = "exact counts" if METHODS[run.plan.method].learns_exact_counts else "its own releases"
    return f"{training.dataset.subject(used)}. It learns from {source}, at {run.plan.protection.promise}."


def _offer(session: Session, model: str) -> None:
    """For the model in the box. Only the choice carries over, never the training."""
    used = previews.model_of(session.forecaster)
    if model == used:
        st.caption(f"Explore, Compare and Publish use **{_label(used)}**.")
    elif st.button(f"Use {_label(model)} in Explore, Compare and Publish"):
        session.forecaster = model
        st.rerun()


def _maps(session: Session, training: Training, run: Run) -> None:
    periods, dataset = run.periods, training.dataset
    state = remember("forecast map", dataset, lambda: MapState(["predicted", "merged"]))

    def go_to_a_recent_busy_period() -> None:
        volume = dataset.volume[periods]
        state.period = int(max(np.flatnonzero(volume)[-24:], key=volume.__getitem__, default=0))

    remember("forecast period", (dataset, run.plan, len(periods)), go_to_a_recent_busy_period)
    show_map(
        dataset.grid,
        [training.panel(run, key, state.period) for key in state.views],
        state.apply,
        ground=session.ground(),
        height="calc(100vh - 150px)",
        choices=CHOICES,
        timeline=Timeline(dataset.periods.starts[periods], dataset.volume[periods], state.period),
        hint="Each period is predicted before the model learns from it.",
    )


def _scores(scores: pd.DataFrame, plan: TrainingPlan) -> None:
    """A row names its ε and its periods, unless all share those of the `plan` on show."""
    shown = {"epsilon": plan.protection.epsilon, "periods": plan.periods}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Scores on unseen periods**", width="content")
        raw_badge()
    if scores.empty:
        st.caption(
            "A model is scored on the last quarter of its periods, so its row appears when it has finished."
        )
        return
    names = scores.forecaster.map(_label) + scores.method.map(
        lambda name: "" if METHODS[name].private else " ⚠ exact"
    )
    differing = [name for name, value in shown.items() if (scores[name] != value).any()]
    columns = {
        key: st.column_config.NumberColumn(label, format=form, help=text, width=50)
        for key, (label, form, text) in _SCORES.items()
    }
    table = scores.assign(Model=names)[["Model", *differing, *_SCORES]].sort_values("relative")
    others: dict[str, Any] = {"epsilon": "ε", "Model": st.column_config.TextColumn(width=140)}
    st.dataframe(table, hide_index=True, column_config=columns | others, row_height=26)
    st.caption(
        "Error: of answers, relative. Agree: the share of regions predicted exactly. Matrix: how many "
        "quadtree levels their sizes are off."
    )


def _label(name: str) -> str:
    return FORECASTERS[name].label
