"""What Explore says about the selected shape."""

import html
from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.core.methods import METHODS
from veilgrid.core.preview.analysis import CURVE_DRAWS, DRAWS, Analysis, Row, all_answers
from veilgrid.core.preview.simulation import Simulation, Trial
from veilgrid.core.viewing.drawing import Drawing
from veilgrid.core.viewing.task import Task
from veilgrid.ui import charts, preview_charts
from veilgrid.ui.shape_tools import OUTSIDE
from veilgrid.ui.widgets import chart_when_done, csv_button, figures, live, remember, say, tabs

_CHART_HEIGHT = 440


def show_answers(simulation: Simulation, shown: Trial, shapes: Drawing) -> None:
    assert shapes.selected
    place = shapes.selected.place(simulation.dataset.grid)
    if place.outside:
        say(OUTSIDE, "warning")
        return
    estimate, low, high = simulation.answer(shown, place)
    truth = Analysis(simulation, shown, place).truth()
    true = "true, in the area" if place.spills else "true"
    figures({true: truth, f"estimate (90%: {low:,.0f}–{high:,.0f})": estimate})
    over_time = ["Over time"] if len(simulation.dataset.periods) > 1 else []
    tab = tabs(f"answers tab {over_time}", "Methods", "By ε", *over_time, "All shapes")
    result = st.container(gap="xsmall")
    more = tab in ("Methods", "By ε") and st.toggle(
        "More methods", key="more methods", persist_state="session"
    )
    methods = tuple(name for name in simulation.methods if METHODS[name].headline or more)
    analysis = Analysis(simulation, shown, place, methods)

    def start(work: Callable[[Task[Any]], None]) -> Task[None]:
        return remember(
            "analysis", (analysis, tab, simulation.ladder.task, simulation.training.paper), lambda: Task(work)
        )

    with result:
        if tab == "Methods":
            analysis.answer_now()
            task = start(analysis.work_on_rows)
            live(lambda: st.html(_methods_table(analysis, truth, task.running)), task)
        elif tab == "By ε":
            task = start(analysis.work_on_curve)
            chart_when_done(
                task, lambda _: preview_charts.error_curve(analysis.curve(), shown.epsilon), _CHART_HEIGHT
            )
            own = (
                "but one run at each ε for Veilgrid"
                if shown.protection.in_all
                else "each after a history learnt at its own ε"
            )
            st.caption(f"Means of {CURVE_DRAWS} draws, {own}.")
        elif tab == "Over time":
            task = start(analysis.work_on_series)
            chart_when_done(
                task,
                lambda _: charts.count_over_time(analysis.series().assign(name="Estimate", stretch=0)),
                _CHART_HEIGHT,
            )
            st.caption(f"The band is Veilgrid's 90% interval, at ε = {shown.epsilon:g}.")
        else:
            show_all_shapes(simulation, shown, shapes)


def show_all_shapes(simulation: Simulation, shown: Trial, shapes: Drawing) -> None:
    places = [(shape.name, shape.place(simulation.dataset.grid)) for shape in shapes.by_id.values()]
    with st.spinner("Answering for each shape…"):
        table = all_answers(simulation, shown, places, [shown.method])
    rows = "".join(_shape_row(row, shown.method) for row in table.to_dict("records"))
    st.html(
        '<div class="vg-shapes"><table class="vg-table"><tr><th>Shape<th>True<th>Estimate<th>90% interval'
        f"{rows}</table></div>"
    )
    csv_button(
        "Every method's answers",
        lambda: all_answers(simulation, shown, places, list(simulation.methods)),
        "preview-not-for-sharing.csv",
    )


def _shape_row(row: dict[Any, Any], method: str) -> str:
    name = f"<tr><td>{html.escape(row['name'])}"
    if pd.isna(row["true"]):
        return f'{name}<td colspan="3">{row["note"]}'
    note = f"<br><small>{row['note']}</small>" * bool(row["note"])
    return f"{name}{note}<td>{row['true']:,}<td>{row[method]:,.0f}<td>{row['low']:,.0f}–{row['high']:,.0f}"


def _methods_table(analysis: Analysis, truth: int, working: bool) -> str:
    rows, in_all = analysis.rows(), analysis.shown.protection.in_all
    waits = "The ranges are worked out once the map is final. " * (
        analysis.simulation.ladder.behind is not None
    )
    reaches = sorted(max(abs(end - truth) for end in row.spread) for row in rows if row.spread)
    # The worst methods may run off the end, so that the others can be told apart.
    reach = max(1.0, 1.15 * reaches[len(reaches) * 3 // 4]) if reaches else 1.0
    body = "".join(_method_row(row, truth, reach, in_all) for row in rows)
    return f"""
        <table class="vg-table" aria-busy="{str(working).lower()}">
        <tr><th>Method<th>This<br>draw<th>Its<br>error<th>Range of<br>{DRAWS} draws<th>Mean<br>error
        {body}</table>
        <p class="vg-small">{waits or "Bars hold 90% of draws, and the line is the true count."}
        All are private end to end but those marked <span class="vg-leaky">⚠</span>.
        Paper's model: {analysis.simulation.training.paper.about}.</p>"""


def _method_row(row: Row, truth: int, reach: float, in_all: bool) -> str:
    method = METHODS[row.method]
    mark = (
        ""
        if method.private
        else ' <span class="vg-leaky" title="Not private: its borders use exact counts">⚠</span>'
    )
    cells = ["…", "…", "…", "…"]
    if in_all and method.learns and not method.learns_exact_counts:
        cells[2:] = '<span title="Each draw takes a run of the whole span.">one run</span>', ""
    if row.answer:
        estimate = round(row.answer.estimate)
        cells[:2] = f"{estimate:,}", f"{estimate - truth:+,}".replace("-", "−").replace("+0", "0")
    if row.spread and row.typical_error is not None:
        left, right = (min(max(50 + 50 * (end - truth) / reach, 0), 98) for end in row.spread)
        bar = f'<i style="left: {left:.0f}%; width: {right - left:.0f}%"></i>'
        title = f"{row.spread[0]:,.0f} to {row.spread[1]:,.0f}"
        cells[2:] = (
            f'<div class="vg-spread" title="{title}">{bar}</div>',
            f"{row.typical_error:,.{int(row.typical_error < 100)}f}",
        )
    about = html.escape((method.__doc__ or "").partition("\n")[0])
    name = f'<td title="{about}">{html.escape(method.label)}{mark}'
    return f"<tr>{name}" + "".join(f"<td>{cell}" for cell in cells)
