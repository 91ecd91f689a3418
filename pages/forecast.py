"""Forecast: the paper's method a step at a time, why it needs noise, and the training of its models."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import streamlit as st

from veilgrid.core.preview import giveaway
from veilgrid.core.preview.lesson import Lesson
from veilgrid.core.preview.slides import Slide
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.viewing.task import Task
from veilgrid.ui.choice import DEMOS
from veilgrid.ui.epsilon import EPSILONS
from veilgrid.ui.lesson import Place, show_blocks, show_steps, show_words
from veilgrid.ui.map import Ground, Timeline, show_map
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.training import kept_training, show_training
from veilgrid.ui.widgets import bound, remember, say

_PREDICTION, _PARTITION, _NOISE, _WHY, _MODELS = "Prediction", "Partition", "Noise", "Why noise?", "Models"


def page() -> None:
    session = with_data()
    dataset, model = session.dataset(), kept_training(session).paper
    period = session.map.period
    lesson = remember("lesson", (dataset, period, model), lambda: Lesson(dataset, period, model))
    # The model reads the earlier periods while the first steps are on show.
    remember("lesson's forecast", model, lambda: Task(lambda _: model.exact_forecast(period)))
    place = remember("lesson's place", None, lambda: Place(session.epsilon))
    protection = Protection(epsilon=place.epsilon)
    slides = {
        "Counts": lesson.counts,
        "Merging": lambda: lesson.merging(place.part),
        "Matrix": lesson.matrix,
        _PREDICTION: lesson.prediction,
        _PARTITION: lesson.partition,
        _NOISE: lambda: lesson.noise(protection, place.draw),
        _WHY: lambda: giveaway.giveaway(place.part, protection, place.draw),
    }
    parts = dict.fromkeys([*slides, _MODELS], 1) | {"Merging": lesson.passes, _WHY: giveaway.PARTS}
    step = show_steps(parts, place)
    if step != _MODELS:
        named = f"{model.about}. {session.choice.name}" if step in (_PREDICTION, _PARTITION, _NOISE) else ""
        with st.spinner("Reading the earlier periods…") if named else nullcontext():
            slide = slides[step]()
        _show(session, place, step, slide, named)
    elif len(dataset.periods) == 1:
        say("The rows make one period, so there is nothing earlier to learn from.", "info")
    else:
        show_training(session)


def _show(session: Session, place: Place, step: str, slide: Slide, about: str) -> None:
    # The block stays where it began, so that one place is followed through the periods.
    dataset, corner = session.dataset(), place.corners.setdefault(slide.grid, slide.corner)
    timeline = Timeline(dataset.periods.starts, dataset.volume, session.map.period)
    options: dict[str, Any] = {"ground": session.ground(), "timeline": timeline}
    if step == _WHY:
        about, options = DEMOS["taxi"], {"ground": Ground(synthetic=True)}

    def act(event: dict[str, Any]) -> None:
        if event["kind"] == "period":
            session.map.apply(event)
        elif event["kind"] == "point":
            place.corners[slide.grid] = slide.corner_at(*event["at"])

    with st.container(key="lesson", gap="xsmall"):
        with st.container(horizontal=True):
            with st.container():
                show_words(slide)
            if step == _NOISE or (step == _WHY and place.part >= giveaway.FIRST_NOISY):
                _noise_controls(place)
        with st.container(horizontal=True):
            with st.container(key="main"):
                show_map(
                    slide.grid,
                    [picture.panel for picture in slide.pictures],
                    act,
                    height="var(--stage)",
                    shapes=slide.outline(corner),
                    tools=("point",),
                    hint=about or f"{session.choice.name}. Click a place to see its numbers.",
                    framed=False,
                    **options,
                )
            with st.container(width="content"):
                show_blocks(slide, corner)


def _noise_controls(place: Place) -> None:
    with st.container(horizontal=True, wrap=False, width=270, vertical_alignment="center"):
        keep = partial(setattr, place, "epsilon")
        label = "**ε**, for each row"
        bound(
            st.select_slider,
            label,
            "row's epsilon",
            place.epsilon,
            keep,
            options=EPSILONS,
            format_func="{:g}".format,
        )
        st.button(
            "Redraw",
            type="tertiary",
            icon=":material/casino:",
            on_click=lambda: setattr(place, "draw", place.draw + 1),
        )
