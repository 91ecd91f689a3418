"""The ε slider, and what its value means in plain words."""

import math
from functools import partial

import streamlit as st

from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.wording import counted
from veilgrid.ui.choice import EPSILONS
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import bound


def unit_choice(session: Session) -> None:
    """Any column that has no other role may hold people's ids."""
    source = session.source()
    used = {name for role, name in source.options.columns.items() if role != "person"}
    units = {"": "Protect each row"}
    units |= {
        name: f"Protect each person, by the ids in {name}" for name in source.columns if name not in used
    }
    bound(
        st.selectbox,
        "Protect",
        f"protect {session.choice.name}",
        session.choice.person or "",
        lambda name: session.choose(person=name or None),
        options=list(units),
        format_func=units.__getitem__,
        label_visibility="collapsed",
    )


def epsilon_slider(session: Session) -> None:
    name = "A person's total ε" if session.protection.in_all else "Privacy budget ε"
    bound(
        st.select_slider,
        f"**{name}** &nbsp; :gray[← more private · more accurate →]",
        "epsilon",
        session.epsilon,
        partial(setattr, session, "epsilon"),
        options=EPSILONS,
        format_func="{:g}".format,
    )


def meaning(protection: Protection) -> str:
    """For a person in all, the cap must be settled."""
    certainty = 100 / (1 + math.exp(-protection.epsilon))
    sure = (
        "**all but certain**" if certainty > 99 else f"at most **{math.ceil(10 * certainty) / 10:g}% sure**"
    )
    noise = math.sqrt(noise_variance(protection.scale))
    blur = f"about **±{float(f'{noise:.2g}'):g}**" if noise > 0.1 else "**almost nothing**"
    if protection.in_all:
        return (
            f"Someone who thinks it 50:50 that a given person is in the data can be {sure} after seeing "
            f"every map. They sample up to **{counted(protection.sensitivity, 'row')}** a person, "
            "and scale up."
        )
    return (
        f"Someone who thinks it 50:50 that a given {protection.unit} is in the data can be {sure} after "
        f"seeing its period's map. To hide it, each region's count is blurred by {blur}."
    )


def epsilon_choice(session: Session) -> None:
    """The same setting as the slider's, in less room."""
    keep = partial(setattr, session, "epsilon")
    bound(
        st.selectbox,
        "ε",
        "epsilon choice",
        session.epsilon,
        keep,
        options=EPSILONS,
        format_func="{:g}".format,
        width=100,
    )
