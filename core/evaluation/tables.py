"""From errors by period to the tables that people read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.protocol import METRICS
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid

RIVALS = tuple(name for name, method in METHODS.items() if method.rival)
_ENTRANT = ["method", "label", "private"]


def summarise(errors: pd.DataFrame, *, occupied: bool = False) -> pd.DataFrame:
    """One row for each method, label, private, epsilon, size and metric.

    `error` is the mean over periods and repeats, and `spread` the standard deviation over repeats.
    `rounding` says which way of rounding the answers did best, and so was counted.
    `occupied` counts only the boxes that hold a row, and leaves out a size of which none did.
    """
    if occupied:
        errors = errors.assign(**{name: errors[f"occupied {name}"] for name in METRICS}).dropna(
            subset=METRICS
        )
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


def verdict(summary: pd.DataFrame, metric: str, sizes: Mapping[str, str] | None = None) -> list[str]:
    """Sentences that name the best private method at each epsilon, and each case that Veilgrid loses.

    `sizes` has fuller names for the query sizes.
    """
    if metric not in METRICS:
        raise VeilgridError(f"A verdict is on the {' or '.join(METRICS)} error, not {metric!r}.")
    rows = summary[(summary.metric == metric) & summary.private]
    rows = rows.replace({"size": dict(sizes or {})})
    if rows.method.nunique() < 2:
        return []
    errors = rows.pivot(index=["epsilon", "size"], columns="label", values="error")[rows.label.unique()]
    # Geometric means, so that every size counts alike. A size that some method gets exactly has no ratios.
    logs = errors.apply(lambda error: np.log(error.clip(lower=1e-9))).mask(errors.min(axis=1) == 0, axis=0)
    best = logs.groupby("epsilon").mean().fillna(errors.groupby("epsilon").mean()).idxmin(axis=1)
    wins = (f"{label} at ε = {_listed(won.index)}" for label, won in best.groupby(best, sort=False))
    said = [f"The best private method by {metric} error is {'; '.join(wins)}."]
    if Veilgrid.label in errors:
        ours, least = errors[Veilgrid.label], errors.min(axis=1)
        lost = pd.DataFrame({"to": errors.idxmin(axis=1), "ours": ours, "theirs": least})[ours > least]
        for epsilon, cases in lost.reset_index().groupby("epsilon"):
            losses = (f"{c.size} to {c.to} ({_apart(c.ours, c.theirs)})" for c in cases.itertuples())
            said.append(f"At ε = {epsilon:g}, Veilgrid loses {', '.join(losses)}.")
        if lost.empty:
            said.append("Veilgrid loses to none of them at any query size.")
    return said


def _apart(ours: Any, theirs: Any) -> str:
    """With enough digits to tell the two apart."""
    digits = next((n for n in range(3, 17) if f"{ours:.{n}g}" != f"{theirs:.{n}g}"), 17)
    ours, theirs = (
        f"{float(f'{error:.{digits}g}'):,.17g}" if error >= 10**digits else f"{error:.{digits}g}"
        for error in (ours, theirs)
    )
    return f"{ours} against {theirs}"


def _listed(epsilons: pd.Index) -> str:
    return ", ".join(f"{epsilon:g}" for epsilon in epsilons)


def epsilon_needed(summary: pd.DataFrame, target: float, metric: str = "relative") -> pd.DataFrame:
    """The least epsilon from which each method's mean error stays within `target`, for each query size.

    Give it a summary of occupied boxes: most small boxes are empty, and any method gets those right.
    It is interpolated between the epsilons in the summary, so run that on a wide ladder. It is the smallest
    of them where that is already enough, and NaN where the largest is not.
    """
    if metric not in METRICS or not target > 0:
        raise VeilgridError(f"Give a target above 0, for the {' or '.join(METRICS)} error.")
    curves = summary[summary.metric == metric].groupby([*_ENTRANT, "size"], sort=False)
    rows = [(*key, _crossing(curve.sort_values("epsilon"), target)) for key, curve in curves]
    return pd.DataFrame(rows, columns=[*_ENTRANT, "size", "epsilon"])


def least_needy(needed: pd.DataFrame) -> list[str]:
    """The private methods that meet the target for the most sizes, with the least geometric mean epsilon.

    There are none if all do alike.
    """
    logs = needed[needed.private].set_index("label").epsilon.apply(np.log).groupby("label", sort=False)
    ranks = {str(label): (-own.count(), own.sum()) for label, own in logs}
    best = [label for label, rank in ranks.items() if rank == min(ranks.values())]
    return best if len(best) < len(ranks) else []


def _crossing(curve: pd.DataFrame, target: float) -> float:
    epsilons, errors = curve.epsilon.to_numpy(), curve.error.to_numpy()
    too_large = np.flatnonzero(errors > target)
    if not len(too_large):
        return float(epsilons[0])
    if too_large[-1] == len(errors) - 1:
        return np.nan
    ends = too_large[-1] + np.array([1, 0])
    return float(np.exp(np.interp(np.log(target), np.log(errors[ends].clip(1e-9)), np.log(epsilons[ends]))))
