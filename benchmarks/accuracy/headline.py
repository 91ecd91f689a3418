"""What one run of `publish` gives: for an hour against published methods, and for places over spans."""

from pathlib import Path

import charts
import pandas as pd
from cases import HOURLY, PEOPLE, Case
from markdown import gain_cell, show

from veilgrid.api.comparing import Comparison
from veilgrid.core.evaluation import METRICS, gains

EPSILONS, TOTAL_EPSILONS = (0.1, 1.0), (2.0, 8.0)
PROTOCOL = {"queries": 200, "scored_periods": 60, "repeats": 1}
_SPANS = {"a period": "an hour", "all": "the month"}


def for_rows(case: Case, data: Path) -> Comparison:
    return case.compare(data, methods=("veilgrid", "ug", "ag", "privtree"), epsilon=EPSILONS, **PROTOCOL)


def headline(data: Path) -> None:
    found = {case.name: for_rows(case, data) for case in HOURLY}
    gain = pd.concat(
        {name: each.gains.loc["veilgrid"].unstack(0) for name, each in found.items()}, names=["data"]
    )
    table = {}
    for name, rows in (*gain.groupby("data", sort=False), ("All four", gain)):
        groups = [*((f"ε {epsilon:g}", some) for epsilon, some in rows.groupby("epsilon")), ("both", rows)]
        table[name] = {column: gain_cell(*(some[metric] for metric in METRICS)) for column, some in groups}
    show("An hour: gain over the best of UG, AG and PrivTree, in relative / absolute error", "data", table)

    spans = [_spans(case, found[case.name], "a row") for case in HOURLY]
    for case in PEOPLE:
        options = {"methods": "veilgrid", "person": "user", "total_epsilon": TOTAL_EPSILONS}
        spans.append(_spans(case, case.compare(data, scored_periods=1, **options), "a person in all"))
    _show_spans(places := pd.concat(spans))
    charts.by_span(places)
    charts.by_size(
        "hourly", {name: found[name].summary.query("epsilon == 0.1") for name in found}, "absolute"
    )


def _spans(case: Case, found: Comparison, unit: str) -> pd.DataFrame:
    names = (
        _SPANS if case.minutes == 60 else {"a period": "a day", "four weeks": "the month", "all": "33 weeks"}
    )
    assert found.spans is not None
    return found.spans.assign(span=found.spans.span.replace(names), data=case.name, unit=unit)


def _show_spans(places: pd.DataFrame) -> None:
    means = {}
    for unit, rows in places.groupby("unit", sort=False):
        by_span = dict(list(rows.groupby("span", sort=False)))
        cells = {span: by_span[span] for span in charts.SPANS if span in by_span} | {"all spans": rows}
        means[f"{unit}: gain"] = {span: gain_cell(some.gain) for span, some in cells.items()}
        means[f"{unit}: coverage"] = {span: f"{some.coverage.mean():.0%}" for span, some in cells.items()}
    show(
        "Places that have rows: gain over the better tuned rival, and coverage of 90% intervals",
        "unit",
        means,
        [*charts.SPANS, "all spans"],
    )
    each: dict[str, dict[str, str]] = {}
    for row in places.itertuples():
        cell = f"{gain_cell(pd.Series(row.gain))}, {row.share:.1%}, {row.coverage:.0%}"
        each.setdefault(f"{row.data}, {row.unit}, ε {row.epsilon:g}", {})[row.span] = cell
    show(
        "The same, case by case: gain, error as a share of the count, and coverage",
        "case",
        each,
        charts.SPANS,
    )


def sizes(data: Path) -> None:
    rows = {}
    for case in HOURLY:
        for (epsilon, size), some in for_rows(case, data).summary.groupby(["epsilon", "size"]):
            gain = gains(some).loc["veilgrid"]
            rows.setdefault(f"{case.name}, ε {epsilon:g}", {})[size] = gain_cell(*(gain[m] for m in METRICS))
    show("An hour, by query size: gain over the best of UG, AG and PrivTree", "data", rows)
