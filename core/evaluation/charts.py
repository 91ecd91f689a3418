"""Charts of a summary of errors, for the app and for files that open offline."""

from pathlib import Path

import altair as alt
import pandas as pd

from veilgrid.core.evaluation.protocol import METRICS
from veilgrid.core.space.workload import QUERY_SIDES

# Paul Tol's colour-blind-safe hues. Shapes tell methods apart too.
COLOURS = {
    "veilgrid": "#cc3311",
    "predicted": "#ee7733",
    "paper": "#ddcc77",
    "ug": "#33bbee",
    "ag": "#0077bb",
    "quad-opt": "#999933",
    "unbalanced": "#ee3377",
    "privtree": "#009988",
    "hb": "#117733",
    "dawa": "#aa4499",
    "forecast": "#bbbbbb",
    "ag-smoothed": "#777777",
}
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
_WIDTH, _HEIGHT = 230, 260


def error_by_size(summary: pd.DataFrame, metric: str = "relative") -> alt.FacetChart:
    """One panel for each epsilon. Bars show one standard deviation over repeats."""
    size = alt.X("size:O", title="Query size", sort=list(QUERY_SIDES)).axis(labelAngle=0)
    return _lines(summary, metric, size).facet(
        alt.Facet("epsilon:O", title=None).header(labelExpr="'ε = ' + datum.value", labelFontSize=13),
        columns=3,
    )


def error_by_epsilon(summary: pd.DataFrame, metric: str = "relative") -> alt.FacetChart:
    """One panel for each query size."""
    ticks = sorted(summary.epsilon.unique().tolist())
    epsilon = (
        alt.X("epsilon:Q", title="ε")
        .scale(type="log", nice=False, padding=12)
        .axis(values=ticks, format="~g")
    )
    panels = alt.Facet("size:O", title=None).header(labelFontSize=13)
    return _lines(summary, metric, epsilon).facet(panels, columns=3).resolve_scale(y="independent")


def report(summary: pd.DataFrame) -> alt.VConcatChart:
    """Every chart, on one page."""
    views = {"query size": error_by_size, "ε": error_by_epsilon}
    charts = [
        view(summary, metric).properties(title=f"{metric.capitalize()} error by {name}")
        for name, view in views.items()
        for metric in METRICS
    ]
    title = alt.Title(
        "Veilgrid comparison", subtitle="Computed from exact counts: not for sharing.", fontSize=20
    )
    page = alt.vconcat(*charts, spacing=40, title=title)
    return page.resolve_scale(color="independent", shape="independent")


def save_report(summary: pd.DataFrame, path: Path) -> None:
    """Writes `report` as a page that carries its own scripts."""
    report(summary).save(path, format="html", inline=True, embed_options={"actions": {"editor": False}})


def _lines(summary: pd.DataFrame, metric: str, x: alt.X) -> alt.LayerChart:
    rows = summary[(summary.metric == metric) & (summary.error > 0)]  # a log scale has no zero
    spread = rows.spread.fillna(0)
    rows = rows.assign(
        label=rows.label.where(rows.private, rows.label + " (not private)"),
        low=(rows.error - spread).clip(lower=rows.error / 10),
        high=rows.error + spread,
    )
    methods = rows.drop_duplicates("method")
    labels, colours = methods.label.tolist(), [COLOURS.get(name, "#332288") for name in methods.method]
    legend = alt.Legend(title=None, labelLimit=260)
    colour = alt.Color("label:N", legend=legend).scale(domain=labels, range=colours)
    shape = alt.Shape("label:N", legend=legend).scale(domain=labels, range=list(_SHAPES))
    y = (
        alt.Y("error:Q", title=f"Mean {metric} error")
        .scale(type="log", nice=False, padding=8)
        .axis(format="~r", tickCount=5, gridOpacity=0.4)
    )
    base = alt.Chart().encode(x=x, y=y, color=colour)
    width = alt.when(alt.datum.method == "veilgrid").then(alt.value(3.5)).otherwise(alt.value(1.5))
    tooltip = [
        alt.Tooltip("label:N", title="method"),
        alt.Tooltip("epsilon:Q"),
        alt.Tooltip("size:O"),
        alt.Tooltip("error:Q", format=".3~r"),
        alt.Tooltip("spread:Q", format=".2~r"),
    ]
    layers = (
        base.mark_line().encode(strokeWidth=width),
        base.mark_rule().encode(y="low:Q", y2="high:Q"),
        base.mark_point(filled=True, opacity=1, size=45).encode(shape=shape, tooltip=tooltip),
    )
    return alt.LayerChart(data=rows, layer=list(layers), width=_WIDTH, height=_HEIGHT)
