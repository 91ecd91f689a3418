"""The claims of Yan et al. 2022, tried on the `paper` variant with their measure, the relative error."""

from pathlib import Path

import charts
import pandas as pd
from cases import CABS, CITIBIKE, GOBIKE, GOBIKE_15
from markdown import gain_cell, show

_SPARSE = (GOBIKE, CITIBIKE, GOBIKE_15)
_OLDER = ["ug", "ag", "quad-opt"]
_FIVE = ("paper", "unbalanced", *_OLDER)


def claims(data: Path) -> None:
    rows = {}
    for case in (*_SPARSE, CABS):
        summary = case.compare(data, methods=_FIVE + ("veilgrid",) * (case is CABS), spans=False).summary
        relative = summary.query("metric == 'relative'")
        every = relative.pivot(index=["size", "epsilon"], columns="method", values="error")
        errors = every[list(_FIVE)]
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
            verdicts["Not a claim: Veilgrid beats all five"] = _win(every, "veilgrid")
            charts.by_size("cabs", {f"ε = {e:g}": some for e, some in summary.groupby("epsilon")}, "relative")
        for claim, verdict in verdicts.items():
            rows.setdefault(claim, {})[case.name] = verdict
    show("The paper's claims: cases that hold (and the gain over the best opponent)", "claim", rows)
    table = {f"{size}, ε {e:g}": row.map("{:.3f}".format).to_dict() for (size, e), row in every.iterrows()}
    show(f"{CABS.name}: mean relative error", "queries", table)


def _tally(holds: pd.Series | pd.DataFrame) -> str:
    return f"{holds.to_numpy().sum()} of {holds.size}"


def _contest(errors: pd.Series, opponent: pd.Series) -> str:
    return f"{_tally(errors < opponent)} ({gain_cell(opponent / errors)})"


def _win(errors: pd.DataFrame, method: str) -> str:
    return _contest(errors[method], errors.drop(columns=method).min(axis=1))
