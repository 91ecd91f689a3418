"""Releases a run of many periods together: a survey, each period in turn, and then all with hindsight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.texture import Texture
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.estimation.hindsight import Hindsight
from veilgrid.core.estimation.survey import survey_belief, take_survey
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.core.progress import Progress


@dataclass(frozen=True)
class SurveyedRun:
    """`periods` gives each one's measurements, and the belief that `texture` spreads."""

    survey: Measurements
    texture: Texture
    periods: Iterator[tuple[Measurements, Belief]]


def release_together(
    method: Veilgrid,
    curator: SpanCurator,
    clock: Sequence[datetime],
    typical: Sequence[bool],
    progress: Progress,
) -> SurveyedRun:
    """The forecaster learns from the survey, and from the periods that are `typical`."""
    measured, survey = start_survey(method, curator, clock)
    hindsight, taken = Hindsight(survey, _setting(method)), []
    for done, (when, learn) in enumerate(zip(clock, typical, strict=True), 1):
        measurements, evidence = method.measure_surveyed(when, curator.next_period(), learn)
        hindsight.add(when, measurements, evidence, learn)
        taken.append(measurements)
        progress("Measuring", done, len(clock))
    texture, beliefs = hindsight.conclude()
    return SurveyedRun(measured, texture, zip(taken, beliefs, strict=True))


def start_survey(
    method: Veilgrid, curator: SpanCurator, clock: Sequence[datetime]
) -> tuple[Measurements, Belief]:
    """Takes the survey, and teaches it to the forecaster."""
    measured = take_survey(curator, len(clock), method.support if method.has_sites else None)
    survey = survey_belief(measured, curator.fine_side, _setting(method))
    assert method.forecaster
    method.forecaster.learn_survey(clock[0], len(clock), survey)
    return measured, survey


def _setting(method: Veilgrid) -> Setting:
    return replace(method.setting, support=method.support)
