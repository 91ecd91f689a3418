"""From errors by period to the tables that people read."""

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.protocol import METRICS

RIVALS = ("ug", "ag", "quad-opt", "privtree", "hb", "dawa")  # published, and private end to end
_ENTRANT = ["method", "label", "private"]


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """One row for each method, label, private, epsilon, size and metric.

    `error` is the mean over periods and repeats, and `spread` the standard deviation over repeats.
    `rounding` says which way of rounding the answers did best, and so was counted.
    """
    keys = [*_ENTRANT, "epsilon", "size"]
    runs = errors.groupby([*keys, "rounding", "repeat"], sort=False)[list(METRICS)].mean()
    long = runs.rename_axis(columns="metric").stack()
    both = (
        long.groupby([*keys, "metric", "rounding"], sort=False).agg(error="mean", spread="std").reset_index()
    )
    best = both.loc[both.groupby([*keys, "metric"], sort=False).error.idxmin()]
    return best[[*keys, "metric", "error", "spread", "rounding"]].reset_index(drop=True)


def gains(summary: pd.DataFrame, rivals: tuple[str, ...] = RIVALS) -> pd.DataFrame:
    """The best rival's error over each method's, taken size by size and averaged geometrically.

    Rows are methods, and columns are (metric, epsilon). Above 1 is better than every rival in the summary.
    A size is left out where either error is zero.
    """
    errors = summary.pivot(index=["metric", "epsilon", "size"], columns="method", values="error")
    best = errors.filter(rivals).min(axis=1)
    ratios = errors[summary.method.unique()].rdiv(best, axis=0).replace([0, np.inf], np.nan)
    return ratios.apply(np.log).groupby(["metric", "epsilon"]).mean().apply(np.exp).T


def epsilon_needed(summary: pd.DataFrame, target: float, metric: str = "relative") -> pd.DataFrame:
    """The least epsilon from which each method's mean error stays within `target`, for each query size.

    It is interpolated between the epsilons in the summary, so run that on a wide ladder. It is the smallest
    of them where that is already enough, and NaN where the largest is not.
    """
    if metric not in METRICS or not target > 0:
        raise VeilgridError(f"Give a target above 0, for the {' or '.join(METRICS)} error.")
    curves = summary[summary.metric == metric].groupby([*_ENTRANT, "size"], sort=False)
    rows = [(*key, _crossing(curve.sort_values("epsilon"), target)) for key, curve in curves]
    return pd.DataFrame(rows, columns=[*_ENTRANT, "size", "epsilon"])


def _crossing(curve: pd.DataFrame, target: float) -> float:
    epsilons, errors = curve.epsilon.to_numpy(), curve.error.to_numpy()
    too_large = np.flatnonzero(errors > target)
    if not len(too_large):
        return float(epsilons[0])
    if too_large[-1] == len(errors) - 1:
        return np.nan
    ends = too_large[-1] + np.array([1, 0])
    return float(np.exp(np.interp(np.log(target), np.log(errors[ends].clip(1e-9)), np.log(epsilons[ends]))))
