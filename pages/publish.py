"""Publish: make the public choices, read what the run would do and promise, and confirm it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import veilgrid
from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.publishing.run import Publication, RunPlan
from veilgrid.core.reading.options import FILE_AS_PERSON
from veilgrid.core.store.guarantee import BUDGETS_ADD_UP
from veilgrid.core.store.store import Store
from veilgrid.core.time.periods import DEFAULT_TIMEZONE
from veilgrid.core.viewing.task import Task
from veilgrid.core.wording import Option, counted
from veilgrid.models import FORECASTERS
from veilgrid.ui.access import is_holder
from veilgrid.ui.advice import show_advice
from veilgrid.ui.budget import KEPT, limit_choices, protection_choices
from veilgrid.ui.columns import controls_for
from veilgrid.ui.extent import period_choices
from veilgrid.ui.ledger import ledger_and_exports
from veilgrid.ui.public_choices import area_choice, offer_ends, offer_gaps, span_choice
from veilgrid.ui.session import Session, current, explain_reading
from veilgrid.ui.widgets import facts, link_to, messages, remember, say, show_refusal, task_progress
from veilgrid.ui.wording import LABELS, as_choice, clock, explain

Options = dict[str, Any]
Part = Options | str  # options of `veilgrid.publish`, or else what the user has yet to choose


class _Started(NamedTuple):
    """A run, what it releases in words, and the page's choices that its outcome belongs to."""

    task: Task[Publication]
    subject: str
    choices: str


def page() -> None:
    session = current()
    started: _Started | None = st.session_state.get("publishing")
    if started and started.task.running:
        say(f"Publishing {started.subject}.", "info")
        task_progress(started.task, "Publishing…")
        return
    session.notice_changes()
    top = st.container()
    main, right = st.columns([5, 3], gap="medium")
    left, middle = main.columns(2, gap="medium")
    below = main.container()
    with left:
        path = _store_path(session)
        store = Store.find(path)
    if started and started.choices != _choices(session, path):
        started = st.session_state["publishing"] = None
    with top:
        if started:
            _outcome(started)
    parts: list[Part] = []
    plan = None
    with left.container(gap="xsmall"), messages():
        parts = _parts(session, store, middle.container(gap="xsmall"))
    with right.container(gap="xsmall"), messages():
        missing = [part for part in parts if isinstance(part, str)]
        if parts and not missing:
            options = {name: part[name] for part in parts if isinstance(part, dict) for name in part}
            plan = _review(session, path, store, options, just_ran=started is not None)
        elif missing:
            st.markdown(f"**Still to choose: {', '.join(missing)}.** The next steps then appear here.")
    with below, messages():
        if guarantee := plan.guarantee if plan else store and veilgrid.guarantee(store):
            st.markdown("##### The guarantee" + (", after this run" if store and plan and plan.due else ""))
            facts(guarantee)
    if store:
        with middle.container(), messages():
            ledger_and_exports(store, [(each.name, each.geometry) for each in session.map.shapes.districts])


def _store_path(session: Session) -> Path:
    name = re.sub(r"\W+", "-", session.choice.name.rsplit(".", 1)[0].lower())[:60] + ".veilgrid"
    if not is_holder():
        say(
            "The store lasts only until this page is closed or reloaded, so download it. To keep one on this "
            "machine, follow the link in the terminal that started the app.",
            "info",
        )
        return session.private_folder.path / name
    usual = str(Path.cwd() / name)
    about = "The one file that holds the releases and their ledger. An existing store is added to."
    return expanded(st.text_input("Store", usual, key=f"store {name}", help=about, **KEPT).strip() or usual)


def _choices(session: Session, path: Path) -> str:
    choice = session.choice
    return repr(
        (path, choice.files, choice.demo, choice.reading, session.draft, session.epsilon, session.forecaster)
    )


def _parts(session: Session, store: Store | None, beside: DeltaGenerator) -> list[Part]:
    """Only what the user stated is among them. There are none where the rows cannot be read."""
    try:
        session.inspection()
    except VeilgridError as error:
        explain_reading(session, error)
        link_to("Data", "Choose the file and its columns")
        return []
    parts = _later_run(session, store) if store else _first_run(session, beside)
    return [{"reading": session.choice.reading}, *parts]


def _first_run(session: Session, beside: DeltaGenerator) -> list[Part]:
    choice = session.choice
    protected = protection_choices(session)
    period_choices(session)
    span = None
    with st.container(gap="xsmall"), messages():
        span = span_choice(session, None)
    with beside:
        area = area_choice(session)
        show_refusal()
        limits = limit_choices()
    settings = {
        "forecaster": session.forecaster,
        "grid": choice.side,
        "period": choice.period if session.source().has_time else None,
        "timezone": None if choice.timezone == DEFAULT_TIMEZONE else choice.timezone,
    }
    return [protected, "the span" if span is None else span, area or "the area", settings, limits]


def _later_run(session: Session, store: Store) -> list[Part]:
    parameters = store.parameters
    say(
        f"This store runs from {clock(parameters.start)} up to {clock(store.end())}, {store.timezone}. "
        f"It keeps its area, its periods of {parameters.period}, its forecaster "
        f"({FORECASTERS[parameters.forecaster].label}), and {parameters.protection.promise}."
        + (f" It counts only rows where {where}." if (where := parameters.protection.where) else ""),
        "info",
    )
    span = span_choice(session, store)
    offer_gaps(session.draft, store)
    return ["the span" if span is None else span]


