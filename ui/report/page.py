"""A report as HTML. Its text and tables can be read where no script runs."""

import base64
import hashlib
import math
from typing import Any

import jinja2
import pandas as pd
import shapely

from veilgrid.core.demo import DEMO_BOUNDS
from veilgrid.core.querying.statement import statement_sections
from veilgrid.core.querying.summed import Summed
from veilgrid.core.store.published import MODEL_ASSISTED
from veilgrid.core.viewing.drawing import Named
from veilgrid.core.wording import counted
from veilgrid.ui import charts
from veilgrid.ui.report.findings import Findings
from veilgrid.ui.report.maps import scenes
from veilgrid.ui.report.scripts import as_text, licences, scripts, text_of


def report_html(summed: Summed, districts: Named = (), title: str | None = None) -> str:
    findings, store = Findings(summed), summed.store
    ranked, spots = findings.districts(districts), findings.hot_spots()
    series, typical = findings.series(), findings.typical_day()
    drawn = {name: charts.count_over_time(table) for name, table in series.items()}
    if "day" in drawn:
        drawn["day"] = drawn["day"].configure_axisX(tickMinStep=86_400_000)
    if len(typical) > 2:  # daily periods give a weekday and a weekend day, which a sentence says better
        drawn["typical"] = charts.typical_day(typical.assign(name=typical.day))
    opener = text_of("report/open.js")
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters |= {"number": _number, "counted": counted, "clock": _clock, "bounds": _bounds}
    return templates.from_string(text_of("report/page.html")).render(
        title=title or "Counts by place and time",
        summed=summed,
        kept=store.parameters,
        about=summed.meaning,
        assisted=summed.sums.basis == MODEL_ASSISTED,
        sited=store.latest_sites() is not None,
        synthetic=store.grid.bounds == DEMO_BOUNDS,
        partial_days=findings.days[1],
        total=findings.total(),
        busiest={name: table.iloc[table.estimate.argmax()] for name, table in series.items()},
        typical=len(typical) and typical.loc[typical.groupby("day").estimate.idxmax()].to_dict("records"),
        districts=_rows(ranked),
        hot_spots=_rows(_located(spots, ranked)),
        statement=statement_sections(store),
        charts={name: _spec(chart) for name, chart in drawn.items()},
        scenes={key: as_text(scene) for key, scene in scenes(summed, spots, ranked).items()},
        scripts=scripts(),
        opener=opener,
        opener_digest=base64.b64encode(hashlib.sha256(opener.encode()).digest()).decode(),
        styles=text_of("map.css") + text_of("report/page.css"),
        licences=licences(),
    )


def _spec(chart: Any) -> dict[str, Any]:
    """Altair's own way with tables is a global setting, which Streamlit changes from other threads."""
    import altair as alt

    for part in (chart, *chart.layer):
        if isinstance(part.data, pd.DataFrame):
            part.data = alt.InlineData(alt.utils.data.to_values(part.data)["values"])
    spec: dict[str, Any] = chart.properties(width="container", height=210).to_dict(validate=False)
    return spec


def _located(spots: pd.DataFrame, districts: pd.DataFrame) -> pd.DataFrame:
    """With no streets to go by, a hot spot is named by its middle, and by the district that holds that."""
    if spots.empty:
        return spots
    middles = shapely.centroid(spots.geometry.to_numpy())
    outlines = districts.get("geometry", pd.Series(dtype=object))
    within = [outlines.index[shapely.intersects(outlines.to_numpy(), middle)] for middle in middles]
    return spots.assign(
        name=[districts.name[found[0]] if len(found) else "" for found in within],
        middle=[f"{point.y:.4f}, {(point.x + 180) % 360 - 180:.4f}" for point in middles],
    )


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [{"id": index, **row} for index, row in table.to_dict("index").items()]


def _number(value: float, is_ratio: bool = False) -> str:
    if is_ratio and value < 10:
        return f"{value:.2g}" if value >= 0.001 else "0"
    return "–" if math.isnan(value) else f"{value:,.0f}"


def _clock(time: pd.Timestamp, hour: bool = True) -> str:
    return f"{time:%a} {time.day} {time:%b %Y}" + f", {time:%H:%M}" * hour


def _bounds(geometry: shapely.Geometry) -> str:
    """Of a shape, or of a few streets around a station."""
    return ",".join(f"{edge:.6f}" for edge in (geometry if geometry.area else geometry.buffer(0.003)).bounds)
