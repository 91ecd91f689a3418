"""The server holds only so many sessions for their tabs to come back to."""

from types import SimpleNamespace

import pytest
import streamlit as st

from veilgrid.ui import returning
from veilgrid.ui.session import Session


@pytest.fixture
def open_tab(monkeypatch):
    """Opens a tab with a handle or none, after the one before has closed, and gives its state."""
    monkeypatch.setattr(returning, "_held", {True: {}, False: {}})

    def open_tab(holder, handle=""):
        tab, state = object(), {"holder": holder}
        runtime = SimpleNamespace(is_active_session=lambda other: other is tab)
        monkeypatch.setattr(st, "session_state", state)
        monkeypatch.setattr(returning, "_tab", lambda: tab)
        monkeypatch.setattr(returning.Runtime, "instance", lambda: runtime)
        if not returning._resume(handle):
            state.update(session=Session(), kept={"simulation": "new"})
        returning._hold()
        return state

    return open_tab


def test_only_the_latest_sessions_are_held_and_fewer_keep_their_work(open_tab):
    first = [open_tab(True) for _ in range(returning.HELD_SESSIONS + 1)]
    last, earlier, oldest = (open_tab(True, first[at]["session"].handle) for at in (-1, 5, 0))
    assert last["session"] is first[-1]["session"] and last["kept"] is first[-1]["kept"]
    assert earlier["session"] is first[5]["session"] and earlier["kept"] == {}
    assert oldest["session"] is not first[0]["session"]


def test_visitors_neither_reach_nor_crowd_out_the_holders_session(open_tab):
    holder = open_tab(True)
    for _ in range(returning.HELD_SESSIONS + 1):
        assert open_tab(False, holder["session"].handle)["session"] is not holder["session"]
    assert open_tab(True, holder["session"].handle)["kept"] is holder["kept"]