def _review(
    session: Session, path: Path, store: Store | None, options: Options, just_ran: bool
) -> RunPlan | None:
    """Shows the dry run, or its refusal with the controls that answer it."""
    rows, state = session.choice.rows, st.session_state
    request = repr((path, store and store.revision(), session.choice.origin, options))
    # An exception is granted for one request, and lapses when anything in it changes.
    granted = {name: bool(state.get(f"{name} {request}")) for name in ("again", "allow_empty")}
    # The page makes the stop for noise itself, for every unit, so that it can show the advice beside it.
    options = options | granted | {"allow_noisy": True}

    def dry_run() -> RunPlan | VeilgridError:
        try:
            return veilgrid.plan(rows, path, **options)
        except VeilgridError as error:
            return error

    def offer(name: str, wanted: bool) -> None:
        if wanted or granted[name]:
            st.checkbox(LABELS[name], key=f"{name} {request}")

    with st.container():
        plan = remember("plan", (request, granted), dry_run, "Checking the rows…")
    with st.container():
        if isinstance(plan, VeilgridError):
            explain_reading(session, plan)
            controls_for(session, plan.sentence)
            offer_ends(session.draft, plan.sentence)
        elif not just_ran:  # or "already released" would seem to deny the success above it
            _notices(plan, store)
    offer("again", isinstance(plan, RunPlan) and plan.already_released > 0)
    offer("allow_empty", isinstance(plan, VeilgridError) and "allow_empty" in plan.sentence.options)
    if isinstance(plan, VeilgridError):
        return None
    with st.container(gap="xsmall"):
        stopped = _advised_against(session, plan, request)
    if plan.due and not stopped and _confirmed(session, plan, f"{request} {granted}"):
        task = Task(lambda task: veilgrid.publish(rows, path, progress=task.report_stage, **options))
        subject = f"{session.choice.name} to {path.name}, at {plan.parameters.protection.promise}"
        state["publishing"] = _Started(task, subject, _choices(session, path))
        st.rerun()
    return plan


def _advised_against(session: Session, plan: RunPlan, request: str) -> bool:
    if not plan.advice:
        return False
    show_advice(session, plan.advice, plan.parameters.period, may_change=plan.creates)
    return (
        plan.advice.swamped
        and plan.creates
        and not st.checkbox(LABELS["allow_noisy"], key=f"allow_noisy {request}")
    )


def _notices(plan: RunPlan, store: Store | None) -> None:
    if plan.already_released:
        say(
            f"Already released, so not drawn or charged again: {counted(plan.already_released, 'period')}.",
            "info",
        )
    elif not plan.due:
        say("The store already reaches this time. Give a later one.", "info")
    if plan.again:
        say(
            f"This releases {counted(plan.again, 'period')} again, and charges again. Nothing is refunded.",
            "warning",
        )
    for start, end in sorted(set(plan.gaps) - set(store.gaps() if store else ())):
        say(f"This leaves a gap from {clock(start)} to {clock(end)}. You can fill it later, here.", "warning")


def _confirmed(session: Session, plan: RunPlan, request: str) -> bool:
    st.markdown("##### Public choices, which you confirm")
    facts(_public_choices(session, plan))
    if plan.creates:
        say(BUDGETS_ADD_UP, "warning")
    # Values that were picked from a list of the rows' own say something about the rows.
    known = not (plan.creates and plan.reading.where) or st.checkbox(
        "The filter's values are known without these rows, and name nobody.", key=f"known {request}"
    )
    agreed = st.checkbox(
        "These choices may be public. I understand that a release cannot be taken back.",
        key=f"agreed {request}",
    )
    agreed &= known
    label = f"Publish {counted(plan.due, 'period')}"
    return st.button(label, type="primary", icon=":material/publish:", disabled=not agreed) and agreed


def _public_choices(session: Session, plan: RunPlan) -> dict[str, str]:
    parameters, grid, reading = plan.parameters, plan.parameters.grid, plan.reading
    stated = [f"{role}: {name}" for role, name in reading.columns.items() if role != "person"]
    stated += [
        as_choice(Option(name, getattr(reading, name)))
        for name in ("date_order", "point_order", "crs")
        if getattr(reading, name)
    ]
    boundary = plan.creates and session.draft.boundary
    assert plan.span
    choices = {
        "Rows": f"{session.choice.name} ({', '.join(stated)})",
        "Filter": parameters.protection.where
        and f"Only rows where {parameters.protection.where}. The store states this to all.",
        "People": "Each file is one person"
        if reading.person == FILE_AS_PERSON
        else reading.person and f"Told apart by {reading.person}",
        "Area": "West {:.9g}, south {:.9g}, east {:.9g}, north {:.9g}".format(*grid.bounds)
        + f", in {grid.side} × {grid.side} cells"
        + (f", inside {Path(boundary).name}" if boundary else ""),
        "Span": "All rows, as one period"
        if reading.no_time
        else f"From {clock(plan.span[0])} up to {clock(plan.span[1])}, {parameters.timezone}, "
        f"in periods of {parameters.period}",
        "Forecaster": FORECASTERS[parameters.forecaster].label,
        "Promise": parameters.protection.promise,
        "Charge": f"ε = {plan.charge:g}, which brings the ledger to {plan.total:g}",
    }
    return {heading: text for heading, text in choices.items() if text}


def _outcome(started: _Started) -> None:
    task = started.task
    if task.error:
        say(task.error)
    elif task.result:
        left_out = "".join(
            f"\nFor your eyes only, left out {counted(rows, 'row')}: {explain(reason)}."
            for reason, rows in task.result.skipped.items()
        )
        say(
            f"Published {counted(task.result.released, 'period')}.\nFrom {started.subject}.{left_out}",
            "success",
        )
    else:
        say("Stopped. Only what the ledger shows was released, and publishing again does the rest.", "info")
