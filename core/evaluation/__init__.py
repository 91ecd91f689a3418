"""Measures methods and forecasters on a user's own points. The results are for their holder alone."""

from veilgrid.core.evaluation.contest import CreateMethod
from veilgrid.core.evaluation.errors import compare, errors_by_period
from veilgrid.core.evaluation.forecasters import Lesson, compare_forecasters, score_lessons, train
from veilgrid.core.evaluation.protocol import EPSILON_LADDER, METRICS, Progress, Protocol
from veilgrid.core.evaluation.tables import epsilon_needed, gains, summarise

__all__ = [
    "EPSILON_LADDER",
    "METRICS",
    "CreateMethod",
    "Lesson",
    "Progress",
    "Protocol",
    "compare",
    "compare_forecasters",
    "epsilon_needed",
    "errors_by_period",
    "gains",
    "score_lessons",
    "summarise",
    "train",
]
