"""Compare: every method's error by query size and by ε, and the ε that an accuracy needs."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.catalog import create_method
from veilgrid.core.evaluation import EPSILON_LADDER, METRICS, Protocol, compare, epsilon_needed, gains
from veilgrid.core.evaluation.tables import RIVALS
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.space.workload import QUERY_SIDES
from veilgrid.core.viewing.task import Task
from veilgrid.ui.epsilon import EPSILONS
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.widgets import csv_button, raw_badge, remember, say, span_choice, split, tabs, task_progress

_BY_SIZE, _BY_EPSILON, _REVERSE = "Error by query size", "Error by ε", "Which ε do I need?"
_USUAL = [Veilgrid.name, "ug", "ag", "quad-opt", "unbalanced", "privtree"]
_SCORED_PERIODS = 12


def page() -> None:
    session = with_data()
    tasks: dict[bool, Task[pd.DataFrame]] = remember("comparisons", session.dataset(), dict)
    results, side = split(270, side_first=True)
    with results:
        tab = tabs("compare tab", _BY_SIZE, _BY_EPSILON, _REVERSE)
    reverse = tab == _REVERSE
    with side:
        methods, protocol = _settings(session, reverse)
        busy = reverse in tasks and tasks[reverse].running
        if st.button(
            "Run the comparison",
            type="primary",
            icon=":material/play_arrow:",
            width="stretch",
            disabled=busy or not methods,
        ):
            tasks[reverse] = _start(session, methods, protocol)
            st.rerun()
        raw_badge()
    with results:
        task = tasks.get(reverse)
        if task:
            task_progress(task, "Releasing every period with every method…")
        if task is None or task.result is None:
            st.markdown(_introduction(protocol, reverse))
        elif reverse:
            _reverse(session, task.result)
        else:
            _errors(session, task.result, tab)


def _settings(session: Session, reverse: bool) -> tuple[list[str], Protocol]:
    kept: dict[str, Any] = {"persist_state": "session"}
    methods = st.multiselect("Methods", METHODS, _USUAL, _label, key="methods", **kept)
    span = span_choice(len(session.dataset().periods), "compared span")
    protocol = Protocol(max_periods=span, scored_periods=_SCORED_PERIODS)
    if reverse:
        return methods, replace(protocol, epsilons=EPSILON_LADDER, repeats=1)
    epsilons = st.multiselect("ε", EPSILONS, protocol.epsilons, "{:g}".format, key="epsilons", **kept)
    repeats = st.number_input(
        "Repeats", 1, 20, protocol.repeats, key="repeats", help="Each draws new rectangles and noise.", **kept
    )
    return methods, replace(protocol, epsilons=tuple(epsilons) or protocol.epsilons, repeats=repeats)


def _start(session: Session, methods: list[str], protocol: Protocol) -> Task[pd.DataFrame]:
    dataset, forecaster = session.dataset(), session.forecaster

    def work(task: Task[Any]) -> pd.DataFrame:
        def progress(done: int, total: int) -> None:
            task.report(done / total)

        return compare(
            dataset.points,
            create_method,
            methods,
            protocol,
            progress,
            counts=dataset.counts,
            forecaster=forecaster,
        )

    return Task(work)


def _introduction(protocol: Protocol, reverse: bool) -> str:
    if reverse:
        return f"""
            ##### Say how accurate answers must be, and see the least ε that gets there
            Press **Run the comparison** to measure each method from ε = {EPSILON_LADDER[0]:g} to
            {EPSILON_LADDER[-1]:g}. You can then try any target at once.
            """
    return f"""
        ##### Which method answers best on this data?
        Press **Run the comparison**. Each method releases the periods in turn. In
        {protocol.scored_periods} late ones it answers {protocol.queries:,} random rectangles of each of six
        sizes, and is marked against the exact points.
        """


def _errors(session: Session, summary: pd.DataFrame, tab: str) -> None:
    from veilgrid.core.evaluation import charts  # Altair is slow to import

    with st.container(horizontal=True, vertical_alignment="center"):
        metric = st.radio(
            "Error",
            METRICS,
            format_func="{} error".format,
            horizontal=True,
            label_visibility="collapsed",
            width="stretch",
        )
        csv_button("Table", lambda: summary, "comparison-not-for-sharing.csv")
        st.download_button(
            "Charts",
            lambda: _report(summary),
            "comparison-not-for-sharing.html",
            "text/html",
            icon=":material/download:",
            on_click="ignore",
        )
    if Veilgrid.name in set(summary.method) and set(RIVALS) & set(summary.method):
        ratios = gains(summary).loc[Veilgrid.name][metric]
        said = ", ".join(f"{1 / ratio:.0%} at ε = {epsilon:g}" for epsilon, ratio in ratios.items())
        say(
            f"Veilgrid's {metric} error, as a share of the best private rival's at each size: {said}.",
            "success" if ratios.min() > 1 else "info",
        )
    chart = (charts.error_by_size if tab == _BY_SIZE else charts.error_by_epsilon)(summary, metric)
    chart.spec.width, chart.spec.height = (260, 330) if tab == _BY_SIZE else (230, 135)
    st.altair_chart(chart.configure_legend(orient="top", columns=6))
    st.caption(f"Lower is better. Query sizes: {', '.join(_sizes(session).values())}.")


def _reverse(session: Session, summary: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = st.number_input(
            "Answers may be off, on average, by",
            0.1,
            1e6,
            20.0,
            1.0,
            "%g",
            key="target",
            width=230,
            persist_state="session",
        )
        units = {"relative": "per cent", "absolute": "rows"}
        metric = st.radio(
            "Unit", units, format_func=units.__getitem__, horizontal=True, label_visibility="collapsed"
        )
    needed = epsilon_needed(summary, target / 100 if metric == "relative" else target, metric)
    table = needed.assign(method=needed.method.map(_label), size=needed["size"].map(_sizes(session)))
    table = table.pivot(index="method", columns="size", values="epsilon").loc[table.method.unique()]
    st.markdown("**The least ε that is enough**, by the size of the rectangle asked about")
    st.table(table.map(_needed).rename_axis(None), border="horizontal")
    st.caption("Smaller is more private. Values are interpolated between the measured ones.")
    csv_button("Table", lambda: needed, "epsilon-needed.csv")


def _needed(epsilon: float) -> str:
    if math.isnan(epsilon):
        return f":gray[over {EPSILON_LADDER[-1]:g}]"
    return f"{epsilon:g} or less" if epsilon <= EPSILON_LADDER[0] else f"{epsilon:.2g}"


def _sizes(session: Session) -> dict[str, str]:
    grid = session.dataset().grid
    areas = {
        size: float(f"{grid.cell_km2 * (grid.side * share) ** 2:.2g}") for size, share in QUERY_SIDES.items()
    }
    return {size: f"{size} ({area:,.10g} km²)" for size, area in areas.items()}


def _report(summary: pd.DataFrame) -> bytes:
    from veilgrid.core.evaluation.charts import save_report

    with TemporaryDirectory() as folder:
        save_report(summary, path := Path(folder, "report.html"))
        return path.read_bytes()


def _label(name: str) -> str:
    return METHODS[name].label + ("" if METHODS[name].private else " (not private)")
