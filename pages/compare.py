"""Compare: every method's error by query size and by ε, and the ε that an accuracy needs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

from veilgrid.api import previews
from veilgrid.api.previews import Comparison
from veilgrid.core.evaluation import verdict
from veilgrid.core.evaluation.protocol import EPSILON_LADDER, METRICS, PAPER_EPSILONS, Protocol
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.workload import QUERY_SIDES
from veilgrid.core.viewing.task import Task
from veilgrid.ui.downloads import download_button
from veilgrid.ui.epsilon import EPSILONS
from veilgrid.ui.preview_charts import show_errors
from veilgrid.ui.preview_widgets import small_print, span_choice
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.widgets import csv_button, raw_badge, remember, say, split, tabs, task_progress

_BY_SIZE, _BY_EPSILON, _REVERSE = "Error by query size", "Error by ε", "Which ε do I need?"
_UNITS = {"relative": "per cent", "absolute": "rows"}
_KEPT: dict[str, Any] = {"persist_state": "session"}


class _Settings(NamedTuple):
    protections: frozenset[Protection]
    protocol: Protocol
    methods: tuple[str, ...]
    model: str


@dataclass
class _Runs:
    """The latest run, and the last one that finished, which outlives a run that is stopped or fails."""

    task: Task[None] | None = None
    finished: tuple[_Settings, Comparison] | None = None

    def start(self, dataset: Dataset, settings: _Settings) -> None:
        protections, protocol, methods, model = settings

        def work(task: Task[Any]) -> None:
            found = previews.compare(
                dataset, list(protections), protocol, methods, {Veilgrid.name: model}, task.report_stage
            )
            self.finished = settings, found

        self.task = Task(work)

    def stop(self) -> None:
        if self.task:
            self.task.stop()


def page() -> None:
    session = with_data()
    dataset = session.dataset()
    results, side = split(270, side_first=True)
    with results:
        tab = tabs("compare tab", _BY_SIZE, _BY_EPSILON, _REVERSE)
    reverse = tab == _REVERSE
    runs = [remember(f"comparison {kind}", dataset, _Runs) for kind in ("errors", "needed")][reverse]
    with side:
        # The button goes first, since a list that shrinks as it loses focus would move it from under a click.
        top, settings = st.container(), _settings(session, reverse)
        if top.button(
            "Run the comparison",
            type="primary",
            icon=":material/play_arrow:",
            width="stretch",
            disabled=bool(runs.task and runs.task.running),
        ):
            runs.start(dataset, settings)
            st.rerun()
        raw_badge()
    with results:
        with st.container():
            if runs.task:
                task_progress(runs.task, "Starting…")
        if runs.finished is None:
            st.markdown(_introduction(settings.protocol, reverse))
            return
        ran, found = runs.finished
        if ran != settings:
            say("These results are for earlier settings, which the next line names.", "warning")
        small_print(found.about)
        if reverse:
            _reverse(found)
        else:
            _errors(found, "size" if tab == _BY_SIZE else "epsilon")


def _settings(session: Session, reverse: bool) -> _Settings:
    chosen = st.multiselect("Methods", METHODS, format_func=_label, key="methods", placeholder="All", **_KEPT)
    span = span_choice(len(session.dataset().periods), "compared span")
    epsilons, repeats = list(EPSILON_LADDER), 1
    if not reverse:
        usual = ", ".join(map("{:g}".format, PAPER_EPSILONS))
        epsilons = st.multiselect(
            "ε", EPSILONS, None, "{:g}".format, key="epsilons", placeholder=usual, **_KEPT
        )
        repeats = st.number_input(
            "Repeats",
            1,
            20,
            Protocol.repeats,
            key="repeats",
            help="Each draws new rectangles and noise.",
            **_KEPT,
        )
    return _Settings(
        frozenset(map(session.protection.at, epsilons or PAPER_EPSILONS)),
        Protocol(max_periods=span, repeats=repeats),
        tuple(name for name in METHODS if name in chosen),
        previews.model_of(session.forecaster),
    )


def _introduction(protocol: Protocol, reverse: bool) -> str:
    if reverse:
        return f"""
            ##### Say how accurate answers must be, and see the least ε that gets there
            Press **Run the comparison** to measure each method from ε = {EPSILON_LADDER[0]:g} to
            {EPSILON_LADDER[-1]:g}. You can then try any target at once.
            """
    return f"""
        ##### Which method answers best on this data?
        Press **Run the comparison**. Each method releases the periods in turn. In up to
        {protocol.scored_periods} late ones it answers {protocol.queries:,} random rectangles of each of six
        sizes, and is marked against the exact points. It is quicker without Paper, which trains a network.
        """


def _errors(found: Comparison, by: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        metric = st.radio(
            "Error",
            METRICS,
            format_func="{} error".format,
            horizontal=True,
            label_visibility="collapsed",
            width="stretch",
            key="metric",
            **_KEPT,
        )
        csv_button("Table", lambda: found.summary, "comparison-not-for-sharing.csv")
        download_button("Charts", lambda: found.charts().encode(), "comparison-not-for-sharing.html")
    if sentences := verdict(found.summary, metric):
        say("\n".join(sentences), "info")
    show_errors(found.summary, metric, by)
    st.caption(f"Lower is better. Query sizes: {', '.join(_sizes(found.subject.grid).values())}.")


def _reverse(found: Comparison) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = st.number_input(
            "Answers may be off, on average, by", 0.1, 1e6, 20.0, 1.0, "%g", key="target", width=230, **_KEPT
        )
        metric = st.radio(
            "Unit",
            _UNITS,
            format_func=_UNITS.__getitem__,
            horizontal=True,
            label_visibility="collapsed",
            key="target unit",
            **_KEPT,
        )
    needed = found.epsilon_needed(target / 100 if metric == "relative" else target, metric)
    table = needed.assign(
        method=needed.method.map(_label), size=needed["size"].map(_sizes(found.subject.grid))
    )
    table = table.pivot(index="method", columns="size", values="epsilon").loc[table.method.unique()]
    allowed = f"{target:g} {_UNITS[metric]}"
    st.markdown(f"**The least ε that is enough** to be off by {allowed}, in rectangles that hold rows")
    st.table(table.map(_needed).rename_axis(None), border="horizontal")
    st.caption("Smaller is more private. Values are interpolated between the measured ones.")
    csv_button("Table", lambda: needed, "epsilon-needed-not-for-sharing.csv")


def _needed(epsilon: float) -> str:
    if math.isnan(epsilon):
        return f":gray[over {EPSILON_LADDER[-1]:g}]"
    return f"{epsilon:g} or less" if epsilon <= EPSILON_LADDER[0] else f"{epsilon:.2g}"


def _sizes(grid: Grid) -> dict[str, str]:
    areas = {
        size: float(f"{grid.cell_km2 * (grid.side * share) ** 2:.2g}") for size, share in QUERY_SIDES.items()
    }
    return {size: f"{size} ({area:,.10g} km²)" for size, area in areas.items()}


def _label(name: str) -> str:
    return METHODS[name].label + ("" if METHODS[name].private else " (not private)")
