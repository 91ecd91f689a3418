"""Compare: every method's error by query size and by ε, and the ε that an accuracy needs."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

import veilgrid
from veilgrid.api import previews
from veilgrid.api.comparing import Comparison
from veilgrid.core.evaluation.comparison import ENTRANTS, LIVE, entrants_for
from veilgrid.core.evaluation.protocol import EPSILON_LADDER, METRICS, PAPER_EPSILONS, Protocol
from veilgrid.core.evaluation.span_rivals import SPAN_RIVALS
from veilgrid.core.evaluation.tables import least_needy
from veilgrid.core.methods.paper import Paper
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.viewing.task import Task
from veilgrid.ui.downloads import download_button
from veilgrid.ui.epsilon import EPSILONS, unit_choice
from veilgrid.ui.preview_charts import show_errors
from veilgrid.ui.preview_widgets import small_print, span_choice
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.training import kept_training
from veilgrid.ui.widgets import csv_button, raw_badge, remember, say, split, tabs, task_progress

_BY_SIZE, _BY_EPSILON, _REVERSE = "Error by query size", "Error by ε", "Which ε do I need?"
_BY_SPAN = "Error by span"
_TOTAL_EPSILONS = (2.0, 7.0)
_QUICK = (Veilgrid.name, Paper.name, "ug", "ag")  # for the seven ε of the reverse question
_MEANINGS = {
    Veilgrid.name: "what Publish gives for these periods in one run",
    LIVE: "each period released as it ends, with no survey",
    "predicted": "the live feed's noisy counts alone",
    "forecast": "the live feed's forecast alone",
}
_UNITS = {"relative": "per cent", "absolute": "rows"}
_KEPT: dict[str, Any] = {"persist_state": "session"}


class _Settings(NamedTuple):
    protections: frozenset[Protection]
    protocol: Protocol
    methods: tuple[str, ...]
    model: str
    paper_model: str


@dataclass
class _Runs:
    """The latest run, and the last one that finished, which outlives a run that is stopped or fails."""

    task: Task[None] | None = None
    finished: tuple[_Settings, Comparison] | None = None

    def start(self, dataset: Dataset, settings: _Settings) -> None:
        protections, protocol, methods, model, paper_model = settings
        budget = "total_epsilon" if any(each.in_all for each in protections) else "epsilon"
        options: dict[str, Any] = asdict(protocol) | {budget: [each.epsilon for each in protections]}

        def work(task: Task[Any]) -> None:
            found = veilgrid.compare(
                dataset,
                methods=methods,
                forecaster={Veilgrid.name: model, Paper.name: paper_model},
                progress=task.report_stage,
                **options,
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
        tab = tabs("compare tab", _BY_SIZE, _BY_EPSILON, _BY_SPAN, _REVERSE)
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
            running = runs.task and runs.task.running
            st.markdown(
                "The results will appear here." if running else _introduction(settings.protocol, reverse)
            )
            return
        ran, found = runs.finished
        if ran != settings:
            say("These results are for earlier settings, which the next line names.", "warning")
        small_print(found.about)
        if reverse:
            _reverse(found)
        elif tab == _BY_SPAN:
            _spans(found)
        else:
            _errors(found, "size" if tab == _BY_SIZE else "epsilon")
        measured = [name for name in _MEANINGS if name in found.errors.method.unique()]
        if tab != _BY_SPAN:
            st.caption(" ".join(f"**{_label(name)}**: {_MEANINGS[name]}." for name in measured))


def _settings(session: Session, reverse: bool) -> _Settings:
    unit_choice(session)
    in_all, able = session.protection.in_all, list(entrants_for(session.protection))
    methods, usual_epsilons = _QUICK if reverse else able, _TOTAL_EPSILONS if in_all else PAPER_EPSILONS
    placeholder = ", ".join(map(_label, methods)) if reverse else "All"
    chosen = st.multiselect(
        "Methods", able, None, _label, key=f"methods {in_all}", placeholder=placeholder, **_KEPT
    )
    span = span_choice(len(session.dataset().periods), "compared span")
    epsilons, repeats = list(EPSILON_LADDER), 1
    if not reverse:
        usual = ", ".join(map("{:g}".format, usual_epsilons))
        epsilons = st.multiselect(
            "A person's total ε" if in_all else "ε",
            EPSILONS,
            None,
            "{:g}".format,
            key="epsilons",
            placeholder=usual,
            **_KEPT,
        )
        repeats = st.number_input(
            "Repeats",
            1,
            20,
            Protocol.repeats,
            key="repeats",
            help="Each draws new rectangles, and new noise for all but Veilgrid.",
            **_KEPT,
        )
    return _Settings(
        frozenset(map(session.protection.at, epsilons or usual_epsilons)),
        Protocol(max_periods=span, repeats=repeats, spans=not reverse),
        tuple(name for name in able if name in (chosen or methods)),
        previews.model_of(session.forecaster),
        kept_training(session).paper_forecaster,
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
        sizes, and is marked against the exact points. Veilgrid also answers for places that have rows,
        over a period, a day, a week and everything. Fewer methods and periods are quicker.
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
    if sentences := found.verdict(metric):
        say("\n".join(sentences), "info")
    show_errors(found.summary, metric, by)
    st.caption(f"Lower is better. Query sizes: {', '.join(found.subject.sizes().values())}.")


def _spans(found: Comparison) -> None:
    if (spans := found.spans) is None:
        say("These questions are asked only when Veilgrid is among the methods.", "info")
        return
    errors = {Veilgrid.name: Veilgrid.label} | SPAN_RIVALS
    table = {"ε": spans.epsilon.map("{:g}".format), "Summed over": spans.span.replace("all", "everything")}
    table |= {label: spans[name].map("{:,.1f}".format) for name, label in errors.items()}
    table["Gain"] = spans.gain.map(
        lambda gain: f"{gain:.2f}×" if gain >= 1 else f":orange[{gain:.2f}×, a loss]"
    )
    table["Share of the count"] = spans.share.map("{:.1%}".format, "ignore").fillna("")
    table["Intervals hold"] = spans.coverage.map("{:.0%}".format)
    st.markdown("**Mean error, in rows, for places that have rows**")
    st.caption(
        "**Fixed grid** sums a noisy grid for each period. **Marginals** multiplies one noisy map by each "
        "period's noisy total. Both are tuned on the true answers, which no real user could do. "
        "**Gain** is the better one's error over Veilgrid's. The last two columns are Veilgrid's, "
        "whose intervals aim at 90%."
    )
    st.table(pd.DataFrame(table).set_index("ε"), border="horizontal")
    csv_button("Table", lambda: spans, "spans-not-for-sharing.csv")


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
    sizes = found.subject.sizes()
    table = needed.assign(method=needed.method.map(_label), size=needed["size"].map(sizes))
    table = table.pivot(index="method", columns="size", values="epsilon").loc[table.method.unique()]
    allowed = f"{target:g} {_UNITS[metric]}"
    st.markdown(f"**The least ε that is enough** to be off by {allowed}, in rectangles that hold rows")
    if best := least_needy(needed):
        say(f"Over all sizes, the least ε is needed by {' and '.join(best)}.", "info")
    shown, typical = table.map(_needed), found.typical_rows.rename(sizes)
    # Answering 0 is off by the count itself.
    trivial = typical <= target if metric == "absolute" else pd.Series(target >= 100, typical.index)
    shown.loc["*Rows in such a rectangle*"] = typical.map("{:,.1f}".format) + trivial.map(
        {True: " :orange[(even 0 is near enough)]", False: ""}
    )
    st.table(shown.rename_axis(None), border="horizontal")
    st.caption("Smaller is more private. Values are interpolated between the measured ones.")
    csv_button("Table", lambda: needed, "epsilon-needed-not-for-sharing.csv")


def _needed(epsilon: float) -> str:
    if math.isnan(epsilon):
        return f":gray[over {EPSILON_LADDER[-1]:g}]"
    return f"{epsilon:g} or less" if epsilon <= EPSILON_LADDER[0] else f"{epsilon:.2g}"


def _label(name: str) -> str:
    return ENTRANTS[name].label + ("" if ENTRANTS[name].method.private else " (not private)")
