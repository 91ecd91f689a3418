"""The charts of docs/results.md, which are written only where a folder is set."""

from collections.abc import Mapping
from pathlib import Path

import altair as alt
import pandas as pd

from veilgrid.core.evaluation.charts import panels

SPANS = ("an hour", "a day", "a week", "the month", "33 weeks")
folder: Path | None = None


def by_size(name: str, summaries: Mapping[str, pd.DataFrame], metric: str) -> None:
    """A panel for each summary, which is of one epsilon."""
    parts = [
        panels(summary, metric, "size")[0].properties(title=title) for title, summary in summaries.items()
    ]
    _save(name, alt.hconcat(*(part.properties(width=720 // len(parts), height=210) for part in parts)))


def by_span(places: pd.DataFrame) -> None:
    rows = places.assign(panel=places.unit + ", ε = " + places.epsilon.map("{:g}".format))
    y = (
        alt.Y("gain:Q", title="Gain")
        .scale(type="log", nice=False, padding=8)
        .axis(values=[0.5, 0.7, 1, 1.5, 2, 3])
    )
    lines = (
        alt.Chart()
        .mark_line(point=True)
        .encode(
            alt.X("span:O", sort=SPANS, title=None).axis(labelAngle=-30), y, alt.Color("data:N", title=None)
        )
    )
    level = alt.Chart().mark_rule(strokeDash=[4, 3]).encode(y=alt.datum(1))
    both = alt.layer(lines, level, data=rows[["panel", "span", "data", "gain"]], width=190, height=210)
    titles = alt.Header(labelFontSize=13, labelFontWeight="bold")
    column = alt.Column("panel:N", title=None, sort=list(rows.panel.unique()), header=titles)
    _save("spans", both.facet(column=column).resolve_scale(x="independent"))


def _save(name: str, chart: alt.TopLevelMixin) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        chart.configure_legend(orient="top", labelLimit=260).save(folder / f"{name}.svg")
