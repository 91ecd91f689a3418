"""Charts of simulations. Altair is slow to import, so each loads it when first drawn."""

import html
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.ui.charts import MUTED, OURS, POWERS


def show_errors(summary: pd.DataFrame, metric: str, by: str) -> None:
    """Each panel is a chart of its own, so that all fit any window."""
    from veilgrid.core.evaluation.charts import SHAPES, panels, styles

    key = (
        f'<span><i style="color: {colour}">{SHAPES[shape]}</i>{html.escape(label)}</span>'
        for label, (colour, shape) in styles(summary).items()
    )
    st.html(f'<div class="vg-key">{"".join(key)}</div>')
    charts = panels(summary, metric, by)
    for first in range(0, len(charts), 3):
        for column, chart in zip(st.columns(min(len(charts), 3)), charts[first : first + 3], strict=False):
            height = 360 if len(charts) <= 3 else 230
            column.altair_chart(chart.configure_legend(disable=True), width="stretch", height=height)


def error_curve(curve: pd.DataFrame, epsilon: float) -> Any:
    import altair as alt

    from veilgrid.core.evaluation.charts import COLOURS

    curve = curve.assign(label=curve.label.where(curve.private, curve.label + " ⚠"))
    methods = curve.drop_duplicates("method")
    colour = alt.Color("label:N", title=None).scale(
        domain=list(methods.label), range=[COLOURS[name] for name in methods.method]
    )
    x = alt.X("epsilon:Q", title="ε").scale(type="log").axis(values=[0.01, 0.1, 1, 10], format="~g")
    y = alt.Y("error:Q", title="Mean error").scale(type="symlog", nice=False).axis(values=POWERS)
    width = alt.when(alt.datum.method == "veilgrid").then(alt.value(4)).otherwise(alt.value(1.3))
    lines = (
        alt.Chart(curve)
        .mark_line(point={"size": 18})
        .encode(
            x,
            y,
            colour.legend(
                orient="bottom", columns=2, labelFontSize=11, symbolSize=40, columnPadding=4, rowPadding=0
            ),
            strokeWidth=width,
            tooltip=["label", "epsilon", alt.Tooltip("error", format=".1f")],
        )
    )
    return lines + alt.Chart(pd.DataFrame({"epsilon": [epsilon]})).mark_rule(
        color=MUTED, strokeDash=[3, 3]
    ).encode(x)


def losses(table: pd.DataFrame, window: int) -> Any:
    """Each period's loss, and its running mean over `window` periods."""
    import altair as alt

    names = {"deviance": "Error on the next, unseen period", "loss": "Training loss"}
    long = (
        table.rename(columns=names)
        .assign(learnt=range(1, len(table) + 1))
        .melt("learnt", list(names.values()), "line")
        .dropna()
    )
    long["value"] = long.value.astype(float).clip(lower=1e-3)
    long["smooth"] = long.groupby("line").value.transform(
        lambda values: values.rolling(window, min_periods=1).mean()
    )
    shown = list(long.line.unique())
    colour = (
        alt.Color("line:N", title=None)
        .scale(domain=shown, range=[OURS, MUTED])
        .legend(orient="top", labelLimit=220, symbolOpacity=1)
    )
    base = alt.Chart(long).encode(alt.X("learnt:Q", title="Periods learnt"), color=colour)
    y = (
        alt.Y("value:Q", title="Running mean (faint: each period)")
        .scale(type="log", nice=False)
        .axis(values=[step * 10**power for power in range(-3, 6) for step in (1, 3)], format="~g")
    )
    return base.mark_line(opacity=0.25, strokeWidth=1).encode(y) + base.mark_line().encode(y="smooth:Q")
