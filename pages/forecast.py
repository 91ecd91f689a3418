"""Forecast: train a model, watch its loss, and see what it predicted beside what happened."""

import pandas as pd
import streamlit as st

from veilgrid.catalog import create_method
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.training import CHOICES, Course, Run, Training
from veilgrid.models import FORECASTERS
from veilgrid.ui import preview_charts
from veilgrid.ui.epsilon import epsilon_choice
from veilgrid.ui.map import MapState, Timeline, show_map
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.widgets import live, raw_badge, remember, say, span_choice, split

_SOURCES = {Veilgrid.name: "Noisy releases (private)", Paper.name: "Exact counts (not private)"}
_SCORES = {
    "relative": ("Query error", "%.3f", "Mean relative error of the final answers. Lower is better."),
    "agreement": (
        "Agreement",
        "%.2f",
        "The share of regions that the predicted and actual partitions have in common.",
    ),
    "structure_error": ("Matrix error", "%.2f", "Mean error of the structure matrix, in quadtree levels."),
    "seconds": ("Seconds", "%.0f", "Processor time spent forecasting and learning."),
}


def page() -> None:
    session = with_data()
    if len(session.dataset().periods) == 1:
        say("The rows make one period, so there is nothing earlier to forecast from.", "info")
        return
    training = remember("training", session.dataset(), lambda: Training(session.dataset(), create_method))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", FORECASTERS, format_func=_label, key="model", persist_state="session")
        method = st.selectbox(
            "Learns from", _SOURCES, format_func=_SOURCES.__getitem__, key="source", persist_state="session"
        )
        epsilon_choice(session)
        course = Course(
            model, method, session.epsilon, span_choice(len(training.dataset.periods), "training span")
        )
        running = bool(training.task and training.task.running) or training.task is None
        st.button(
            "Train",
            type="primary",
            icon=":material/play_arrow:",
            on_click=training.start,
            args=([course],),
            disabled=running,
        )
        every = [course._replace(forecaster=name) for name in FORECASTERS]
        st.button(
            "Train all",
            on_click=training.start,
            args=(every,),
            disabled=running,
            help="Trains and scores every model in turn.",
        )
        st.button("Stop", icon=":material/stop:", on_click=training.stop, disabled=not running)
    if training.task is None:
        training.start([course])
    assert training.task
    live(lambda: _results(session, training), training.task, seconds=1)


def _results(session: Session, training: Training) -> None:
    assert training.task
    run, running = training.latest, training.task.running
    left, side = split(430)
    if run is None or not run.losses:
        left.progress(0, "Loading the model…" if running else "Stopped before the first period.")
        return
    with left:
        _maps(session, training, run, follow=running)
    with side:
        state = "Training" if running else "Trained" if run.scores else "Stopped"
        text = f"**{_label(run.course.forecaster)}** · {state}: {len(run.losses):,} periods"
        st.progress(training.task.fraction, text)
        day = max(round(24 / training.dataset.periods.hours), 5)
        st.altair_chart(
            preview_charts.losses(pd.DataFrame(list(run.losses)), day), height=250, width="stretch"
        )
        _scores(training.scores())
        if run.scores and run.course.method == Veilgrid.name:
            used = (session.forecaster or Veilgrid.default_forecaster) == run.course.forecaster
            label = (
                "Explore, Compare and Publish use this model"
                if used
                else "Use this model in Explore, Compare and Publish"
            )
            st.button(
                label, disabled=used, on_click=setattr, args=(session, "forecaster", run.course.forecaster)
            )


def _maps(session: Session, training: Training, run: Run, *, follow: bool) -> None:
    periods, dataset = run.periods, training.dataset
    state = remember("forecast map", dataset, lambda: MapState(["predicted", "merged"]))
    if follow or state.period >= len(periods):
        recent = periods[-24:]
        state.period = len(periods) - len(recent) + int(dataset.volume[recent].argmax())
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


def _scores(scores: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Scores on unseen periods**", width="content")
        raw_badge()
    if scores.empty:
        st.caption(
            "A model is scored on the last quarter of its periods, so its row appears when it has finished."
        )
        return
    names = scores.forecaster.map(_label) + scores.method.map({Veilgrid.name: "", Paper.name: " ⚠ exact"})
    differing = [column for column in ("epsilon", "periods") if scores[column].nunique() > 1]
    columns = {
        key: st.column_config.NumberColumn(label, format=form, help=text)
        for key, (label, form, text) in _SCORES.items()
    }
    table = scores.assign(Model=names)[["Model", *differing, *_SCORES]].sort_values("relative")
    st.dataframe(table, hide_index=True, column_config=columns | {"epsilon": "ε"}, row_height=26)


def _label(name: str) -> str:
    return FORECASTERS[name].label
