"""The claims of Yan et al. 2022, tried on the `paper` variant with their measure, the relative error."""

from pathlib import Path

import numpy as np
import pandas as pd
from cases import CITIBIKE, DENSE, GOBIKE, GOBIKE_15, UBER, UBER_10
from markdown import show
from runs import ordinary_summary

_SPARSE = (GOBIKE, CITIBIKE, GOBIKE_15)
_OLDER = ["ug", "ag", "quad-opt"]


def claims(data: Path) -> None:
    rows = {}
    for case in (*_SPARSE, UBER_10, UBER, DENSE):
        relative = ordinary_summary(case, data).query("metric == 'relative'")
        errors = relative.pivot(index=["size", "epsilon"], columns="method", values="error")[
            ["paper", "unbalanced", *_OLDER]
        ]
        best_older = errors[_OLDER].min(axis=1)
        small = errors.index.isin(["q1", "q2"], level="size")
        verdicts = {
            "Error falls as ε rises, for each of the five methods": _tally(
                errors.groupby("size").diff().dropna() < 0
            )
        }
        if case in _SPARSE:
            verdicts["Sparse: the method beats UG, AG and Quad-opt"] = _contest(errors.paper, best_older)
            verdicts["Sparse: Unbalanced Quadtree beats those three"] = _contest(
                errors.unbalanced, best_older
            )
        else:
            verdicts["Dense: AG wins q1 and q2"] = _win(errors[small], "ag")
            verdicts["Dense: the method wins q3 to q6"] = _win(errors[~small], "paper")
        for claim, verdict in verdicts.items():
            rows.setdefault(claim, {})[case.name] = verdict
    show("The paper's claims: cases that hold (and the gain over the best opponent)", "claim", rows)


def _tally(holds: pd.Series | pd.DataFrame) -> str:
    return f"{holds.to_numpy().sum()} of {holds.size}"


def _contest(errors: pd.Series, opponent: pd.Series) -> str:
    return f"{_tally(errors < opponent)} ({np.exp(np.log(opponent / errors).mean()):.2f})"


def _win(errors: pd.DataFrame, method: str) -> str:
    return _contest(errors[method], errors.drop(columns=method).min(axis=1))
