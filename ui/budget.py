"""The controls for what a new store protects and may spend. Each gives options of `veilgrid.publish`."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

import veilgrid
from veilgrid.core.reading.options import FILE_AS_PERSON
from veilgrid.ui import charts
from veilgrid.ui.access import is_holder
from veilgrid.ui.epsilon import EPSILONS
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import bound, messages, raw_badge, remember
from veilgrid.ui.wording import CHOICES, LABELS

KEPT: dict[str, Any] = {"persist_state": "session"}
_UNITS = {
    "in_all": "One ε covers all of a person's rows. Needs ids.",
    "person": "ε adds up over the periods. Needs ids.",
    "row": "Right when nobody has more than a few rows.",
}


def protection_choices(session: Session) -> dict[str, Any] | str:
    """Or else what the user has yet to choose."""
    names = CHOICES["unit"]
    captions = [_UNITS[unit] for unit in names]
    unit = st.radio(
        f"**{LABELS['unit']}**", names, None, names.__getitem__, key="unit", captions=captions, **KEPT
    )
    # Containers that are always made, so that the controls below keep their places.
    with st.container(horizontal=True, wrap=False, vertical_alignment="bottom"):
        person = _person(session) if unit in ("in_all", "person") else None
        cap = unit == "person" and st.number_input(LABELS["max_per_period"], 1, 1000, 2, key="cap", **KEPT)
    with st.container(), messages():
        if person and cap:
            _weigh_caps(session, person, cap)
    _epsilon(session, LABELS["total_epsilon"] if unit in (None, "in_all") else "ε for each period")
    if unit == "row":
        return {"unit": unit, "epsilon": session.epsilon}
    if not person:
        return "the column of people's ids" if unit else "what is protected"
    if cap:
        return {"person": person, "max_per_period": cap, "epsilon": session.epsilon}
    return {"person": person, "total_epsilon": session.epsilon}


def _person(session: Session) -> str | None:
    ids = {column: column for column in session.source().columns}
    if session.choice.files:
        ids[FILE_AS_PERSON] = "None: each file is one person"
    key = f"person {session.choice.name}"
    previewed = list(ids).index(session.choice.person) if session.choice.person in ids else None
    return st.selectbox(LABELS["person"], ids, previewed, ids.__getitem__, key=key, **KEPT)


def _epsilon(session: Session, label: str) -> None:
    bound(
        st.select_slider,
        f"**{label}** &nbsp; :gray[← more private · more accurate →]",
        "epsilon to publish",
        session.epsilon,
        partial(setattr, session, "epsilon"),
        options=EPSILONS,
        format_func="{:g}".format,
    )


def _weigh_caps(session: Session, person: str, cap: int) -> None:
    choice = session.choice

    def weigh() -> pd.DataFrame:
        previewed = ("reading", "start", "end", "period", "timezone")
        options: dict[str, Any] = {name: getattr(choice, name) for name in previewed}
        return veilgrid.preview_caps(
            choice.rows, person=person, epsilon=session.epsilon, bounds=session.grid().bounds, **options
        )

    table = remember("caps", (choice, person, session.epsilon), weigh, "Counting each person's rows…")
    best = table.cap.iloc[table.error.argmin()]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"A low cap drops rows, and a high one adds noise. Here {best} errs least.", width="content"
        )
        raw_badge()
    st.altair_chart(charts.caps(table, cap), height=170, width="stretch")


def limit_choices() -> dict[str, Any]:
    most = partial(
        st.number_input, min_value=0.0001, value=None, step=1.0, format="%g", placeholder="no limit"
    )
    with st.expander("Limits on total spending"):
        with st.container(horizontal=True, wrap=False):
            limits = {
                name: most(LABELS[name], key=name, **KEPT) for name in ("lifetime_budget", "window_budget")
            }
            window = st.text_input(LABELS["window"], "24h", key="window", **KEPT)
        ledger = is_holder() and st.text_input(
            LABELS["ledger"],
            key="ledger",
            placeholder="a path that other stores of this data use too",
            **KEPT,
        )
    return limits | {
        "window": window if limits["window_budget"] else None,
        "ledger": (ledger or "").strip() or None,
    }
