"""What Explore says about the selected shape."""

import html
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from veilgrid.core.methods import METHODS
from veilgrid.core.preview.analysis import CURVE_DRAWS, DRAWS, Analysis, Row
from veilgrid.core.preview.shape_answers import answer_for
from veilgrid.core.preview.showing import Showing
from veilgrid.core.preview.simulation import Simulation
from veilgrid.core.viewing.brush import Stretch
from veilgrid.core.viewing.laid_shape import LaidShape
from veilgrid.core.viewing.task import Task
from veilgrid.ui import preview_charts
from veilgrid.ui.questions import Questions
from veilgrid.ui.shape_tools import OUTSIDE
from veilgrid.ui.widgets import chart_when_done, csv_button, figures, live, say, tabs

_CHART_HEIGHT = 440


def show_answers(showing: Showing, questions: Questions) -> None:
    assert questions.shapes.selected
    place, stretch = showing.visit.laid(questions.shapes.selected), questions.times.shown
    if place.outside:
        say(OUTSIDE, "warning")
        return
    truth = int(showing.truth(place, stretch.periods).sum())
    true: dict[str, float] = {"true, in the area" if place.spills else "true": truth}
    with st.container(gap="xxsmall"):
        row = questions.show_selected(
            lambda row: figures(true | {f"estimate (90%: {row.low:,.0f}–{row.high:,.0f})": row.estimate})
        )
        if row is None:
            figures(true)
    tab = tabs(
        _tabs_key(showing), "Methods", "By ε", *["Over time"] * (len(showing.timetable) > 1), "All shapes"
    )
    if tab == "Over time":
        return questions.show_over_time(300)
    if tab == "All shapes":
        return show_all_shapes(showing, questions)
    if tab == "By ε" and stretch.is_sum:
        return say(
            "This takes many draws at each ε, so it is for one period. Clear the range to see it.", "info"
        )
    result = st.container(gap="xsmall")
    st.toggle("More methods", key="more methods", persist_state="session")
    with result:
        if stretch.is_sum:
            task, ours = _sum_rivals(showing, stretch), None if row is None else row.estimate
            live(lambda: st.html(_sums_table(showing, stretch, place, truth, ours, task)), task)
            questions.say_about(stretch, None)
        else:
            _show_period(showing, Analysis(showing.simulation, showing.shown, place, _methods(showing)), tab)


def show_all_shapes(showing: Showing, questions: Questions) -> None:
    stretch, shapes = questions.times.shown, list(questions.shapes.by_id.values())
    questions.show_ranking(lambda: st.session_state.update({_tabs_key(showing): "All shapes"}))
    if not showing.source(stretch.joined(questions.times.before)):
        return
    csv_button(
        "Every method's answers",
        lambda: showing.every_method(questions.table(), [*map(showing.visit.laid, shapes)], stretch),
        "preview-not-for-sharing.csv",
    )
    if stretch.is_sum:
        task = _sum_rivals(showing, stretch)
        live(lambda: task.running and st.caption(f"Still pending for the download: {task.stage}."), task)


def _tabs_key(showing: Showing) -> str:
    return f"answers tab {len(showing.timetable) > 1}"


def _methods(showing: Showing) -> tuple[str, ...]:
    more = st.session_state.get("more methods")
    return tuple(name for name in showing.simulation.methods if METHODS[name].headline or more)


def _show_period(showing: Showing, analysis: Analysis, tab: str) -> None:
    simulation, shown = showing.simulation, showing.shown

    def start(work: Callable[[Task[Any]], None]) -> Task[None]:
        key = analysis, tab, simulation.ladder.task, simulation.training.paper
        return showing.visit.work("methods", key, work, slow=True)

    if tab == "Methods":
        analysis.answer_now()
        task = start(analysis.work_on_rows)
        live(lambda: st.html(_methods_table(analysis, analysis.truth(), task.running)), task)
    else:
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


def _sum_rivals(showing: Showing, stretch: Stretch) -> Task[None]:
    """Those that learn are the slowest, so they go last."""
    names = sorted(_methods(showing)[1:], key=lambda name: METHODS[name].learns)
    trials = tuple(showing.shown._replace(method=name) for name in names)
    key = trials, stretch, showing.simulation.training.paper
    return showing.visit.work(
        "methods", key, partial(showing.rivals.work_through, trials, stretch), slow=True
    )


def _sums_table(
    showing: Showing, stretch: Stretch, place: LaidShape, truth: int, ours: float | None, task: Task[None]
) -> str:
    rows = []
    for name in _methods(showing):
        release = showing.rivals.known(showing.shown._replace(method=name), stretch)
        answer = answer_for(place, release) if release else ours if name == showing.shown.method else None
        begun = f", {task.fraction:.0%}" * (task.stage.split(", ")[0] == METHODS[name].label)
        cells = [f"<small>pending{begun}</small>", ""] if answer is None else _with_error(answer, truth)
        rows.append(_row(name, cells))
    return f"""
        <table class="vg-table" aria-busy="{str(task.running or ours is None).lower()}">
        <tr><th>Method<th>Sum, in this draw<th>Its error{"".join(rows)}</table>
        <p class="vg-small">A sum has one draw, so no range. {_small_print(showing.simulation)}</p>"""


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
        {_small_print(analysis.simulation)}</p>"""


def _method_row(row: Row, truth: int, reach: float, in_all: bool) -> str:
    method = METHODS[row.method]
    cells = ["…", "…", "…", "…"]
    if in_all and method.learns and not method.learns_exact_counts:
        cells[2:] = '<span title="Each draw takes a run of the whole span.">one run</span>', ""
    if row.answer is not None:
        cells[:2] = _with_error(row.answer, truth)
    if row.spread and row.typical_error is not None:
        left, right = (min(max(50 + 50 * (end - truth) / reach, 0), 98) for end in row.spread)
        bar = f'<i style="left: {left:.0f}%; width: {right - left:.0f}%"></i>'
        title = f"{row.spread[0]:,.0f} to {row.spread[1]:,.0f}"
        cells[2:] = (
            f'<div class="vg-spread" title="{title}">{bar}</div>',
            f"{row.typical_error:,.{int(row.typical_error < 100)}f}",
        )
    return _row(row.method, cells)


def _small_print(simulation: Simulation) -> str:
    leaky = 'All are private end to end but those marked <span class="vg-leaky">⚠</span>.'
    return f"{leaky} Paper's model: {simulation.training.paper.about}."


def _with_error(answer: float, truth: int) -> list[str]:
    estimate = round(answer)
    return [f"{estimate:,}", f"{estimate - truth:+,}".replace("-", "−").replace("+0", "0")]


def _row(name: str, cells: list[str]) -> str:
    method = METHODS[name]
    mark = (
        ""
        if method.private
        else ' <span class="vg-leaky" title="Not private: its borders use exact counts">⚠</span>'
    )
    about = html.escape((method.__doc__ or "").partition("\n")[0])
    label = f'<td title="{about}">{html.escape(method.label)}{mark}'
    return f"<tr>{label}" + "".join(f"<td>{cell}" for cell in cells)
