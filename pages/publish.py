"""Publish: choose the unit and the budget, read the guarantee, confirm, and see the ledger and exports."""

import re
import shlex
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

import veilgrid
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation.caps import preview_caps
from veilgrid.core.publishing.options import PublishOptions
from veilgrid.core.publishing.run import Publication
from veilgrid.core.reading import open_source
from veilgrid.core.store.guarantee import BUDGETS_ADD_UP, describe_guarantee
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import Store
from veilgrid.core.time.periods import parse_time
from veilgrid.core.time.spans import describe_length
from veilgrid.core.viewing.task import Task
from veilgrid.core.wording import counted
from veilgrid.ui import charts
from veilgrid.ui.access import is_holder
from veilgrid.ui.epsilon import epsilon_slider
from veilgrid.ui.session import Session, with_data
from veilgrid.ui.store_tools import export_buttons
from veilgrid.ui.widgets import TIME_LIMITS, facts, messages, raw_badge, remember, say, task_progress

_KEPT: dict[str, Any] = {"persist_state": "session"}
_UNITS = {"row": "Each row", "person": "Each person"}
_MOST_EXPORTED = 500_000  # regions, for a download that is built in memory


def page() -> None:
    if not is_holder():
        say(
            "Publishing writes to this machine's disk, so it needs the link that the terminal shows.",
            "info",
        )
        return
    session = with_data()
    task: Task[Publication] | None = st.session_state.get("publishing")
    if task and task.running:
        task_progress(task, "Publishing…")
        return
    left, right = st.columns(2, gap="large")
    with left:
        path = _store_path(session)
        store = Store.find(path)
        options = _later_run(session, store) if store else _first_run(session)
    with right:
        if task:
            _outcome(task, path)
        if store:
            _ledger_and_exports(store)
    with left if store else right, messages():
        if options:
            _confirm(session, path, store, options)
        elif store:
            st.markdown("##### The guarantee")
            facts(veilgrid.guarantee(store))
        else:
            st.markdown(
                "##### The guarantee\nChoose what is protected, and the promise appears here in plain words."
            )


def _store_path(session: Session) -> Path:
    stem = re.sub(r"\W+", "-", session.choice.name.rsplit(".", 1)[0].lower())[:60]
    usual = str(Path.cwd() / f"{stem}.veilgrid")
    about = "The one file that holds the releases and their ledger. An existing store is added to."
    typed = st.text_input("Store", usual, key=f"store {stem}", help=about, **_KEPT)
    return Path(typed.strip() or usual).expanduser()


def _first_run(session: Session) -> dict[str, Any] | None:
    dataset = session.dataset()
    captions = ["Right when nobody has more than a few rows.", "Needs a column of ids. Costs more noise."]
    unit = st.radio(
        "**What is protected?**",
        _UNITS,
        None,
        _UNITS.__getitem__,
        key="unit",
        captions=captions,
        horizontal=True,
        **_KEPT,
    )
    protected = {"unit": unit} if unit == "row" else _person(session) if unit else None
    epsilon_slider(session)
    options = _span(session, dataset.periods.start, dataset.periods.end) | _limits()
    options |= {"bounds": dataset.grid.bounds, "grid": dataset.grid.side, "timezone": session.choice.timezone}
    options |= {"epsilon": session.epsilon, "forecaster": session.forecaster}
    if session.source().has_time:
        options["period"] = session.choice.period
    return protected and options | protected


def _later_run(session: Session, store: Store) -> dict[str, Any] | None:
    """Offers the periods that the rows cover and the store lacks, so that no gap is released as empty."""
    found, parameters, released = session.inspection(), store.parameters, store.end()
    if found.start and found.end:
        first, last = (
            parameters.last_edge(parse_time(time, store.timezone)) for time in (found.start, found.end)
        )
        if last >= released:
            say("This store exists. New periods take the area, unit and ε that it was created with.", "info")
            return _span(session, max(first, released), parameters.next_edge(last))
    say(
        f"This store is released up to {released:%Y-%m-%d %H:%M}, and no period is ever drawn twice. "
        "Open later rows on the Data page to add to it, or name a new store.",
        "info",
    )
    return None


def _person(session: Session) -> dict[str, Any] | None:
    choice, dataset = session.choice, session.dataset()
    with st.container(horizontal=True, wrap=False):
        person = st.selectbox(
            "Column of people's ids", session.source().columns, None, key=f"person {choice.name}", **_KEPT
        )
        cap = st.number_input("Cap: most rows a person a period", 1, 1000, 2, key="cap", **_KEPT)
    if not person:
        return None
    reading = replace(session.source().options, person=person)

    def weigh_caps() -> pd.DataFrame:
        return preview_caps(
            open_source(choice.rows, reading).points(dataset.grid, dataset.periods), session.epsilon
        )

    with st.container():
        table = remember(
            "caps", (dataset, person, session.epsilon), weigh_caps, "Counting each person's rows…"
        )
    best = table.cap.iloc[table.error.argmin()]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"A low cap drops rows, and a high one adds noise. Here {best} errs least.",
            width="content",
        )
        raw_badge()
    st.altair_chart(charts.caps(table, cap), height=200, width="stretch")
    return {"person": person, "max_per_period": cap}


