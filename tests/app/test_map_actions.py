"""The map's actions reach the page exactly once, wherever a rerun interrupts them."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
import streamlit as st

from veilgrid.core.space.grid import Grid
from veilgrid.ui import map as map_component


class RerunError(BaseException):
    pass


class Interrupting(dict):
    """As Streamlit's session state does when a rerun is waiting, it raises instead of one of the writes."""

    writes_left = -1

    def __setitem__(self, key, value):
        self.writes_left -= 1
        if self.writes_left == -1:
            raise RerunError
        super().__setitem__(key, value)


@pytest.mark.parametrize("writes", range(4))
def test_an_interrupted_run_neither_loses_nor_repeats_an_action(monkeypatch, writes):
    actions, applied = [{"kind": "undo", "serial": serial} for serial in (1, 2)], []
    state = Interrupting(map={"actions": actions})
    state.writes_left = writes
    monkeypatch.setattr(st, "session_state", state)
    for _ in range(2):
        with suppress(RerunError):
            map_component._receive(applied.append, state["map"])
    assert applied == actions


def test_an_action_whose_callback_was_cut_short_is_applied_by_the_next_run(monkeypatch):
    """Streamlit calls back once for a change, even if a later request stops that run at once."""
    actions, applied, reruns = [{"kind": "undo", "serial": 1}], [], []
    monkeypatch.setattr(st, "session_state", {})
    monkeypatch.setattr(st, "rerun", lambda: reruns.append(len(applied)))
    monkeypatch.setattr(map_component, "_component", lambda **_: {"actions": actions})
    for _ in range(2):
        map_component.show_map(Grid(0, 0, 1, 1), [], applied.append, ground=map_component.Ground(), height="")
    assert applied == actions and reruns == [1]


def test_a_frame_of_play_that_arrives_after_back_does_not_undo_it(monkeypatch):
    frames = [{"kind": "period", "serial": serial, "arrival": serial} for serial in (1, 2)]
    monkeypatch.setattr(st, "session_state", {"address": SimpleNamespace(arrival=2)})
    map_component._receive((applied := []).append, {"actions": frames})
    assert applied == frames[1:] and map_component._seen()["serial"] == 2
