"""Measures methods and forecasters on a user's own points. The results are for their holder alone."""

from veilgrid.core.evaluation.errors import errors_by_period
from veilgrid.core.evaluation.forecasters import compare_forecasters, mean_scores, train
from veilgrid.core.evaluation.protocol import EPSILON_LADDER, METRICS, Protocol
from veilgrid.core.evaluation.tables import epsilon_needed, gains, summarise, verdict

__all__ = [
    "EPSILON_LADDER",
    "METRICS",
    "Protocol",
    "compare_forecasters",
    "epsilon_needed",
    "errors_by_period",
    "gains",
    "mean_scores",
    "summarise",
    "train",
    "verdict",
]