def _span(session: Session, start: pd.Timestamp, end: pd.Timestamp) -> dict[str, Any]:
    if not session.source().has_time:
        return {}
    first, last = (time.tz_localize(None).to_pydatetime() for time in (start, end))
    with st.container(horizontal=True, wrap=False):
        return {
            name: st.datetime_input(label, time, key=f"publish {name} {time}", **TIME_LIMITS, **_KEPT)
            for name, label, time in (("start", "From", first), ("end", "Up to", last))
        }


def _limits() -> dict[str, Any]:
    with st.expander("Limits on total spending"):
        with st.container(horizontal=True, wrap=False):
            lifetime = st.number_input(
                "Most ε ever", 0.0001, None, None, 1.0, "%g", key="lifetime", placeholder="no limit", **_KEPT
            )
            budget = st.number_input(
                "Most ε in any window",
                0.0001,
                None,
                None,
                1.0,
                "%g",
                key="window budget",
                placeholder="no limit",
                **_KEPT,
            )
            window = st.text_input("Window", "24h", key="window", **_KEPT)
        ledger = st.text_input(
            "A ledger shared with other stores of this data", key="ledger", placeholder="none", **_KEPT
        )
    return {
        "lifetime_budget": lifetime,
        "window_budget": budget,
        "window": window if budget else None,
        "ledger": ledger.strip() or None,
    }


def _confirm(session: Session, path: Path, store: Store | None, options: dict[str, Any]) -> None:
    source = session.source()
    options = options | {"reading": source.options}
    parameters = store.parameters if store else PublishOptions(**options).new_parameters(source.has_time)
    periods = _count_periods(parameters, options["start"], options["end"]) if source.has_time else 1
    st.markdown("##### The guarantee")
    facts(describe_guarantee(parameters, periods + (len(store.periods()) if store else 0)))
    st.markdown("##### Public choices, which you confirm")
    span = f"From {options['start']} up to {options['end']}" if source.has_time else "All rows, as one period"
    facts(_public_choices(session, parameters) | {"Span": span})
    if not store:
        say(BUDGETS_ADD_UP, "warning")
    agreed = st.checkbox(
        "These choices may be public. I understand that a release is drawn once and cannot be redone.",
        key=f"agreed {path} {session.choice} {options}",
    )
    if st.button(
        f"Publish {counted(periods, 'period')}",
        type="primary",
        icon=":material/publish:",
        disabled=not agreed,
    ):
        rows = session.choice.rows
        st.session_state["publishing"] = Task(
            lambda task: veilgrid.publish(rows, path, progress=task.report_stage, **options)
        )
        st.rerun()


def _count_periods(parameters: Parameters, start: datetime | None, end: datetime | None) -> int:
    if not (start and end):
        raise VeilgridError("Give both ends of the span.")
    return len(
        parameters.periods(parse_time(start, parameters.timezone), parse_time(end, parameters.timezone))
    )


def _public_choices(session: Session, parameters: Parameters) -> dict[str, str]:
    grid, reading = parameters.grid, session.source().options
    columns = [f"{role}: {name}" for role, name in reading.columns.items()]
    columns += [
        f"{label}: {value}"
        for label, value in (
            ("dates", reading.date_order),
            ("pairs", reading.point_order),
            ("CRS", reading.crs),
        )
        if value
    ]
    return {
        "Rows": f"{session.choice.name} ({', '.join(columns)})",
        "Area": "West {:g}, south {:g}, east {:g}, north {:g}".format(*grid.bounds)
        + f", in {grid.side} × {grid.side} cells",
        "Periods": f"{describe_length(parameters.period)} each, in {parameters.timezone}",
    }


def _outcome(task: Task[Publication], path: Path) -> None:
    if task.error:
        say(task.error)
    elif task.result and task.result.store.path == path:
        left_out = "".join(
            f"\nFor your eyes only, left out {counted(rows, 'row')}: {reason}."
            for reason, rows in task.result.skipped.items()
        )
        say(f"Published {counted(task.result.released, 'period')}.{left_out}", "success")
    elif task.stopped:
        say("Stopped. What was released is kept, and publishing again carries on from there.", "info")


def _ledger_and_exports(store: Store) -> None:
    spending, periods = veilgrid.ledger(store), store.periods()
    st.markdown("##### Ledger")
    st.text("\n".join(spending.describe()))
    times = {edge: spending.stores[edge].dt.strftime("%Y-%m-%d %H:%M") for edge in ("start", "end")}
    st.dataframe(
        spending.stores.assign(**times),
        hide_index=True,
        column_config={"epsilon": "ε a period", "spent": "ε spent"},
    )
    st.markdown("##### Exports, which are safe to share")
    most = max(1, int((periods.regions[::-1].cumsum() <= _MOST_EXPORTED).sum()))
    count = st.number_input(
        "Latest periods to export",
        1,
        most,
        min(24, most),
        help="`veilgrid export` takes any span.",
        width=200,
    )
    export_buttons(store, start=periods.start.iloc[-count], end=periods.end.iloc[-1])
    st.markdown("##### A viewer for the public")
    st.code(shlex.join(["veilgrid", "app", str(store.path)]), None)
