"""The session's trained models, and the part of Forecast that trains and compares them."""

from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.api import previews
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.training import Model, Plan, Training
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.wording import counted
from veilgrid.models import FORECASTERS
from veilgrid.ui import preview_charts
from veilgrid.ui.epsilon import epsilon_choice
from veilgrid.ui.preview_widgets import small_print
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import live, raw_badge, remember

_SOURCES = {Paper.name: "Exact counts, as the paper does", Veilgrid.name: "Noisy releases, as Veilgrid does"}
_SPANS = (72, 168, 336, 672)
_SCORES = {
    "periods": ("Periods", "%d"),
    "structure_error": ("Matrix", "%.2f"),
    "agreement": ("Agree", "%.2f"),
    "relative": ("Error", "%.3f"),
    "seconds": ("Time", "%.0f s"),
}
_KEPT: dict[str, Any] = {"persist_state": "session"}


def kept_training(session: Session) -> Training:
    """It lasts as long as the rows, area and periods do, whichever unit is protected."""
    dataset = session.dataset()
    rows = session.choice.origin, dataset.grid, dataset.periods, len(dataset.points)
    training = remember("training", rows, lambda: previews.training(dataset))
    training.dataset = dataset  # the same rows, so that an earlier copy of them can go
    return training


def show_training(session: Session) -> None:
    training = kept_training(session)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        plan, until = _settings(session, training)
        _buttons(session, training, plan, until)
    left, right = st.columns(2, gap="large")
    with left:
        model = training.current if training.running and training.current else training.model(plan)
        tasks = [training.task] if training.task else []
        live(lambda: _progress(training, model, until), *tasks, seconds=1, watch=lambda: id(training.current))
    with right:
        _in_use(session, training, plan)
        _scores(training, plan.protection)


def _settings(session: Session, training: Training) -> tuple[Plan, int]:
    names, periods = list(FORECASTERS), len(training.dataset.periods)
    # After a reload the boxes are new, and the training is not.
    name, method = training.current.plan[:2] if training.current else (training.paper_forecaster, Paper.name)
    name = st.selectbox("Model", names, names.index(name), _label, key="model", width=200, **_KEPT)
    method = st.selectbox(
        "Learns from",
        _SOURCES,
        [*_SOURCES].index(method),
        _SOURCES.__getitem__,
        key="source",
        width=250,
        **_KEPT,
    )
    epsilon_choice(session)
    until = st.selectbox(
        "Periods",
        [periods, *(span for span in _SPANS if span < periods)],
        format_func=lambda span: f"All {span:,}" if span == periods else f"The first {span:,}",
        key=f"training span {periods}",
        width=140,
        **_KEPT,
    )
    return Plan(name, method, Protection(epsilon=session.epsilon)), until


def _buttons(session: Session, training: Training, plan: Plan, until: int) -> None:
    def train() -> None:
        training.start([plan], until)
        _use(session, training, plan)

    trained, running = training.model(plan).standing.trained, training.running
    every = [plan._replace(forecaster=name) for name in FORECASTERS]
    st.button(
        "Resume" if 0 < trained < until else "Train",
        key="train",
        type="primary",
        icon=":material/play_arrow:",
        on_click=train,
        disabled=running or trained >= until,
    )
    st.button("Stop", icon=":material/stop:", on_click=training.stop, disabled=not running)
    st.button(
        "Train all",
        on_click=training.start,
        args=(every, until),
        disabled=running or all(training.model(one).standing.trained >= until for one in every),
    )


def _progress(training: Training, model: Model, until: int) -> None:
    losses, (name, method, protection) = list(model.losses), model.plan
    state = "Training" if training.running else "Trained" if len(losses) >= until else "Stopped"
    state = f"{state}: {counted(len(losses), 'period')}" if losses or training.running else "Not trained here"
    st.progress(min(len(losses) / until, 1.0), f"**{_label(name)}** · {state}")
    source = "exact counts" if METHODS[method].learns_exact_counts else f"releases at {protection.promise}"
    small_print(f"{training.dataset.subject(range(len(losses) or until))}. It learns from {source}.")
    if losses:
        day = max(round(24 / training.dataset.periods.hours), 5)
        st.altair_chart(preview_charts.losses(pd.DataFrame(losses), day), height=320, width="stretch")
    else:
        st.markdown(
            "Press **Train** to take the model through the periods in order. It predicts each before it "
            "learns from it. You can stop at any time, use the model as it stands, and resume."
        )


def _use(session: Session, training: Training, plan: Plan) -> None:
    if plan.method == Paper.name:
        training.paper_forecaster = plan.forecaster
    else:
        session.forecaster = plan.forecaster


def _in_use(session: Session, training: Training, plan: Plan) -> None:
    used = {Paper.name: training.paper_forecaster, Veilgrid.name: previews.model_of(session.forecaster)}
    st.markdown(
        f"**Paper**, in the lesson and Explore, uses {training.paper.about}. "
        "Compare trains the same kind afresh.\n\n"
        f"**Veilgrid**, in Explore, Compare and Publish, uses {_label(used[Veilgrid.name])}. "
        "Nothing trained here reaches a release."
    )
    if plan.forecaster != used[plan.method]:
        label = f"Use {_label(plan.forecaster)} for {METHODS[plan.method].label}"
        st.button(label, on_click=_use, args=(session, training, plan))


def _scores(training: Training, protection: Protection) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Scores on unseen periods**, at {protection.promise}", width="content")
        raw_badge()
    with st.spinner("Scoring…"):
        scores = training.scores(protection)
    if scores.empty:
        st.caption("A model's row appears when its training stops. **Train all** compares them.")
        return
    scores = scores.reindex(columns=["forecaster", "method", *_SCORES]).sort_values("structure_error")
    table = {
        "Model": scores.forecaster.map(_label),
        "From": scores.method.map(lambda name: "releases" if METHODS[name].private else "⚠ exact"),
    }
    table |= {
        label: scores[key].map(form.__mod__, "ignore").fillna("") for key, (label, form) in _SCORES.items()
    }
    st.table(pd.DataFrame(table).set_index("Model"), border="horizontal")
    st.caption(
        "Each is scored on the last quarter of its periods, so compare rows with the same number. "
        "**Matrix**: how many levels the structure matrix is off. **Agree**: the share of regions predicted "
        "exactly. **Error**: of answers, relative. **Time**: processor seconds."
    )


def _label(name: str) -> str:
    return FORECASTERS[name].label
