"""The pieces that the pages share."""

import streamlit as st

from veilgrid.ui.widgets import action


def test_a_callback_that_fails_unexpectedly_leaves_a_message_instead_of_a_blank_page(monkeypatch, caplog):
    monkeypatch.setattr(st, "session_state", {})
    action(lambda: 1 / 0)()
    assert st.session_state["refusal"].startswith("Something went wrong")
    assert "ZeroDivisionError" in caplog.text
