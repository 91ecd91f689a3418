"""Charts of a summary of errors, for the app and for files that open offline."""

import io
import json
from itertools import cycle
from textwrap import wrap
from typing import Any

import altair as alt
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.protocol import METRICS
from veilgrid.core.space.workload import QUERY_SIDES

# Paul Tol's colour-blind-safe hues. Shapes tell methods apart too.
COLOURS = {
    "veilgrid": "#cc3311",
    "live": "#882255",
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
_OWN_COLOURS = ("#332288", "#000000", "#44aa99")
SHAPES = {
    "circle": "●",
    "square": "■",
    "triangle-up": "▲",
    "diamond": "◆",
    "cross": "✚",
    "triangle-down": "▼",
}
_WIDTH, _HEIGHT = 230, 260
_BY = {"size": "query size", "epsilon": "ε"}


def panels(summary: pd.DataFrame, metric: str, by: str) -> list[alt.LayerChart]:
    """The error by "size", in a panel for each epsilon, or by "epsilon", in a panel for each query size.

    Bars show one standard deviation over repeats.
    """
    rows = summary[(summary.metric == metric) & (summary.error > 0)]  # a log scale has no zero
    spread = rows.spread.fillna(0)
    rows = rows[["method", "epsilon", "size", "error", "spread"]].assign(
        label=_labels(rows),
        low=(rows.error - spread).clip(lower=rows.error / 10),
        high=rows.error + spread,
    )
    scale = alt.Scale(type="log", nice=False, padding=8)
    y = alt.Y("error:Q", title=f"Mean {metric} error", scale=scale).axis(
        format="~r", tickCount=5, gridOpacity=0.4
    )
    if by == "size":
        x = alt.X("size:O", title="Query size", sort=list(QUERY_SIDES)).axis(labelAngle=0)
        y = y.scale(type="log", nice=False, padding=8, domain=[rows.low.min(), rows.high.max()])
        parts = {f"ε = {epsilon:g}": part for epsilon, part in rows.groupby("epsilon")}
    else:
        ticks = sorted(summary.epsilon.unique().tolist())
        x = alt.X("epsilon:Q", title="ε", scale=scale).axis(values=ticks, format="~g")
        parts = {str(size): part for size, part in rows.groupby("size")}
    return [_lines(part, styles(summary), x, y).properties(title=title) for title, part in parts.items()]


def styles(rows: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """The colour and the shape of each method in a summary, by the label that charts show."""
    methods, spare = rows.drop_duplicates("method"), cycle(_OWN_COLOURS)
    return {
        label: (COLOURS.get(method) or next(spare), shape)
        for method, label, shape in zip(methods.method, _labels(methods), cycle(SHAPES), strict=False)
    }


class Chart(alt.ConcatChart):
    """A notebook shows it as a picture. Altair's own display would fetch its scripts from the network."""

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> dict[str, str]:
        return {"image/svg+xml": self.to_svg(), "text/plain": "A chart of errors"}

    def to_svg(self) -> str:
        self.save(text := io.StringIO(), "svg")
        return text.getvalue()


def chart(summary: pd.DataFrame, metric: str, by: str, about: str) -> Chart:
    if metric not in METRICS or by not in _BY:
        raise VeilgridError(f"A chart shows the {' or '.join(METRICS)} error, by {' or '.join(_BY)}.")
    title = alt.Title(f"{metric.capitalize()} error by {_BY[by]}", subtitle=_small_print(about, 130))
    whole = alt.concat(*panels(summary, metric, by), columns=3, title=title)
    return Chart(**whole.configure_legend(orient="top", columns=5, labelLimit=260)._kwds)


def _small_print(about: str, width: int) -> list[str]:
    return [*wrap(about, width), "Computed from exact counts: not for sharing."]


def report(summary: pd.DataFrame, about: str) -> str:
    """Every chart, on a page that carries its own scripts."""
    charts = [
        alt.concat(*panels(summary, metric, by), columns=3, title=f"{metric.capitalize()} error by {name}")
        for by, name in _BY.items()
        for metric in METRICS
    ]
    lines = _small_print(about, 150)
    page = alt.vconcat(
        *charts, spacing=40, title=alt.Title("Veilgrid comparison", subtitle=lines, fontSize=20)
    )
    page = page.resolve_scale(color="independent", shape="independent")
    page = page.configure_legend(orient="top", columns=6, labelLimit=260)
    return page.to_html(
        inline=True, json_kwds={"cls": _SafeInScript}, embed_options={"actions": {"editor": False}}
    )


class _SafeInScript(json.JSONEncoder):
    """The name of a user's file may hold markup."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", r"\u003c")


def _labels(rows: pd.DataFrame) -> pd.Series:
    return rows.label.where(rows.private, rows.label + " (not private)")


def _lines(rows: pd.DataFrame, looks: dict[str, tuple[str, str]], x: alt.X, y: alt.Y) -> alt.LayerChart:
    colours, shapes = map(list, zip(*looks.values(), strict=True))
    colour = alt.Color("label:N", title=None).scale(domain=list(looks), range=colours)
    shape = alt.Shape("label:N", title=None).scale(domain=list(looks), range=shapes)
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
