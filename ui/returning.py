"""Gives a reload of the full app its session, by a handle in the address, and gives Explore its view."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from veilgrid.core.errors import VeilgridError
from veilgrid.ui.access import credentials, is_holder
from veilgrid.ui.address import DAMAGED, Address, current_address, link_of
from veilgrid.ui.choice import DEMOS, EPSILONS, Choice
from veilgrid.ui.link import Link, Query
from veilgrid.ui.project import Project
from veilgrid.ui.server import given_paths
from veilgrid.ui.session import LAYERS, Session, current
from veilgrid.ui.wording import explain

HELD_SESSIONS = 16
HELD_WITH_WORK = 2  # of those whose tab has gone, the latest keep their rows and simulations in memory too
_WITH_A_VIEW = "Explore"
_CARRIED = ("kept", "publishing", "streets")  # of Streamlit's state
_NOT_OPEN = "The data of this link is not open here, so this is the default view."
_MAY_DIFFER = "The data of this link is not open here, so its view is shown on the data that the app opened."
_NO_IDS = "This link protects each person, but no column of ids is chosen, so this is the default view."


@dataclass
class _Held:
    tab: str
    session: Session
    carried: dict[str, Any]


# Apart for holders and visitors, so that a visitor can neither reach the holder's nor crowd them out.
_held: dict[bool, dict[str, _Held]] = {True: {}, False: {}}
_lock = threading.Lock()


@contextmanager
def coming_back(page: str) -> Iterator[None]:
    """The address is written before a page runs, which may take long, and again after it."""
    address = current_address()
    address.receive(partial(_arrive, address, page))

    def write(when: str) -> Link | None:
        session = _hold()
        view = _view(session) if page == _WITH_A_VIEW else None
        demo = {} if session.choice.files else {"demo": session.choice.demo}
        own = urlencode(credentials() | {"data": session.handle} | demo)
        address.write(when, view, own, "" if demo else "data=private")
        return view

    write("before")
    yield
    address.report(write("after"))


def _view(session: Session) -> Link:
    unit = "person" if session.choice.person else "row"
    return replace(link_of(session.map), epsilon=session.epsilon, unit=unit, draw=session.draw)


def _arrive(address: Address, page: str, query: Query) -> None:
    handle, demo = (query.get(name, [""])[-1] for name in ("data", "demo"))
    held = address.opened or _resume(handle)
    if address.opened and handle in st.session_state.get("closed handles", ()):
        return  # Back, to a view of data that has since been closed
    if not held:
        st.session_state["session"] = session = _new_session(demo)
        if handle and demo not in DEMOS:
            address.notice = _MAY_DIFFER if session.choice.files and page == _WITH_A_VIEW else _NOT_OPEN
    if page == _WITH_A_VIEW and address.notice != _NOT_OPEN:
        try:
            if link := Link.parse(query):
                _restore(address, current(), link, shapes_held=held)
        except VeilgridError:
            address.notice = DAMAGED
            session = current()
            session.epsilon, session.draw = session.usual_epsilon, 0
            address.restore(session.map, Link(more=True), list(LAYERS), shapes_held=True)


def _restore(address: Address, session: Session, link: Link, *, shapes_held: bool) -> None:
    if link.epsilon not in (None, *EPSILONS):
        raise VeilgridError(DAMAGED)
    if link.unit == "person" and not session.ids:
        address.notice = _NO_IDS
        return
    address.restore(session.map, link, list(LAYERS), shapes_held=shapes_held)
    if link.unit and (person := session.ids if link.unit == "person" else None) != session.choice.person:
        session.choose(person=person)
    session.epsilon, session.draw = link.epsilon or session.epsilon, link.draw


def _new_session(demo: Any) -> Session:
    session = Session()
    if demo in DEMOS:
        session.open(Choice(demo=demo))
    elif is_holder() and given_paths():
        try:
            return Session(Project.at(given_paths()))
        except VeilgridError as error:  # the project or its rows have gone since the app started
            st.session_state["refusal"] = explain(error)
    return session


def _tab() -> str:
    context = get_script_run_ctx()
    assert context
    return context.session_id


def _resume(handle: str) -> bool:
    """Takes over the session of a tab that has gone, or copies that of one which is still open."""
    tab, state = _tab(), st.session_state
    with _lock:
        held = _held[is_holder()].get(handle)
        if held and not Runtime.instance().is_active_session(held.tab):
            held.tab = tab
    if held:
        state.update(
            held.carried | {"session": held.session} if held.tab == tab else {"session": held.session.fork()}
        )
    return bool(held)


def _hold() -> Session:
    """Files this tab's session under its handle, as the most recently used."""
    tab, state, sessions = _tab(), st.session_state, _held[is_holder()]
    session, closed = current(), state.setdefault("closed handles", set())
    if (taken := sessions.get(session.handle)) and taken.tab != tab:  # by another tab, while this was offline
        state.update(session=(session := session.fork()), kept={}, publishing=None)
    state.setdefault("kept", {})
    held = _Held(tab, session, {name: state[name] for name in _CARRIED if name in state})
    with _lock:
        for handle in [handle for handle, other in sessions.items() if other.tab == tab]:
            del sessions[handle]
            closed |= {handle} - {session.handle}
        sessions[session.handle] = held
        gone = [
            handle
            for handle, other in sessions.items()
            if not Runtime.instance().is_active_session(other.tab)
        ]
        for handle in gone[:-HELD_WITH_WORK]:
            sessions[handle].carried.pop("kept", None)
        for handle in list(sessions)[:-HELD_SESSIONS]:
            del sessions[handle]
    return session
