"""Accuracy once the forecaster has had time to learn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cases import DENSE, GOBIKE, GOBIKE_15, HOURLY, UBER, UBER_10
from markdown import gain_cells, marked, show
from runs import AGAINST_RIVALS, EPSILONS, full_run, late_query_sets, ordinary_summary, run

from veilgrid.catalog import create_method
from veilgrid.core.evaluation import METRICS, Protocol, compare_forecasters, gains, summarise
from veilgrid.core.methods import METHODS
from veilgrid.core.privacy.protection import Protection
from veilgrid.models import FORECASTERS

_ABLATION = {
    "Borders alone (`predicted`)": "predicted",
    "Forecast alone (`forecast`)": "forecast",
    "Combined (`veilgrid`)": "veilgrid",
}


def hourly(data: Path) -> None:
    summaries = {case.name: ordinary_summary(case, data) for case in HOURLY}
    show(
        "Gain over the best rival", "data", {name: gain_cells(summary) for name, summary in summaries.items()}
    )
    show("Ablation", "answers from", {label: _overall(summaries, name) for label, name in _ABLATION.items()})
    others = [name for name in METHODS if name not in _ABLATION.values()]
    show("The other methods", "method", {METHODS[name].label: _overall(summaries, name) for name in others})
    for control in ("forecast", "ag-smoothed"):
        rows = {name: gain_cells(summary, rivals=(control,)) for name, summary in summaries.items()}
        show(f"Gain over the control: {METHODS[control].label}", "data", rows)

    by_size, errors = {}, {}
    for name, summary in summaries.items():
        for size, rows in summary.groupby("size"):
            gain = gains(rows).loc["veilgrid"]
            by_size.setdefault(name, {})[size] = " / ".join(
                marked(gain[metric].min(), 1) for metric in METRICS
            )
        own = summary[(summary.method == "veilgrid") & (summary.epsilon == 0.5)]
        table = own.pivot(index="size", columns="metric", values="error")
        errors[name] = {row.Index: f"{row.relative:.3f} / {row.absolute:.2f}" for row in table.itertuples()}
    show("Least gain over the three ε, by query size", "data", by_size)
    show("Veilgrid's own errors at ε 0.5", "data", errors)


def _overall(summaries: dict[str, pd.DataFrame], method: str) -> dict[str, str]:
    """Geometric means of the gains over the data sets."""
    logs = sum(np.log(gains(summary).loc[method]) for summary in summaries.values()) / len(summaries)
    cells = {f"ε {epsilon:g}": logs.xs(epsilon, level="epsilon") for epsilon in EPSILONS}
    cells["all"] = logs.groupby("metric").mean()
    return {
        name: " / ".join(f"{np.exp(cell[metric]):.2f}" for metric in METRICS) for name, cell in cells.items()
    }


def intervals(data: Path) -> None:
    rows, surges = {}, {}
    for case in HOURLY:
        errors = full_run(case, data)
        own = errors[errors.method == "veilgrid"]
        groups = [*own.groupby("size"), ("q1 to q6", own[own["size"] != "surge"])]
        rows[case.name] = {size: _interval_cell(group) for size, group in groups}
        gain = gains(summarise(errors[errors["size"] == "surge"])).loc["veilgrid", "absolute"]
        surges[case.name] = {f"ε {epsilon:g}": marked(value, 0.8) for epsilon, value in gain.items()}
    show("Coverage / width of 90% intervals", "data", rows)
    show("Absolute gain around crowds that nobody forecast", "data", surges)


def _interval_cell(errors: pd.DataFrame) -> str:
    means = errors.groupby("epsilon")[["coverage", "width", "absolute"]].mean()
    width = (means.width / means.absolute).mean()
    return f"{marked(means.coverage.mean(), 0.87, 0.97)} / {marked(width, high=6)}"


def epsilons(data: Path) -> None:
    rows = {}
    for case in HOURLY:
        points = case.points(data)
        rows[case.name] = gain_cells(
            summarise(run(points, AGAINST_RIVALS, (0.01, 0.03, 3.0, 10.0), late_query_sets(points)))
        )
    show("Gain at extreme ε", "data", rows)


def periods(data: Path) -> None:
    rows = {}
    for case in (UBER_10, GOBIKE_15, DENSE):
        summary = ordinary_summary(case, data)
        rows[case.name] = gain_cells(summary)
        rows[f"{case.name}, over both controls"] = gain_cells(summary, rivals=("forecast", "ag-smoothed"))
    show("Gain at short periods and on dense data", "data", rows)


def forecasters(data: Path) -> None:
    protocol = Protocol(queries=200, scored_periods=72, max_periods=744)
    month = (UBER, GOBIKE)
    early = [replace(case, days=12) for case in month]
    for title, method, cases, names in (
        ("A month of their own releases", "veilgrid", month, ["tree", "cnn", "seasonal"]),
        ("Twelve days of their own releases", "veilgrid", early, list(FORECASTERS)),
        ("Twelve days of exact history", "paper", early, list(FORECASTERS)),
    ):
        scores = [
            compare_forecasters(
                case.points(data), create_method, names, Protection(epsilon=0.5), protocol, method=method
            )
            for case in cases
        ]
        _show_forecasters(f"{title}, in `{method}` (Uber / GoBike)", scores)


def _show_forecasters(title: str, scores: list[pd.DataFrame]) -> None:
    columns = (
        ("structure error", "structure_error", 3),
        ("agreement", "agreement", 2),
        ("relative error", "relative", 3),
        ("absolute error", "absolute", 2),
        ("processor seconds", "seconds", 1),
    )
    rows = {
        FORECASTERS[name].label: {
            heading: " / ".join(f"{table[column][row]:.{digits}f}" for table in scores)
            for heading, column, digits in columns
        }
        for row, name in enumerate(scores[0].forecaster)
    }
    show(title, "forecaster", rows)
