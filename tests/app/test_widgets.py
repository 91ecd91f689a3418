"""The pieces that the pages share."""

import streamlit as st

from veilgrid.ui.widgets import action, bound


def test_a_callback_that_fails_unexpectedly_leaves_a_message_instead_of_a_blank_page(monkeypatch, caplog):
    monkeypatch.setattr(st, "session_state", {})
    action(lambda: 1 / 0)()
    assert st.session_state["refusal"].startswith("Something went wrong")
    assert "ZeroDivisionError" in caplog.text


def test_a_bound_widget_hands_on_only_real_changes(monkeypatch):
    """A widget that has left the page is reported as changed, if the browser still sends its value."""
    state, kept, given = {}, [], {}
    monkeypatch.setattr(st, "session_state", state)
    bound(lambda _label, **options: given.update(options), "Name", "name", "Market", kept.append)
    for sent in ("Market", "Harbour", "Harbour", "Market"):
        state[given["key"]] = sent
        given["on_change"]()
    assert kept == ["Harbour", "Market"]
